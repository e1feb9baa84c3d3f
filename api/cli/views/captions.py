"""Text on a frame. It is a few thousand pixels and needs a font, so the host writes it."""

import functools
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...core.arrays import Array
from ..terminal import harmless
from .scene import Overlay, Size
from .view import Caption, line_width

_MOST_LETTERS = 60


def write_captions(captions: Sequence[Caption], planes: Sequence[tuple[Array, Overlay]], white: int) -> None:
    """Changes the planes, which are upright and (H, W, C). The first has the frame's size."""
    frame: Size = planes[0][0].shape[0], planes[0][0].shape[1]
    font_size = round(6 * line_width(frame))
    for text, x, y, colour in captions:
        # Words are rendered one by one, so that a label and a score each come from the cache.
        cover = np.hstack([_rendered(word, font_size) for word in harmless(text[-_MOST_LETTERS:]).rsplit(" ", 1)])
        height, width = cover.shape
        top = max(0, int(y) - height) // 2 * 2
        left = max(0, min(int(x - line_width(frame) / 2), frame[1] - width)) // 2 * 2
        for plane, layer in planes:
            step, paper, ink = layer.step, layer.matrix @ (*colour, 1), layer.matrix[:, 3]
            ink = ink if colour @ (0.3, 0.6, 0.1) > 0.45 else layer.matrix.sum(axis=1)  # black, or else white
            patch = plane[top // step : (top + height) // step, left // step : (left + width) // step]
            share = cover[::step, ::step, None][: patch.shape[0], : patch.shape[1]]
            patch[...] = share * np.float32(white * (ink - paper)) + np.float32(np.minimum(white * paper + 0.5, white))


@functools.lru_cache(maxsize=512)
def _rendered(text: str, size: int) -> Array:
    """How far the letters cover each pixel. Both sizes are even, so that chroma covers the same area."""
    font, margin = _font(size), size // 6
    image = Image.new("L", ((int(font.getlength(text)) // 2 + margin + 1) * 2, (size // 2 + margin) * 2))
    ImageDraw.Draw(image).text((margin, 0), text, 255, font)
    return np.asarray(image, np.float32) / np.float32(255)


_font = functools.cache(ImageFont.load_default)
