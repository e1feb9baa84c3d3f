"""The internal ops with which pipelines pad, filter, warp and count the pixels of pictures."""

from collections.abc import Sequence

import numpy as np

from ....core.sizes import lifted
from ....interpreter.graph.windows import Window
from ..ir.constants import Constant
from ..ir.filters import FitToGuide, PartialHistograms, SeparableFilter, Warp
from ..ir.index import Index, as_index
from ..ir.reductions import reduce
from ..ir.value import Value
from ..ir.views import View, broadcast, shifted, view
from ..options import Unsupported
from .registry import Call, lowers, sliding

#: A histogram is counted in at least so many parts, which keeps the loop over the largest picture within the limit.
_LEAST_PARTS = 64


@lowers("PadPicture", moves_data=True)
def _pad_picture(call: Call, batch: Value, colour: Value | None) -> Value:
    top, _, left, _ = call.options["amounts"]
    if colour is None:
        return _extended(batch, call.shape, top, left, call.options["mode"])
    outside = broadcast(colour, (batch.channels,))
    return View(call.shape, [(batch, shifted([0, top, left, 0])), (outside, lambda at: at[3:])])


def _extended(batch: Value, shape: Sequence[int], top: int, left: int, mode: str) -> Value:
    def inside(index: Index, size: int) -> Index:
        if mode == "edge":
            return index.clamp(0, size - 1)
        last = as_index(size - 1)
        return (last - abs(last - abs(index) % lifted(max, 2 * size - 2, 1))).clamp(0, size - 1)

    _, height, width, _ = batch.shape
    return view(batch, shape, lambda at: [at[0], inside(at[1] - top, height), inside(at[2] - left, width), at[3]])


@lowers("NearestPixels", moves_data=True)
def _nearest_pixels(call: Call, batch: Value) -> Value:
    sizes = [*zip(batch.shape[1:3], call.shape[1:3], strict=True)]
    if any(2 * old * new >= 1 << 31 for old, new in sizes):
        raise Unsupported(f"expected sizes whose products fit 32 bits, but got {sizes}")

    def where(at: list[Index]) -> list[Index]:
        return [at[0], *((2 * i + 1) * old // (2 * new) for i, (old, new) in zip(at[1:3], sizes, strict=True)), at[3]]

    return view(batch, call.shape, where)


@lowers("SeparableFilter")
def _separable_filter(call: Call, batch: Value) -> Value:
    taps = call.options["taps"]
    if len(taps) <= SeparableFilter.MOST_TAPS:
        return SeparableFilter(batch, taps)
    count, height, width, channels = batch.shape
    for down, across in ((len(taps), 1), (1, len(taps))):
        padded = _extended(
            batch, (count, height + down - 1, width + across - 1, channels), down // 2, across // 2, "edge"
        )
        weights = Constant(np.repeat(np.float32(taps), channels).reshape(down, across, channels))
        batch = sliding(
            call, "weighted", padded, Window(down, 1, 1, 0, height), Window(across, 1, 1, 0, width), weights
        )
    return batch


@lowers("FitToGuide")
def _fit_to_guide(call: Call, means: Value) -> Value:
    return FitToGuide(means)


@lowers("WarpPicture")
def _warp_picture(call: Call, batch: Value, field: Value, colour: Value | None) -> Value:
    return Warp(batch, field, colour and broadcast(colour, (batch.channels,)), call.shape)


@lowers("Histogram")
def _histogram(call: Call, picture: Value) -> Value:
    parts = max(2 * call.compile_options.limits.compute_units, _LEAST_PARTS)
    return reduce("sum", PartialHistograms(picture, parts, call.options["bins"]), [0])
