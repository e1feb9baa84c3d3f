"""Runs a model of a fixed size over a picture of any size."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..delegate.runtime.tensors.tensor import is_on_gpu
from ..interpreter.graph import Shape
from ..pipelines import xp
from ..pipelines.anywhere import pipeline_for
from ..pipelines.arguments import Static
from ..pipelines.array import TracedArray, holds_traced, traced
from ..pipelines.loops import repeat
from ..pipelines.model import Model
from ..pipelines.pipeline import context_of
from ..pipelines.trace import active_trace
from .operands import as_plane, white_of, whole_numbers
from .resampling import sample, size_of

#: The default overlap is an eighth of a tile's shorter side, and at most this.
_USUAL_OVERLAP = 32


def tiled(
    model: Callable[[Any], Any],
    picture: Any,
    size: Sequence[int] | None = None,
    *,
    overlap: int | None = None,
    out: Any = None,
) -> Any:
    """Runs `model` on one tile of the picture after another, and joins its results as floats.

    `model` is a `Model` or a function. It takes floats (1, h, w, C) from 0 to 1, and gives a picture that is a whole
    number of times as large. `size` is (h, w), by default a `Model`'s own. `overlap` pixels on each side of a tile are
    only context, so there are no seams if the model sees no further. Beyond the picture, its edges are replicated.
    """
    if not callable(model):
        raise ArgumentError(f"expected a Model or a function to run on the tiles, but got {type(model).__name__}")
    size = size or (model.input_size if isinstance(model, Model) else None)
    if size is None:
        raise ArgumentError("expected the `size` of a tile, since the model does not tell it, but got none")
    tile = tuple(whole_numbers("size", size, 2, least=1))
    overlap = min(min(tile) // 8, _USUAL_OVERLAP) if overlap is None else overlap
    if not isinstance(overlap, int | np.integer) or not 0 <= 2 * overlap < min(tile):
        raise ArgumentError(f"expected an overlap from 0 to below half of a tile of {tile}, but got {overlap!r}")
    if active_trace() or holds_traced(picture):
        if out is not None:
            raise ArgumentError("expected `out` only for the outermost pipeline, but got one inside a pipeline")
        return _tiled(model, picture, tile, int(overlap))
    run = pipeline_for(model, context_of([picture, out]), _tiled)
    result = run(picture, Static(tile, tuple), Static(int(overlap), int), out=out)
    return result if out is not None or is_on_gpu(picture) else np.asarray(result)


def _tiled(model: Callable[[Any], Any], picture: Any, size: Shape, overlap: int) -> TracedArray:
    plane = as_plane("picture", picture)
    _, height, width, channels = plane.shape
    if isinstance(model, Model) and (channels, model.inputs[0].shape[-1]) == (4, 3):
        channels = 3
    down, across = (side - 2 * overlap for side in size)
    columns = (size_of(plane)[0].astype(np.int32) + (across - 1)) // across

    def iteration(counter: TracedArray, _: None) -> tuple[None, list[tuple[TracedArray, Shape]]]:
        left, top = counter % columns * across - overlap, counter // columns * down - overlap
        maps = left * np.eye(1, 12, 2) + top * np.eye(1, 12, 6) + [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, *size[::-1]]
        tile = sample(
            [plane], maps, size, channels="rgba"[:channels], to_rgba=np.eye(4, 5) / white_of("picture", plane)
        )
        result = as_plane("the result for a tile", model(tile))
        scale = result.shape[1] // size[0]
        if result.shape[1:3] != (scale * size[0], scale * size[1]):
            raise ArgumentError(
                f"expected a result that is a whole number of times a tile of {size}, but got {result.shape}"
            )
        inner = result[:, scale * overlap : scale * (overlap + down), scale * overlap : scale * (overlap + across)]
        return None, [(traced(inner, np.float32), (1, scale * height, scale * width, result.shape[3]))]

    grid = -(-height // down), -(-width // across)
    if active_trace():
        _, (joined,) = repeat(grid[0] * grid[1], iteration)
    else:  # the model may then have ops that need the CPU
        tiles = [iteration(traced(i, np.int32), None)[1][0] for i in range(grid[0] * grid[1])]
        rows = [xp.concat([tile for tile, _ in tiles[i : i + grid[1]]], axis=2) for i in range(0, len(tiles), grid[1])]
        joined = xp.concat(rows, axis=1)[:, : tiles[0][1][1], : tiles[0][1][2]]
    rank = traced(picture).ndim
    return joined if rank == 4 else joined[0, ..., 0] if (rank, joined.shape[3]) == (2, 1) else joined[0]
