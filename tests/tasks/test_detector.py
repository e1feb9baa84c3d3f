"""The heads are decoded by NumPy, which needs no shaders but the model's. A few also run as one plan."""

import pickle

import cv2
import numpy as np
import pytest
from onnx import helper

import glinfer
from glinfer import tasks, vision
from glinfer.tasks.network import Network
from support.detectors import CELLS, exported, giving, packed, people_and_cars, post_processed_ssd, yolo_columns
from support.metadata import with_metadata
from support.models import ModelBuilder
from support.onnx_files import node, w, x
from support.operands import f

#: In an input of 64 × 64 it is halved, and has bars of 8 rows above and below, or of 16 below.
FRAME = np.zeros((96, 128, 3), np.uint8)
SIZE = 64, 64
#: Centre, size, score and class in the input. The second is the first again, and the last is too unlikely.
OBJECTS = [(16, 24, 16, 12, 0.9, 0), (17, 24, 16, 12, 0.8, 0), (44, 36, 20, 16, 0.6, 1), (8, 50, 4, 4, 0.2, 1)]
BOXES = [[16, 20, 48, 44], [68, 40, 108, 72]]
DISC = 8 - np.hypot(4 * np.arange(16) + 2 - 16, 4 * np.arange(16)[:, None] + 2 - 24)
SHARES = np.float32([1 / 64] * 4 + [1, 1])


def detect(content, frame=FRAME, **arguments):
    """Cut to the count, after checking that the rest is zero."""
    with tasks.load(content, **arguments) as detector:
        assert type(detector) is tasks.Detector
        return valid(detector._run_on_host(frame))


def valid(found):
    rows = {name: np.asarray(each) for name, each in found._asdict().items() if each is not None and name != "count"}
    count = int(found.count)
    assert not any(each[count:].any() for each in rows.values())
    return found._replace(count=count, **{name: each[:count] for name, each in rows.items()})


def check(found, boxes=BOXES, scores=(0.9, 0.6), classes=(0, 1)):
    np.testing.assert_allclose(found.boxes, boxes, atol=1e-3)
    np.testing.assert_allclose(found.scores, scores, atol=1e-5)
    assert found.classes.tolist() == [*classes]


def chosen(objects, extra=0, *, as_corners=True):
    """As an end-to-end model gives them."""
    table = np.zeros((1, 30, 6 + extra), np.float32)
    table[0, : len(objects)] = objects
    if as_corners:
        table[..., :4] = np.concatenate([table[..., :2] + side * table[..., 2:4] for side in (-0.5, 0.5)], axis=-1)
    return table


@pytest.mark.parametrize(
    ("cells", "in_shares"), [(CELLS, False), (CELLS, True), (CELLS + 1, False), (CELLS + 256, True)]
)
def test_yolo_in_pixels_or_shares_and_with_a_fourth_grid(cells, in_shares):
    table = yolo_columns(OBJECTS, 2, cells=cells) * (SHARES[:, None] if in_shares else 1)
    found = detect(exported(giving(SIZE, table, channels_first=not in_shares), "detect", "ab"))
    check(found)
    assert (found.points, found.masks, found.regions, found.ids) == (None,) * 4


@pytest.mark.parametrize("scale", [1, SHARES], ids=["pixels", "shares"])
def test_an_end_to_end_model_is_not_suppressed_again(scale):
    found = detect(exported(giving(SIZE, chosen(OBJECTS) * scale), "detect", "ab"))
    check(found, [BOXES[0], [18, 20, 50, 44], BOXES[1]], [0.9, 0.8, 0.6], [0, 0, 1])


def test_yolov5_has_three_anchors_in_a_cell_and_a_score_for_any_object():
    rows = yolo_columns(OBJECTS, 2, cells=3 * CELLS)[0].T
    rows = np.insert(rows * [1, 1, 1, 1, 0.5, 0.5] * SHARES, 4, 2.0, axis=1)
    check(detect(packed(giving(SIZE, rows[None]), "meta.txt", "{'stride': 32, 'names': {0: 'a', 1: 'b'}}")))


