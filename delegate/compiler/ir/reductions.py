"""Values that combine all the elements along some axes."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ....core.sizes import divides, nominal, planned
from .expressions import INT, Expression, Name, X, Y, fn, operation
from .index import Box
from .maps import SliceMap
from .value import INT32, Accessors, MultiOutput, Primitive, Use, Value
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
_MOST_SEARCHED_PARTS = 1024


class AlongAxes(Primitive):
    """Combines the elements of its inputs along some axes. Those stay, with size 1."""

    axes: list[int]

    @property
    def extent(self) -> list[int]:
        """The sizes of the reduced axes, with the channels counted in slices."""
        return [(*self.source.shape[:-1], self.source.slices)[axis] for axis in self.axes]

    @property
    def terms(self) -> int:
        """How many slices are combined into one of the result."""
        return math.prod(self.extent)

    def footprints(self, box: Box) -> list[Box | None]:
        sizes = self.source.shape
        read = tuple((0, sizes[axis] - 1) if axis in self.axes else span for axis, span in enumerate(box))
        return [read] * len(self.inputs)


def _reduced(shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    return [1 if axis in axes else size for axis, size in enumerate(shape)]


class Reduce(AlongAxes):
    keeps_float32 = True

    def __init__(self, kind: str, source: Value, axes: Iterable[int]) -> None:
        self.kind, self.axes = kind, sorted(axes)
        super().__init__(_reduced(source.shape, self.axes), source.type, [Use(source)])

    def attributes(self) -> str:
        return f"{self.kind} over {self.axes}"


class LaneReduce(SliceMap):
    """Combines the channels of a source that has one slice. Being a map, it needs no dispatch of its own."""

    def __init__(self, kind: str, source: Value) -> None:
        super().__init__(X, source)
        self.kind, self.formula, self.shape = kind, operation(f"{kind}_of_lanes", X), (*source.shape[:-1], 1)
        self.set_uses([Use(source)])

    def expression(self, shader: Accessors, name_of: Callable[[Value], str]) -> str:
        lanes: list[Expression] = [Name(f"{name_of(self.source)}.{lane * 4}", self.type) for lane in "xyzw"]
        return str(functools.reduce(COMBINERS[self.kind].formula, lanes[: self.source.channels]))

    def footprints(self, box: Box) -> list[Box | None]:
        return [(*box[:-1], (0, self.source.channels - 1))]


class LowestKey(AlongAxes, MultiOutput):
    """The first place of the lowest int along an axis. If it `gives_keys`, that int is its second output.

    The keys may be the lowest of parts that are `stride` long. A second input then has their places in those parts.
    """

    def __init__(self, inputs: Sequence[Value], axis: int, *, stride: int = 1, gives_keys: bool = False) -> None:
        self.axes, self.stride = [axis], stride
        super().__init__([(_reduced(inputs[0].shape, self.axes), INT)] * (1 + gives_keys), [*map(Use, inputs)])

    def attributes(self) -> str:
        return f"along {self.axes[0]}"


def place_of_lowest(keys: Value, axis: int) -> Value:
    """Keeps the axis, with size 1. One that is too long for a work group is first searched in parts."""
    lanes = 4 if axis == len(keys.shape) - 1 else 1
    terms = -(-max(planned(keys.shape[axis]), nominal(keys.shape[axis])) // lanes)
    if terms <= _MOST_TERMS:
        return LowestKey([keys], axis).outputs[0]
    part = lanes * max(_PART, 1 << (terms // _MOST_SEARCHED_PARTS).bit_length())
    places, lowest = LowestKey([in_parts(keys, axis, part, INT32.high)], axis + 1, gives_keys=True).outputs
    found = LowestKey([lowest, places], axis, stride=part).outputs[0]
    return reshape(found, _reduced(keys.shape, [axis]))


def in_parts(source: Value, axis: int, part: int, fill: float) -> Value:
    """Cuts an axis in two: the parts, and the `part` elements of each. The last is filled up."""
    size = source.shape[axis]
    if not divides(part, size):
        source = Pad(source, [(0, -size % part if i == axis else 0) for i in range(len(source.shape))], fill)
    return reshape(source, (*source.shape[:axis], -1, part, *source.shape[axis + 1 :]))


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
    later_terms = math.prod(result.extent[1:])
    if planned(later_terms) >= _PART // 8:
        return in_stages(reduce(kind, in_stages(reduce(kind, source, later)), axes))
    part = _PART // planned(later_terms) * (4 if axis == rank - 1 else 1)
    parts = in_parts(source, axis, part, COMBINERS[kind].identity(source))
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
