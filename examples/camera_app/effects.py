"""Draws a frame with its background changed and its faces boxed."""

from contextlib import ExitStack

import numpy as np
from OpenGL import GL
from PIL import Image, ImageOps

from .faces import Box
from .graphics import Framebuffer, Program, Size, Texture
from .inference import Slot
from .settings import Background

#: The blur works on a copy whose longer side is this, so that it looks and costs the same at any size.
_BLUR_SIDE = 128
_BOX_COLOUR = 0.2, 1.0, 0.4, 1.0


class Effects:
    def __init__(self, scope: ExitStack, size: Size, backdrop: Image.Image | None) -> None:
        self._size = size
        self._show, self._shrink, self._blur, self._compose = (
            Program(scope, name) for name in ("show", "shrink", "blur", "compose")
        )
        self._framebuffer = Framebuffer(scope)
        width, height = (max(1, side * _BLUR_SIDE // max(size)) for side in size)
        self._blurred, self._half_blurred = Texture(scope, (width, height)), Texture(scope, (width, height))
        self._backdrop = Texture(scope, size)
        backdrop = backdrop or ImageOps.colorize(Image.linear_gradient("L"), "#0b3d4f", "#9fd8cb")
        self._backdrop.upload(np.array(ImageOps.fit(backdrop.convert("RGBA"), size)))

    def draw(self, picture: Texture, found: Slot, screen: int, screen_size: Size) -> None:
        """Fits the picture into the framebuffer `screen`, keeping its proportions."""
        style = found.settings.background if found.settings else Background.KEEP
        background = self._blur_background(picture, found.mask) if style == Background.BLUR else self._backdrop
        scale = min(screen_size[0] / self._size[0], screen_size[1] / self._size[1])
        width, height = (round(scale * side) for side in self._size)
        left, bottom = (screen_size[0] - width) // 2, (screen_size[1] - height) // 2
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, screen)
        GL.glViewport(left, bottom, width, height)
        if style == Background.KEEP:
            self._show.draw(picture)
        else:
            self._compose.draw(picture, found.mask, background)
        for face in found.faces:
            x0, y0, x1, y1 = scale * np.clip(face, 0, 2 * self._size)
            _outline(Box(left + x0, bottom + height - y0, left + x1, bottom + height - y1), max(1, height // 200))

    def _blur_background(self, picture: Texture, mask: Texture) -> Texture:
        across, down = (1 / side for side in self._blurred.size)
        self._framebuffer.aim_at(self._blurred)
        # Four bilinear taps, which keep inside the area that a small pixel covers.
        self._shrink.draw(picture, mask, spread=((across - 1 / self._size[0]) / 3, (down - 1 / self._size[1]) / 3))
        self._framebuffer.aim_at(self._half_blurred)
        self._blur.draw(self._blurred, stride=(across, 0))
        self._framebuffer.aim_at(self._blurred)
        self._blur.draw(self._half_blurred, stride=(0, down))
        return self._blurred


def _outline(box: Box, thickness: int) -> None:
    """`box` is in the framebuffer's pixels, so its top is the greater y."""
    left, top, right, bottom = map(round, box)
    GL.glEnable(GL.GL_SCISSOR_TEST)
    GL.glClearColor(*_BOX_COLOUR)
    sides = [(x, bottom, thickness, top - bottom) for x in (left, right - thickness)]
    for side in sides + [(left, y, right - left, thickness) for y in (bottom, top - thickness)]:
        GL.glScissor(*side)
        GL.glClear(GL.GL_COLOR_BUFFER_BIT)
    GL.glDisable(GL.GL_SCISSOR_TEST)
