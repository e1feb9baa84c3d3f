"""Outputs with a value for each pixel: masks, and pictures."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ... import vision
from ...core.arrays import Array
from ...interpreter.readers.input_pictures import picture_axes
from ...interpreter.readers.labels import read_labels
from ...pipelines import xp
from ...pipelines.array import TracedArray, traced
from ...vision.resampling import resized
from ..terminal import Result
from .scene import Overlay, Size
from .view import COLOURS, Found, OutputView, Subject

_OPACITY = 0.5
#: The background is blurred on a copy with this many pixels along its longer side, by this many of them.
_BLUR_SIZE, _BLUR_SIGMA = 256, 3.5
#: The likeliest comes last.
_USUAL_RANGES = (0, 255), (-1, 1), (0, 1)


class PixelMap(NamedTuple):
    """Where the pixels lie in the outputs."""

    position: int
    size: Size
    channels: int
    is_channels_first: bool
    is_float: bool

    def read(self, outputs: list[TracedArray]) -> TracedArray:
        """As (1, H, W, C)."""
        array = outputs[self.position]
        return xp.reshape(xp.moveaxis(array, 1, 3) if self.is_channels_first else array, (1, *self.size, self.channels))


def find_map(subject: Subject) -> PixelMap | None:
    """An output with an axis for channels comes first. One without may be a table, so its proportions must fit."""
    height, width = subject.input_size
    for position, output in sorted(enumerate(subject.outputs), key=lambda each: len(each[1].shape) != 4):
        shape, is_float = output.shape, output.is_float
        if shape in ((1, height * width), (1, height * width, 1), (1, height * width, 2)) and min(height, width) > 1:
            return PixelMap(position, (height, width), (*shape, 1)[2], False, is_float)
        axes = (2, 3, 1) if len(shape) == 4 and shape[2:] == (height, width) != shape[1:3] else picture_axes(shape)
        if axes and min(size := (shape[axes[0]], shape[axes[1]])) > 1:
            if axes[2] is not None:
                return PixelMap(position, size, shape[axes[2]], axes[2] == 1, is_float)
            if 0.8 < size[0] * width / (size[1] * height) < 1.25:
                return PixelMap(position, size, 1, False, is_float)
    return None


class Mask(OutputView):
    """Tints all but the background, which is class 0."""

    name = "mask"

    def __init__(self, subject: Subject, place: PixelMap) -> None:
        super().__init__(subject)
        self._place = place
        self._labels = read_labels(subject.labels) if subject.labels else {}

    def decode(self, outputs: list[TracedArray], frame: Size, memory: Any) -> Found:
        values, channels = self._place.read(outputs), self._place.channels
        if channels > 2 or not self._place.is_float:
            classes = xp.argmax(values, axis=-1) if channels > 1 else values[..., 0].astype(np.int32)
            return {"classes": classes, "_hues": classes - 1, "_weight": (classes > 0).astype(np.float32)[..., None]}
        front = values[..., -1:]
        logit = xp.clip(front - values[..., :1] if channels == 2 else front, -30, 30)
        are_probabilities = xp.max(abs(values - 0.5)) <= 0.75
        weight = xp.where(are_probabilities, xp.clip(front, 0, 1), 1 / (1 + xp.exp(-logit)))
        return {"classes": weight > 0.5, "_hues": np.ones((1, 1, 1), np.int32), "_weight": weight}

    def draw(self, pixels: TracedArray, layer: Overlay, found: Found, frame: Size) -> TracedArray:
        alpha = _OPACITY * found["_weight"]
        tint = alpha * xp.take(layer.from_rgb(COLOURS), found["_hues"] % len(COLOURS), axis=0)
        # The colours are multiplied by their opacity before they are stretched, so that a clear pixel has no say.
        over = resized(xp.concat([tint, alpha], axis=-1), pixels.shape[1:3])
        return pixels * (1 - over[..., -1:]) + over[..., :-1]

    def describe(self, found: Mapping[str, Array]) -> Result:
        indices, counts = np.unique(found["classes"].astype(np.int32), return_counts=True)
        return {
            "mask": [
                {"index": index, "label": self._labels.get(index), "share": round(count / found["classes"].size, 4)}
                for index, count in zip(indices.tolist(), counts.tolist(), strict=True)
            ]
        }


class Blur(Mask):
    name = "blur"

    def draw(self, pixels: TracedArray, layer: Overlay, found: Found, frame: Size) -> TracedArray:
        small = [max(1, round(_BLUR_SIZE * length / max(frame))) for length in frame]
        # A pixel counts as far as it is background, so that the subject's colours leave no halo.
        behind = 1.004 - resized(found["_weight"], small, antialias=True)
        weighted = xp.concat([resized(pixels, small, antialias=True) * behind, behind], axis=-1)
        blurred = traced(vision.blur(weighted, _BLUR_SIGMA))
        background = resized(blurred[..., :-1] / blurred[..., -1:], pixels.shape[1:3])
        return traced(vision.blend(background, pixels, found["_weight"]))


class Picture(OutputView):
    """The output itself, at its own size."""

    name = "picture"

    def __init__(self, subject: Subject, place: PixelMap) -> None:
        super().__init__(subject)
        self._place = place

    def size_for(self, frame: Size) -> Size:
        return self._place.size

    def decode(self, outputs: list[TracedArray], frame: Size, memory: Any) -> Found:
        """Brightness goes by the least and the greatest value of all frames so far, so that it does not flicker."""
        found, values = super().decode(outputs, frame, memory), self._place.read(outputs)
        found.pop(str(self._place.position), None)
        if self._place.channels not in (1, 3, 4):
            classes = xp.argmax(values, axis=-1)
            colours = xp.take(traced(COLOURS), (classes - 1) % len(COLOURS), axis=0)
            return found | {"_rgb": xp.where(classes[..., None] > 0, colours, 0)}
        values = traced(values[..., :3], np.float32)
        values = xp.where(xp.isfinite(values), values, 0)
        least, most = xp.minimum(xp.min(values), memory[0]), xp.maximum(xp.max(values), memory[1])
        low, high = least, xp.maximum(most, least + 1e-6)
        is_colour = self._place.channels > 1
        # A picture most likely has the input's range. The last range that fits wins.
        for black, white in sorted(_USUAL_RANGES, key=lambda r: is_colour and r == self.subject.input_range):
            fits = xp.maximum(black - least, most - white) <= (white - black) / 4
            fits = fits if is_colour or white == 1 else fits & (most > 64)  # a depth map may end anywhere
            low, high = xp.where(fits, black, low), xp.where(fits, white, high)
        rgb = xp.broadcast_to(xp.clip((values - low) / (high - low), 0, 1), (1, *self._place.size, 3))
        return found | {"_rgb": rgb, "memory": xp.stack([least, most])}

    def draw(self, pixels: TracedArray, layer: Overlay, found: Found, frame: Size) -> TracedArray:
        return layer.of_picture(found["_rgb"])