def test_yolox_has_its_bars_below_and_is_in_doubt_once_decoded():
    rows = np.zeros((1, CELLS, 7), np.float32)
    rows[0, 8 * 2 + 3] = 0.5, 0.25, np.log(2), 0, 0.8, 0.1, 0.5
    check(detect(giving(SIZE, rows)), [[40, 28, 72, 44]], [0.4], [1])
    rows[0, 19, :4], rows[0, -1, :4] = (28, 18, 16, 8), 48
    with pytest.raises(glinfer.ArgumentError, match="pass head='yolox' or head='yolov5'"):
        detect(decoded := giving(SIZE, rows, last="MUL"))
    check(detect(decoded, head="yolox"), [[40, 28, 72, 44]], [0.4], [1])


@pytest.mark.parametrize("form", ["pixels", "shares", "boxes in shares", "end to end", "no scores"])
def test_key_points_are_not_classes(form):
    values = 2 if form == "no scores" else 3
    points = np.float32([[10, 20, 0.9], [20, 4, 0.2]])[:, :values]
    objects = [(*OBJECTS[0], *points.ravel())]
    table = chosen(objects, 6) if form == "end to end" else yolo_columns(objects, 1, 2 * values)
    if "shares" in form:
        table[0, [0, 1, 2, 3] + [5, 6, 8, 9] * (form == "shares")] /= 64
    found = detect(exported(giving(SIZE, table), "pose", ["person"], kpt_shape=[2, values]))
    check(found, BOXES[:1], [0.9], [0])
    np.testing.assert_allclose(
        found.points[0], [[20, 24, 0.9], [40, 0, 0.2]] if values == 3 else [[20, 24, 1], [40, 0, 1]]
    )


def turned(is_end_to_end=False):
    """Two bars that cross, whose upright boxes are the same, and a second detection of the first."""
    objects = [
        (32, 32, 40, 4, 0.9, 0, np.pi / 4),
        (32, 32, 40, 4, 0.8, 0, -np.pi / 4),
        (32.5, 32.5, 40, 4, 0.7, 0, 0.8),
    ]
    table = chosen(objects[:2], 1, as_corners=False) if is_end_to_end else yolo_columns(objects, 2, 1)
    return exported(giving(SIZE, table), "obb", "ab")


@pytest.mark.parametrize("is_end_to_end", [False, True])
def test_turned_boxes_suppress_by_their_own_overlap(is_end_to_end):
    found, reach = detect(turned(is_end_to_end)), 44 * 0.5**0.5
    np.testing.assert_allclose(found.regions, [[64, 48, 80, 8, np.pi / 4], [64, 48, 80, 8, -np.pi / 4]], atol=1e-4)
    check(found, [[64 - reach, 48 - reach, 64 + reach, 48 + reach]] * 2, [0.9, 0.8], [0, 0])


def segmenting(channels_first=False):
    """The first mask is a disc about (16, 24) in the input, and the second is all of its box."""
    maps = np.stack([DISC, np.ones_like(DISC)], axis=0 if channels_first else 2)
    objects = [(16, 24, 24, 24, 0.9, 0, 2, 0), (*OBJECTS[2], 0, 9)]
    content = giving(SIZE, maps[None], yolo_columns(objects, 2, 2), channels_first=channels_first)
    return exported(content, "segment", "ab")


@pytest.mark.parametrize("channels_first", [False, True])
def test_masks_span_the_frame_and_end_at_their_boxes(channels_first):
    found, (y, x) = detect(segmenting(channels_first), capacity=3), np.indices((96, 128)) + 0.5
    expected = cv2.resize(DISC, (128, 128))[16:112] > 0, (abs(x - 88) < 20) & (abs(y - 56) < 16)
    for mask, shape in zip(found.masks, expected, strict=True):
        inside = vision.resize(mask, (96, 128)) > 0.5
        assert (inside & shape).sum() / (inside | shape).sum() > 0.97


@pytest.mark.parametrize(
    "order", [(0, 1, 2, 3), (2, 0, 3, 1), (0, 2, 1, 3)], ids=["tensorflow_1", "tensorflow_2", "other"]
)
def test_ssd_with_its_outputs_in_any_order(order):
    found = detect(post_processed_ssd(order), FRAME + np.uint8([255, 0, 0]))
    check(found, [[16, 12, 48, 36], [80, 24, 112, 72]], [0.9, 0.7])


