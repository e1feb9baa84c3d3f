"""Checked access to flatbuffer tables.

The generated bindings trust every offset, cannot see fields newer than themselves, and take most of a warm
start to walk a model's thousands of tensors. So they read only the ops' options, and this reads the rest.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import ModelError
from ..core.quantization import Array

#: Tables may share their vectors, so a small file could be made to take hours. No real one comes near this.
_MOST_READS_OF_A_BYTE = 16


class Source:
    """The bytes of a file."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._budget = _MOST_READS_OF_A_BYTE * len(content)

    def unpack(self, layout: str, position: int) -> tuple[Any, ...]:
        try:
            if position >= 0:
                return struct.unpack_from(layout, self.content, position)
        except struct.error:
            pass
        raise self._outside(position)

    def array(self, dtype: str, position: int, count: int) -> Array:
        """A read-only view, not a copy."""
        if (end := position + count * np.dtype(dtype).itemsize) > len(self.content):
            raise self._outside(end)
        return np.frombuffer(self.content, dtype, count, position)

    def spend(self, count: int) -> None:
        self._budget -= count
        if self._budget < 0:
            raise ModelError("the model is damaged: its tables refer to the same bytes over and over")

    def _outside(self, position: int) -> ModelError:
        return ModelError(
            f"the model is truncated or damaged: it refers to byte {position:,} of a file of {len(self.content):,}"
        )


class Table:
    """A field is named by its slot: its position among the table's fields in the schema."""

    __slots__ = ("_offsets", "position", "source")

    def __init__(self, source: Source, reference: int) -> None:
        """The table that the offset stored at byte `reference` leads to."""
        self.source = source
        self.position = reference + source.unpack("<I", reference)[0]
        vtable = self.position - source.unpack("<i", self.position)[0]
        slots = min(max(source.unpack("<H", vtable)[0] // 2 - 2, 0), 32)
        self._offsets = source.unpack(f"<{slots}H", vtable + 4)

    def has(self, slot: int) -> bool:
        return bool(self._field(slot))

    def number(self, slot: int, code: str = "i") -> int:
        """An integer field of this `struct` type, 0 if absent."""
        field = self._field(slot)
        return self.source.unpack("<" + code, field)[0] if field else 0  # type: ignore[no-any-return]

    def table(self, slot: int) -> "Table | None":
        field = self._field(slot)
        return Table(self.source, field) if field else None

    def length(self, slot: int) -> int:
        return self._vector(slot)[1]

    def tables(self, slot: int) -> Sequence["Table"]:
        start, count = self._vector(slot)
        self.source.spend(4 * count)
        return [Table(self.source, start + 4 * i) for i in range(count)]

    def numbers(self, slot: int, code: str = "i") -> tuple[Any, ...]:
        start, count = self._vector(slot)
        self.source.spend(count)
        return self.source.unpack(f"<{count}{code}", start) if count else ()

    def array(self, slot: int, dtype: str = "u1") -> Array:
        return self.source.array(dtype, *self._vector(slot))

    def blob(self, slot: int) -> bytes:
        start, count = self._vector(slot)
        self.source.spend(count)
        return self.source.unpack(f"{count}s", start)[0] if count else b""  # type: ignore[no-any-return]

    def text(self, slot: int) -> str:
        return self.blob(slot).decode(errors="replace")

    def _field(self, slot: int) -> int:
        offset = self._offsets[slot] if slot < len(self._offsets) else 0
        return offset and self.position + offset  # type: ignore[no-any-return]

    def _vector(self, slot: int) -> tuple[int, int]:
        """Where its first element lies, and how many there are."""
        if not (field := self._field(slot)):
            return 0, 0
        start = field + self.source.unpack("<I", field)[0]
        return start + 4, self.source.unpack("<I", start)[0]
