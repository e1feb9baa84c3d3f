"""Detectors and classifiers have their cases beside their other tests."""

import numpy as np
import pytest

import glinfer
from glinfer import tasks
from support.detectors import classifier, exported, giving
from support.landmark_models import face_bundle
from support.metadata import with_metadata
from support.models import ModelBuilder
from support.operands import f


def with_output(*shape, last=None):
    return giving((16, 16), np.zeros((1, *shape)), last=last)


def styling():
    m = ModelBuilder()
    return m.build(m.op("MUL", m.add(f(1, 16, 16, 3)), m.add(f(1, 1, 1, 3))))


@pytest.mark.parametrize(
    ("content", "arguments", "kind"),
    [
        (face_bundle(), {}, tasks.FaceLandmarker),
        (with_output(16, 16, 1, last="LOGISTIC"), {}, tasks.Segmenter),
        (with_output(256, last="LOGISTIC"), {}, tasks.Segmenter),
        (with_output(16, 16, 21), {}, tasks.Segmenter),
        (with_metadata(with_output(4, 4, 3), labels="a\nb\nc"), {}, tasks.Segmenter),
        (with_output(16, 16, 1), {"task": "segmenter"}, tasks.Segmenter),
        (exported(with_output(16, 16, 1), "depth", ["depth"]), {}, tasks.ImageToImage),
        (with_output(32, 32, 3), {}, tasks.ImageToImage),
        (styling(), {"inputs": [np.ones((1, 1, 1, 3))]}, tasks.ImageToImage),
    ],
    ids=["bundle", "mask", "flat mask", "classes", "labels", "asked", "depth", "upscaler", "style"],
)
def test_the_task_that_a_file_is_for(content, arguments, kind):
    assert type(tasks.load(content, **arguments | ({"value_range": (0, 1)} if kind is tasks.Segmenter else {}))) is kind


def test_a_map_may_be_a_mask_or_a_depth():
    with pytest.raises(glinfer.ArgumentError, match="pass task='segmenter' or task='image_to_image'"):
        tasks.load(with_output(16, 16, 1))


def test_a_segmenter_of_floats_needs_the_scale_of_its_pixels():
    with pytest.raises(glinfer.ArgumentError, match="pass value_range"):
        tasks.load(with_output(16, 16, 1, last="LOGISTIC"))


def test_a_second_input_needs_its_values():
    with pytest.raises(glinfer.ModelError, match="give the values of the others with `inputs`"):
        tasks.load(styling())


@pytest.mark.parametrize(
    ("kind", "content", "flag"),
    [
        (tasks.Classifier, classifier(), "bgr"),
        (tasks.Segmenter, with_output(16, 16, 1), "matting"),
        (tasks.Segmenter, with_output(16, 16, 1), "smooth"),
        (tasks.ImageToImage, with_output(32, 32, 3), "tiles"),
        (tasks.FaceLandmarker, face_bundle(), "track"),
        (tasks.FaceLandmarker, face_bundle(), "smooth"),
        (tasks.PoseLandmarker, face_bundle(), "mask"),
    ],
    ids=lambda each: "" if isinstance(each, bytes) else None,
)
def test_text_is_no_flag(kind, content, flag):
    with pytest.raises(glinfer.ArgumentError, match=f"expected {flag} to be True or False, but got 'no'"):
        kind(content, **{flag: "no"})
