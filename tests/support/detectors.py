"""Models whose outputs are given tables, in the layouts of real detectors."""

import io
import json
import zipfile

import numpy as np
from flatbuffers import flexbuffers

from .models import ModelBuilder
from .operands import F32, f

#: YOLO's three grids have this many cells for an input of 64 × 64.
CELLS = 8 * 8 + 4 * 4 + 2 * 2


def giving(size, *tables, last=None, channels_first=False):
    """Its outputs are the tables, whatever the picture. `last` is an op to end each with, such as "MUL"."""
    m = ModelBuilder()
    x = m.add(f(1, 3, *size) if channels_first else f(1, *size, 3))
    x = m.op("TRANSPOSE", x, np.int32([0, 2, 3, 1])) if channels_first else x
    corner = m.op("SLICE", x, np.int32([0, 0, 0, 0]), np.int32([1, 1, 1, 3]))

    def output(table):
        flat = np.float32(table).ravel()
        y = m.op(
            "RESHAPE", m.op("CONV_2D", corner, np.zeros((len(flat), 1, 1, 3), np.float32), flat), np.int32(table.shape)
        )
        if last == "MUL":
            return m.op("MUL", m.op("MUL", y, np.float32(2)), np.float32(0.5))
        return m.op(last, y, **({"beta": 1.0} if last == "SOFTMAX" else {})) if last else y

    return m.build(*map(output, tables))


def packed(content, name, text):
    file = io.BytesIO(content)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(name, text)
    return file.getvalue()


def exported(content, task, names, **fields):
    """With the metadata that Ultralytics packs."""
    return packed(content, "metadata.json", json.dumps({"task": task, "names": dict(enumerate(names)), **fields}))


def yolo_columns(objects, classes, extra=0, cells=CELLS, side=64):
    """(1, 4 + classes + extra, cells), from rows of centre, size, score, class and the extra values."""
    table = np.zeros((cells, 4 + classes + extra), np.float32)
    table[:, :4], table[-1, 4 + classes :] = (side * 0.75, side * 0.75, side / 2, side / 2), side * 0.75
    for row, (*box, score, kind), values in ((table[3 + 5 * i], each[:6], each[6:]) for i, each in enumerate(objects)):
        row[:4], row[4 + kind], row[4 + classes :] = box, score, values
    return table.T[None].copy()


def people_and_cars():
    objects = [(16, 24, 16, 12, 0.9, 0), (17, 24, 16, 12, 0.8, 0), (44, 36, 20, 16, 0.6, 1)]
    return exported(giving((64, 64), yolo_columns(objects, 2)), "detect", ["person", "car"])


def classifier():
    return exported(giving((8, 8), np.log([[0.1, 0.6, 0.3]]), last="SOFTMAX"), "classify", ["ant", "bee", "cat"])


def post_processed_ssd(order=(0, 1, 2, 3)):
    """Its three boxes are its anchors, and their scores for two classes are the picture's mean red times a table."""
    m = ModelBuilder()
    mean = m.op("AVERAGE_POOL_2D", m.add(f(1, 8, 8, 3)), window=8, stride=8)
    table = np.outer([0.9, 0, 0, 0.7, 0.3, 0], [1, 0, 0]).astype(np.float32).reshape(6, 1, 1, 3)
    scores = m.op("RESHAPE", m.op("CONV_2D", mean, table, np.zeros(6, np.float32)), np.int32([1, 3, 2]))
    anchors = np.float32([[0.25, 0.25, 0.25, 0.25], [0.5, 0.75, 0.5, 0.25], [0.75, 0.25, 0.25, 0.25]])
    settings = {"num_classes": 2, "max_detections": 4, "max_classes_per_detection": 1}
    settings |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5} | {f"{axis}_scale": 1.0 for axis in "yxhw"}
    inputs, options = (np.zeros((1, 3, 4), np.float32), scores, anchors), bytes(flexbuffers.Dumps(settings))
    outputs = m.op("TFLite_Detection_PostProcess", *inputs, out=[F32] * 4, custom_options=options)
    return m.build(*(outputs[position] for position in order))
