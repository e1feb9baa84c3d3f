"""DLPack of host arrays, and of CUDA memory with a stand-in for the driver. test_cuda.py has the real libraries."""

import contextlib

import numpy as np
import pytest

import glinfer
from glinfer import DataLayout, GpuTensor, ObjectType
from glinfer.core.errors import ArgumentError
from glinfer.delegate.runtime.gl import cuda
from support.fake_cuda import FakeArray, FakeDriver, taken
from support.gl_layouts import random_values
from support.models import single_op
from support.operands import f

VALUES = random_values("float32", (1, 3, 5, 3))


@pytest.fixture
def driver(monkeypatch):
    with contextlib.closing(glinfer.Context.headless()) as context, context:
        fake = FakeDriver(context)
        monkeypatch.setattr(cuda, "_driver", lambda: fake)
        yield fake
    assert (fake.depth, fake.registered) == (0, set())


def test_host_arrays_need_no_cuda(es):
    on_gpu = GpuTensor.from_dlpack(VALUES[:, ::2])
    assert np.array_equal(np.from_dlpack(on_gpu, device="cpu"), VALUES[:, ::2])
    on_host = GpuTensor.from_numpy(VALUES, object_type=ObjectType.CPU_MEMORY)
    assert np.shares_memory(np.from_dlpack(on_host, copy=False), on_host.object)
    assert not np.shares_memory(np.from_dlpack(on_host, copy=True), on_host.object)
    padded = GpuTensor.from_numpy(VALUES, object_type=ObjectType.CPU_MEMORY, layout=DataLayout.BHWC4)
    assert np.array_equal(np.from_dlpack(padded), VALUES)


def test_without_cuda_a_gl_object_says_why_not(es):
    if "NVIDIA" in es.renderer:
        pytest.skip("this device may have CUDA")
    with pytest.raises(BufferError, match=r"only through CUDA: expected .*numpy\(\) downloads it"):
        np.from_dlpack(GpuTensor.from_numpy(VALUES))


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "int8", "uint8", "bool"])
def test_there_and_back(driver, dtype):
    for shape in (), (3, 5, 3), (7,):  # the staging buffer grows, and is then larger than is needed
        values = np.asarray(np.arange(1, 1 + np.prod(shape)).reshape(shape) % 5).astype(dtype)
        tensor = GpuTensor.from_dlpack(FakeArray(values))
        for got in tensor.numpy(), taken(tensor):
            assert got.dtype == dtype and np.array_equal(got, values)
    assert len(driver.registered) == 1


def test_a_texture_is_exported_with_no_padding(driver):
    tensor = GpuTensor.from_numpy(VALUES, layout=DataLayout.BHWC4, object_type=ObjectType.OPENGL_TEXTURE)
    assert np.array_equal(taken(tensor), VALUES)


@pytest.mark.parametrize(
    ("stream", "calls"), [(None, ["copy on 1"]), (1 << 40, [f"copy on {1 << 40}"]), (-1, ["copy on 1", "wait for 1"])]
)
def test_the_copy_is_on_the_callers_stream_and_lives_as_long_as_its_array(driver, stream, calls):
    array = taken(GpuTensor.from_numpy(VALUES), stream)
    assert driver.calls == calls and len(driver.allocations) == 1
    del array
    assert driver.calls[-2:] == ["wait for all", "free"] and not driver.allocations


def test_a_capsule_that_nobody_takes_frees_its_memory(driver):
    GpuTensor.from_numpy(VALUES).__dlpack__()
    assert "free" in driver.calls and not driver.allocations


def test_models_pipelines_and_vision_functions_take_cuda_arrays(driver):
    model, array = glinfer.Model(single_op("ABS", f(*VALUES.shape))), FakeArray(VALUES)
    results = model(array), glinfer.pipeline(lambda x: abs(x))(array)
    assert all(isinstance(result, GpuTensor) and np.array_equal(taken(result), abs(VALUES)) for result in results)
    assert model.report().bytes_uploaded == model.report().bytes_downloaded == 0
    resized, _ = glinfer.image_to_tensor(array, (3, 5), flip=True)
    assert np.allclose(taken(resized), VALUES[:, ::-1], atol=1e-5)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (FakeArray(np.zeros(3, np.int64)), "one of float32, .*, but got int64: cast it"),
        (FakeArray(VALUES.transpose(0, 3, 1, 2)), r"contiguous, but got the strides \(\d+, 1, 15, 3\)"),
        (FakeArray(VALUES, device=0), "on CUDA device 3, where the GL context is, but got 0"),
        (FakeArray(np.zeros((0, 2), np.float32)), r"elements, but got \(0, 2\)"),
        ([1.0], "has __dlpack__, but got list"),
    ],
)
def test_refused_imports(driver, array, message):
    with pytest.raises(ArgumentError, match=message):
        GpuTensor.from_dlpack(array)


def test_refused_exports(driver):
    tensor = GpuTensor.from_numpy(VALUES)
    with pytest.raises(BufferError, match="only by a copy"):
        tensor.__dlpack__(copy=False)
    with pytest.raises(BufferError, match=r"device \(2, 3\) or the CPU, but got \(2, 0\)"):
        tensor.__dlpack__(dl_device=(2, 0))
