"""Textures that glinfer owns, and questions about any texture."""

from functools import partial
from typing import Any

from ....native import call, create, ffi, lib
from .context import Context


class OwnedTexture:
    def __init__(self, context: Context, target: int, internal_format: int, size: tuple[int, int, int]) -> None:
        with context:
            wanted = ffi.new("gi_texture *", [target, internal_format, *size])
            self.id: int = create("uint32_t", lib.gi_texture_new, context.native, wanted)
            self.close = context.own(self, partial(lib.gi_texture_delete, context.native, self.id))


class ImportedTexture:
    """It shows the memory that a `gi_image` describes."""

    def __init__(self, context: Context, target: int, image: Any) -> None:
        with context:
            context.resources.collect()
            self.id: int = create("uint32_t", lib.gi_texture_import, context.native, image, target)
            self.close = context.own(self, partial(lib.gi_texture_delete, context.native, self.id))


def inspect_texture(context: Context, name: str, texture: int, target: int) -> Any:
    """The `gi_texture` that describes it. The context is entered, and `name` says what the texture is for."""
    found = ffi.new("gi_texture *")
    call(lib.gi_texture_check, context.native, name.encode(), texture, target, found)
    return found