def test_anchors_from_mediapipes_metadata():
    anchors = [{0: 0.25, 1: 0.5, 2: 0.25, 3: 0.5}, {0: 0.5, 1: 0.5, 2: 1.0, 3: 1.0}]
    options = {1: {0: {0: anchors}}, 2: {6: 10.0, 7: 10.0, 8: 5.0, 9: 5.0, 10: 1, 11: 1}}
    codes, logits = np.float32([[[0, 5, 0, 5 * np.log(2)], [0, 0, 0, 0]]]), np.float32([[[-1, -2, 2], [-3, -3, -3]]])
    found = detect(with_metadata(giving(SIZE, logits, codes), detector=options))
    check(found, [[16, 24, 80, 72]], [1 / (1 + np.exp(-2))], [2])


@pytest.mark.parametrize("parts", ["codes logits", "logits codes", "logits[1] codes[0] logits[0] codes[1]"])
def test_mediapipe_averages_overlapping_boxes_whatever_the_order_of_its_outputs(parts):
    codes, logits = np.zeros((1, 224, 6), np.float32), np.full((1, 224, 1), -9, np.float32)
    # Two anchors of the cell at (20, 20) in the fine grid, and one at (40, 40) in the coarse one.
    codes[0, [36, 37, 128 + 60]] = (0, 0, 8, 8, 1, 2), (2, 0, 8, 8, 3, 2), (0, 0, 16, 16, 0, 0)
    logits[0, [36, 37, 128 + 60], 0] = 30, 30, 1
    tables = {"codes": codes, "logits": logits}
    tables |= {f"{name}[{i}]": np.split(table, [128], axis=1)[i] for name, table in tables.items() for i in (0, 1)}
    found = detect(giving(SIZE, *(tables[name] for name in parts.split())))
    check(found, [[34, 16, 50, 32], [64, 48, 96, 80]], [1, 1 / (1 + np.exp(-1))], [0, 0])
    np.testing.assert_allclose(found.points, [[[44, 28, 1]], [[80, 64, 1]]], atol=1e-3)


@pytest.mark.parametrize("is_decoded", [False, True])
def test_ultraface_with_or_without_its_decoding(is_decoded):
    boxes, scores = np.zeros((1, 235, 4), np.float32), np.tile(np.float32([1, 0]), (1, 235, 1))
    # The anchor of 16 pixels in the cell at (20, 20).
    boxes[0, 55] = np.float32([14, 4, 30, 36]) / 64 if is_decoded else (1.25, 0, 0, 5 * np.log(2))
    scores[0, 55] = 0.2, 0.8
    content = giving(SIZE, scores, boxes, last="MUL") if is_decoded else giving(SIZE, boxes, scores)
    check(detect(content), [[28, 6, 60, 54]], [0.8], [0])


def test_yunet():
    tables = [np.zeros((1, cells, width), np.float32) for width in (1, 1, 4, 10) for cells in (64, 16, 4)]
    for table, values in zip(tables[1::3], (1, 0.64, (0.5, 0.25, 0, np.log(0.5)), [0.25, 0.5] * 5), strict=True):
        table[0, 4 + 2] = values
    found = detect(giving(SIZE, *tables, channels_first=True))
    check(found, [[64, 32, 96, 48]], [0.8], [0])
    np.testing.assert_allclose(found.points[0], [[72, 48, 1]] * 5)


def test_movenet_for_one_and_for_several():
    points = np.tile(np.float32([0.5, 0.25, 0.1]), (17, 1))
    points[:2] = (0.25, 0.5, 0.9), (0.75, 0.75, 0.5)
    found = detect(giving(SIZE, points[None, None]))
    check(found, [[64, 16, 96, 80]], [0.9], [0])
    np.testing.assert_allclose(found.points[0, 1:3], [[96, 80, 0.5], [32, 48, 0.1]])
    rows = np.zeros((1, 6, 56), np.float32)
    rows[0, 2] = *points.ravel(), 0.25, 0.125, 0.75, 0.5, 0.7
    check(several := detect(giving(SIZE, rows)), [[16, 16, 64, 80]], [0.7], [0])
    np.testing.assert_array_equal(several.points, found.points)


def test_heat_maps_have_to_be_asked_for():
    maps = np.zeros((1, 16, 16, 5), np.float32)
    maps[0, 4, 8, 0], maps[0, 10, 2, 1] = 0.9, 0.5
    with pytest.raises(glinfer.ArgumentError, match="pass task='segmenter' or head='heatmaps'"):
        tasks.load(content := giving(SIZE, maps))
    found = detect(content, head="heatmaps", value_range=(0, 255))
    np.testing.assert_allclose(found.points[0, :2], [[68, 27, 0.9], [20, 63, 0.5]])


