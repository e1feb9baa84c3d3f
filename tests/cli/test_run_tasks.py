"""`glinfer run` shows the outputs for a picture as what they are."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import glinfer
from support.commands import glinfer_command, refusal_of, result_of, save
from support.detectors import classifier, people_and_cars
from support.landmark_models import face_bundle
from support.videos import QUARTERS, detections, echo, giving, quarters, redness


@pytest.fixture(autouse=True)
def picture(folder):
    Image.fromarray(quarters(64, 96)).save("in.png")


def drawn(model, *options):
    (run,) = result_of("run", model, "in.png", "--cpu", "-o", "out.png", *options)["runs"]
    return run, np.asarray(Image.open("out.png")).astype(int)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)], ids=["TensorFlow 1", "TensorFlow 2"])
def test_boxes_are_drawn_on_the_picture_with_their_labels(order):
    run, pixels = drawn(detections(order))
    assert run["boxes"] == [{"box": [24, 32, 72, 56], "score": 0.75, "index": 1, "label": None}]
    is_changed = (pixels != quarters(64, 96)).any(axis=-1)
    assert is_changed[55, 24:72].all() and is_changed[32:56, 24].all() and is_changed[20:30, 24:40].all()
    assert not (is_changed[36:52, 28:68].any() or is_changed[:14].any() or is_changed[60:].any())
    assert len(drawn("giving.tflite", "--min-score", 0.2)[0]["boxes"]) == 2


def test_labels_name_boxes():
    _, numbered = drawn(detections())
    run, named = drawn("giving.tflite", "--labels", save(Path("names.txt"), b"cat\nd\x1bog"))
    assert run["boxes"][0]["label"] == "d\x1bog" and (named != numbered).any()
    empty = save(Path("names.txt"), b"\n")
    assert "it has none" in refusal_of("run", "giving.tflite", "in.png", "--cpu", "--labels", empty, "-o", "out.png")


def test_a_detector_lists_its_boxes_with_no_options_and_takes_settings():
    model = save(Path("yolo.tflite"), people_and_cars())

    def found(*options):
        return result_of("run", model, "in.png", "--cpu", *options)["runs"][0]["boxes"]

    assert [each["label"] for each in found()] == ["person", "car"]
    assert [each["label"] for each in found("--set", "classes=car")] == ["car"]
    assert [each["id"] for each in found("--draw", "tracks", "--set", "classes = person, car")] == [1, 2]
    assert "a Detector takes, but got colour" in refusal_of("run", model, "in.png", "--cpu", "--set", "colour=1")
    assert "True or False, but got 'no'" in refusal_of("run", model, "in.png", "--cpu", "--set", "bgr=no")
    assert "but got both" in refusal_of("run", model, "in.png", "--cpu", "--set", "min_score=0.1", "--min-score", 0.9)


@pytest.mark.parametrize(
    ("outputs", "message", "settling"),
    [
        ([(1, 300, 6)], "pass --set head=yolo", ["--set", "head=yolo"]),
        ([(1, 56, 21)], "--set head=yolo-pose", ["--set", "head=yolo-pose"]),
        ([(1, 8, 8, 1)], "pass --draw mask or --draw picture", ["--draw", "picture"]),
        ([(1, 9)], "pass --draw label", ["--draw", "label", "--value-range", 0, 1]),
        ([(1, 50, 4), (1, 50, 7)], "--draw none lists their values", ["--draw", "none"]),
    ],
)
def test_outputs_in_doubt_are_refused_with_the_option_that_settles_them(outputs, message, settling):
    model = giving(*map(np.zeros, outputs))
    assert message in refusal_of("run", model, "in.png", "--cpu", "-o", "out.png") and not os.path.exists("out.png")
    assert drawn(model, *settling)[1].shape[:2] == (64, 96)


@pytest.mark.parametrize("outputs", [[(1, 300, 6)], [(1, 116, 21), (1, 8, 8, 32)], [(1, 1, 17, 3)]])
def test_tables_from_an_array_are_not_written_as_a_picture(outputs):
    np.save("a.npy", np.zeros((32, 32, 3)))
    model = giving(*map(np.zeros, outputs))
    assert "shaped like a picture" in refusal_of("run", model, "a.npy", "--cpu", "-o", "out.png")


def test_a_mask_is_written_itself_unless_it_is_to_be_drawn():
    _, mask = drawn(redness())
    assert mask.shape == (64, 96) and mask[8::40, 8::70].tolist() == [[255, 0], [0, 0]]
    run, tinted = drawn("red.tflite", "--draw", "mask")
    assert [(each["index"], each["share"]) for each in run["mask"]] == [(0, 0.75), (1, 0.25)]
    assert (tinted[8, 8] != QUARTERS[0, 0]).any() and (tinted[48:] == quarters(64, 96)[48:]).all()
    _, blurred = drawn("red.tflite", "--draw", "blur")
    assert (blurred[8, 8] == QUARTERS[0, 0]).all()
    assert 70 < blurred[60, 47, 0] < 150  # between the blue quarter and the grey one
    Image.new("RGB", (3, 3), (1, 2, 3)).save("my beach.png")
    _, replaced = drawn("red.tflite", "--set", "background=my beach.png")
    assert replaced[8::50, 8].tolist() == [[200, 40, 40], [1, 2, 3]]
    overwriting = "--set", "background=my beach.png", "-o", "my beach.png"
    assert "other than those that are read" in refusal_of("run", "red.tflite", "in.png", *overwriting)


def test_a_model_that_takes_blue_first():
    assert drawn(redness(), "--bgr")[1][8::40, 8::70].tolist() == [[0, 0], [255, 0]]
    assert (drawn(echo(), "--bgr")[1] == quarters(64, 96)).all()


def test_a_bundle_gives_landmarks():
    bundle = save(Path("face.task"), face_bundle())
    picture = np.zeros((128, 128, 3), np.uint8)
    picture[48:80, 48:80] = 255
    Image.fromarray(picture).save("face.png")
    (want,) = glinfer.tasks.load(bundle)(picture).points
    (face,) = result_of("run", bundle, "face.png")["runs"][0]["landmarks"]
    np.testing.assert_allclose(face["points"], want, atol=0.1)
    assert "with --member" in refusal_of("run", bundle, "face.png", "--cpu")


def test_a_mask_of_classes():
    run, pixels = drawn(
        giving(np.eye(5)[np.kron([[[0, 1], [4, 0]]], np.ones((4, 4), int))]), "--value-range", 0, 1, "--draw", "mask"
    )
    assert [(each["index"], each["share"]) for each in run["mask"]] == [(0, 0.5), (1, 0.25), (4, 0.25)]
    assert (pixels[::63, ::95] != QUARTERS).any(axis=-1).tolist() == [[False, True], [True, False]]


def test_key_points():
    points = np.zeros((1, 1, 17, 3))
    points[0, 0, 5:8] = [0.625, 0.25, 1], [0.625, 0.75, 1], [0.25, 0.25, 0.125]  # of the frame with its bars
    run, pixels = drawn(giving(points, size=48))
    assert run["boxes"][0]["points"][5:8] == [[24, 44, 1], [72, 44, 1], [24, 8, 0.125]]
    assert (pixels != quarters(64, 96)).any(axis=-1)[44, 24:72].all()
    maps = np.zeros((1, 4, 4, 2))
    maps[0, 1, 2, 0] = maps[0, 3, 0, 1] = 1
    run, _ = drawn(giving(maps), "--draw", "points", "--value-range", 0, 1)
    assert run["boxes"][0]["points"] == [[60, 24, 1], [12, 56, 1]]


def test_the_best_class_is_written_in_a_corner():
    run, pixels = drawn(save(Path("m.tflite"), classifier()), "--top", 2)
    assert [each["label"] for each in run["top"]] == ["bee", "cat"]
    assert (pixels[0, 0] == 255).all() and (pixels[20:] == quarters(64, 96)[20:]).all()


def test_a_folder():
    os.mkdir("my: photos")
    for name, size in (("10.png", (64, 96)), ("2.JPG", (16, 16))):
        Image.fromarray(quarters(*size)).save(f"my: photos/{name}")
    for name in ("notes.txt", "._2.JPG"):
        save(Path("my: photos", name), b"no picture")
    status, out, err = glinfer_command("run", redness(), "my: photos", "--cpu", "-o", "masks", "--jsonl", "-")
    assert status == 0 and "passed over: 1" in err
    assert [json.loads(line)["input"] for line in out.splitlines()] == ["my: photos/2.JPG", "my: photos/10.png"]
    assert {p.name: Image.open(p).size for p in Path("masks").iterdir()} == {"10.png": (96, 64), "2.JPG": (16, 16)}
    assert "other than those that are read" in refusal_of("run", "red.tflite", "my: photos", "-o", "my: photos/.")
    assert "a folder or a video" in refusal_of("run", "red.tflite", "my: photos", "-o", "out.png")


def test_options_that_do_not_fit():
    model = echo()
    assert "row of scores, but got [1, 8, 8, 3]" in refusal_of("run", model, "in.png", "--cpu", "--draw", "label")
    assert "other than those that are read" in refusal_of("run", model, "in.png", "--jsonl", "in.png")
    assert "two files" in refusal_of("run", model, "in.png", "--jsonl", "a.png", "-o", "./a.png")
    assert "with --frames" in refusal_of("run", model, "in.png", "--frames", 2)
    assert "--min-score" in refusal_of("run", model, "in.png", "--min-score", "nan")


def test_the_boxes_that_are_drawn_are_listed():
    command = "run", detections(), "in.png", "--cpu", "-o", "out.png"
    assert glinfer_command(*command).out.splitlines()[-2].endswith(" [24.0, 32.0, 72.0, 56.0]")
    assert "No box reaches --min-score" in glinfer_command(*command, "--min-score", 0.9).out
