"""What a segmenter draws. All that needs a neighbourhood is done at the model's size, so the frame takes one pass.

`picture` and `mask` have the frame's size. `small` is the frame as RGBA at the model's size, which is that of
`confidence`.
"""

from typing import Any

import numpy as np

from .. import vision
from ..pipelines import xp
from .marks import COLOURS

#: The background is blurred on a square copy with so many pixels along the frame's longer side.
_BLUR_SIZE = 256
#: The colours to each side of an edge are averaged with this sigma, in the model's pixels.
_EDGE_SIGMA = 3.0
#: Class 0 is tinted only at a mask's rim, where it takes the colour of class 1.
_COLOURS = COLOURS[[0, *range(len(COLOURS))]]


def tinted(picture: Any, opacity: Any, classes: Any) -> Any:
    """With the colour of each pixel's class, or with no classes that of class 1."""
    if classes is None:
        return vision.blend(picture, _COLOURS[1], opacity)
    # The refined mask reaches a little beyond the classes, so those spread into class 0.
    classes = xp.where(classes > 0, classes, vision.dilate(xp.astype(classes, np.float32), 4).astype(np.int32))
    colours = xp.take(_COLOURS[:, : picture.shape[3]], classes % len(_COLOURS), axis=0)
    return vision.blend(picture, vision.resize(colours[None], picture.shape[1:3]), opacity)


def blurred_background(picture: Any, small: Any, confidence: Any, strength: float, frame_size: Any) -> Any:
    """Only what is surely background goes into it, so that the foreground's colours leave no halo."""
    size = small.shape[1:3]
    # The model sees the frame stretched, but the blur has to be round.
    shares = frame_size / xp.maximum(frame_size[:1], frame_size[1:])
    own = np.array(size[::-1], np.float32)
    how: dict[str, Any] = {"channels": "rgba", "border": "replicate"}
    weighted, centre = _weighted(small, 1 - confidence), np.array([_BLUR_SIZE / 2] * 2, np.float32)
    square, _ = vision.image_to_tensor(
        weighted, (_BLUR_SIZE, _BLUR_SIZE), region=xp.concat([own / 2, own / shares]), antialias=True, **how
    )
    square = vision.blur(square, strength * _BLUR_SIZE)
    sums, _ = vision.image_to_tensor(square, size, region=xp.concat([centre, _BLUR_SIZE * shares]), **how)
    return _mean_colours(sums, picture)


def over_background(picture: Any, mask: Any, small: Any, confidence: Any, background: Any) -> Any:
    """A pixel on the edge is part old background, which would show as a halo, so that part is taken out first.

    The mask is only an estimate, so a pixel's colour moves no further than to that of the foreground nearby.
    """
    front, behind = (
        _mean_colours(vision.blur(_weighted(small, share), _EDGE_SIGMA), picture)
        for share in (confidence, 1 - confidence)
    )
    # With one reader, the mask is computed in the same pass and never stored.
    alpha = mask * np.ones(picture.shape[3], np.float32)
    reach = front - picture
    shift = (picture - behind) * (1 - alpha) / (alpha + 1e-6)
    foreground = picture + xp.where(shift * reach > 0, xp.where(abs(shift) < abs(reach), shift, reach), 0)
    fitted = vision.blend(background, picture, 0)
    return fitted + (foreground - fitted) * alpha


def _weighted(small: Any, share: Any) -> Any:
    """The colours times a weight, and that weight. It is never zero, so that a mean exists everywhere."""
    weight = share * np.full(4, 8, np.float32) - 7
    return (small * np.array([1, 1, 1, 0], np.float32) + np.array([0, 0, 0, 1], np.float32)) * xp.where(
        weight > 1e-4, weight, 1e-4
    )


def _mean_colours(sums: Any, picture: Any) -> Any:
    """At the picture's size and with its channels. Alpha comes out as 1."""
    return vision.resize(sums[..., : picture.shape[3]] / sums[..., 3:], picture.shape[1:3])
