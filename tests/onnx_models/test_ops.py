"""The table of ONNX cases against ONNX Runtime: all in NumPy, and a share on the GPU unless the slow tests run."""

import pytest

from support.onnx_cases import CASES, PACKED
from support.onnx_files import assert_agree, on_cpu, on_gpu, prepared


def name_of(case):
    return case.name


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_on_the_cpu(case):
    assert_agree(on_cpu(case.content, case.inputs), case.expected())


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.slow] * bool(i % 7)) for i, case in enumerate(CASES)], ids=name_of
)
def test_on_the_gpu(case, context):
    assert_agree(on_gpu(case.content, case.inputs, context), case.expected())


@pytest.mark.parametrize("case", PACKED, ids=name_of)
def test_weights_stay_packed(case):
    constants = [tensor for op in prepared(case).ops for tensor in op.given_inputs if tensor.data is not None]
    weights = max(constants, key=lambda tensor: tensor.size)
    assert weights.dtype == "float16" or (weights.dtype == "int8" and not any(weights.quantization.zero_points))
