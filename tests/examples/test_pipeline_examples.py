"""The examples that are pipelines. Only the face tracker needs real models, which assets.py fetches once."""

import importlib
import sys

import numpy as np
import pytest
from flatbuffers import flexbuffers
from PIL import Image

import glinfer
from support.commands import ROOT, call, make, save
from support.gl_models import doubler
from support.models import ModelBuilder
from support.operands import F32, f


@pytest.fixture(scope="module")
def example():
    """Imports a script as Python runs it, with its own folder on the path."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "examples")
        yield importlib.import_module


@pytest.fixture(scope="module")
def play(example):
    """Runs a pipeline from one texture to another, and gives the picture and the other results of each frame."""
    stage = example("stage")

    def run(pipeline, frames, **keywords):
        screens = [stage.make_texture(frame) for frame in frames]
        results = [
            pipeline(stage.make_texture(frame), out=screen, **keywords)
            for frame, screen in zip(frames, screens, strict=True)
        ]
        report = pipeline.report()
        assert (report.bytes_downloaded, report.bytes_uploaded) == (0, 0)
        return [
            {name: stage.read_texture(value) if name == "picture" else value.numpy() for name, value in result.items()}
            for result in results
        ]

    return run


def test_background_blur_keeps_the_person_and_leaves_no_halo(example, monkeypatch, tmp_path, capsys):
    m = ModelBuilder()
    red = m.op("CONV_2D", m.add(f(1, 48, 64, 3)), np.float32([[[[1, 0, 0]]]]), np.float32([0]))
    monkeypatch.setattr(example("assets"), "model", lambda name: m.build(red))
    photo = np.zeros((96, 128, 3), np.uint8)
    photo[..., 2] = 200 * (np.indices((96, 128)).sum(0) // 2 % 2)
    photo[20:60, 32:64, 0] = 255
    Image.fromarray(photo).save(tmp_path / "in.png")

    monkeypatch.setattr(sys, "argv", ["background_blur.py", f"{tmp_path}/in.png", "-o", f"{tmp_path}/out.png"])
    example("stage").main("", example("background_blur").make_pipeline)
    assert "Uploaded    0 bytes\nDownloaded  0 bytes" in capsys.readouterr().out
    picture, outside = np.asarray(Image.open(tmp_path / "out.png")), np.ones((96, 128), bool)
    np.testing.assert_array_equal(picture[21:59, 33:63], photo[21:59, 33:63])
    outside[19:61, 31:65] = False
    assert picture[outside][:, 0].max() < 5
    np.testing.assert_allclose(picture[outside][:, 2], 100, atol=15)


def ssd(order):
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


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)], ids=["tensorflow_1", "tensorflow_2"])
def test_the_object_detector_boxes_likely_objects_in_the_colours_of_their_classes(example, play, es, order):
    module, red, black = example("object_detector"), *np.zeros((2, 48, 64, 4), np.uint8)
    red[..., ::3] = black[..., 3] = 255
    with module.make_pipeline(ssd(order)) as pipeline:
        found, nothing = play(pipeline, [red, black])
    assert (found["count"], nothing["count"], [*found["classes"][:2]]) == (2, 0, [0, 1])
    np.testing.assert_allclose(found["boxes"][:3], [[8, 6, 24, 18], [40, 12, 56, 36], [8, 30, 24, 42]], atol=1e-3)
    np.testing.assert_allclose(found["picture"][[6, 12], [16, 48], :3], 255 * module.PALETTE[:2], atol=1)
    np.testing.assert_array_equal(found["picture"][24:, :32], red[24:, :32], "the third box is too unlikely")
    np.testing.assert_array_equal(nothing["picture"], black)


def test_the_object_detector_refuses_another_kind_of_model(example, tmp_path):
    with pytest.raises(SystemExit, match=r"boxes, classes, scores and a count, but got .*other\.tflite"):
        example("object_detector").make_pipeline(save(tmp_path / "other.tflite", doubler(1, 8, 8, 3)))


@pytest.fixture(scope="module")
def tracked(example, play, context, tmp_path_factory):
    """The frames, Python's results for them, and the saved plan. The face leaves, returns elsewhere, and moves."""
    assets, stage = example("assets"), example("stage")
    try:
        # At the limits of a saved plan, so that C finds its programs in the cache.
        pipeline = example("landmarks").make_pipeline("face", limits=glinfer.DeviceLimits())
        portrait = np.asarray(Image.open(assets.portrait()).convert("RGBA"))
    except assets.AssetError as error:
        pytest.skip(str(error))
    first, returned, moved = (portrait[:240, left : left + 320].copy() for left in (100, 0, 6))
    frames = [first, np.full_like(first, 255), returned, moved]
    plan = tmp_path_factory.mktemp("plan") / "face.glplan"
    with context, pipeline:
        results = play(pipeline, frames)
        pipeline.save(plan, stage.make_texture(first), out=stage.make_texture(first))
    return frames, results, plan


@pytest.mark.slow
@pytest.mark.toolchain
def test_the_face_tracker_finds_a_face_loses_it_and_finds_it_again(tracked):
    frames, results, _ = tracked
    assert [bool(result["count"]) for result in results] == [True, False, True, True]
    eyes_and_chin = np.array([[195, 101], [257, 104], [222, 177]])  # in the portrait
    for number, left in (0, 100), (2, 0), (3, 6):
        points, picture = results[number]["points"][0, :, :2], results[number]["picture"]
        np.testing.assert_allclose(points[[33, 263, 152]] + (left, 0), eyes_and_chin, atol=4)
        columns, rows = points.astype(int).T
        assert (picture[rows, columns, 1].astype(int) - picture[rows, columns, 0] > 100).mean() > 0.9
    np.testing.assert_array_equal(results[1]["picture"], frames[1])


@pytest.mark.slow
@pytest.mark.toolchain
def test_the_saved_face_tracker_gives_the_same_in_c(tracked, tmp_path):
    frames, results, plan = tracked
    make(tmp_path, tmp_path / "face_tracker", "CFLAGS=-O0 -Werror")
    paths = [tmp_path / f"{number}.ppm" for number in range(len(frames))]
    for frame, path in zip(frames, paths, strict=True):
        Image.fromarray(frame[..., :3]).save(path)
    printed = call(tmp_path / "face_tracker", plan, tmp_path / "out.ppm", *paths)
    points = np.loadtxt(line for line in printed.splitlines() if line[:1].isdigit())  # a driver may print too
    np.testing.assert_allclose(points, results[-1]["points"][0], atol=0.01)
    np.testing.assert_allclose(Image.open(tmp_path / "out.ppm"), results[-1]["picture"][..., :3].astype(int), atol=1)
