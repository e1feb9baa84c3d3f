"""Values that combine all the elements along some axes."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from ....core.sizes import divides, nominal, planned
from .expressions import Expression, X, Y, fn
from .index import Box
from .value import Primitive, Use, Value
from .views import Pad, reshape


class Combiner(NamedTuple):
    #: Combines two partial results.
    formula: Expression
    #: The result of no elements, as a float and as an int.
    float_identity: float
    int_identity: int

    def identity(self, value: Value) -> float:
        return self.int_identity if value.is_int else self.float_identity


COMBINERS = {
    "sum": Combiner(X + Y, 0.0, 0),
    "product": Combiner(X * Y, 1.0, 1),
    "max": Combiner(fn.max(X, Y), -math.inf, -(2**31)),
    "min": Combiner(fn.min(X, Y), math.inf, 2**31 - 1),
}
#: One work group reduces at most this many slices for a result. More are first reduced in parts of `_PART` slices.
_MOST_TERMS = 4096
_PART = 256


class Reduce(Primitive):
    """The reduced axes stay, with size 1."""

    keeps_float32 = True

    def __init__(self, kind: str, source: Value, axes: Iterable[int]) -> None:
        self.kind, self.axes = kind, sorted(axes)
        shape = [1 if axis in self.axes else size for axis, size in enumerate(source.shape)]
        super().__init__(shape, source.type, [Use(source)])
        #: The sizes of the reduced axes, with the channels counted in slices.
        self.extent = [(*source.shape[:-1], source.slices)[axis] for axis in self.axes]
        #: How many slices are combined into one of the result.
        self.terms = math.prod(self.extent)

    def attributes(self) -> str:
        return f"{self.kind} over {self.axes}"

    def footprints(self, box: Box) -> list[Box | None]:
        sizes = self.source.shape
        return [tuple((0, sizes[axis] - 1) if axis in self.axes else span for axis, span in enumerate(box))]


def reduce(kind: str, source: Value, axes: Iterable[int]) -> Value:
    """Keeps the reduced axes, with size 1."""
    rank = len(source.shape)
    axes = sorted({axis % rank for axis in axes if source.shape[axis] > 1})
    return Reduce(kind, source, axes) if axes else source


def in_stages(result: Value) -> Value:
    """A reduction with too many terms for one work group as several smaller ones. Any other value as it is."""
    if not isinstance(result, Reduce) or max(planned(result.terms), nominal(result.terms)) <= _MOST_TERMS:
        return result
    kind, source, axes, rank = result.kind, result.source, result.axes, len(result.shape)
    # The last axes go first, so that a group reads one stretch of memory, even of a tensor that is bound in parts.
    axis, *later = axes
    size, later_terms = source.shape[axis], math.prod(result.extent[1:])
    if planned(later_terms) >= _PART // 8:
        return in_stages(reduce(kind, in_stages(reduce(kind, source, later)), axes))
    part = _PART // planned(later_terms) * (4 if axis == rank - 1 else 1)
    if not divides(part, size):
        amounts = [(0, -size % part if i == axis else 0) for i in range(rank)]
        source = Pad(source, amounts, COMBINERS[kind].identity(source))
    parts = reshape(source, (*source.shape[:axis], -1, part, *source.shape[axis + 1 :]))
    return reshape(in_stages(reduce(kind, Reduce(kind, parts, [i + 1 for i in axes]), [axis])), result.shape)


class Softmax(Primitive):
    """The softmax along the channels, or its logarithm."""

    #: The kernel gives a row one work group at most. A longer row is lowered to reductions, which can use several.
    LONGEST_ROW = 1 << 14

    def __init__(self, source: Value, is_log: bool) -> None:
        self.is_log = is_log
        super().__init__(source.shape, uses=[Use(source, repeats=3)])

    def attributes(self) -> str:
        return "log" * self.is_log

    def footprints(self, box: Box) -> list[Box | None]:
        return [(*box[:-1], (0, self.channels - 1))]
