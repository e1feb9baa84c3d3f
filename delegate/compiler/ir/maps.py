"""Elementwise values."""

import functools
import operator
from collections.abc import Callable, Sequence

from ....interpreter.graph.ops.rules import broadcast
from .constants import Constant, constant
from .expressions import BOOL, FLOAT, INT, ElementType, Expression, Name, Number, Operation, X, Y, Z, fn, type_of
from .index import Box, as_index, variable, whole
from .value import Accessors, Use, Value
from .views import Reshape, reshape

_SELECT = fn.pick(fn.bvec4(X), Y, Z)


class Map(Value):
    """A formula over X, Y, ..., which are slices of its operands. Those broadcast as in NumPy.

    The formula has to treat the four lanes alike and apart, since passes may put other elements into them.
    """

    def __init__(self, formula: Expression, *operands: Value | float) -> None:
        values = [operand if isinstance(operand, Value) else constant(operand) for operand in operands]
        shape = values[0].shape
        if any(value.shape != shape for value in values):
            shape = broadcast([value.shape for value in values])
            values = [reshape(value, (1,) * (len(shape) - len(value.shape)) + value.shape) for value in values]
        self.formula, type = _typed(formula, *(value.type for value in values))
        super().__init__(shape, type)
        self.set_uses([Use(value, value.shape == shape, self.nominal_size / value.nominal_size) for value in values])

    @property
    def is_clamp(self) -> bool:
        """Whether it is a ReLU or the like, which takes one or two instructions for each element."""
        match self.formula:
            case Operation("max" | "clamp", (source, *bounds)):
                return source == X and all(isinstance(bound, Number) for bound in bounds)
        return False

    @property
    def keeps_pixels(self) -> bool:
        return all(each.shape[:-1] == self.shape[:-1] or each.pixels == 1 for each in self.inputs)

    def attributes(self) -> str:
        return str(self.formula)

    def expression(self, shader: Accessors, name_of: Callable[[Value], str]) -> str:
        return str(self.formula(*(Name(name_of(value), value.type) for value in self.inputs)))

    def vector_code(self, shader: Accessors) -> str:
        """Maps that feed this one go into the same function, so that one used twice is computed once."""
        lines: list[str] = []
        names: dict[Value, str] = {}

        def name_of(value: Value) -> str:
            if isinstance(value, Constant) and value.size == 1:
                return value.splat()
            if value not in names:
                if isinstance(value, Map) and value.shape == self.shape and (value is self or shader.computes(value)):
                    code = value.expression(shader, name_of)
                else:
                    code = broadcast_read(shader, value, self)
                names[value] = "v" if value is self else f"t{len(names)}"
                lines.append(f"{value.vector_type} {names[value]} = {code};")
            return names[value]

        name_of(self)
        return "\n".join(lines)

    def footprints(self, box: Box) -> list[Box | None]:
        return [_broadcast_footprint(value, box) for value in self.inputs]


@functools.lru_cache(maxsize=1024)
def _typed(formula: Expression, *operands: ElementType) -> tuple[Expression, ElementType]:
    """A value holds bools as ints."""
    type = type_of(formula(*(Name("", each) for each in operands)))
    assert type in (FLOAT, INT, BOOL), f"{formula} gives no value"
    return (fn.ivec4(formula), INT) if type is BOOL else (formula, type)


def _broadcast_footprint(operand: Value, box: Box) -> Box:
    return tuple(span if size > 1 else (0, 0) for span, size in zip(box, operand.shape, strict=True))


def broadcast_read(shader: Accessors, value: Value, user: Value) -> str:
    """GLSL for the slice of `value` that broadcasts to the user's slice `s`. Both have one rank."""
    at = [*user.position, variable("s", user.slices)]
    read = shader.vector(value, [i if size > 1 else as_index(0) for i, size in zip(at, value.shape, strict=True)])
    return read + ".xxxx" if value.channels < user.channels else read


class SliceMap(Map):
    """A map whose function mixes the lanes of a slice, such as the corners of a box. It fits only its own layout."""


class LoopingMap(Map):
    """A map whose formula has a loop, with at most one iteration for each bit of a number."""

    @property
    def iterations(self) -> int:
        return 33


class Gather(Map):
    """Reads one element of a table for each of its own, at coordinates that are its operands. Outside it gives zero.

    The table is its last input. Being a map, it shares one function with all the arithmetic of those coordinates.
    """

    def __init__(self, table: Value, coordinates: Sequence[Value]) -> None:
        super().__init__(X, *coordinates)
        self.type, repeats = table.type, self.nominal_size / table.nominal_slices
        self.set_uses([*self.uses, Use(table, repeats=repeats, calls=self.lanes)])

    def attributes(self) -> str:
        return ""

    def expression(self, shader: Accessors, name_of: Callable[[Value], str]) -> str:
        *coordinates, table = self.inputs
        axes = [(name_of(value), size) for value, size in zip(coordinates, table.shape, strict=True)]
        lanes = [
            shader.scalar(table, [variable(f"{name}.{lane}", 2**31, -1).clamp(0, size - 1) for name, size in axes])
            for lane in "xyzw"[: self.lanes]
        ]
        outside = ((fn.clamp(X, 0, size - 1) ^ X).on(INT, name) for name, size in axes)
        found = Name(f"{self.vector_type}({', '.join([*lanes, '0', '0', '0'][:4])})", self.type)
        return str(_SELECT(functools.reduce(operator.or_, outside), Number(0), found))

    def footprints(self, box: Box) -> list[Box | None]:
        return [*(_broadcast_footprint(value, box) for value in self.inputs[:-1]), whole(self.inputs[-1].shape)]


class Branch(Map):
    """A select with one condition for all elements. passes/guards.py lets the GPU skip the side that is not chosen."""

    def __init__(self, condition: Value, chosen: Value, otherwise: Value) -> None:
        super().__init__(_SELECT, condition, chosen, otherwise)
        # As the epilogue of one side it could not be skipped with that side.
        self.set_uses([use._replace(same_index=False) for use in self.uses])

    @property
    def condition(self) -> Value:
        """Without the reshape that gives it this value's rank, so that all the results of one IF have the same."""
        return self.source.source if isinstance(self.source, Reshape) else self.source


def branch(condition: Value, chosen: Value, otherwise: Value) -> Value:
    if isinstance(condition, Constant):
        return chosen if condition.data.item() else otherwise
    return chosen if chosen is otherwise else Branch(condition, chosen, otherwise)


def select(condition: Value, chosen: Value, otherwise: Value) -> Value:
    """Takes each element from `chosen` where the condition holds, and from `otherwise` elsewhere.

    Its three inputs and its result may use all four storage blocks of the smallest device. That is enough, because
    fusion then adds no value that would need a fifth block for constants.
    """
    return Map(_SELECT, condition, chosen, otherwise)


def copy(value: Value) -> Value:
    return Map(X, value)
