"""Non-max suppression: a work group for each row of scores. For each pick it makes one pass over the candidates.

That needs no sort, and serves soft NMS too, whose order changes with each pick.
"""

from ....core.limits import DeviceLimits
from ....core.sizes import nominal
from ..codegen.shader import Kernel, Shader
from ..ir.index import whole
from ..ir.module import FusionGroup
from ..ir.suppression import Suppression
from ..ir.value import Value
from ..options import CompileOptions
from .kernel import ceil_div, render_kernel

_MOST_THREADS = 1024


def _threads(keys: Value, limits: DeviceLimits) -> int:
    return min(32 * ceil_div(nominal(keys.slices), 32), limits.max_invocations, _MOST_THREADS)


def most_picks(keys: Value, limits: DeviceLimits) -> int:
    """How many one dispatch can make within the limit on loops."""
    return max(limits.max_loop_iterations // (ceil_div(keys.slices, _threads(keys, limits)) + 4) - 2, 0)


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, Suppression)
    threads, (picks, left) = _threads(value.inputs[1], options.limits), value.outputs
    boxes, keys = map(shader.function, value.inputs)
    shader.define_store("store_pick", picks)
    shader.define_store("store_keys", left)
    shader.define_reload("load_keys", left)
    main = render_kernel("suppress", value=value, left=left, threads=threads, boxes=boxes, keys=keys)
    return Kernel(main, threads, value.shape[0], lambda first, last: ((first, last), *whole(value.shape[1:])))
