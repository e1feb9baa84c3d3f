"""Pools and resizes."""

import math

import numpy as np

from ....core.sizes import PictureSymbol, common_factor, has_symbols, lifted
from ....interpreter.graph.ops.pooling import mediapipe_pool_activation, mediapipe_pool_windows
from ....interpreter.graph.ops.resize import fixed_point_steps
from ....interpreter.graph.windows import windows_of
from ..ir.constants import Constant
from ..ir.expressions import X, Y, Z, fn
from ..ir.index import Index
from ..ir.maps import Map
from ..ir.reductions import reduce
from ..ir.value import Value
from ..ir.views import Upsample, reshape, view
from ..ir.windows import Bilinear
from ..options import Unsupported
from .elementwise import apply
from .reductions import arg_extreme, mean
from .registry import Call, lowers, require_floats, sliding


@lowers("MAX_POOL_2D", moves_data=True)
@lowers("AVERAGE_POOL_2D", "L2_POOL_2D")
def _pool(call: Call, source: Value) -> Value:
    require_floats(source)
    size = call.options["filter_height"], call.options["filter_width"]
    rows, columns = windows_of(call.op, source.shape[1:3], size)
    is_max, is_l2 = call.op.kind == "MAX_POOL_2D", call.op.kind == "L2_POOL_2D"
    if is_l2:
        source = Map(X * X, source)
    if call.shape[1:3] == (1, 1) and size == source.shape[1:3] and not (rows.pad or columns.pad):
        result = reduce("max", source, [1, 2]) if is_max else mean(source, [1, 2])
    else:
        result = sliding(call, "max" if is_max else "mean", source, rows, columns)
    return Map(fn.sqrt(X), result) if is_l2 else result


@lowers("MaxPoolingWithArgmax2D")
def _max_pool_with_argmax(call: Call, source: Value) -> list[Value]:
    rows, columns = mediapipe_pool_windows(call.op, source.shape[1:3])

    def where(at: list[Index]) -> list[Index]:
        row = at[2] * rows.stride + at[0] // columns.size - rows.pad
        return [at[1], row, at[3] * columns.stride + at[0] % columns.size - columns.pad, at[4]]

    taps = view(source, (rows.size * columns.size, *call.shape), where, -math.inf)
    places = Map(fn.vec4(X), arg_extreme("max", taps, 0))
    places.keeps_float32 = True
    return [apply(mediapipe_pool_activation(call.op), sliding(call, "max", source, rows, columns)), places]


@lowers("MaxUnpooling2D")
def _max_unpool(call: Call, source: Value, places: Value) -> Value:
    """Windows do not overlap, so each pixel only has to ask whether it is its window's place."""
    rows, columns = mediapipe_pool_windows(call.op, call.shape[1:3])
    own = np.arange(rows.size * columns.size, dtype=np.float32).reshape(rows.size, 1, columns.size, 1)
    source, places = (reshape(value, (-1, 1, source.shape[2], 1, source.channels)) for value in (source, places))
    return Map(fn.pick(fn.equal(fn.trunc(Y), Z), X, 0), source, places, Constant(own))


def _resize_ratios(call: Call, source: Value) -> list[tuple[int, int]]:
    """The distance between results in source pixels, as a fraction, for rows and for columns."""
    pairs = zip(source.shape[1:3], call.shape[1:3], strict=True)
    ratios = [(old - 1, new - 1) if call.options["align_corners"] and new > 1 else (old, new) for old, new in pairs]
    if any(2 * (old + 1) * (new + 1) >= 1 << 31 for old, new in ratios):
        raise Unsupported(f"expected sizes whose products fit 32 bits, but got {ratios}")
    return ratios


@lowers("RESIZE_BILINEAR")
def _resize_bilinear(call: Call, source: Value, _: Value) -> Value:
    require_floats(source)
    if source.shape == call.shape:
        return source
    centred = call.options["half_pixel_centers"]
    axes = [(2 * old, old - new if centred else 0, 2 * new) for old, new in _resize_ratios(call, source)]
    if has_symbols(source.shape):  # a fixed ratio then leaves no symbol to divide by
        axes = [(a // (common := _common_divisor(a, b, c)), b // common, c // common) for a, b, c in axes]
    if call.op.outputs[0].dtype == np.int16:
        axes = [fixed_point_steps(call.op, *sizes) for sizes in zip(source.shape[1:3], call.shape[1:3], strict=True)]
    return Bilinear(source, call.shape[1], call.shape[2], axes)


def _common_divisor(*sizes: int) -> int:
    """A saved plan cannot compute one for each size of its pictures."""
    return math.gcd(*map(common_factor, sizes)) if PictureSymbol in map(type, sizes) else lifted(math.gcd, *sizes)


@lowers("RESIZE_NEAREST_NEIGHBOR", moves_data=True)
def _resize_nearest(call: Call, source: Value, _: Value) -> Value:
    """TFLite works in float32, and where a pixel falls on an edge its rounding decides. Tables follow it exactly."""
    half = np.float32(0.5 * bool(call.options["half_pixel_centers"]))
    picks = []
    for (old, new), size, count in zip(_resize_ratios(call, source), source.shape[1:3], call.shape[1:3], strict=True):
        exact = (np.arange(count, dtype=np.float32) + half) * (np.float32(old) / np.float32(new))
        picks.append(
            np.floor(exact.astype(float) + 0.5 * bool(call.options["align_corners"])).clip(0, size - 1).astype(np.int32)
        )
    factors = [max(len(pick) // int(size), 1) for pick, size in zip(picks, source.shape[1:3], strict=True)]
    if all(np.array_equal(pick, np.arange(len(pick)) // factor) for pick, factor in zip(picks, factors, strict=True)):
        return Upsample(source, call.shape, *factors)
    return view(
        source,
        call.shape,
        lambda at, row, column: (at[0], row([at[1]], source.shape[1]), column([at[2]], source.shape[2]), at[3]),
        tables=[Constant(pick).with_data(pick, [count]) for pick, count in zip(picks, call.shape[1:3], strict=True)],
    )
