"""The segmenter, with small models that take whatever is red for the foreground."""

import numpy as np
import onnx.parser
import pytest

import glinfer
from glinfer import GlinferError
from glinfer.tasks.image_to_image import ImageToImage
from glinfer.tasks.map_choice import map_tasks_for
from glinfer.tasks.segmenter import Segmenter
from support.gl_objects import make_texture, read_texture
from support.metadata import with_metadata
from support.models import ModelBuilder
from support.operands import I64, f
from support.results import check

ROWS, COLUMNS = np.indices((96, 128))
#: How much of each pixel a disc covers. A pixel of the models spans four of these.
DISC = np.clip(30.5 - np.hypot(ROWS - 47.3, COLUMNS - 60.6), 0, 1)
IS_NEAR_EDGE = abs(np.hypot(ROWS - 47.3, COLUMNS - 60.6) - 30) < 1.5
RED, GREEN, BLUE = np.eye(3)


def scene(cover=DISC, behind=BLUE):
    return np.uint8(np.round(255 * (cover[..., None] * RED + (1 - cover[..., None]) * behind)))


def linear(weights, biases, after=lambda m, x: x):
    m = ModelBuilder()
    weights = np.float32(weights).reshape(len(biases), 1, 1, -1)
    picture = m.add(f(1, 24, 32, weights.shape[3]))
    return with_metadata(m.build(after(m, m.op("CONV_2D", picture, weights, np.float32(biases)))), [0], [255])


def reshaped(*shape):
    return lambda m, x: m.op("RESHAPE", x, np.int32(shape))


def recurrent():
    """As Robust Video Matting: any size, channels first, a state that starts as one zero, and a ratio."""
    text = """<ir_version: 8, opset_import: ["": 13]>
    matting (float[n,3,h,w] src, float[n,c,a,b] r1i, float[1] downsample_ratio)
        => (float[n,3,h,w] fgr, float[n,1,h,w] pha, float[n,c,a,b] r1o)
    <float[1,3,1,1] red = {0.5, 0, 0}, float half = {0.5}> {
        fgr = Identity(src)
        new = Conv(src, red)
        old = Mul(r1i, half)
        r1o = Add(new, old)
        pha = Mul(r1o, downsample_ratio)
    }"""
    return onnx.parser.parse_model(text).SerializeToString()


