"""The heads of Ultralytics' models, from YOLOv5 on, and of YOLOX."""

import math
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ... import vision
from ...pipelines import xp
from ..network import Framing, Network
from ..objects import COCO_POINTS
from .head import Candidates, Head, Hints, box_scale, corners, grid_cells

_ULTRALYTICS = Framing("centre", border=114 / 255)
_YOLOX = Framing("corner", std=1, border=114 / 255, is_bgr=True)
#: Those of the usual models, and of the P6, P2 and tiny ones.
_STRIDES = (8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32)
#: By the `task` in the metadata.
_NAMES = {"detect": "yolo", "pose": "yolo-pose", "segment": "yolo-seg", "obb": "yolo-obb"}
#: No share of the input is this large, and no coordinate in pixels near its far corner this small.
_LEAST_PIXELS = 4


class _Layout(NamedTuple):
    size: tuple[int, int]
    task: str
    #: Positions among the outputs.
    table: int
    prototypes: int | None
    is_channels_first: bool
    #: How many values follow the box and its scores: key points, an angle or a mask's coefficients.
    extra: int
    point_values: int


def yolo_heads(network: Network, hints: Hints) -> Iterator[Head]:
    # Some exports of YOLOv5 also give their three grids undecoded, with five axes each.
    tables, maps, grids = ([i for i, shape in enumerate(network.shapes) if len(shape) == rank] for rank in (3, 4, 5))
    if len(tables) != 1 or len(maps) > 1 or len(tables + maps + grids) != len(network.shapes):
        return
    # RT-DETR has the same metadata and shapes, but other boxes, and is trained without bars.
    if re.search("(?i)rt-?detr", network.metadata.get("head", network.metadata.get("description", ""))):
        return
    coefficients = 0
    if maps:
        shape = network.shapes[maps[0]][1:]
        height, width, coefficients = (*shape[1:], shape[0]) if network.is_channels_first else shape
        if height * network.size[1] != width * network.size[0]:
            return
    points = hints.kpt_shape or [COCO_POINTS, 3]
    extras = {"segment": coefficients} if maps else {"detect": 0, "pose": math.prod(points), "obb": 1}
    for task, extra in extras.items():
        if network.metadata.get("task", task) == task:
            where = tables[0], next(iter(maps), None), network.is_channels_first
            yield from _fitting(network, hints, _Layout(network.size, task, *where, extra, points[1]))


def _fitting(network: Network, hints: Hints, layout: _Layout) -> Iterator[Head]:
    (batch, rows, columns), is_stated = network.shapes[layout.table], "task" in network.metadata
    strides = {sum(len(grid_cells(network.size, each)) for each in listed): listed for listed in _STRIDES}
    name, extra = _NAMES[layout.task], layout.extra
    if batch != 1:
        return
    if columns in strides and (classes := rows - 4 - extra) > 0 and hints.classes in (None, classes):
        # Only the number of classes tells their scores from key points or an angle.
        is_certain = is_stated or layout.task == "segment" or bool(hints.classes)
        yield Head(
            name, _ULTRALYTICS, partial(_decode_columns, layout), 0.25, 0.7, classes, is_certain, clips_points=True
        )
    elif columns == 6 + extra and (is_stated or not (rows in strides or rows / 3 in strides)):
        yield Head(
            name, _ULTRALYTICS, partial(_decode_chosen, layout), 0.25, None, hints.classes, is_stated, clips_points=True
        )
    elif (classes := columns - 5 - extra) > 0 and layout.task in ("detect", "segment"):
        with_objectness = Head("yolov5", _ULTRALYTICS, partial(_decode_rows, layout), 0.25, 0.45, classes)
        if rows / 3 in strides:
            yield with_objectness
        elif rows in strides and not extra:
            # With its boxes decoded in the model, YOLOX looks like YOLOv6, whose pixels are scaled as YOLOv5's are.
            is_raw = not network.ends_in(layout.table, "ADD", "SUB", "MUL", "DIV")
            decode = partial(_decode_yolox, layout, strides[rows]) if is_raw else with_objectness.decode
            yield Head("yolox", _YOLOX, decode, 0.3, 0.45, classes, is_certain=is_raw)
            if not is_raw:
                yield with_objectness._replace(is_certain=False)


def _decode_columns(layout: _Layout, outputs: list[Any]) -> Candidates:
    """YOLOv8 and later: a column for each cell, with a box about its centre and a score for each class."""
    table = outputs[layout.table][0]
    end = len(table) - layout.extra
    boxes, scores, classes = vision.decode_yolo(table[:end])
    # The last cell lies in the far corner. Some versions give the boxes as shares, but the key points in pixels.
    scale = _to_pixels(layout, table[0, -1] + table[2, -1] / 2)
    point_scale = _to_pixels(layout, abs(table[end, -1]) + abs(table[end + 1, -1])) if layout.task == "pose" else scale
    return _with_extras(Candidates(boxes * scale, scores, classes), layout, table[end:].mT, outputs, point_scale)


def _decode_rows(layout: _Layout, outputs: list[Any]) -> Candidates:
    """YOLOv5: a row for each anchor, which also has the probability of any object."""
    table = outputs[layout.table][0]
    end = table.shape[1] - layout.extra
    boxes, scores, classes = vision.decode_yolo(table[:, :end], objectness=True)
    scale = _to_pixels(layout, table[-1, 0] + table[-1, 2] / 2)
    return _with_extras(Candidates(boxes * scale, scores, classes), layout, table[:, end:], outputs, scale)


def _decode_chosen(layout: _Layout, outputs: list[Any]) -> Candidates:
    """An end-to-end model, or one with NMS inside: a row for each object, with its box, score and class."""
    table = outputs[layout.table][0]
    boxes = corners(table[:, :2], table[:, 2:4]) if layout.task == "obb" else table[:, :4]
    scale = _to_pixels(layout, xp.max(table[:, :4]))
    found = Candidates(boxes * scale, table[:, 4], xp.astype(xp.round(table[:, 5]), np.int32))
    return _with_extras(found, layout, table[:, 6:], outputs, scale)


def _decode_yolox(layout: _Layout, strides: tuple[int, ...], outputs: list[Any]) -> Candidates:
    table = outputs[layout.table][0]
    return Candidates(*vision.decode_yolo(table, objectness=True, size=layout.size, strides=strides))


def _to_pixels(layout: _Layout, farthest: Any) -> Any:
    """Exports give pixels or shares of the input, depending on their format and version, and do not say which."""
    return xp.where(farthest > _LEAST_PIXELS, 1.0, box_scale(layout.size))


def _with_extras(found: Candidates, layout: _Layout, extras: Any, outputs: list[Any], scale: Any) -> Candidates:
    if layout.task == "obb":
        return found._replace(angles=extras[:, 0])
    if layout.task == "pose":
        factors = xp.concat([scale[:2], xp.ones(layout.point_values - 2)])
        return found._replace(points=xp.reshape(extras, (len(extras), -1, layout.point_values)) * factors)
    if layout.prototypes is not None:
        maps = outputs[layout.prototypes][0]
        return found._replace(
            coefficients=extras, prototypes=xp.moveaxis(maps, 0, 2) if layout.is_channels_first else maps
        )
    return found
