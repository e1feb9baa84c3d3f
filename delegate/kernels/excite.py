"""A global pool and the small dense layers behind it, in one group for each image: a squeeze-and-excite branch."""

from ..settings import Settings
from ..shader import Shader
from ..values.index import whole
from ..values.value import Constant, Value
from .conv import Conv
from .kernel import Job, Kernel, Stage, ceil_div, render_kernel
from .reduce import Reduce
from .weights import pack_plainly, weight_function

#: The most vec4s that a stage may read. Past that, one group takes longer than another dispatch would.
MOST_READS = 16384
#: The most slices in a stage's result: the threads that any device has.
MOST_SLICES = 128


def is_pool(value: Value) -> bool:
    if not (isinstance(value, Reduce) and value.kind == "sum" and not value.is_int and len(value.shape) == 4):
        return False
    return value.shape[1:3] == (1, 1) and set(value.axes) <= {1, 2} and _is_small(value, value.steps)


def is_dense(value: Value) -> bool:
    if not (isinstance(value, Conv) and isinstance(value.weights, Constant) and value.sets == value.taps == 1):
        return False
    is_vector = value.shape[1:3] == value.source.shape[1:3] == (1, 1)
    return is_vector and value.shape[0] <= 64 and _is_small(value, 4 * value.source.slices)


def _is_small(value: Value, reads_a_slice: int) -> bool:
    return value.slices <= MOST_SLICES and value.slices * reads_a_slice <= MOST_READS


def kernel(job: Job, shader: Shader, settings: Settings) -> Kernel:
    assert job.anchor
    stages = [*job.stages, Stage(job.anchor, job.result)]
    reads = (
        max(
            stage.anchor.inputs[0].size if isinstance(stage.anchor, Reduce) else stage.anchor.inputs[1].size
            for stage in stages
        )
        // 4
    )
    limits = settings.limits
    threads = min(
        limits.max_invocations, limits.max_shared_bytes // 32, 1024 if reads > 4096 else 512 if reads > 1024 else 256
    )
    shader.declare(f"shared vec4 parts[{threads}], vector[{MOST_SLICES}];\nvec4 sum;\n")
    described = []
    for number, (anchor, head) in enumerate(stages):
        source = anchor.inputs[0]
        steps = anchor.steps if isinstance(anchor, Reduce) else source.slices
        weights = anchor.inputs[-1]
        if isinstance(weights, Constant):
            shader.declare(
                weight_function(shader, pack_plainly(weights.data[0, 0, 0]), settings.half, f"weight{number}")
            )
        read = shader.function(source)
        shader.give(anchor, "sum")
        if anchor is job.anchor:
            shader.define_finish(anchor)
            result = None
        else:
            result = shader.function(head)
            shader.give(head, "vector[s]")
        split = min(threads // anchor.slices, steps)
        described.append(
            {
                "is_pool": isinstance(anchor, Reduce),
                "slices": anchor.slices,
                "steps": steps,
                "split": split,
                "each": ceil_div(steps, split),
                "width": source.shape[2],
                "read": read,
                "weight": f"weight{number}",
                "result": result,
            }
        )
    shape = job.anchor.shape
    main = render_kernel("excite", stages=described)
    return Kernel(main, threads, shape[0], lambda first, last: ((first, last), *whole(shape[1:])))
