"""Reductions, and what is built from them."""

from ..kernels.reduce import reduce
from ..values.maps import Map
from ..values.value import Value
from .registry import Call, known, lowers, require_floats


def mean(value: Value, axes: list[int]) -> Value:
    total = reduce("sum", value, axes)
    return Map("{0} / {1}", total, float(value.size // total.size))


@lowers("MEAN")
def _mean(call: Call, value: Value, axes: Value) -> Value:
    require_floats(value)
    return mean(value, known(axes, "list of axes"))
