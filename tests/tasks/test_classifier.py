import numpy as np
import pytest
from PIL import Image

import glinfer
from glinfer import tasks
from support.detectors import classifier, exported, giving
from support.metadata import with_metadata
from support.models import ModelBuilder
from support.operands import f

FRAME = np.zeros((48, 96, 3), np.uint8)


def mean_colour():
    """Its logits are the means of the three channels."""
    m = ModelBuilder()
    return m.build(m.op("MEAN", m.add(f(1, 8, 8, 3)), np.int32([1, 2])))


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()


def test_it_gives_the_best_classes_and_draws_the_first():
    with tasks.load(classifier(), top=2, limits=glinfer.DeviceLimits()) as task:
        found = task(FRAME)
        picture = task.draw(FRAME, found)
    assert [task.labels[number] for number in found.classes] == ["bee", "cat"]
    np.testing.assert_allclose(found.scores, [0.6, 0.3], atol=1e-6)
    assert picture[:12, :40].mean() > 128 and not picture[30:].any()


def test_a_frame_of_16_bits_is_drawn_as_one():
    with tasks.load(classifier()) as task:
        picture = task.draw(FRAME.astype(np.uint16), task(FRAME))
    assert picture.dtype == np.uint16 and picture.max() == 65535


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ("photo.png", "the frame to be an RGB array.* but got str"),
        (None, "the frame to be an RGB array.* but got NoneType"),
        (Image.fromarray(FRAME), "the frame to be an RGB array.* but got Image"),
        (FRAME + np.float32(200), "from 0 to 1, but they reach 200"),
    ],
)
def test_what_is_no_frame_is_refused(frame, message):
    with pytest.raises(glinfer.ArgumentError, match=message):
        tasks.load(classifier())(frame)


def test_pixels_are_scaled_by_the_metadata_and_logits_become_probabilities():
    task = tasks.load(with_metadata(mean_colour(), [100], [50], "red\ngreen\nblue"))
    found = task._run_on_host(FRAME + np.uint8([50, 200, 100]))
    assert (task.labels, found.classes.tolist()) == (["red", "green", "blue"], [1, 2, 0])
    np.testing.assert_allclose(found.scores, softmax([2, 0, -1]), atol=1e-5)


def test_ultralytics_classifiers_see_the_middle():
    frame = FRAME.copy()
    frame[:, :20, 0], frame[:, 20:76, 2] = 255, 102
    found = tasks.load(exported(mean_colour(), "classify", "rgb"))._run_on_host(frame)
    np.testing.assert_allclose(found.scores, softmax([0.4, 0, 0]), atol=1e-5)


def test_independent_probabilities_are_left_alone():
    found = tasks.load(giving((8, 8), np.float32([[0, 30]]), last="LOGISTIC"), value_range=(0, 1))._run_on_host(FRAME)
    np.testing.assert_allclose(found.scores, [1, 0.5])


def test_what_the_file_does_not_say_has_to_be_given():
    with pytest.raises(glinfer.ArgumentError, match=r"outputs \[1, 3\] mean: pass task='classifier'"):
        tasks.load(mean_colour())
    with pytest.raises(glinfer.ArgumentError, match="how its pixels are scaled: pass value_range"):
        tasks.load(mean_colour(), "classifier")
    with pytest.raises(glinfer.ModelError, match=r"a row of scores, but got \[1, 4, 4\]"):
        tasks.Classifier(giving((8, 8), np.zeros((1, 4, 4))))
