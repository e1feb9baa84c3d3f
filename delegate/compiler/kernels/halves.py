"""Multiplying in float16, which float16 mode does where the device gains from it.

A phone gets `mediump`. A desktop GPU multiplies packed pairs: `w.xy * a.xy` at twice the rate of float32, but
`w.xy * a.xx` at only the same rate. So there the pairs lie along the sum. A vec4 of inputs holds the bits of eight
channels, a vec4 of weights those of eight channels for one output, and the kernel walks a sum of half the depth. Each
chunk is added up in float16, and the chunks in float32.

A partial sum has up to eight products in `mediump`, and up to 160 products or one attention score in pairs.
Attention's masks and softmax stay float32, and a score may reach four million before it is scaled.
"""

import numpy as np

from ....core.shaders import float_literal
from ....core.sizes import nominal
from ..codegen.shader import Shader
from ..ir.constants import Constant
from ..ir.module import FusionGroup
from ..ir.value import Input, Value
from ..options import CompileOptions

PAIRS_EXTENSION = "GL_NV_gpu_shader5"
#: Multiplications for each compute unit. A smaller product is not bound by its arithmetic.
LEAST_PAIRED = 1 << 18
#: Slices. A shorter sum would be mostly padding and conversions.
_LEAST_DEPTH = 4


def may_multiply_in_float16(product: Value, group: FusionGroup, options: CompileOptions) -> bool:
    """Only if its input and its result would be fit to store as float16. Nothing is known of the caller's inputs."""
    has_float16 = options.limits.float16_arithmetic or options.limits.family == "portable"
    behind = [product, *(value for member in group.members_behind(product) for value in member.inputs)]
    is_safe = not any(value.keeps_float32 or isinstance(value, Input) for value in behind)
    return options.half and has_float16 and is_safe and "mediump" not in options.disabled


def gains_from_pairs(product: Value, options: CompileOptions) -> bool:
    limits = options.limits
    is_large = (
        nominal(product.products) >= LEAST_PAIRED * limits.compute_units and product.source.slices >= _LEAST_DEPTH
    )
    is_wanted = options.half and options.disabled.isdisjoint({"precision", "mediump"})
    return is_wanted and limits.float16_arithmetic and not options.family.is_mobile and is_large


def multiplies_pairs(product: Value, group: FusionGroup, options: CompileOptions) -> bool:
    """For a kernel that packs the weights itself."""
    weights = product.inputs[1]
    if not (gains_from_pairs(product, options) and may_multiply_in_float16(product, group, options)):
        return False
    if not (isinstance(weights, Constant) and weights.data.dtype.kind == "f" and not weights.is_shared):
        return False
    return bool(np.abs(weights.data).max() <= np.finfo(np.float16).max)


def define_pairs(shader: Shader, source: Value, name: str = "paired_input", scale: float = 1) -> str:
    """Defines an accessor whose last coordinate counts runs of eight channels, and gives its name."""
    shader.optional_extensions.add(PAIRS_EXTENSION)
    at = [f"i{axis}" for axis in range(len(source.shape) - 1)]
    low, high = (shader.vector(source, [*at, s]) for s in ("2 * s", f"min(2 * s + 1, {source.slices - 1})"))
    high = f"keep({high}, 2 * s + 1 < {source.slices})" if source.slices % 2 else high
    parameters = ", ".join(f"int {name}" for name in (*at, "s"))
    halves = (f"to_halves({part}{f' * {float_literal(scale)}' * (scale != 1)})" for part in (low, high))
    shader.declare(f"vec4 {name}({parameters}) {{ return to_pairs({', '.join(halves)}); }}\n")
    return name
