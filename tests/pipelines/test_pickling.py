"""Models, states and pipelines go to other processes."""

import functools
import pickle
import sys

import numpy as np
import pytest

import glinfer
from glinfer.core.errors import ArgumentError, StateError
from support.commands import call, save
from support.gl_models import doubler, running_total

X = np.float32([1, 2, 3])


def copied(thing):
    return pickle.loads(pickle.dumps(thing))


def accumulate(total, x):
    total.value = total.value + x
    return total.value


@glinfer.pipeline(precision="float16")
def squared(x):
    return x * x


def test_a_model_needs_neither_its_file_nor_its_context(es, tmp_path):
    limits = glinfer.DeviceLimits()
    with glinfer.Model(save(tmp_path / "model.tflite", doubler(3)), context=es, limits=limits) as model:
        model(X)
        (tmp_path / "model.tflite").unlink()
        pickled = pickle.dumps(model)
    with pickle.loads(pickled) as copy:
        assert copy(X).tolist() == [3, 5, 7]
        assert copy._pipeline.environment().settings.limits == limits


def test_a_models_state_goes_along_and_is_then_its_own(es):
    with glinfer.Model(running_total()) as model:
        model([[1.0]])
        with copied(model) as copy:
            assert [copy([[5.0]]).item(), model([[1.0]]).item()] == [16, 12]
            copy.reset()
            assert copy([[5.0]]).item() == 15


def test_a_state_on_the_cpu_is_not_dropped_silently(es):
    with glinfer.Model(running_total(has_cpu_op=True)) as model:
        model([[1.0]])
        with pytest.raises(StateError, match=r"new or reset\(\)"):
            pickle.dumps(model)
        model.reset()
        with copied(model) as copy:
            assert copy([[1.0]]).item() == 11


def test_what_is_pickled_together_still_shares_a_state(es, pipeline):
    total = glinfer.State(np.zeros(3))
    first, second = (pipeline(functools.partial(accumulate, total)) for _ in range(2))
    first(X)
    one, other, shared = copied((first, second, total))
    with one, other:
        assert shared.value.tolist() == [1, 2, 3]
        one.reset()
        one(X)
        assert other(x=X).numpy().tolist() == shared.value.tolist() == [2, 4, 6]
    assert total.value.tolist() == [1, 2, 3]


def test_a_decorated_function_gives_a_pipeline_of_its_own(es):
    with copied(copied(squared)) as copy:
        assert copy is not squared and copy.__name__ == "squared"
        assert copy(X).numpy().tolist() == [1, 4, 9]
        assert copy.environment().settings.half


def test_cloudpickle_takes_a_scripts_pipeline_to_a_process_without_the_script(es, tmp_path):
    save(tmp_path / "model.tflite", doubler(3))
    script = """
import cloudpickle, glinfer, pathlib
double = glinfer.Model("model.tflite")
@glinfer.pipeline
def twice(x):
    return double(double(x))
pathlib.Path("pickled").write_bytes(cloudpickle.dumps(twice))
"""
    call(sys.executable, "-c", script, cwd=tmp_path)
    with pickle.loads((tmp_path / "pickled").read_bytes()) as copy:
        assert copy(X).numpy().tolist() == [7, 11, 15]


def test_a_result_on_the_gpu_says_what_to_send(pipeline):
    with pytest.raises(ArgumentError, match=r"tensor\.numpy\(\)"):
        pickle.dumps(pipeline(lambda x: -x)(X))
