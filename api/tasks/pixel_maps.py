"""A model whose output has values for each pixel: where those lie, and what its other inputs are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import vision
from ..core.checks import checked_count
from ..core.errors import ArgumentError, ModelError
from ..interpreter.graph import Shape, printable
from ..pipelines import xp
from ..pipelines.model import Model, TensorInfo
from ..pipelines.state import State
from .network import Framing, Network, Source, picture_position

#: The side of the input of a model that takes any size.
USUAL_SIZE = 512
#: What black and white usually are in a model's tensor. The likeliest comes last.
BYTES, SIGNED, UNIT = USUAL_RANGES = (0, 255), (-1, 1), (0, 1)
#: The coarsest map is so many times smaller than the input. A smaller output is a table.
_MOST_STRIDE = 32


class PixelMap(NamedTuple):
    """Where the pixels lie in the outputs."""

    position: int
    size: tuple[int, int]
    channels: int
    is_channels_first: bool
    is_float: bool


class MapNetwork(Network):
    """One input is the picture. The others are the user's constants, or states that outputs hand on."""

    def __init__(
        self,
        source: Source,
        size: Sequence[int] | None = None,
        constants: Sequence[Any] | None = None,
        normalisation: tuple[Any, Any, Any] = (None, None, None),
        bgr: bool = False,
    ) -> None:
        model = source if isinstance(source, Model) else Model(source)
        others = [info for position, info in enumerate(model.inputs) if position != picture_position(model)]
        self._others: list[Any] = [*map(_default_for, others)] if constants is None else _checked(constants, others)
        super().__init__(model, size, USUAL_SIZE, bgr, [each.shape for each in self._others])
        self.scaling = self.normalisation(Framing(), *normalisation)
        #: For each other input that is a state, the position of its output.
        self._feedback = self._pair_states(others) if constants is None else {}
        for number, position in self._feedback.items():
            self._others[number] = State(np.zeros(self.shapes[position], others[number].dtype))
        # A model may take its own last mask, which is then both a state and its result.
        positions = [p for p in range(len(self.shapes)) if p not in self._feedback.values()] or [
            *self._feedback.values()
        ]
        self.maps = [found for position in positions if (found := self._map_at(position))]
        self.has_tables = len(self.maps) < len(positions)

    @property
    def channels(self) -> int:
        """Of the input picture."""
        return self._channels

    @property
    def has_float_input(self) -> bool:
        """Whether the input's type and quantisation leave its range open."""
        return self._input.dtype.kind == "f"

    @property
    def is_recurrent(self) -> bool:
        return bool(self._feedback)

    @property
    def takes_any_size(self) -> bool:
        shape = self.model.inputs[self._position].shape
        return len(shape) == 4 and shape[1:].count(-1) == 2

    def choose(self, position: int | None, fitting: Sequence[PixelMap], expected: str) -> PixelMap:
        """The output at `position`, or else the first that fits."""
        if position is not None:
            checked_count("output", position, len(self.shapes) - 1, least=0)
        if not (found := next((each for each in fitting if position in (None, each.position)), None)):
            got = self.describe_outputs() if position is None else [*self.shapes[position]]
            raise ModelError(f"expected an output with {expected}, in the proportions of {[*self.size]}, but got {got}")
        return found

    def map_of(self, picture: Any, place: PixelMap) -> Any:
        """From a picture (1, H, W, C) that goes from 0 to 1, to the output as (1, H, W, C)."""
        black, white = self.scaling.apply(np.repeat([[0.0], [1.0]], self.channels, axis=1))
        pixels = self.in_own_order(picture) * (white - black) + black
        others = [each.value if isinstance(each, State) else each for each in self._others]
        outputs = self.call(xp.moveaxis(pixels, 3, 1) if self.is_channels_first else pixels, *others)
        for number, position in self._feedback.items():
            self._others[number].value = outputs[position]
        values = outputs[place.position]
        if place.is_channels_first:
            return xp.moveaxis(values, 1, 3)
        if values.ndim == 4:
            return values
        is_flat = self.shapes[place.position][:2] == (1, self.size[0] * self.size[1])
        rows_and_columns = (
            picture.shape[1:3] if is_flat else values.shape[1:] if values.shape[0] == 1 else values.shape[:2]
        )
        return xp.reshape(values, (1, *rows_and_columns, place.channels))

    def in_own_order(self, picture: Any) -> Any:
        """Swaps red and blue, to or from a model that has blue first."""
        return picture[..., [2, 1, 0, 3][: picture.shape[3]]] if self._bgr and picture.shape[3] > 2 else picture

    def _pair_states(self, others: Sequence[TensorInfo]) -> dict[int, int]:
        """Exporters put the new states last, in the order of the old ones."""
        pairs: dict[int, int] = {}
        for number, info in reversed([*enumerate(others)]):
            if _is_ratio(info):
                continue
            free = (p for p in reversed(range(len(self.shapes))) if p not in pairs.values())
            if (position := next((p for p in free if _fits(info.shape, self.shapes[p])), None)) is None:
                raise ModelError(
                    f"expected the input {printable(info.name)} {[*info.shape]} to be a state that an output hands on, "
                    f"but got the outputs {self.describe_outputs()}: give its values with `inputs`"
                )
            pairs[number] = position
        return pairs

    def _map_at(self, position: int) -> PixelMap | None:
        shape, (height, width) = self.shapes[position], self.size
        is_float = self.model.outputs[position].dtype.kind == "f"
        if shape[:2] == (1, height * width) and shape[2:] in ((), (1,), (2,)) and min(self.size) > 1:
            return PixelMap(position, (height, width), (*shape, 1)[2], False, is_float)
        if len(shape) == 4 and shape[0] == 1:
            layouts = [(shape[1], shape[2], shape[3], False), (shape[2], shape[3], shape[1], True)]
        elif len(shape) == 3:
            layouts = [(shape[1], shape[2], 1, False) if shape[0] == 1 else (shape[0], shape[1], shape[2], False)]
        else:
            return None
        for rows, columns, channels, is_first in layouts[:: -1 if self.is_channels_first else 1]:
            has_proportions = abs(rows * width - columns * height) <= max(self.size)  # to within a pixel
            if has_proportions and min(rows, columns) > 1 and rows * _MOST_STRIDE >= height:
                return PixelMap(position, (rows, columns), channels, is_first, is_float)
        return None


