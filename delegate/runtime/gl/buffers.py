"""Buffers that glinfer owns, copies to and from any buffer, and the host's copies on the way."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ....core.arrays import Array
from ....core.errors import DeviceError
from ....native import call, create, ffi, lib
from .context import Context

_LARGE = 2 << 20


class OwnedBuffer:
    def __init__(self, context: Context, size: int, data: Array | None = None, *, immutable: bool = False) -> None:
        """`immutable` promises that `write_buffer` will not be used on it, which lets `data` go up faster."""
        at_once = immutable and data is not None and data.nbytes == size
        with context:
            context.resources.collect()
            contents = ffi.from_buffer(data) if at_once else ffi.NULL
            self.id: int = create("uint32_t", lib.gi_buffer_new, context.native, size, contents)
            self.close = context.own(self, partial(lib.gi_buffer_delete, context.native, self.id))
            if data is not None and not at_once:
                write_buffer(context, self.id, 0, data)
        self.size = size

    def resize(self, context: Context, size: int) -> None:
        """It keeps its name, so loaded plans go on using it, and loses its contents. A failure leaves its size."""
        if size == self.size:
            return
        with context:
            try:
                call(lib.gi_buffer_resize, context.native, self.id, size)
                self.size = size
            except DeviceError:
                call(lib.gi_buffer_resize, context.native, self.id, self.size)
                raise


class StatusBuffer(OwnedBuffer):
    """The buffer in which a plan's shaders report a failed assertion, by the number of one of these messages."""

    def __init__(self, context: Context, messages: Sequence[str], *, may_map: bool) -> None:
        with context:
            lines = "\n".join(messages).encode()
            self.id = create("uint32_t", lib.gi_buffer_new_status_word, context.native, lines, may_map)
            self.close = context.own(self, partial(lib.gi_buffer_delete, context.native, self.id))
        self.size = 4


def write_buffer(context: Context, buffer: int, offset: int, data: Array) -> None:
    """`data` is contiguous, and the caller has checked that it fits."""
    with context:
        lib.gi_buffer_write(context.native, buffer, offset, data.nbytes, ffi.from_buffer(data))


def read_buffer(context: Context, buffer: int, offset: int, into: Array) -> None:
    """`into` is contiguous, and the caller has checked that the buffer holds as much."""
    with context:
        address = ffi.from_buffer(into, require_writable=True)
        call(lib.gi_buffer_read, context.native, buffer, offset, into.nbytes, address)


def check_buffer(context: Context, name: str, needed: int, buffer: int, offset: int, size: int | None) -> None:
    """Raises unless `buffer` exists and has room. The context is entered, and `name` says what the buffer is for."""
    call(lib.gi_buffer_check, context.native, name.encode(), needed, buffer, offset, size or 0)


def copy_array(into: Array, source: Array) -> None:
    """Both have one shape, and `into` has the same type or a wider one. A large copy is shared among a few threads."""
    is_plain = source.nbytes >= _LARGE and into.flags.c_contiguous and source.flags.c_contiguous
    if is_plain and into.dtype == source.dtype and not (source.dtype.hasobject or np.may_share_memory(into, source)):
        lib.gi_copy_memory(ffi.from_buffer(into, require_writable=True), ffi.from_buffer(source), source.nbytes)
    else:
        into[...] = source
