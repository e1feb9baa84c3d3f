"""Handles to GL objects. They are borrowed: glinfer never deletes or resizes what the application made."""

import operator
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, SupportsIndex, TypeAlias
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike

from ....converters.endpoints import NO_TRANSFORM
from ....converters.object_def import ObjectType
from ....converters.texture_formats import (
    TEXELS,
    TEXELS_BY_FORMAT,
    TEXTURE_2D,
    TEXTURE_2D_ARRAY,
    TEXTURE_EXTERNAL_OES,
    TextureFormat,
    can_store,
)
from ....core.arrays import Array
from ....core.errors import ArgumentError, StateError
from ..gl import images
from ..gl.buffers import OwnedBuffer
from ..gl.context import Context, default_context
from ..gl.textures import ImportedTexture, OwnedTexture, inspect_texture


class HasGlo(Protocol):
    """A moderngl object."""

    @property
    def glo(self) -> int: ...


Name: TypeAlias = SupportsIndex | HasGlo


class Watcher(Protocol):
    def invalidate(self) -> None: ...


class Allocation:
    """An object that a delegate made. GL reuses names, so those who hold one must hear when it is deleted."""

    def __init__(self, context: Context, owned: OwnedBuffer | OwnedTexture | ImportedTexture, nbytes: int) -> None:
        self.context = context
        self.nbytes, self.is_alive = nbytes, True
        self.watchers: WeakSet[Watcher] = WeakSet()
        self._owned: OwnedBuffer | OwnedTexture | ImportedTexture | None = owned

    def check(self, name: str) -> None:
        if not self.is_alive:
            raise StateError(f"{name} is in an object that was deleted: its delegate was closed or its tensor resized")

    def close(self) -> None:
        if self._owned:
            self._owned.close()
        self._owned, self.nbytes, self.is_alive = None, 0, False
        for watcher in self.watchers:
            watcher.invalidate()


def whole_number(name: str, value: Any, least: int, most: int = 2**63 - 1) -> int:
    try:
        if least <= (number := operator.index(value)) <= most:
            return number
    except TypeError:
        pass
    raise ArgumentError(f"expected {name} to be an integer from {least} to {most}, but got {value!r}")


def gl_name(name: str, value: Name, least: int = 1) -> int:
    return whole_number(name, getattr(value, "glo", value), least, 2**32 - 1)


@dataclass(init=False, unsafe_hash=True)
class OpenGlBuffer:
    """`size` bytes of a buffer from `offset`, or all that follow it.

    The offset is any multiple of 4, and sizes are rounded up to 4. A moderngl object serves as an `id`.
    """

    _internal = ("allocation",)

    id: int
    offset: int
    size: int | None
    allocation: Allocation | None = field(default=None, repr=False, compare=False)

    def __init__(self, id: Name, *, offset: int = 0, size: int | None = None) -> None:
        self.id = gl_name("a buffer's id", id)
        self.offset = whole_number("offset", offset, 0)
        self.size = None if size is None else whole_number("size", size, 1)
        if self.offset % 4:
            raise ArgumentError(f"expected an offset that is a multiple of 4, but got {offset}")


