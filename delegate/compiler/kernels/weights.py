"""Constant weights, packed for the kernel that reads them."""

from typing import Any

import numpy as np

from ....core.arrays import Array
from ....core.packing import Packing
from ..codegen.access import in_whole_words, two_a_byte
from ..codegen.shader import Shader
from ..ir.constants import Constant
from ..ir.products import Product
from .kernel import ceil_div, render_kernel


def define_weights_of(
    shader: Shader, conv: Product, depth: int, block_slices: int, name: str = "weight", **packing: Any
) -> None:
    """As `define_weights`, for a product whose weights may be computed, or be read by other dispatches too."""
    if isinstance(conv.weights, Constant) and not conv.weights.is_shared:
        define_weights(shader, conv.weights, depth, block_slices, name, **packing)
    else:
        sizes = {"slices": block_slices, "blocks": ceil_div(conv.slices, block_slices)}
        shader.declare(render_kernel("conv_weights", name=name, conv=conv, read=shader.function(conv.weights), **sizes))


def define_weights(
    shader: Shader,
    weights: Constant,
    depth: int,
    block_slices: int,
    name: str = "weight",
    *,
    in_pairs: bool = False,
    is_widened: bool = False,
    transform: Array | None = None,
) -> None:
    """Defines `vec4 weight(int block, int lane, int position)`: four output channels for one lane of an input slice.

    A position counts the slices of a block of outputs, and then the input slices under the taps, which zeros pad to
    `depth`. Narrow weights share a uvec4 with other lanes. With `in_pairs` it gives the bits of eight float16 inputs of
    output `lane`. With Winograd's `transform` of the columns, each product is a set with a tap for each row.
    """
    data, count = weights.data, depth * block_slices
    dtype = np.dtype(np.float16 if in_pairs else data.dtype if transform is None and not is_widened else np.float32)
    lanes_a_word = 1 if in_pairs else 4 // dtype.itemsize

    def arrange(source: Array) -> Array:
        sets = source if transform is None else source.swapaxes(0, 1)
        blocks = _in_blocks(_as_pairs(sets) if in_pairs else sets[..., None], depth, block_slices)
        return in_whole_words(
            blocks.reshape(len(blocks), -1, lanes_a_word, count, 4 + 4 * in_pairs).swapaxes(2, 3), dtype
        )

    source = data.reshape(len(data), -1, *data.shape[3:]) if transform is None else data[0]
    packing = Packing(source, dtype, arrange, transform)
    is_int4 = weights.is_int4 and dtype == np.int8
    first = shader.add_constants(Packing.of_bytes(two_a_byte(packing.packed())) if is_int4 else packing)
    at = f"(block * {count} + position)"
    if is_int4:
        bits = f"lane_of(constants[({at} >> 1) + {first}], ({at} & 1) * 2 + (lane >> 1))"
        body = f"return widen_int4({bits} >> (lane & 1) * 16);"
    elif lanes_a_word == 4:
        body = f"return widen_int8(lane_of(constants[{at} + {first}], lane));"
    elif lanes_a_word == 2:
        at = f"block * {2 * count} + position + ((lane >> 1) * {count} + {first})"
        body = f"uvec4 pair = constants[{at}];\n    return from_halves((lane & 1) == 0 ? pair.xy : pair.zw);"
    else:
        body = f"return uintBitsToFloat(constants[block * {4 * count} + position + (lane * {count} + {first})]);"
    shader.declare(f"vec4 {name}(int block, int lane, int position) {{\n    {body}\n}}\n")


def _as_pairs(weights: Array) -> Array:
    """[sets, taps, inputs, outputs] with a last axis of two, in the order in which packed products take them."""
    sets, taps, inputs, outputs = weights.shape
    padded = np.pad(weights, [(0, 0), (0, 0), (0, -inputs % 8), (0, -outputs % 4)])
    blocks = padded.reshape(sets, taps, padded.shape[2] // 8, 8, -1, 4).transpose(0, 1, 2, 5, 4, 3)
    return blocks.reshape(sets, taps, padded.shape[2] // 2, -1, 2)


def _in_blocks(weights: Array, depth: int, block_slices: int) -> Array:
    """[sets, taps, inputs, outputs, n] as [block, lane, depth, block's outputs × n]: a group reads one run."""
    sets, _, inputs, outputs, n = weights.shape
    width = 4 * block_slices
    if inputs % 4 or outputs % width:
        weights = np.pad(weights, [(0, 0), (0, 0), (0, -inputs % 4), (0, -outputs % width), (0, 0)])
    moved = weights.reshape(sets, -1, 4, weights.shape[3] // width, width * n).transpose(0, 3, 2, 1, 4)
    packed = np.zeros((*moved.shape[:3], depth, width * n), weights.dtype)
    packed[:, :, :, : moved.shape[3]] = moved
    return packed.reshape(-1, *packed.shape[2:])
