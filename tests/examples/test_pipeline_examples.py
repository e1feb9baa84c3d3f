"""The examples that are pipelines. Only the face tracker needs real models, which assets.py fetches once."""

import importlib
import sys

import numpy as np
import pytest
from PIL import Image

import glinfer
from support.commands import ROOT, call, make, save
from support.detectors import giving, post_processed_ssd
from support.metadata import with_metadata
from support.models import ModelBuilder
from support.operands import f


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
    monkeypatch.setattr(example("assets"), "model", lambda name: with_metadata(m.build(red), [0], [255]))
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


def test_the_object_detector_boxes_likely_objects_and_keeps_their_ids(example, play, es):
    red, black = np.zeros((2, 96, 128, 4), np.uint8)
    red[..., ::3] = black[..., 3] = 255
    with example("object_detector").make_pipeline(post_processed_ssd()) as pipeline:
        found, nothing, again = play(pipeline, [red, black, red])
    assert (found["count"], nothing["count"], again["ids"][:3].tolist()) == (2, 0, [1, 2, 0])
    np.testing.assert_allclose(found["boxes"][:2], [[16, 12, 48, 36], [80, 24, 112, 72]], atol=1e-3)
    assert (found["picture"][72, 96] != red[72, 96]).any()
    np.testing.assert_array_equal(found["picture"][56:, :64], red[56:, :64], "the third box is too unlikely")
    np.testing.assert_array_equal(nothing["picture"], black)


def test_the_object_detector_refuses_another_kind_of_model(example, tmp_path):
    with pytest.raises(glinfer.ModelError, match=r"outputs of an SSD.* but got \[1, 10\]"):
        example("object_detector").make_pipeline(save(tmp_path / "other.tflite", giving((8, 8), np.zeros((1, 10)))))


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
