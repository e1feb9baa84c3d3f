"""The heads of the single-shot detectors: TFLite's SSD, MediaPipe's detectors, UltraFace and YuNet."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ... import vision
from ...core.arrays import Array
from ...interpreter.graph import Shape
from ...interpreter.readers.metadata import StoredAnchors, stored_anchors
from ...pipelines import xp
from ..network import Framing, Network
from .head import Candidates, Head, Hints, box_scale, corners, grid_cells

_SSD = Framing(mean=127.5, std=127.5)
#: Where the boxes, classes, scores and count lie among the outputs that TensorFlow 1 and 2 export.
_SSD_ORDERS = (0, 1, 2, 3), (1, 3, 0, 2)
#: Those of MediaPipe's detectors of near faces and palms, of poses, and of the back camera's faces.
_MEDIAPIPE_STRIDES = (8, 16, 16, 16), (8, 16, 32, 32, 32), (16, 32, 32, 32)
_PALM_VALUES, _PALM_SIZE = 18, (192, 192)
#: The sides of the anchors in pixels, by stride.
_ULTRAFACE_ANCHORS = {8: (10, 16, 24), 16: (32, 48), 32: (64, 96), 64: (128, 192, 256)}
_YUNET_STRIDES = 8, 16, 32
#: Of a grid's outputs: the scores of the class and of any object, a box, and five key points.
_YUNET_WIDTHS = [1, 1, 4, 10]


def post_processed_heads(network: Network, hints: Hints) -> Iterator[Head]:
    """A model that ends in TFLite's detection post-processing."""
    shapes = network.shapes
    if len(shapes) != 4:
        return
    rows = next((shape[1] for shape in shapes if len(shape) == 3), 0)
    # The classes and the scores have one shape, so the op says which is which, if it is there.
    places = {
        op.outputs.index(tensor): position
        for position in range(4)
        for op, tensor in network.last_ops(position)
        if op.kind == "TFLite_Detection_PostProcess"
    }
    for order in [tuple(places[i] for i in range(4))] if len(places) == 4 else _SSD_ORDERS:
        if [shapes[i] for i in order] == [(1, rows, 4), (1, rows), (1, rows), (1,)]:
            yield Head("ssd", _SSD, partial(_decode_post_processed, network.size, order), 0.5, None, None)


def _decode_post_processed(size: tuple[int, int], order: tuple[int, ...], outputs: list[Any]) -> Candidates:
    boxes, classes, scores, count = (outputs[position][0] for position in order)
    scores = xp.where(np.arange(len(scores)) < count, scores, -1.0)
    return Candidates(boxes[:, [1, 0, 3, 2]] * box_scale(size), scores, xp.astype(classes, np.int32))


def stored_anchor_heads(network: Network, hints: Hints) -> Iterator[Head]:
    """MediaPipe's object detectors, such as EfficientDet-Lite, whose anchors are in their metadata."""
    shapes, stored = network.shapes, stored_anchors(network.entry)
    if not (stored and stored.is_exponential and all(stored.scales)):
        return
    if [shape[:-1] for shape in shapes] == [(1, len(stored.anchors))] * 2:
        # With four classes the shapes are equal, and only the scores end in an activation.
        places = [i for i in (0, 1) if shapes[i][2] == 4 and not network.ends_in(i, "LOGISTIC", "SOFTMAX")]
        if len(places) == 1:
            decode = partial(_decode_stored, network.size, stored, places[0])
            yield Head("ssd", _SSD, decode, 0.5, 0.3, shapes[1 - places[0]][2])


def _decode_stored(size: tuple[int, int], stored: StoredAnchors, place: int, outputs: list[Any]) -> Candidates:
    codes, scores = outputs[place][0] / np.array(stored.scales)[[1, 0, 3, 2]], outputs[1 - place][0]
    boxes, best = vision.decode_ssd(codes, stored.anchors * box_scale(size), variances=(1, 1)), xp.max(scores, axis=-1)
    return Candidates(boxes, vision.sigmoid(best) if stored.has_logits else best, xp.argmax(scores, axis=-1))


