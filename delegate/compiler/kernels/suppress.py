"""Non-max suppression: a work group for each row of scores.

One kernel goes through sorted candidates in batches. It tests a batch against the boxes chosen so far, and its members
against each other, all in parallel. One thread then picks from the batch by those bits.

The other makes a pass over all the candidates for each pick. That needs no sort, and so serves soft NMS, whose order
changes with each pick.
"""

from ....core.limits import DeviceLimits
from ....core.sizes import nominal
from ..codegen.shader import Kernel, Shader
from ..ir.index import variable, whole
from ..ir.module import FusionGroup
from ..ir.suppression import SortedSuppression, Suppression
from ..ir.value import Value
from ..options import CompileOptions
from .kernel import ceil_div, largest_power_of_two_group, render_kernel

_MOST_THREADS = 1024
_BATCH = 128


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


def _sorted_threads(limits: DeviceLimits) -> int:
    """At most one for each word of a batch's bits."""
    return min(largest_power_of_two_group(limits), _BATCH * _BATCH // 32)


def fits_sorted(candidates: int, picks: int, limits: DeviceLimits) -> bool:
    """Whether shared memory holds the chosen boxes, and the loops stay within their limit."""
    threads = _sorted_threads(limits)
    shared_bytes = 24 * (_BATCH + picks) + _BATCH * _BATCH // 8
    each_batch = (picks * _BATCH + 2 * _BATCH * _BATCH) // threads + 16
    iterations = ceil_div(candidates, _BATCH) * each_batch + 2 * picks
    return threads >= _BATCH and shared_bytes <= limits.max_shared_bytes and iterations <= limits.max_loop_iterations


def write_sorted(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, SortedSuppression)
    (boxes, keys, indices), threads = value.inputs, _sorted_threads(options.limits)
    at = [variable("GROUP", keys.shape[0]), variable("rank", keys.channels)]
    shader.define_store("store_pick", value.outputs[0])
    main = render_kernel(
        "suppress_sorted",
        value=value,
        threads=threads,
        batch=_BATCH,
        candidates=keys.channels,
        boxes=shader.function(boxes),
        key=shader.scalar(keys, at),
        index=shader.scalar(indices, at),
    )
    return Kernel(main, threads, value.shape[0], lambda first, last: ((first, last), *whole(value.shape[1:])))
