"""Finds floats that were computed from a picture's bytes and never scaled down, as `frame * 0.5` is.

A texture gives floats from 0 to 1, but an array of uint8 gives 0 to 255. A function that was written for one would
saturate a texture or a quantised input when it gets the other.
"""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from ..core.errors import ArgumentError
from ..interpreter.graph import Op, Tensor

#: A picture whose white is at most this is taken to go from 0 to 1, perhaps with a gain.
_SCALED_DOWN = 4
#: A sharpened picture overshoots white, but floats beyond this are on the scale of bytes.
_MOST_OVERSHOOT = 16
#: Their results are about as large as their largest input.
_KEEP_SCALE = frozenset(
    {"ABS", "ADD", "Assert", "BROADCAST_TO", "Branch", "CAST", "CEIL", "CONCATENATION", "DYNAMIC_UPDATE_SLICE", "FLOOR"}
    | {"GATHER", "GATHER_ND", "MAXIMUM", "MEAN", "NEG", "RESHAPE", "ROUND", "SELECT_V2", "STRIDED_SLICE", "SUB", "TILE"}
    | {"TRANSPOSE"}
)


def check_floats(pixels: Array) -> None:
    """Raises for a picture's floats that are on the scale of bytes."""
    if (most := np.nanmax(pixels, initial=0)) > _MOST_OVERSHOOT:
        raise ArgumentError(f"expected a picture's floats to go from 0 to 1, but they reach {most:g}")


def unscaled_white(ops: Sequence[Op], tensor: Tensor) -> float | None:
    """What white has become in the tensor, if that is far above 1 and follows from an input of bytes."""
    made = {output for op in ops for output in op.outputs}
    whites = {
        source: float(np.iinfo(source.dtype).max)
        for op in ops
        for source in op.given_inputs
        if source not in made and source.data is None and source.dtype.kind == "u"
    }
    #: The largest that any other value is expected to be. Unknown floats count as 1.
    others: dict[Tensor, float] = {}

    def size_of(source: Tensor) -> float:
        if source.data is not None:
            return float(np.abs(source.data.astype(np.float64)).max(initial=0))
        return whites.get(source) or others.get(source, 1.0)

    for op in ops:
        is_gather = op.kind.startswith("GATHER")
        sources = op.given_inputs[:1] if is_gather else op.given_inputs
        if op.index < 0 and (size := _size_after(op, sources, [*map(size_of, sources)], whites)) is not None:
            is_white = size > _SCALED_DOWN and not whites.keys().isdisjoint(sources) and op.outputs[0].dtype != bool
            (whites if is_white else others)[op.outputs[0]] = size
    return whites.get(tensor)


def _size_after(op: Op, sources: list[Tensor], sizes: list[float], whites: dict[Tensor, float]) -> float | None:
    if op.kind in ("MUL", "BATCH_MATMUL"):
        return sizes[0] * sizes[1]
    if op.kind == "DIV":
        is_known = sources[1].data is not None or sources[1] in whites
        return sizes[0] / sizes[1] if is_known and sizes[1] else None
    if op.kind == "MINIMUM":
        is_clip = any(source.data is not None for source in sources)
        return min(sizes) if is_clip else max(sizes)
    if op.kind == "SELECT_V2" and sources[1] in whites and sources[2] not in whites and sources[2].data is None:
        return None  # `clip` puts a NaN of its input back in this way
    if op.kind in _KEEP_SCALE:
        return max((size for source, size in zip(sources, sizes, strict=True) if source in whites), default=None)
    return None
