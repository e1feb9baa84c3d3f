"""A global pool and the small dense layers behind it, in one work group for each image: a squeeze-and-excite branch."""

from typing import NamedTuple

from ....core.sizes import nominal
from ..codegen.shader import Kernel, Shader
from ..ir.constants import Constant
from ..ir.index import Index, variable, whole
from ..ir.module import FusionGroup, Producer
from ..ir.products import Product
from ..ir.reductions import Reduce
from ..ir.value import Value
from ..options import CompileOptions
from .kernel import render_kernel
from .weights import define_weights_of

#: The most vec4s that a layer may read. Past that, one work group takes longer than another dispatch would.
_MOST_READS = 16384
#: A thread finishes each slice of a layer, and any device has this many threads in a work group.
MOST_SLICES = 128
#: A larger batch fills the device in separate dispatches, where the images share their loads of the weights.
_MOST_IMAGES = 64


class _Layer(NamedTuple):
    """A pool or a dense layer as the template sees it. `weight` and `result` name GLSL functions."""

    slices: int
    terms: int
    #: How many threads share the terms of one slice.
    split: int
    #: GLSL for term `k` of a pool, or for input slice `k` of a dense layer.
    read: str
    weight: str | None
    #: The layer's epilogue. None for a last layer whose result is stored.
    result: str | None


def is_pool(value: Value) -> bool:
    if not (isinstance(value, Reduce) and value.kind == "sum" and not value.is_int and len(value.shape) == 4):
        return False
    return value.shape[1:3] == (1, 1) and set(value.axes) <= {1, 2} and _is_small(value)


def is_dense(value: Value) -> bool:
    if not (isinstance(value, Product) and isinstance(value.weights, Constant) and value.sets == value.taps == 1):
        return False
    return value.shape[1:3] == value.source.shape[1:3] == (1, 1) and not value.overhangs and _is_small(value)


def _reads(layer: Value) -> int:
    return nominal(layer.slices * (layer.terms if isinstance(layer, Reduce) else 4 * layer.source.slices))


def _is_small(layer: Value) -> bool:
    return nominal(layer.shape[0]) <= _MOST_IMAGES and layer.slices <= MOST_SLICES and _reads(layer) <= _MOST_READS


def layers_of(group: FusionGroup) -> list[Producer]:
    assert group.main
    return [*group.producers, Producer(group.main, group.result)]


def total_reads(group: FusionGroup) -> int:
    """The vec4s that one work group loads."""
    first, *others = (_reads(primitive) for primitive, _ in layers_of(group))
    return first * max(len(group.reads), 1) + sum(others)


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    assert group.main
    reads, limits = max(_reads(primitive) for primitive, _ in layers_of(group)), options.limits
    wanted = 1024 if reads > 4096 else 512 if reads > 1024 else 256
    threads = min(wanted, limits.max_invocations, limits.max_shared_bytes // 32)
    shader.declare(f"shared vec4 scratch[{MOST_SLICES + threads}];\n")
    define(group, shader, threads, offset=0, is_stored=True)
    batch, *rest = group.main.shape
    main = "void main() { excite(GROUP); }\n"
    return Kernel(main, threads, batch, lambda first, last: ((first, last), *whole(rest)))


def define(group: FusionGroup, shader: Shader, threads: int, offset: int, is_stored: bool) -> None:
    """Defines `excite(batch)`, which takes `MOST_SLICES + threads` vec4s of `scratch` from `offset` on.

    A result that is not stored stays there, and can be read after a barrier.
    """
    shader.declare("vec4 sum;\n")
    layers = []
    for number, (primitive, result) in enumerate(layers_of(group)):
        source, weight, epilogue = primitive.source, None, None
        terms = primitive.terms if isinstance(primitive, Reduce) else source.slices
        if isinstance(primitive, Product):
            define_weights_of(shader, primitive, terms, primitive.slices, weight := f"excite_weight{number}")
        read = shader.vector(source, ["batch", "0", "0", "k"] if weight else _pooled_term(shader, source))
        shader.provide(primitive, "sum")
        if primitive is group.main and is_stored:
            shader.define_finish(primitive)
        else:
            epilogue = shader.function(result)
            shader.provide(result, f"scratch[{offset} + s]")
        split = min(threads // int(primitive.slices), nominal(terms))
        layers.append(_Layer(int(primitive.slices), terms, split, read, weight, epilogue))
    shader.declare(render_kernel("excite", layers=layers, vector=offset, parts=offset + MOST_SLICES))


def _pooled_term(shader: Shader, source: Value) -> list[Index | str]:
    batch, height, width, _ = source.shape
    pixel = variable("batch", batch) * (height * width) + variable("k", height * width)
    return [*shader.coordinates(source, pixel), "s"]
