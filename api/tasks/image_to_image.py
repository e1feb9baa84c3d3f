"""`ImageToImage`: upscalers, style transfer, low-light enhancement and depth."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import vision
from ..converters.options import numbers
from ..core.checks import check_flags
from ..core.errors import ArgumentError
from ..pipelines import xp
from ..pipelines.state import State
from .network import Source
from .pixel_maps import BYTES, SIGNED, UNIT, USUAL_RANGES, MapNetwork, in_colour, in_type_of
from .task import Task
from .upscaler_ranges import upscaler_ranges

#: A model that takes any size may halve it five times, so the frame is padded to a multiple of this.
_MULTIPLE = 32
#: A picture's range is judged by the means of small blocks of a thumbnail, in which a model's overshoot cancels.
_THUMBNAIL, _BLOCKS = (64, 64), (16, 16)


class Rendering(NamedTuple):
    """What an `ImageToImage` made of a frame.

    - picture: (H, W, C) from 0 to 1, at the frame's size or an upscaler's multiple of it.
    - values: of a map such as depth, the model's own numbers as (H, W) at the frame's size. None for a picture.
    """

    picture: Any
    values: Any = None


class ImageToImage(Task):
    """Runs a model that makes a picture or a map of a picture, and gives a `Rendering`. `draw` gives its picture.

    - tiles: runs the model on tiles of the frame at their own scale, and not on a stretched copy. By default it does
      where the model has a fixed size and makes a picture, unless it is recurrent.
    - size: (H, W) for a model that takes any. By default that makes a picture of the whole frame at once.
    - output_range: the values that stand for black and white. By default the usual range that holds those of all frames
      so far: 0 to 1, -1 to 1 or 0 to 255. If none does, as with depth, their least and greatest.
    - output: the position of the output to use, where there are several.
    - inputs: an array for each input besides the picture, such as a style. By default those are recurrent states.
    - value_range, mean, std: as for `image_to_tensor`. By default the file's, or else 0 to 1. An upscaler is tried
      once when it is loaded, and gets the usual range with which it works.
    - bgr: the model takes and gives blue first.

    The output and the states are found as for `Segmenter`.
    """

    #: How many times as wide and high as the frame the result is.
    scale: int

    def __init__(
        self,
        model: Source,
        *,
        tiles: bool | None = None,
        size: Sequence[int] | None = None,
        output_range: Sequence[float] | None = None,
        output: int | None = None,
        inputs: Sequence[Any] | None = None,
        value_range: Sequence[float] | None = None,
        mean: Any = None,
        std: Any = None,
        bgr: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        check_flags(tiles=tiles)
        self._network = network = MapNetwork(model, size, inputs, (value_range, mean, std), bgr)
        pictures = [each for each in network.maps if each.channels in (1, 3, 4)]
        self._place = place = network.choose(output, pictures, "1, 3 or 4 values for each pixel")
        self.scale = max(round(place.size[0] / network.size[0]), 1)
        self._is_picture = place.channels > 1 or network.channels == 1
        can_tile = place.size == tuple(self.scale * side for side in network.size) and not network.is_recurrent
        if tiles and not can_tile:
            raise ArgumentError(
                f"expected a model with no state, whose output is a whole multiple of {[*network.size]}, for tiles, "
                f"but got {network.describe_outputs()}"
            )
        keeps_detail = can_tile and self._is_picture and tiles is None
        self._runs_whole = keeps_detail and network.takes_any_size and size is None
        self._has_tiles = bool(tiles) or (keeps_detail and not self._runs_whole)
        self._range = self._stated_range(output_range)
        is_open = network.scaling.origin != "options" and network.has_float_input
        if self.scale > 1 and can_tile and is_open and (found := upscaler_ranges(network, place.position, inputs)):
            network.scaling, self._range = found[0], found[1] if output_range is None else self._range
        #: Of all frames so far: the output's least value negated, its greatest, and the input's greatest.
        self._extremes = State(np.full(3, -1e30, np.float32))

    def _run(self, frame: Any) -> Rendering:
        picture = in_colour(frame)
        _, height, width, _ = picture.shape
        size = self.scale * height, self.scale * width
        if self._has_tiles:
            values = vision.tiled(self._map_of, picture, self._network.size)
        elif self._runs_whole:
            more = [(side + _MULTIPLE - 1) // _MULTIPLE * _MULTIPLE - side for side in (height, width)]
            values = self._map_of(vision.pad(picture, (0, more[0], 0, more[1]), "replicate"))[:, : size[0], : size[1]]
        else:
            how: dict[str, Any] = {"channels": "rgba", "border": "replicate", "antialias": True}
            values = self._map_of(vision.image_to_tensor(frame, self._network.size, **how)[0])
        black, white = self._range or self._seen_range(values, frame)
        if not (self._has_tiles or self._runs_whole):
            values = vision.resize(values, size)
        made = xp.clip((values - black) / (white - black), 0, 1)
        return Rendering(made[0], None if self._is_picture else values[0, ..., 0])

    def _draw(self, frame: Any, result: Rendering) -> Any:
        if not isinstance(result, Rendering):
            raise ArgumentError(f"expected the result of an ImageToImage to draw, but got {type(result).__name__}")
        return in_type_of(frame, vision.as_picture(result.picture, channels="rgba"[: max(self._place.channels, 3)]))

    def _map_of(self, picture: Any) -> Any:
        channels = self._network.channels
        picture = vision.as_picture(picture, channels="l" if channels == 1 else "rgba"[:channels])
        values = xp.astype(self._network.in_own_order(self._network.map_of(picture, self._place)), np.float32)
        return xp.where(xp.isfinite(values), values, 0)

    def _stated_range(self, given: Sequence[float] | None) -> tuple[float, ...] | None:
        """The user's, or the one that the output's type or last op leaves no doubt about."""
        if given is not None:
            ends = numbers("output_range", given, 2)
            if ends[0] == ends[1]:
                raise ArgumentError(f"expected an output_range of two different numbers, but got {given}")
            return ends
        if self._network.model.outputs[self._place.position].dtype == np.uint8:
            return BYTES
        last = {op.kind for op, _ in self._network.last_ops(self._place.position)}
        return UNIT if last == {"LOGISTIC"} else SIGNED if last == {"TANH"} else None

    def _seen_range(self, values: Any, frame: Any) -> tuple[Any, Any]:
        """All frames so far count, so that the brightness does not flicker."""
        if self._is_picture:
            values = vision.resize(vision.resize(values, _THUMBNAIL), _BLOCKS, method="area")[..., :3]
        thumbnail, _ = vision.image_to_tensor(frame, _BLOCKS)
        extremes = xp.maximum(xp.stack([xp.max(-values), xp.max(values), xp.max(thumbnail)]), self._extremes.value)
        self._extremes.value = extremes
        least, most, brightest = -extremes[0], extremes[1], extremes[2]
        # Any dark output lies within 0 to 255, so that range also needs values that are large beside the input's.
        is_bright = most > (64 if not self._is_picture else xp.minimum(32 * brightest, 4.0) - 1e-3)
        low, high, own = least, xp.maximum(most, least + 1e-6), self._network.scaling.ends()
        # A picture most likely has the input's range. The last range that fits wins.
        for ends in sorted(USUAL_RANGES, key=lambda r: self._is_picture and np.allclose(own.T, r, atol=0.02)):
            black, white = ends
            fits = xp.maximum(black - least, most - white) <= (white - black) / 4
            fits = fits & is_bright if ends == BYTES else fits
            low, high = xp.where(fits, float(black), low), xp.where(fits, float(white), high)
        return low, high