def mediapipe_heads(network: Network, hints: Hints) -> Iterator[Head]:
    """A box with key points, and one logit, for each anchor. Each may be split into an output for each grid."""
    shapes, size = network.shapes, network.size
    if not all(len(shape) == 3 and shape[0] == 1 for shape in shapes):
        return
    finest_first = sorted(range(len(shapes)), key=lambda position: -shapes[position][1])
    logits, codes = ([i for i in finest_first if (shapes[i][2] == 1) == is_logit] for is_logit in (True, False))
    rows, widths = [shapes[i][1] for i in codes], {shapes[i][2] for i in codes}
    if rows != [shapes[i][1] for i in logits] or len(widths) != 1 or (width := widths.pop()) < 6 or width % 2:
        return
    # The detector of distant faces has one anchor in each cell of one grid.
    layouts = [*(vision.ssd_anchors(size, each) for each in _MEDIAPIPE_STRIDES), vision.ssd_anchors(size, [4])[::2]]
    if (anchors := next((each for each in layouts if len(each) == sum(rows)), None)) is not None:
        is_from_zero = (width, size) == (_PALM_VALUES, _PALM_SIZE)
        framing = Framing("centre") if is_from_zero else _SSD._replace(fit="centre")
        yield Head("mediapipe", framing, partial(_decode_mediapipe, anchors, codes, logits), 0.5, 0.3, is_weighted=True)


def _decode_mediapipe(anchors: Array, codes: list[int], logits: list[int], outputs: list[Any]) -> Candidates:
    rows = xp.asarray(vision.decode_ssd(xp.concat([outputs[i][0] for i in codes]), anchors))
    scores = vision.sigmoid(xp.concat([outputs[i][0, :, 0] for i in logits]))
    return Candidates(rows[:, :4], scores, points=xp.reshape(rows[:, 4:], (len(anchors), -1, 2)))


def ultraface_heads(network: Network, hints: Hints) -> Iterator[Head]:
    """A box, and the scores of the background and of a face, for each anchor of four grids."""
    size = network.size
    rows = sum(len(grid_cells(size, stride)) * len(sides) for stride, sides in _ULTRAFACE_ANCHORS.items())
    if sorted(network.shapes) == [(1, rows, 2), (1, rows, 4)]:
        place = network.shapes.index((1, rows, 4))
        is_decoded = network.ends_in(place, "ADD", "SUB", "MUL", "DIV")
        yield Head(
            "ultraface", Framing(mean=127, std=128), partial(_decode_ultraface, size, place, is_decoded), 0.7, 0.3
        )


def _decode_ultraface(size: tuple[int, int], place: int, is_decoded: bool, outputs: list[Any]) -> Candidates:
    boxes, scores = outputs[place][0], outputs[1 - place][0, :, 1]
    if is_decoded:
        return Candidates(boxes * box_scale(size), scores)
    anchors = [
        (*((cell + 0.5) * stride), side, side)
        for stride, sides in _ULTRAFACE_ANCHORS.items()
        for cell in grid_cells(size, stride)
        for side in sides
    ]
    return Candidates(vision.decode_ssd(boxes[:, [1, 0, 3, 2]], np.array(anchors), variances=(0.1, 0.2)), scores)


def yunet_heads(network: Network, hints: Hints) -> Iterator[Head]:
    shapes, size = network.shapes, network.size
    wanted: list[Shape] = [
        (1, len(grid_cells(size, stride)), width) for stride in _YUNET_STRIDES for width in _YUNET_WIDTHS
    ]
    if sorted(shapes) == sorted(wanted):
        # The two scores are multiplied, so it does not matter which is which.
        order = sorted(range(len(shapes)), key=lambda position: wanted.index(shapes[position]))
        yield Head("yunet", Framing("corner", std=1, is_bgr=True), partial(_decode_yunet, size, order), 0.6, 0.3)


def _decode_yunet(size: tuple[int, int], order: list[int], outputs: list[Any]) -> Candidates:
    first, second, codes, points = (xp.concat([outputs[i][0] for i in order[kind::4]]) for kind in range(4))
    grids = [grid_cells(size, stride) for stride in _YUNET_STRIDES]
    cells, strides = np.concatenate(grids), np.repeat(np.array(_YUNET_STRIDES, np.float32), [*map(len, grids)])[:, None]
    boxes = corners((codes[:, :2] + cells) * strides, xp.exp(codes[:, 2:]) * strides)
    points = (xp.reshape(points, (len(cells), -1, 2)) + cells[:, None]) * strides[:, None]
    return Candidates(boxes, xp.sqrt(xp.clip(first * second, 0, 1))[:, 0], points=points)