PLAIN = linear(RED, [0])
THREE_CLASSES = [BLUE * 9, GREEN * 9, RED * 9], [0, 0, 0]
#: Each with the class of the disc.
FORMS = {
    "logits of one channel, flattened": (linear(RED * 12, [-6], reshaped(1, 24 * 32)), 1),
    "logits of two channels, channels first": (
        linear([BLUE * 6, RED * 6], [0, 0], lambda m, x: m.op("TRANSPOSE", x, np.int32([0, 3, 1, 2]))),
        1,
    ),
    "a map of classes": (linear(*THREE_CLASSES, lambda m, x: m.op("ARG_MAX", x, np.int32(3), out=I64)), 2),
    "the range in the metadata": (
        with_metadata(linear(RED * 6, [0], lambda m, x: m.op("LOGISTIC", x)), [127.5], [127.5]),
        1,
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_of_output_gives_the_frames_own_edges(es, name):
    model, number = FORMS[name]
    with Segmenter(model, smooth=False) as segmenter:
        mask, confidence, classes = segmenter(scene())
    check(mask[~IS_NEAR_EDGE], DISC[~IS_NEAR_EDGE], 0.05)
    assert confidence.shape == classes.shape == (24, 32) and (classes[12, 15], classes[0, 0]) == (number, 0)


def test_classes_are_chosen_by_name_and_tinted_apart(es):
    model = with_metadata(linear(*THREE_CLASSES), [0], [255], "wall\nplant\nball")
    frame = scene(behind=np.where(COLUMNS[..., None] < 16, GREEN, BLUE))
    with Segmenter(model, classes=["plant"], smooth=False) as segmenter:
        check(segmenter(frame).mask[48, [4, 60, 120]], [1, 0, 0], 0.01)
    with Segmenter(model, smooth=False) as segmenter:
        plant, ball, wall = segmenter.draw(frame, segmenter(frame), opacity=1.0)[48, [4, 60, 120]].tolist()
    assert (plant, ball, wall) == ([255, 51, 51], [51, 111, 255], [0, 0, 255])


@pytest.mark.parametrize("limits", [None, glinfer.DeviceLimits()], ids=["own", "least"])
def test_a_new_background_has_no_halo_of_the_old_one(es, limits, monkeypatch, capsys):
    monkeypatch.setenv("GLINFER_DEBUG", "1")
    segmenter, target = Segmenter(PLAIN), make_texture("RGBA8", (96, 128))
    frame, backdrop = (
        make_texture("RGBA8", np.insert(each, 3, 255, axis=2)) for each in (scene(), scene(0 * DISC[:50], GREEN))
    )
    with glinfer.pipeline(lambda a, b: segmenter.draw(a, segmenter(a), background=b), limits=limits) as replace:
        replace(frame, backdrop, out=target)
        if not limits:  # nothing of the frame's size is stored
            assert sum("96, 128" in line for line in capsys.readouterr().err.splitlines()) == 1
    picture = read_texture(target, "RGBA8")
    check(picture[~IS_NEAR_EDGE, :3], scene(behind=GREEN)[~IS_NEAR_EDGE], 1)
    # A plain blend by the true cover would leave a quarter of the old blue. A pixel is solid from 85% on.
    assert picture[..., 2].max() <= 0.16 * 255 and (picture[..., 3] == 255).all()


def test_flicker_is_damped_but_motion_and_cuts_are_followed(es):
    # The model is far more sensitive to a faint green than the eye is.
    with Segmenter(linear(RED * 0.5 + GREEN * 25.5, [0])) as segmenter:
        calm, faint = scene(), scene() + np.uint8([0, 2, 0])
        check(segmenter(calm).confidence[12, [15, 30]], [0.5, 0])
        assert 0.04 < segmenter(faint).confidence[12, 30] < 0.07
        segmenter.reset()
        check(segmenter(faint).confidence[12, [15, 30]], [0.7, 0.2])
        check(segmenter(np.roll(faint, 40, axis=1)).confidence[12, [12, 30]], [0.2, 0.7])
        cut = np.where(COLUMNS[..., None] < 16, calm, np.uint8([0, 0, 99]))
        check(segmenter(cut).confidence[12, 1], 0)


def test_a_recurrent_model_hands_its_state_on(es):
    with Segmenter(recurrent(), size=(24, 32)) as segmenter:
        assert [round(float(segmenter(scene()).mask[48, 60]), 3) for _ in range(3)] == [0.5, 0.75, 0.875]
        segmenter.reset()
        check(segmenter(scene()).mask, DISC / 2, 0.05)  # its edge stays soft, and is far finer than the model's pixels


def test_a_fourth_channel_takes_the_last_mask(es):
    with Segmenter(linear([0.5, 0, 0, 0.5], [0]), smooth=False) as segmenter:
        check(np.array([segmenter(scene()).confidence[12, 15] for _ in range(2)]), [0.5, 0.75])


def test_planes_are_drawn_on_as_rgb(es):
    planes = np.uint8(np.where(DISC > 0.5, 235, 16)), np.full((48, 64, 2), 128, np.uint8)
    with Segmenter(PLAIN, background=GREEN) as segmenter:
        check(segmenter.draw(planes, segmenter(planes))[0, 48, [60, 120]], [[1, 1, 1], GREEN], 1e-3)


TABLES = [(1, 128, 6), (1, 1, 256, 3), (1, 768, 1, 1), (2, 12, 32, 1)]
CHOICES = {
    "a sigmoid": (FORMS["the range in the metadata"][0], [Segmenter]),
    "classes": (FORMS["a map of classes"][0], [Segmenter]),
    "recurrent": (recurrent(), [Segmenter]),
    "a softmax of three": (linear(*THREE_CLASSES, lambda m, x: m.op("SOFTMAX", x, beta=1.0)), [Segmenter]),
    "colours": (linear(*THREE_CLASSES), [ImageToImage]),
    "a mask or depth": (PLAIN, [Segmenter, ImageToImage]),
    **{f"the table {shape}": (linear(RED, [0], reshaped(*shape)), []) for shape in TABLES},
}


@pytest.mark.parametrize("name", CHOICES)
def test_the_task_is_chosen_only_where_there_is_no_doubt(name):
    model, tasks = CHOICES[name]
    assert map_tasks_for(glinfer.Model(model)) == tasks


MISTAKES = {
    r"a class for each pixel.*but got \[1, 128, 6\]": lambda: Segmenter(linear(RED, [0], reshaped(1, 128, 6))),
    "'blur', a colour or a picture, but got 'beach.png'": lambda: Segmenter(PLAIN, background="beach.png"),
    "blur to be a number from 0 to 1": lambda: Segmenter(PLAIN, blur=12),
    "among the labels": lambda: Segmenter(PLAIN, classes=["person"]),
    "output to be a whole number from 0 to 0": lambda: Segmenter(PLAIN, output=1),
    r"arrays with the shapes \[\]": lambda: Segmenter(PLAIN, inputs=[np.zeros(3)]),
    "result of a Segmenter": lambda: Segmenter(PLAIN).draw(scene(), DISC),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(es, message):
    with pytest.raises(GlinferError, match=message):
        MISTAKES[message]()


def test_a_background_of_floats_up_to_255_is_refused(es):
    backdrop, segmenter = scene().astype(np.float32), Segmenter(PLAIN)
    with pytest.raises(glinfer.ArgumentError, match="go from 0 to 1, but they reach"):
        Segmenter(PLAIN, background=backdrop)
    with pytest.raises(glinfer.ArgumentError, match="go from 0 to 1, but they reach"):
        segmenter.draw(scene(), segmenter(scene()), background=backdrop)