@dataclass(init=False, unsafe_hash=True)
class OpenGlTexture:
    """Level 0 of a 2D, 2D array or external texture.

    GL tells nothing about an external texture, so it needs `size`: (width, height). Its `transform` is that of
    Android's SurfaceTexture: 16 numbers column by column, or a 4×4 matrix.

    Its filters do not matter, and its swizzle applies when it is read. R16, RG16, RGBA16, RGB10_A2, BGRA8, R16UI,
    RG16UI and RGBA16UI hold pictures only: they are refused as a tensor or as a target of `draw`.
    """

    _internal = ("allocation", "describe", "packed_transform")

    id: int
    target: int
    size: tuple[int, int] | None
    packed_transform: bytes = field(repr=False)
    allocation: Allocation | None = field(default=None, repr=False, compare=False)

    def __init__(
        self,
        id: Name,
        *,
        target: int = TEXTURE_2D,
        size: Sequence[int] | None = None,
        transform: ArrayLike | None = None,
    ) -> None:
        if target not in (TEXTURE_2D, TEXTURE_2D_ARRAY, TEXTURE_EXTERNAL_OES):
            raise ArgumentError(
                f"expected target GL_TEXTURE_2D, GL_TEXTURE_2D_ARRAY or GL_TEXTURE_EXTERNAL_OES, but got {target!r}"
            )
        if (size is not None or target == TEXTURE_EXTERNAL_OES) and np.shape(() if size is None else size) != (2,):
            raise ArgumentError(f"expected size=(width, height), which an external texture needs, but got {size!r}")
        if transform is not None and target != TEXTURE_EXTERNAL_OES:
            raise ArgumentError(f"expected a transform only with an external texture, but got target {target:#x}")
        self.id = gl_name("a texture's id", id)
        self.target = int(target)
        self.size = None
        if size is not None:
            self.size = whole_number("width", size[0], 1, 65536), whole_number("height", size[1], 1, 65536)
        self.packed_transform = NO_TRANSFORM if transform is None else _packed_transform(transform)

    @classmethod
    def from_egl_image(
        cls, image: object, size: Sequence[int], *, target: int = TEXTURE_EXTERNAL_OES, context: Context | None = None
    ) -> Self:
        """A new texture that shows an EGLImage of (width, height), with no copy. It is deleted once nothing holds it.

        `image` is an address or a ctypes pointer, from the context's display. Desktop GL needs `GL_TEXTURE_2D` as the
        target. The default context is the thread's current one, or else the headless one that pipelines share.

        The handle stays yours, and may be released at once. An import clears the context's GL errors, since only
        `glGetError` tells whether GL took the image.
        """
        return cls(1, target=target, size=size)._showing(images.egl_image(image), context)

    @classmethod
    def from_dma_buf(
        cls,
        planes: Sequence[Sequence[int]],
        size: Sequence[int],
        fourcc: str | int,
        *,
        modifier: int | None = None,
        color_space: str = "bt601",
        full_range: bool = False,
        target: int = TEXTURE_EXTERNAL_OES,
        context: Context | None = None,
    ) -> Self:
        """The same for a Linux dma-buf, whose planes are each (fd, offset, pitch). The descriptors stay yours.

        `fourcc` and `modifier` are DRM's, such as "NV12" or "XR24". The driver turns YUV into RGB as it samples, by
        `color_space` and `full_range`.

        A tiled buffer needs its `modifier`, or else the driver decides what the tiling is.
        """
        texture = cls(1, target=target, size=() if size is None else size)
        assert texture.size
        return texture._showing(
            images.dma_buf(planes, texture.size, fourcc, modifier, color_space, full_range), context
        )

    def _showing(self, image: Any, context: Context | None) -> Self:
        if not isinstance(context, Context | None):
            raise ArgumentError(f"expected context to be None or a glinfer.Context, but got {context!r}")
        home = context or default_context()
        owned = ImportedTexture(home, self.target, image)
        self.id, self.allocation = owned.id, Allocation(home, owned, 0)
        return self

    def describe(self, context: Context, name: str) -> TextureFormat:
        """What it is at this moment. The context is entered or reserved."""
        context.make_current()
        found = inspect_texture(context, name, self.id, self.target)
        if self.size and self.target == TEXTURE_EXTERNAL_OES:
            return TextureFormat(TEXELS["RGBA8"], *self.size, target=self.target)
        texel, size = TEXELS_BY_FORMAT.get(found.format), (found.width, found.height)
        if texel is None:
            pictures = ", ".join(each.name for each in TEXELS.values() if not each.holds_tensors)
            raise ArgumentError(
                f"{name} needs a texture of R, RG, RGB or RGBA in 8, 16F, 32F, 8UI, 8I or 32I, or of sRGB "
                f"(a picture may also be {pictures}), "
                f"but texture {self.id} has the internal format {found.format:#x}"
            )
        if self.size not in (None, size):
            raise ArgumentError(f"{name} was said to have the size {self.size}, but texture {self.id} has {size}")
        is_storable = bool(found.is_immutable) and can_store(texel, filters_floats=context.driver.filters_floats)
        return TextureFormat(texel, *size, found.layers, self.target, is_storable)


Object: TypeAlias = OpenGlBuffer | OpenGlTexture | Array


def type_of(obj: object) -> ObjectType:
    if isinstance(obj, OpenGlBuffer):
        return ObjectType.OPENGL_SSBO
    if isinstance(obj, OpenGlTexture):
        return ObjectType.OPENGL_TEXTURE
    if isinstance(obj, np.ndarray):
        return ObjectType.CPU_MEMORY
    raise ArgumentError(f"expected an OpenGlBuffer, an OpenGlTexture or a NumPy array, but got {type(obj).__name__}")


def allocation_of(obj: Object) -> Allocation | None:
    return None if isinstance(obj, np.ndarray) else obj.allocation


def _packed_transform(transform: ArrayLike) -> bytes:
    try:
        matrix = np.asarray(transform, np.float32)
    except (TypeError, ValueError):
        matrix = np.zeros(0, np.float32)
    if matrix.shape not in ((16,), (4, 4)) or not np.isfinite(matrix).all():
        raise ArgumentError(f"expected a transform of 16 or 4×4 finite numbers, but got {transform!r}")
    s, t = (matrix.reshape(4, 4).T if matrix.ndim == 1 else matrix)[:2].tolist()
    return struct.pack("8f", s[0], s[1], s[3], 0, t[0], t[1], t[3], 0)
