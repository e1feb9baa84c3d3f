"""Takes the weights out of a file before protobuf parses the rest, so that they stay views of the file's bytes.

protobuf would copy each twice, and refuses a message of more than 2 GB.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import onnx
from google.protobuf.message import DecodeError

from ....core.errors import ModelError

_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_GRAPH, _INITIALIZER = onnx.ModelProto.GRAPH_FIELD_NUMBER, onnx.GraphProto.INITIALIZER_FIELD_NUMBER
#: A field that `ModelProto` lacks. It holds the name of a file of external data, a NUL, and that file's content.
_ATTACHMENT = 0x676C
_LONGEST_NAME = 4096
_DAMAGED = "the ONNX model is truncated or damaged"


class Parsed(NamedTuple):
    model: onnx.ModelProto
    #: For each initializer of the main graph, the `raw_data` that was taken out of it.
    raw_data: list[memoryview | None]
    #: The files of external data, by the names that the model has for them.
    attachments: dict[str, memoryview]


def parse(content: bytes) -> Parsed:
    parsed = Parsed(onnx.ModelProto(), [], {})
    try:
        rest, fields = _split(memoryview(content), _GRAPH, _ATTACHMENT)
        parsed.model.MergeFromString(rest)
        for graph in fields[_GRAPH]:
            rest, of_graph = _split(graph, _INITIALIZER)
            parsed.model.graph.MergeFromString(rest)
            for initializer in of_graph[_INITIALIZER]:
                rest, of_tensor = _split(initializer, onnx.TensorProto.RAW_DATA_FIELD_NUMBER)
                parsed.model.graph.initializer.add().MergeFromString(rest)
                parsed.raw_data.append([None, *of_tensor[onnx.TensorProto.RAW_DATA_FIELD_NUMBER]][-1])
    except DecodeError as error:
        raise ModelError(_DAMAGED) from error
    for attachment in fields[_ATTACHMENT]:
        name = bytes(attachment[:_LONGEST_NAME]).partition(b"\0")[0]
        parsed.attachments[name.decode(errors="replace")] = attachment[len(name) + 1 :]
    return parsed


def with_attachments(content: bytes, files: Mapping[str, bytes]) -> bytes:
    """One piece that holds a model and its external data, so that a copy of it needs no folder."""
    parts = [content]
    for name, data in files.items():
        label = name.encode() + b"\0"
        parts += [_encoded(_ATTACHMENT << 3 | _BYTES), _encoded(len(label) + len(data)), label, data]
    return b"".join(parts)


def _split(message: memoryview, *numbers: int) -> tuple[bytes, dict[int, list[memoryview]]]:
    """The message without the fields of these numbers, and the contents of those."""
    taken: dict[int, list[memoryview]] = {number: [] for number in numbers}
    rest = []
    for key, field, payload in _fields(message):
        if key >> 3 in taken and key & 7 == _BYTES:
            taken[key >> 3].append(payload)
        else:
            rest.append(field)
    return b"".join(rest), taken


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """The key of each field, all its bytes, and those after its header."""
    start = 0
    while start < len(message):
        key, at = _varint(message, start)
        if key & 7 in (_VARINT, _BYTES):
            value, at = _varint(message, at)
            end = at + value if key & 7 == _BYTES else at
        elif key & 7 in _FIXED_SIZES:
            end = at + _FIXED_SIZES[key & 7]
        else:
            raise ModelError(_DAMAGED)
        if end > len(message):
            raise ModelError(_DAMAGED)
        yield key, message[start:end], message[at:end]
        start = end


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[at : at + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, at + count + 1
    raise ModelError(_DAMAGED)


def _encoded(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _encoded(value >> 7)
