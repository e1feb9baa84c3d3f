"""What a model says about its own inputs and outputs, in TFLite's metadata and the zip at its end, or in ONNX's."""

import ast
import io
import json
import struct
import zipfile
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.errors import ModelError
from ..entry import Entry
from ..graph import printable
from .container import ZIP_ERRORS
from .onnx.metadata import labels_in
from .tflite.flatbuffer import Source, Table

# Slots and values of metadata_schema.fbs.
_SUBGRAPHS = 3
_INPUTS, _OUTPUTS, _CUSTOM = 2, 3, 9
_CUSTOM_NAME, _CUSTOM_DATA = 0, 1
_PROCESS_UNITS, _FILES = 4, 6
_UNIT_KIND, _UNIT_OPTIONS, _NORMALISATION = 0, 1, 1
_MEAN, _STD = 0, 1
_FILE_NAME, _FILE_KIND = 0, 2
_AXIS_LABELS, _VALUE_LABELS = 2, 3

# Slots of MediaPipe's object_detector_metadata_schema.fbs.
_ANCHOR_OPTIONS, _DECODING = 1, 2
_SCALES, _IS_EXPONENTIAL, _HAS_LOGITS = range(6, 10), 10, 11

_MOST_LABEL_BYTES = 16 << 20
#: The files that Ultralytics packs with a .tflite export, newest first. The older ones hold a dict as Python prints it.
_EXPORTER_FILES = "metadata.json", "temp_meta.txt", "meta.txt"
_MOST_EXPORTER_BYTES = 1 << 21


class TensorMetadata(NamedTuple):
    #: A pixel from 0 to 255 becomes (pixel - mean) / std.
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    #: Label files: one that names the positions along an axis, and one that names the tensor's values.
    axis_labels: bytes | None = None
    value_labels: bytes | None = None


class StoredAnchors(NamedTuple):
    """How MediaPipe's object detectors, which have no post-processing in the model, are to be decoded."""

    #: Rows of centre x, centre y, width and height, from 0 to 1.
    anchors: Array
    #: What the codes for x, y, width and height are divided by.
    scales: tuple[float, ...]
    is_exponential: bool
    has_logits: bool


def named_metadata(entry: Entry) -> dict[str, bytes]:
    """The file's own entries, and those of Ultralytics' packed file as the text that its ONNX exports have for them."""
    for name in _EXPORTER_FILES:
        if (content := _packed(entry.content, name, _MOST_EXPORTER_BYTES)) is None:
            continue
        try:
            fields = json.loads(content) if name.endswith(".json") else ast.literal_eval(content.decode())
        except (SyntaxError, TypeError, ValueError, MemoryError, RecursionError):
            continue  # other tools pack files of these names too
        if isinstance(fields, dict) and "names" in fields:
            texts = {str(key): str(value).encode(errors="replace") for key, value in fields.items()}
            return texts | entry.model.metadata
    return dict(entry.model.metadata)


def tensor_metadata(entry: Entry, position: int, *, is_output: bool) -> TensorMetadata:
    """It is empty if the model says nothing about this input or output."""
    # Older exports of Ultralytics declare their whole dict to be each output's label file.
    if is_output and (labels := labels_in(named_metadata(entry))):
        return TensorMetadata(axis_labels=None if position else labels)
    try:
        subgraph = _subgraph(entry)
        tensors = subgraph.tables(_OUTPUTS if is_output else _INPUTS) if subgraph else []
        if len(tensors) != len(entry.graph.outputs if is_output else entry.graph.inputs):
            return TensorMetadata()
        return _read(tensors[position], entry.content)
    except struct.error as error:
        raise ModelError("the model's metadata is truncated or damaged") from error


def label_file(entry: Entry) -> bytes | None:
    """That of the first output which has one."""
    outputs = (tensor_metadata(entry, position, is_output=True) for position in range(len(entry.graph.outputs)))
    return next((file for each in outputs if (file := each.value_labels or each.axis_labels) is not None), None)


def stored_anchors(entry: Entry) -> StoredAnchors | None:
    try:
        subgraph = _subgraph(entry)
        for custom in subgraph.tables(_CUSTOM) if subgraph else []:
            if custom.text(_CUSTOM_NAME) != "DETECTOR_METADATA":
                continue
            options = Table(Source(custom.blob(_CUSTOM_DATA)), 0)
            layout, decoding = options.table(_ANCHOR_OPTIONS), options.table(_DECODING)
            if decoding and layout and (fixed := layout.table(0)):
                anchors = np.array([[row.number(i, "f") for i in range(4)] for row in fixed.tables(0)], np.float32)
                flags = (bool(decoding.number(slot, "B")) for slot in (_IS_EXPONENTIAL, _HAS_LOGITS))
                return StoredAnchors(anchors, tuple(decoding.number(slot, "f") for slot in _SCALES), *flags)
    except struct.error as error:
        raise ModelError("the model's metadata is truncated or damaged") from error
    return None


def _subgraph(entry: Entry) -> Table | None:
    content = entry.model.metadata.get("TFLITE_METADATA", b"")
    subgraphs = Table(Source(content), 0).tables(_SUBGRAPHS) if content[4:8] == b"M001" else []
    return subgraphs[entry.subgraph] if entry.subgraph < len(subgraphs) else None


def _read(tensor: Table, model: bytes) -> TensorMetadata:
    mean = std = ()
    for unit in tensor.tables(_PROCESS_UNITS):
        if unit.number(_UNIT_KIND, "B") == _NORMALISATION and (options := unit.table(_UNIT_OPTIONS)):
            mean, std = options.numbers(_MEAN, "f"), options.numbers(_STD, "f")
    # The first file of a kind is the default, and the others are translations.
    names = {file.number(_FILE_KIND, "b"): file.text(_FILE_NAME) for file in reversed(tensor.tables(_FILES))}
    return TensorMetadata(mean, std, *(_packed(model, names.get(kind)) for kind in (_AXIS_LABELS, _VALUE_LABELS)))


def _packed(model: bytes, name: str | None, most_bytes: int = _MOST_LABEL_BYTES) -> bytes | None:
    """Some models name files that were never packed with them."""
    if name is None or not zipfile.is_zipfile(io.BytesIO(model)):
        return None
    try:
        archive = zipfile.ZipFile(io.BytesIO(model))
        if name not in archive.namelist() or archive.getinfo(name).file_size > most_bytes:
            return None
        return archive.read(name)
    except ZIP_ERRORS as error:
        raise ModelError(f"the model's label file is damaged: {printable(str(error))}") from error
