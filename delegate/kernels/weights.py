"""Constant weights, packed for the kernel that reads them."""

import numpy as np

from ...core.quantization import Array
from ..shader import Shader

_LARGEST_HALF = 65504


def weight_function(shader: Shader, packed: Array, half: bool, name: str = "weight") -> str:
    """Stores weights of shape [block, lane, step, n, 4], and gives `vec4 weight(block, step, lane, n)` to read them."""
    blocks, _, steps, width, _ = packed.shape
    if half and max(packed.max(), -packed.min()) <= _LARGEST_HALF:
        pairs = packed.astype(np.float16).view(np.uint64).reshape(blocks, 2, 2, steps, width).transpose(0, 1, 3, 4, 2)
        at = f"{shader.add_constants(pairs)} + ((block * 2 + (lane >> 1)) * {steps} + step) * {width} + n"
        body = f"uvec4 pair = constants[{at}];\n    return from_halves((lane & 1) == 0 ? pair.xy : pair.zw);"
    else:
        at = f"{shader.add_constants(packed)} + ((block * 4 + lane) * {steps} + step) * {width} + n"
        body = f"return uintBitsToFloat(constants[{at}]);"
    return f"vec4 {name}(int block, int step, int lane, int n) {{\n    {body}\n}}\n"


def pack_plainly(matrix: Array) -> Array:
    """A matrix of [inputs, outputs] as one block."""
    padded = np.pad(matrix.astype(np.float32), [(0, -size % 4) for size in matrix.shape])
    return padded.reshape(1, len(padded) // 4, 4, -1, 4).swapaxes(1, 2)
