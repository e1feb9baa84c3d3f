"""Reads the options of a custom op, a flexbuffer map, into a dataclass."""

import functools
import struct
from dataclasses import MISSING, fields
from typing import Any, TypeVar

from flatbuffers import flexbuffers

from ....core.errors import OpError

Record = TypeVar("Record")


def read_flex_options(record: type[Record], content: bytes) -> Record:
    """Each field is an int, a float or a tuple of ints, under its name in the map. A default makes it optional."""
    return record(**_values(record, content))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=64)  # a kernel asks in every run, and the flexbuffers package is slow
def _values(record: Any, content: bytes) -> dict[str, Any]:
    values = {}
    for field in fields(record):
        try:
            values[field.name] = _value(flexbuffers.GetRoot(content).AsMap[field.name], field.type, len(content))
        except (LookupError, TypeError, ValueError, OverflowError, struct.error):
            if field.default is MISSING:
                raise OpError(f"expected {field.name} in the op's options, but found none") from None
    return values


def _value(entry: Any, kind: object, most: int) -> Any:
    if kind in (int, float):
        return entry.AsFloat if kind is float else entry.AsInt
    items = entry.AsTypedVector if entry.IsTypedVector else entry.AsVector
    if len(items) > most:
        raise ValueError("the vector is longer than the buffer")
    return tuple(items[i].AsInt for i in range(len(items)))
