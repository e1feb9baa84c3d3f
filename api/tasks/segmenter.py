"""`Segmenter`: a mask with the frame's own edges, and a blurred or new background behind it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import vision
from ..core.checks import check_flags, checked_share
from ..core.errors import ArgumentError
from ..pipelines import xp
from ..pipelines.state import State
from .backgrounds import blurred_background, over_background, tinted
from .network import Framing, Labels, Source, class_numbers
from .pixel_maps import MapNetwork, in_colour, in_type_of
from .task import Task, check_scale

#: The guided filter's radius as a share of the model's input, and the square of the least contrast that is an edge.
_RADIUS, _EPSILON = 1 / 64, 1e-3
#: A matte is nearly right already, and a wide or smoothing filter would blur its fine parts.
_MATTE_RADIUS, _MATTE_EPSILON = 1, 1e-4
#: A probability is no opacity, so the first of these becomes clear and the second solid. They lie towards the
#: foreground, since a rim of the old background shows more than a foreground that is a little thin.
_CLEAR, _SOLID = 0.4, 0.85
#: The share of the last mask that a pixel keeps while its colour stays the same, to within about this distance.
_MEMORY, _NOISE = 0.75, 0.05


class Segmentation(NamedTuple):
    """What a `Segmenter` found.

    - mask: (H, W) at the frame's size, from 0 for the background to 1 for the foreground.
    - confidence: the same before its edges are refined, at the model's size. It spans the frame.
    - classes: the likeliest class of each pixel, as int32 at the size of the model's output.
      A model of one mask has the classes 0 and 1.
    """

    mask: Any
    confidence: Any
    classes: Any


class Segmenter(Task):
    """Tells the foreground from the background, and gives a `Segmentation`.

    - background: what `draw` puts behind the foreground: "blur", a colour or a picture. With None it tints the
      foreground. `draw` also takes `background`, which may then be a texture, and the tint's `opacity`.
    - blur: the blur's standard deviation, as a share of the frame's longer side.
    - classes: the names or numbers of those that are foreground. By default all but class 0.
    - labels: names, or a label file. By default the model's own.
    - matting: the model gives opacities, whose soft edges are kept. By default a recurrent model does.
    - smooth: steadies the mask where the picture has not changed since the last frame.
    - size: (H, W) for a model that takes any.
    - output: the position of the output to use, where there are several.
    - inputs: an array for each input besides the picture. By default those are recurrent states.
    - value_range, mean, std: as for `image_to_tensor`. A float model whose metadata does not say needs them, unless
      it is recurrent, which takes 0 to 1.
    - bgr: the model takes blue first.

    The output is the first that has the input's proportions, with its channels first, last or flattened. Its scores are
    probabilities after a sigmoid or a softmax, or if they lie from about 0 to 1, and otherwise logits. Integers are
    classes. A fourth input channel takes the last frame's mask. States are paired in order with the last outputs of
    their shapes, and one number whose name has "ratio" is 1.
    """

    _internal = ("has_classes",)

    #: The names of the classes by number, or None.
    labels: list[str] | None

    def __init__(
        self,
        model: Source,
        *,
        background: Any = None,
        blur: float = 0.015,
        classes: Sequence[str | int] | None = None,
        labels: Labels | None = None,
        matting: bool | None = None,
        smooth: bool = True,
        size: Sequence[int] | None = None,
        output: int | None = None,
        inputs: Sequence[Any] | None = None,
        value_range: Sequence[float] | None = None,
        mean: Any = None,
        std: Any = None,
        bgr: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        check_flags(matting=matting, smooth=smooth)
        self._network = network = MapNetwork(model, size, inputs, bgr=bgr)
        # A matting model may also give the foreground's colours.
        maps = sorted(network.maps, key=lambda each: each.channels in (3, 4))
        self._place = place = network.choose(output, maps, "a score or a class for each pixel")
        # A wrong scale spoils the mask with no error. Only recurrent models and Ultralytics' have a usual one.
        has_usual_scale = network.is_recurrent or "task" in network.metadata
        network.scaling = network.normalisation(Framing(has_usual_scale=has_usual_scale), value_range, mean, std)
        count = max(place.channels, 2) if place.is_float or place.channels > 1 else None
        self.has_classes = count != 2
        self.labels = network.labels(labels, place.channels if place.channels > 1 else None)
        if self.labels and len(self.labels) == place.channels == 1 and place.is_float:
            self.labels = ["background", *self.labels]
        self._kept = None if classes is None else class_numbers(classes, self.labels, count)
        self._is_matting = network.is_recurrent if matting is None else bool(matting)
        self._background, self._blur = _checked_background(background), checked_share("blur", blur)
        self._smooths = bool(smooth) and not network.is_recurrent
        #: The last frame at the model's size, and its confidence. No frame has the colour that it starts with.
        self._last = State(np.broadcast_to(np.array([-1, -1, -1, 0], np.float32), (1, *network.size, 4)))

    def draw(self, frame: Any, result: Any, /, *, out: Any = None, **style: Any) -> Any:
        """Gives the frame with its background replaced, or else with its foreground tinted.

        `out` is a texture, GpuTensor or array to put it in.
        """
        check_scale(style.get("background"))  # `_draw` gets it as a traced array, whose values are unknown
        return super().draw(frame, result, out=out, **style)

    def _run(self, frame: Any) -> Segmentation:
        size = self._network.size
        small, _ = vision.image_to_tensor(frame, size, border="replicate", antialias=True)
        confidence, classes = self._decode(self._network.map_of(self._as_input(small), self._place))
        confidence = vision.resize(confidence, size)
        if self._smooths:
            confidence = _steadied(confidence, small, self._last.value)
        if self._smooths or self._network.channels == 4:
            self._last.value = xp.concat([small, confidence], axis=-1)
        usual = max(round(_RADIUS * max(size)), 1), _EPSILON
        radius, epsilon = (_MATTE_RADIUS, _MATTE_EPSILON) if self._is_matting else usual
        mask = vision.guided_filter(confidence, small, radius, epsilon, full_guide=in_colour(frame))
        mask = _from_0_to_1(mask if self._is_matting else (mask - _CLEAR) / (_SOLID - _CLEAR))
        return Segmentation(mask[0, ..., 0], confidence[0, ..., 0], xp.astype(classes, np.int32))

    def _draw(self, frame: Any, result: Segmentation, background: Any = None, opacity: Any = 0.5) -> Any:
        if not isinstance(result, Segmentation):
            raise ArgumentError(f"expected the result of a Segmenter to draw, but got {type(result).__name__}")
        background = self._background if background is None else _checked_background(background)
        picture = vision.as_picture(frame, channels="rgba" if frame.ndim > 2 and frame.shape[-1] == 4 else "rgb")
        if tuple(result.mask.shape) != picture.shape[1:3]:
            raise ArgumentError(
                f"expected a frame of the mask's size {result.mask.shape}, but got {picture.shape[1:3]}"
            )
        mask, confidence = (each[None, ..., None] for each in (result.mask, result.confidence))
        if background is None:
            return in_type_of(frame, tinted(picture, mask * opacity, result.classes if self.has_classes else None))
        small, _ = vision.image_to_tensor(
            frame, result.confidence.shape, channels="rgba", border="replicate", antialias=True
        )
        if isinstance(background, str):
            background = blurred_background(picture, small, confidence, self._blur, vision.size_of(frame))
        return in_type_of(frame, over_background(picture, mask, small, confidence, background))

    def _as_input(self, small: Any) -> Any:
        """A fourth channel takes the last mask, as in MediaPipe's hair segmenter."""
        if self._network.channels == 4:
            return xp.concat([small, self._last.value[..., 3:]], axis=-1)
        return vision.as_picture(small, channels="l") if self._network.channels == 1 else small

    def _decode(self, values: Any) -> tuple[Any, Any]:
        """The foreground's probability as (1, H, W, 1), and the classes as (H, W)."""
        channels = self._place.channels
        if channels == 1 and not self._place.is_float:
            return xp.astype(self._is_kept(values), np.float32), values[0, ..., 0]
        values = xp.astype(values, np.float32)
        if not (self._is_matting or self._network.ends_in(self._place.position, "LOGISTIC", "SOFTMAX")):
            are_probabilities = xp.max(abs(values - 0.5)) <= 0.75
            squashed = vision.sigmoid(values) if channels == 1 else vision.softmax(values)
            values = xp.where(are_probabilities, values, squashed)
        if channels == 1:
            front = values * (int(self._is_kept(1)) - int(self._is_kept(0))) + int(self._is_kept(0))
        else:
            front = xp.sum(values * np.float32(self._is_kept(np.arange(channels))), axis=-1, keepdims=True)
        classes = values[0, ..., 0] > 0.5 if channels == 1 else xp.argmax(values[0], axis=-1)
        return _from_0_to_1(xp.where(xp.isnan(front), 0, front)), classes

    def _is_kept(self, classes: Any) -> Any:
        return classes > 0 if self._kept is None else sum((classes == number) * 1 for number in self._kept) > 0


def _from_0_to_1(values: Any) -> Any:
    """`xp.clip` takes many more ops, to keep NaN. The pass over the frame would then outgrow one dispatch."""
    return xp.where(values > 0, xp.where(values < 1, values, 1), 0)


def _steadied(confidence: Any, small: Any, last: Any) -> Any:
    """Whatever moves changes its pixels' colours, so it is followed with no lag."""
    change = sum((small[..., i : i + 1] - last[..., i : i + 1]) ** 2 for i in range(3))
    stillness = xp.exp(change * (-1 / _NOISE**2))
    # After a cut, a pixel keeps its colour only by chance.
    memory = xp.where(xp.mean(stillness) > 0.5, _MEMORY, 0.0)
    return confidence + (last[..., 3:] - confidence) * stillness * memory


def _checked_background(background: Any) -> Any:
    if isinstance(background, str) and background != "blur":
        raise ArgumentError(f"expected the background to be 'blur', a colour or a picture, but got {background!r}")
    check_scale(background)
    return background
