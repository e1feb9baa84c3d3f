"""Checked access to flatbuffer tables.

The generated bindings trust every offset, cannot see fields newer than themselves, and take most of a warm
start to walk a model's thousands of tensors. So they read only the ops' options, and this reads the rest.
"""

import struct
from typing import Any

import numpy as np

from ....core.arrays import Array
from ....core.errors import ModelError

#: Tables may share their vectors, so a small file could be made to take hours. No real one comes near this.
_MOST_READS_OF_A_BYTE = 16
_MOST_SLOTS = 16
_unpack = {code: struct.Struct("<" + code).unpack_from for code in "bBHiIQf"}
_uint, _int = _unpack["I"], _unpack["i"]


class Source:
    """The bytes of a file. A read past their end raises `struct.error`."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.vtables: dict[int, tuple[int, ...]] = {}
        self._budget = _MOST_READS_OF_A_BYTE * len(content)

    def read_vtable(self, position: int) -> tuple[int, ...]:
        """The offset of each slot's field in its table, or 0 where it has none."""
        if position < 0:
            raise struct.error
        count = min(max(_unpack["H"](self.content, position)[0] // 2 - 2, 0), _MOST_SLOTS)
        self.vtables[position] = struct.unpack_from(f"<{count}H", self.content, position + 4) + (0,) * _MOST_SLOTS
        return self.vtables[position]

    def array(self, dtype: str, position: int, count: int) -> Array:
        """A read-only view, not a copy."""
        if position + count * np.dtype(dtype).itemsize > len(self.content):
            raise struct.error
        return np.frombuffer(self.content, dtype, count, position)

    def spend(self, count: int) -> None:
        self._budget -= count
        if self._budget < 0:
            raise ModelError("the model is truncated or damaged: its tables claim many times more bytes than it has")


class Table:
    """A field is named by its slot: its position among the table's fields in the schema."""

    __slots__ = ("_content", "offsets", "position", "source")

    def __init__(self, source: Source, reference: int) -> None:
        """The table that the offset stored at byte `reference` leads to."""
        self.source = source
        self._content = content = source.content
        self.position = position = reference + _uint(content, reference)[0]
        vtable = position - _int(content, position)[0]
        self.offsets = source.vtables.get(vtable) or source.read_vtable(vtable)

    def has(self, slot: int) -> bool:
        return bool(self.offsets[slot])

    def number(self, slot: int, code: str = "i") -> int:
        """A field of this `struct` type, 0 if absent."""
        offset = self.offsets[slot]
        return _unpack[code](self._content, self.position + offset)[0] if offset else 0

    def table(self, slot: int) -> "Table | None":
        offset = self.offsets[slot]
        return Table(self.source, self.position + offset) if offset else None

    def length(self, slot: int) -> int:
        return self._vector(slot)[1]

    def tables(self, slot: int) -> list["Table"]:
        start, count = self._vector(slot)
        self.source.spend(4 * count)
        return [Table(self.source, reference) for reference in range(start, start + 4 * count, 4)]

    def numbers(self, slot: int, code: str = "i") -> tuple[Any, ...]:
        if not self.offsets[slot]:
            return ()
        start, count = self._vector(slot)
        self.source.spend(count)
        return struct.unpack_from(f"<{count}{code}", self._content, start)

    def array(self, slot: int, dtype: str = "u1") -> Array:
        return self.source.array(dtype, *self._vector(slot))

    def blob(self, slot: int) -> bytes:
        return b"".join(self.numbers(slot, "s"))

    def text(self, slot: int) -> str:
        return self.blob(slot).decode(errors="replace")

    def _vector(self, slot: int) -> tuple[int, int]:
        """Where its first element lies, and how many there are."""
        if not (offset := self.offsets[slot]):
            return 0, 0
        start = self.position + offset + _uint(self._content, self.position + offset)[0]
        return start + 4, _uint(self._content, start)[0]
