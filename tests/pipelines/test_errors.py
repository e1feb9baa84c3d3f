"""What a pipeline cannot do raises while the user's line is on the stack, and says what to write."""

import numpy as np
import pytest
from PIL import Image

import glinfer
from glinfer.core.errors import ArgumentError, GlinferError, StateError
from support.array_programs import on_gpu
from support.gl_objects import make_buffer

X = np.float32([1, 2, 3])


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("1 if s > 0 else 2", r"glinfer\.cond"),
        ("max(s, 0)", r"glinfer\.cond"),
        ("v[p]", r"xp\.where\(mask"),
        ("v[t]", r"xp\.where\(mask"),
        ("v[p] = v; v", r"one value for all.*xp\.where\(mask"),
        ("f[p] = 0; f", r"mask of shape \(2,\), but got \(5,\)"),
        ("f[k, :, p] = 0; f", "only integers and slices beside a mask"),
        ("v[np.array([True, False])]", "size of axis is 5 but .* is 2"),
        ("xp.nonzero(v)", "fixed number of rows"),
        ("xp.unique_values(v)", "fixed number of rows"),
        ("xp.repeat(k, k)", "must be constants"),
        ("xp.concatenate([v])", r"xp\.concat$"),
        ("np.concatenate([v, v])", "__array_namespace__"),
        ("np.sum(v, out=np.zeros(()))", "takes no `out`"),
        ("np.add.reduce(v)", "__array_namespace__"),
        ("y = np.zeros(5); y += v; y", r"xp\.asarray"),
        ("v.tolist()", "__array_namespace__"),
        ("f.transpose(1, 0)", r"xp\.permute_dims"),
        ("round(s)", r"xp\.round"),
        ("np.arange(9)[k]", r"xp\.asarray\(table\)"),
        ("v + {1, 2}", "an array or numbers, but got set"),
        ("v + [[1], [2, 3]]", "rows of one length"),
        ("xp.broadcast_arrays(v, k)", r"broadcast, but got \(5,\), \(4,\)"),
        ("float(s)", "known while tracing"),
        ("xp.zeros(n)", "GPU runs"),
        ("v[:n]", "known while tracing"),
        ("v[s]", r"xp\.astype\(i, xp\.int32\)"),
        ("v[1.5]", r"xp\.astype\(i, xp\.int32\)"),
        ("v[5]", "out of bounds"),
        ("v[[0, -6]]", "from -5 to 4, but got -6 to 0"),
        ("v + k", r"^ADD: .*\[5\].*\[4\]"),
        ("f @ f", "inner sizes"),
        ("k += 0.5; k", r"x = x \+ y"),
        ("u + 300", "fit uint8"),
        ("p - p", r"xp\.astype"),
        ("xp.sum(v, axis=1)", "distinct axes"),
        ("xp.max(v[:0])", "expected elements"),
        ("xp.cumulative_sum(f)", "expected an axis"),
        ("xp.reshape(f.mT, (-1,), copy=False)", "needs a copy"),
        ("xp.broadcast_to(v, (2, 5))[0] = 1; v", "copy=True"),
        ("xp.astype(v, np.complex64)", "one of the types"),
    ],
)
def test_a_fault_raises_at_the_line_that_has_it(context, program, message):
    with pytest.raises((GlinferError, AttributeError), match=message) as caught:
        on_gpu(context, [program])
    assert "<string>" in [str(entry.path) for entry in caught.traceback]


def test_a_traced_array_does_not_outlive_its_call(pipeline):
    kept = []
    pipeline(lambda x: kept.append(x + 1) or x)(X)
    for use in (lambda: kept[0] * 2, lambda: pipeline(lambda x: x + kept[0])(X), pipeline(lambda: kept[0])):
        with pytest.raises(StateError, match=r"outside the call.*glinfer\.State"):
            use()


@pytest.mark.parametrize("use", [lambda x, t: x + t, lambda x, t: t * x, lambda x, t: x + [t], lambda x, t: t])  # noqa: RUF005
def test_a_captured_gpu_tensor_is_not_frozen_into_the_plan(pipeline, use):
    tensor = pipeline(lambda x: x)(X)
    with pytest.raises(ArgumentError, match="pass this GpuTensor in"):
        pipeline(lambda x: use(x, tensor))(X)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ({"a": X}, "expected x to be .* but got dict"),
        ([X, 1.0], "expected x to be .* but got list"),
        (X[:0], "to have elements"),
        (np.int64([2**31]), "fit int32"),
        (2**31, "fit int32"),
        (np.complex64([1]), "but got complex64"),
        ([0.0] * 1025, "pass an array"),
    ],
)
def test_bad_arguments(pipeline, argument, message):
    with pytest.raises(ArgumentError, match=message):
        pipeline(lambda x: x)(argument)


def test_a_buffer_needs_a_shape(pipeline, es):
    with pytest.raises(ArgumentError, match=r"GpuTensor\(buffer"):
        pipeline(lambda x: x)(make_buffer(X))


def test_bad_results_and_options(pipeline):
    with pytest.raises(ArgumentError, match="to have elements"):
        pipeline(lambda x: x[:0])(X)
    with pytest.raises(ArgumentError, match="another name"):
        glinfer.pipeline(lambda out: out)
    with pytest.raises(ArgumentError, match=r"pipeline\(self\.method\)"):
        glinfer.pipeline(lambda self, x: x)
    with pytest.raises(ArgumentError, match="write lambda"):
        pipeline(lambda x: glinfer.cond(x[0] > 0, x, -x))(X)
    with pytest.raises(TypeError, match="precission"):
        glinfer.pipeline(lambda x: x, precission="float16")


def test_a_pipeline_works_after_a_trace_that_failed(pipeline):
    pick = pipeline(lambda x: x[4])
    with pytest.raises(ArgumentError):
        pick(X)
    assert pick(np.arange(5)).numpy() == 4


def test_an_image_of_pillow_is_no_parameter(pipeline):
    with pytest.raises(ArgumentError, match=r"frame to be .* an array.* but got Image"):
        pipeline(lambda frame: frame + 1)(Image.new("P", (4, 4)))
