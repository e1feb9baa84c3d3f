"""DLPack with PyTorch, CuPy and JAX. Each test needs an NVIDIA GPU, and its library."""

import contextlib
import ctypes
import gc

import numpy as np
import pytest

import glinfer
from glinfer import GpuTensor
from glinfer.delegate.runtime.gl import cuda
from support.gl_layouts import random_values
from support.models import single_op
from support.operands import f

VALUES = random_values("float32", (1, 30, 50, 3))


@pytest.fixture
def library(context, monkeypatch):
    if "NVIDIA" not in context.renderer:
        pytest.skip("CUDA needs an NVIDIA GPU")
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return pytest.importorskip


@pytest.mark.parametrize("name", ["torch", "cupy", "jax.numpy"])
def test_there_and_back(library, name):
    xp = library(name)
    upload = (lambda a: xp.from_numpy(a).cuda()) if name == "torch" else xp.asarray
    model = glinfer.Model(single_op("ABS", f(*VALUES.shape)))
    assert bool((xp.from_dlpack(model(upload(VALUES))) == upload(abs(VALUES))).all())
    assert model.report().bytes_uploaded == model.report().bytes_downloaded == 0
    for dtype in "float16", "int32", "int8", "uint8", "bool":
        values = (abs(VALUES) * 9).astype(dtype)
        tensor = GpuTensor.from_dlpack(upload(values))
        back = xp.from_dlpack(tensor)
        assert np.array_equal(tensor, values) and back.dtype == upload(values).dtype
        assert bool((back == upload(values)).all())


def test_work_that_is_still_queued_on_another_stream_is_seen(library):
    torch = library("torch")
    double = glinfer.pipeline(lambda x: x * 2)
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(1 << 22, device="cuda")
        for step in range(1, 6):
            torch.cuda._sleep(20_000_000)
            x += 1
            result = double(x)
            x -= 100  # neither this nor the next run may show in the result
            y = torch.from_dlpack(result)
            double(x)
            x += 100
            assert bool((y == 2 * step).all())


def test_an_export_outlives_its_context_and_is_then_freed(library):
    torch = library("torch")
    with contextlib.closing(glinfer.Context.headless()) as context:
        tensor = torch.from_dlpack(GpuTensor.from_numpy(np.ones(1 << 24, np.float32), context=context))
    assert tensor.sum().item() == 1 << 24
    address = tensor.data_ptr()
    del tensor
    gc.collect()
    with pytest.raises(glinfer.GlinferError, match="cuPointerGetAttribute"):
        cuda._call("cuPointerGetAttribute", ctypes.byref(ctypes.c_uint()), 2, ctypes.c_uint64(address))
