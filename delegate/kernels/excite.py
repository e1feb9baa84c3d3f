"""A global pool and the small dense layers behind it, in one group for each image: a squeeze-and-excite branch."""

from typing import NamedTuple

from ..settings import Settings
from ..shader import Shader
from ..values.index import whole
from ..values.value import Constant, Value
from .conv import Conv
from .kernel import Job, Kernel, Stage, render_kernel
from .reduce import Reduce
from .weights import define_weights, pack_weights

#: The most vec4s that a stage may read. Past that, one group takes longer than another dispatch would.
_MOST_READS = 16384
#: A thread finishes each slice of a stage, and any device has this many.
_MOST_SLICES = 128


class _Pass(NamedTuple):
    """A stage as the template sees it. The strings name GLSL functions."""

    slices: int
    steps: int
    #: How many threads share the steps of one slice.
    split: int
    #: Of a pool's image.
    width: int
    read: str
    weight: str | None
    head: str | None


def is_pool(value: Value) -> bool:
    if not (isinstance(value, Reduce) and value.kind == "sum" and not value.is_int and len(value.shape) == 4):
        return False
    return value.shape[1:3] == (1, 1) and set(value.axes) <= {1, 2} and _is_small(value)


def is_dense(value: Value) -> bool:
    if not (isinstance(value, Conv) and isinstance(value.weights, Constant) and value.sets == value.taps == 1):
        return False
    return value.shape[1:3] == value.source.shape[1:3] == (1, 1) and not value.overhangs and _is_small(value)


def _reads(anchor: Value) -> int:
    return anchor.slices * (anchor.steps if isinstance(anchor, Reduce) else 4 * anchor.inputs[0].slices)


def _is_small(anchor: Value) -> bool:
    return anchor.shape[0] <= 64 and anchor.slices <= _MOST_SLICES and _reads(anchor) <= _MOST_READS


def kernel(job: Job, shader: Shader, settings: Settings) -> Kernel:
    assert job.anchor
    stages, limits = [*job.stages, Stage(job.anchor, job.result)], settings.limits
    reads = max(_reads(stage.anchor) for stage in stages)
    wanted = 1024 if reads > 4096 else 512 if reads > 1024 else 256
    threads = min(wanted, limits.max_invocations, limits.max_shared_bytes // 32)
    shader.declare(f"shared vec4 parts[{threads}], vector[{_MOST_SLICES}];\nvec4 sum;\n")
    passes = []
    for number, (anchor, head) in enumerate(stages):
        source, weight, finished = anchor.inputs[0], None, None
        steps = anchor.steps if isinstance(anchor, Reduce) else source.slices
        if isinstance(anchor, Conv) and isinstance(anchor.weights, Constant):
            weight = f"weight{number}"
            define_weights(shader, pack_weights(anchor.weights.data[0], steps, anchor.slices), False, weight)
        read = shader.function(source)
        shader.give(anchor, "sum")
        if anchor is not job.anchor:
            finished = shader.function(head)
            shader.give(head, "vector[s]")
        split = min(threads // anchor.slices, steps)
        passes.append(_Pass(anchor.slices, steps, split, source.shape[2], read, weight, finished))
    shader.define_finish(job.anchor)
    batch, *rest = job.anchor.shape
    main = render_kernel("excite", passes=passes)
    return Kernel(main, threads, batch, lambda first, last: ((first, last), *whole(rest)))
