"""Large copies on the host, which several threads share."""

import numpy as np
import pytest

import glinfer
from glinfer.delegate.runtime.gl.buffers import copy_array
from support.models import single_op
from support.operands import f


@pytest.mark.parametrize("size", [(2 << 20) - 1, (2 << 20) + 1, (9 << 20) + 3])
def test_every_byte_is_copied_and_no_other(size):
    source, room = np.random.default_rng(0).integers(1, 256, size, np.uint8), np.zeros(size + 2, np.uint8)
    copy_array(room[1:-1], source)
    assert np.array_equal(room, np.pad(source, 1))


def test_arrays_that_overlap_or_have_strides():
    values = np.arange(1 << 21, dtype=np.int32)
    copy_array(values[1:], values[:-1])
    copy_array(backwards := np.empty_like(values), values[::-1])
    assert np.array_equal(backwards[::-1], np.maximum(np.arange(1 << 21) - 1, 0))


def test_a_tensor_that_is_uploaded_in_pieces(context):
    values = np.random.default_rng(0).random((3, 700_001), np.float32)
    gpu = glinfer.GpuDelegate(context)
    net = glinfer.Interpreter(model_content=single_op("NEG", f(*values.shape)), experimental_delegates=[gpu])
    net.allocate_tensors()
    net.set_tensor(net.get_input_details()[0]["index"], values)
    net.invoke()
    assert np.array_equal(net.get_tensor(net.get_output_details()[0]["index"]), -values)
