"""Adds TFLite metadata, and the zip that goes with it, to a model."""

import io
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .models import serialise

AXIS_LABELS, VALUE_LABELS = 2, 3


def _write(builder, value):
    """A dict is a table by slot, an int in it a byte, and a float a float32."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        items = [_write(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    offsets = {slot: _write(builder, field) for slot, field in value.items() if not isinstance(field, int | float)}
    builder.StartObject(12)
    for slot, field in value.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        elif isinstance(field, float):
            builder.PrependFloat32Slot(slot, field, 0)
        else:
            builder.PrependInt8Slot(slot, field, 0)
    return builder.EndObject()


def with_metadata(
    content, mean=(0,), std=(1,), labels=None, kind=AXIS_LABELS, cut=None, name="labels.txt", detector=None
):
    """For a model of one input and one output. `cut` truncates the metadata. `detector` is MediaPipe's own table."""
    source = {4: [{0: 1, 1: {0: np.float32(mean), 1: np.float32(std)}}]}
    result = {6: [{0: name, 2: kind}, {0: "translated.txt", 2: kind}]}
    subgraph = {2: [source], 3: [result]}
    if detector:
        inner = flatbuffers.Builder()
        inner.Finish(_write(inner, detector), b"V001")
        subgraph[9] = [{0: "DETECTOR_METADATA", 1: np.frombuffer(inner.Output(), np.uint8)}]
    builder = flatbuffers.Builder()
    builder.Finish(_write(builder, {3: [subgraph]}), b"M001")

    model = schema.ModelT.InitFromPackedBuf(content, 0)
    model.metadata = [schema.MetadataT("TFLITE_METADATA", len(model.buffers))]
    model.buffers.append(schema.BufferT(np.frombuffer(builder.Output()[:cut], np.uint8)))
    file = io.BytesIO(serialise(model))
    if labels is not None:
        with zipfile.ZipFile(file, "a") as archive:
            archive.writestr("translated.txt", "no")
            archive.writestr(name, labels)
    return file.getvalue()
