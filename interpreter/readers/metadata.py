"""What a model says about its own inputs and outputs, in TFLite's metadata and the zip at its end, or in ONNX's."""

import io
import struct
import zipfile
from typing import NamedTuple

from ...core.errors import ModelError
from ..entry import Entry
from ..graph import printable
from .container import ZIP_ERRORS
from .onnx.metadata import labels_in
from .tflite.flatbuffer import Source, Table

# Slots and values of metadata_schema.fbs.
_SUBGRAPHS = 3
_INPUTS, _OUTPUTS = 2, 3
_PROCESS_UNITS, _FILES = 4, 6
_UNIT_KIND, _UNIT_OPTIONS, _NORMALISATION = 0, 1, 1
_MEAN, _STD = 0, 1
_FILE_NAME, _FILE_KIND = 0, 2
_AXIS_LABELS, _VALUE_LABELS = 2, 3

_MOST_LABEL_BYTES = 16 << 20


class TensorMetadata(NamedTuple):
    #: A pixel from 0 to 255 becomes (pixel - mean) / std.
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    #: Label files: one that names the positions along an axis, and one that names the tensor's values.
    axis_labels: bytes | None = None
    value_labels: bytes | None = None


def tensor_metadata(entry: Entry, position: int, *, is_output: bool) -> TensorMetadata:
    """It is empty if the model says nothing about this input or output."""
    content = entry.model.metadata.get("TFLITE_METADATA", b"")
    if content[4:8] != b"M001":
        return TensorMetadata(axis_labels=labels_in(entry.model.metadata) if is_output and not position else None)
    try:
        subgraphs = Table(Source(content), 0).tables(_SUBGRAPHS)[entry.subgraph :]
        tensors = subgraphs[0].tables(_OUTPUTS if is_output else _INPUTS) if subgraphs else []
        if len(tensors) != len(entry.graph.outputs if is_output else entry.graph.inputs):
            return TensorMetadata()
        return _read(tensors[position], entry.content)
    except struct.error as error:
        raise ModelError("the model's metadata is truncated or damaged") from error


def _read(tensor: Table, model: bytes) -> TensorMetadata:
    mean = std = ()
    for unit in tensor.tables(_PROCESS_UNITS):
        if unit.number(_UNIT_KIND, "B") == _NORMALISATION and (options := unit.table(_UNIT_OPTIONS)):
            mean, std = options.numbers(_MEAN, "f"), options.numbers(_STD, "f")
    # The first file of a kind is the default, and the others are translations.
    names = {file.number(_FILE_KIND, "b"): file.text(_FILE_NAME) for file in reversed(tensor.tables(_FILES))}
    return TensorMetadata(mean, std, *(_packed(model, names.get(kind)) for kind in (_AXIS_LABELS, _VALUE_LABELS)))


def _packed(model: bytes, name: str | None) -> bytes | None:
    """Some models name files that were never packed with them."""
    if name is None or not zipfile.is_zipfile(io.BytesIO(model)):
        return None
    try:
        archive = zipfile.ZipFile(io.BytesIO(model))
        if name not in archive.namelist() or archive.getinfo(name).file_size > _MOST_LABEL_BYTES:
            return None
        return archive.read(name)
    except ZIP_ERRORS as error:
        raise ModelError(f"the model's label file is damaged: {printable(str(error))}") from error