def letterboxed(frame, is_centred):
    gain = min(64 / frame.shape[0], 64 / frame.shape[1])
    small = cv2.resize(frame.astype(np.float32), [round(length * gain) for length in frame.shape[1::-1]])
    amounts = [((64 - length) // 2 * is_centred, 64 - length) for length in small.shape[:2]]
    return np.pad(small, [(before, both - before) for before, both in amounts] + [(0, 0)], constant_values=114)


@pytest.mark.parametrize("shape", [(101, 150), (211, 90)])
@pytest.mark.parametrize("family", ["ultralytics", "yolox"])
def test_the_input_is_letterboxed_by_whole_pixels_and_scaled_as_in_training(family, shape):
    frame = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    detector = tasks.Detector(people_and_cars() if family == "ultralytics" else giving(SIZE, np.zeros((1, CELLS, 7))))
    m = ModelBuilder()
    copying = Network(m.build(m.op("ADD", m.add(f(1, 64, 64, 3)), np.float32(0))), None, 0)
    (pixels,), _ = copying.run(frame, detector._head.framing, detector._normalisation)
    pixels = np.asarray(pixels)[0] * 255 if family == "ultralytics" else np.asarray(pixels)[0, ..., ::-1]
    np.testing.assert_allclose(pixels, letterboxed(frame, family == "ultralytics"), atol=0.02)


def test_arguments_choose_among_the_objects():
    content = exported(giving(SIZE, yolo_columns(OBJECTS, 2)), "detect", ["person", "car"])
    check(detect(content, classes=["car"]), BOXES[1:], [0.6], [1])
    check(detect(content, capacity=1), BOXES[:1], [0.9], [0])
    assert detect(content, iou=0.95, min_score=0.1).count == 4
    assert detect(content, min_score=1).count == 0


def test_a_result_is_drawn_with_a_count_of_the_users(es):
    with tasks.load(people_and_cars()) as task:
        found = task(FRAME)
        none, one, again, both = (task.draw(FRAME, found._replace(count=n)) for n in (0, 1, np.int64(1), found.count))
    assert not none.any() and one.any() and (one == again).all() and (one != both).any()


def test_labels_settle_a_head_that_has_no_metadata(tmp_path):
    content = giving(SIZE, yolo_columns(OBJECTS, 2))
    with pytest.raises(glinfer.ArgumentError, match=r"outputs \[1, 6, 84\] mean: pass head='yolo' or head='yolo-obb'"):
        tasks.load(content)
    (tmp_path / "labels.txt").write_text("a\nb\n")
    check(detect(content, labels=tmp_path / "labels.txt"))
    check(detect(content, head="yolo"))
    assert detect(content, labels=["ship"]).regions is not None


@pytest.mark.parametrize(
    ("shape", "metadata", "arguments", "error", "message"),
    [
        ((56, CELLS), None, {}, glinfer.ArgumentError, "head='yolo' or head='yolo-pose' or head='yolo-obb'"),
        ((30, 6), None, {}, glinfer.ArgumentError, "pass head='yolo'$"),
        ((30, 6), {"head": "RTDETRDecoder"}, {}, glinfer.ModelError, r"but got \[1, 30, 6\]"),
        ((7, CELLS), {}, {}, glinfer.ModelError, "a YOLO with 2 classes"),
        ((6, CELLS), {}, {"head": "yolo-obb"}, glinfer.ArgumentError, "head='yolo', but got 'yolo-obb'"),
        ((6, CELLS), {"kpt_shape": "many"}, {}, glinfer.ModelError, "two whole numbers as kpt_shape"),
        ((6, CELLS), {}, {"labels": ["one"]}, glinfer.ArgumentError, "expected 2 labels"),
        ((6, CELLS), {}, {"classes": ["dog"]}, glinfer.ArgumentError, "among the labels .* but got 'dog'"),
        ((6, CELLS), {}, {"classes": [2]}, glinfer.ArgumentError, "from 0 to 1, but got 2"),
        ((6, CELLS), {}, {"min_score": 25}, glinfer.ArgumentError, "from 0 to 1, but got 25"),
        ((6, CELLS), {}, {"capacity": 5000}, glinfer.ArgumentError, "from 1 to 1024, but got 5000"),
        ((6, CELLS), {}, {"size": (32, 32)}, glinfer.ArgumentError, r"the size \(64, 64\)"),
        ((6, CELLS), {}, {"conf": 0.5}, glinfer.ArgumentError, "that a Detector takes, but got conf"),
        ((6, CELLS), {}, {"task": "detect"}, glinfer.ArgumentError, "one of 'classifier', .* but got 'detect'"),
        ((9, 40), None, {}, glinfer.ModelError, r"but got \[1, 9, 40\]: glinfer.Model"),
    ],
)
def test_doubts_and_mistakes_raise(shape, metadata, arguments, error, message):
    content = giving(SIZE, np.zeros((1, *shape)))
    with pytest.raises(error, match=message):
        tasks.load(content if metadata is None else exported(content, "detect", "ab", **metadata), **arguments)


def test_ultralytics_metadata_in_its_three_forms():
    fields = {"description": "a, b", "task": "pose", "names": {0: "person", 1: "ice bear"}, "kpt_shape": [17, 3]}
    content = giving(SIZE, np.zeros((1, 4)))
    case = node("Conv", x(1, 3, 4, 4), w(1, 3, 1, 1))
    helper.set_model_props(case.model, {key: str(value) for key, value in fields.items()})
    newer = exported(content, "pose", ["person", "ice bear"], kpt_shape=[17, 3])
    for each in newer, with_metadata(content, labels=str(fields), name="temp_meta.txt"), case.content:
        model = glinfer.Model(each)
        assert model.labels == ["person", "ice bear"]
        assert (model.metadata["task"], model.metadata["kpt_shape"]) == (b"pose", b"[17, 3]")
    assert glinfer.Model(packed(content, "metadata.json", "[" * 9999)).labels is None


def test_a_model_with_ops_on_the_cpu_takes_arrays(es):
    m, table = ModelBuilder(), yolo_columns(OBJECTS, 2)
    content = m.build(m.op("GiveTable", m.add(f(1, 64, 64, 3)), shape=table.shape))
    glinfer.custom_op("GiveTable", shapes=lambda picture, options: [table.shape])(lambda picture, options: table)
    with tasks.Detector(content, head="yolo") as detector:
        for _ in range(2):
            check(valid(detector(FRAME)))
        with pytest.raises(glinfer.OpError, match="GiveTable"):
            detector(glinfer.GpuTensor.from_numpy(FRAME))


def test_a_detector_runs_draws_and_saves_at_the_minimum_limits(es, tmp_path):
    with pickle.loads(
        pickle.dumps(tasks.Detector(people_and_cars(), capacity=4, limits=glinfer.DeviceLimits()))
    ) as detector:
        found = detector(frame := glinfer.GpuTensor.from_numpy(FRAME), min_score=0.5)
        check(valid(found))
        assert int(detector(frame, min_score=0.7).count) == 1
        plain, lettered = (np.asarray(detector.draw(frame, found, text=text)) for text in (False, True))
        with pytest.raises(glinfer.ArgumentError, match="expected text to be True or False, but got 'no'"):
            detector.draw(frame, found, text="no")
        detector.save(tmp_path / "detector.glplan", FRAME, min_score=0.5)
    assert (tmp_path / "detector.glplan").read_bytes().count(b"min_score")
    assert plain[44, 30].tolist() == [255, 51, 51] != plain[72, 90].tolist() != [0, 0, 0]
    assert not plain[:18].any() and not plain[30, 30].any() and lettered[:18, 20:60].any()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["masks", "turned", "points"])
def test_the_gpu_agrees_with_numpy_and_draws_all_that_is_found(es, kind):
    pose = yolo_columns([(32, 32, 40, 40, 0.9, 0, *np.tile([20, 30, 1], 6), *np.tile([44, 30, 1], 11))], 1, 51)
    content = {"masks": segmenting(), "turned": turned(), "points": exported(giving(SIZE, pose), "pose", "a")}[kind]
    with tasks.Detector(content, capacity=4, limits=glinfer.DeviceLimits()) as detector:
        found = detector(FRAME)
        for got, expected in zip(found, detector._run_on_host(FRAME), strict=True):
            assert got is expected is None or np.allclose(got, expected, atol=1e-3)
        picture = detector.draw(FRAME, found, text=False)
    marked, clear = {"masks": ((32, 32), (10, 10)), "turned": ((68, 89), (48, 94)), "points": ((44, 64), (60, 64))}[
        kind
    ]
    assert picture[marked].any() and not picture[clear].any()