def in_colour(frame: Any) -> Any:
    """One RGB or RGBA array with four axes. A frame that is such an array already is not copied."""
    if isinstance(frame, tuple) or frame.ndim < 3 or frame.shape[-1] < 3:
        return vision.as_picture(frame)
    return frame[None] if frame.ndim == 3 else frame


def in_type_of(frame: Any, picture: Any) -> Any:
    """From floats (1, H, W, C). As a frame of bytes without the first axis gives bytes without it."""
    if frame.dtype.kind == "u":
        picture = xp.round(xp.clip(picture, 0, 1) * np.iinfo(frame.dtype).max)
    return xp.astype(picture if frame.ndim == 4 else picture[0], frame.dtype)


def _is_ratio(info: TensorInfo) -> bool:
    """Robust Video Matting shrinks its input by this. The frame is shrunk before it gets there."""
    return "ratio" in info.name and info.shape in ((), (1,))


def _default_for(info: TensorInfo) -> Any:
    """A state whose size is open starts as one zero, which the model broadcasts."""
    return np.broadcast_to(np.array(_is_ratio(info), info.dtype), [max(size, 1) for size in info.shape])


def _fits(declared: Shape, shape: Shape) -> bool:
    return len(declared) == len(shape) and all(size in (-1, got) for size, got in zip(declared, shape, strict=True))


def _checked(constants: Sequence[Any], others: Sequence[TensorInfo]) -> list[Any]:
    shapes = [np.shape(each) for each in constants] if isinstance(constants, list | tuple) else None
    if shapes is None or len(shapes) != len(others) or not all(map(_fits, (info.shape for info in others), shapes)):
        raise ArgumentError(
            f"expected inputs to be a list of arrays with the shapes {[info.shape for info in others]}, "
            f"but got {type(constants).__name__ if shapes is None else shapes}"
        )
    return [np.array(each, info.dtype) for each, info in zip(constants, others, strict=True)]
