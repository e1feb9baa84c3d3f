"""The node cases of the ONNX standard, with the inputs after the first as constants, as they are in real models."""

import random
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

import glinfer
from support.onnx_files import assert_agree, judge, on_cpu, on_gpu

TYPES = ("float32", "float16", "int8", "uint8", "int16", "int32", "int64", "bool")
NOT_INFERENCE = re.compile("random|bernoulli|training|_sce_|nllloss|tfidf|ai_onnx_ml")


def usable(case):
    """The case as a file, its input and its results. None unless it has ordinary tensors and ONNX Runtime passes it."""
    inputs, expected = case.data_sets[0]
    are_ordinary = all(isinstance(a, np.ndarray | np.generic) and a.dtype.name in TYPES for a in [*inputs, *expected])
    if not (inputs and are_ordinary) or NOT_INFERENCE.search(case.name):
        return None
    (first, *others), expected = map(np.asarray, inputs), [*map(np.asarray, expected)]
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    names = (entry.name for entry in model.graph.input[1:])
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, others, names))
    del model.graph.input[1:]
    try:
        assert_agree(judge(model.SerializeToString(), [first]), expected)
    except Exception:
        return None
    return case.name, model.SerializeToString(), [first], expected


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(action="ignore"):
        return sorted(filter(None, map(usable, load_model_tests(kind="node"))), key=lambda case: case[0])


def share_that_is_right(cases, run):
    """Any other has to be refused."""
    right = 0
    for name, content, inputs, expected in cases:
        try:
            assert_agree(run(content, inputs), expected)
            right += 1
        except glinfer.GlinferError:
            pass
        except Exception as error:
            error.add_note(name)
            raise
    return right / len(cases)


def test_all_on_the_cpu_and_a_share_on_the_gpu(cases, context):
    assert len(cases) > 1000 and share_that_is_right(cases, on_cpu) >= 0.98
    some = random.Random(0).sample(cases, 50)
    assert share_that_is_right(some, lambda *case: on_gpu(*case, context, wholly=False)) >= 0.9


@pytest.mark.slow
def test_all_on_the_gpu(cases, context):
    assert share_that_is_right(cases, lambda *case: on_gpu(*case, context, wholly=False)) >= 0.95
