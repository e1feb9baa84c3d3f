"""The two pipelines: one finds people and faces, and the other changes the background and draws the boxes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

import glinfer
from glinfer import GpuTensor, vision

from . import AppError
from .sources import Size, read_image

BACKGROUNDS = "blur", "replace", "keep"
#: The blur works on a copy whose longer side is this, so that it looks and costs the same at any size.
_BLUR_SIDE, _BLUR_SIGMA = 128, 2.5


@dataclass(frozen=True)
class Settings:
    """It is frozen, so that it can pass between threads with no lock."""

    segmenter: Path
    detector: Path
    backdrop: Path | None = None
    background: str = "blur"
    faces: bool = True
    zero_copy: bool = True


class Effects:
    """It is made and used on the inference thread, and goes with that thread's context."""

    def __init__(self, settings: Settings, size: Size) -> None:
        self._segmenter, detector = glinfer.Model(settings.segmenter), glinfer.Model(settings.detector)
        _check_outputs(self._segmenter, settings.segmenter, [1])
        _check_outputs(detector, settings.detector, [16, 1])
        self._detector = glinfer.tasks.Detector(detector, capacity=16)
        gradient = ImageOps.colorize(Image.linear_gradient("L"), "#0b3d4f", "#9fd8cb")
        backdrop = read_image(settings.backdrop) if settings.backdrop else gradient
        self._backdrop = GpuTensor.from_numpy(np.array(ImageOps.fit(backdrop.convert("RGB"), size))[None])
        self._find, self._compose = glinfer.pipeline(self.find), glinfer.pipeline(_compose)

    def apply(self, frame: GpuTensor, settings: Settings, result: GpuTensor) -> int:
        """Gives the bytes of the frame, the mask and the boxes that went through host memory."""
        wanted, host_bytes = (settings.background != "keep", settings.faces), 0
        if settings.zero_copy:
            found = self._find(frame.object, *wanted) if any(wanted) else {}
        else:  # as an app must when its runtime takes only host memory
            found = self.find(pixels := frame.numpy(), *wanted)
            host_bytes = pixels.nbytes + sum(array.nbytes for array in found.values())
        backdrop = self._backdrop if settings.background == "replace" else None
        self._compose(frame.object, backdrop, **found, out=result.object)
        return host_bytes

    def find(self, picture: Any, wants_mask: bool, wants_faces: bool) -> dict[str, Any]:
        """A `mask` that is 1 on a person, and `count` `boxes` in pixels. It is traced, or runs as it is on an array."""
        found = {}
        if wants_mask:
            found["mask"] = self._segmenter(vision.image_to_tensor(picture, self._segmenter.input_size)[0])
        if wants_faces:
            faces = self._detector(picture)
            found |= {"boxes": faces.boxes, "count": faces.count}
        return found


def _check_outputs(model: glinfer.Model, path: Path, channels: list[int]) -> None:
    shapes = [list(output.shape) for output in model.outputs]
    if [shape[-1] for shape in shapes if shape] != channels:
        raise AppError(f"expected {path} to have outputs with {channels} channels, but their shapes are {shapes}")


def _compose(frame: Any, backdrop: Any, mask: Any = None, boxes: Any = None, count: Any = None) -> Any:
    picture, size = frame[..., :3], frame.shape[1:3]
    if mask is not None:
        background = _blurred(frame, mask) if backdrop is None else _resized(backdrop, size)
        picture = vision.blend(background, picture, _person(mask, size))
    if boxes is not None:
        picture = vision.draw_boxes(picture, boxes, count=count, color=(0.2, 1, 0.4), thickness=max(2, size[0] // 200))
    return picture


def _blurred(frame: Any, mask: Any) -> Any:
    """Each pixel counts as far as it is background, so that the person's colours leave no halo."""
    xp, size = frame.__array_namespace__(), frame.shape[1:3]
    small = [max(1, side * _BLUR_SIDE // max(size)) for side in size]
    weight = 1.004 - _person(mask, small)
    # The blur repeats the outermost pixels, which would leave them sharp, so it gets a margin with no weight.
    weighted = xp.zeros((1, small[0] + 2, small[1] + 2, 4))
    weighted[:, 1:-1, 1:-1] = xp.concat([_resized(frame, small, antialias=True) * weight, weight], axis=-1)
    sums = vision.blur(weighted, _BLUR_SIGMA)[:, 1:-1, 1:-1]
    return _resized(sums[..., :3] / sums[..., 3:], size)


def _person(mask: Any, size: Any) -> Any:
    """The mask at that height and width, with a steeper edge than the model's."""
    return (2 * _resized(mask, size, channels="r") - 0.5).clip(0, 1)


def _resized(picture: Any, size: Any, **options: Any) -> Any:
    return vision.image_to_tensor(picture, size, border="replicate", **options)[0]
