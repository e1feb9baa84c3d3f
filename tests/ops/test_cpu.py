import pytest

from glinfer.interpreter.graph.ops import DEFINITIONS
from glinfer.interpreter.readers.tflite.schema import OP_NAMES
from support.cases import CASES, check


@pytest.mark.parametrize("case", CASES, ids=str)
def test_numpy_kernels_agree_with_litert(case):
    check(case)


def test_every_builtin_op_has_a_case():
    covered = {op.kind for case in CASES for op in case.builder.graph.ops}
    assert DEFINITIONS.keys() & OP_NAMES.values() <= covered
