"""Elementwise values."""

import functools
import re
from collections.abc import Callable, Sequence

import numpy as np

from .constants import Constant, constant
from .index import Box, Index, as_index, variable, whole
from .value import Accessors, ElementType, Use, Value
from .views import Reshape, reshape

_SELECT = "pick(bvec4({0}), {1}, {2})"
_CLAMP = re.compile(r"(max|clamp)\(\{0\}(, [-.\d]+)+\)")


class Map(Value):
    """A GLSL formula over `{0}`, `{1}`, ..., which are vec4s or ivec4s. The operands broadcast as in NumPy.

    The formula has to treat the four lanes alike and apart, since passes may put other elements into them.
    """

    def __init__(self, formula: str, *operands: Value | float, type: ElementType | None = None) -> None:
        values = [operand if isinstance(operand, Value) else constant(operand) for operand in operands]
        shape = values[0].shape
        if any(value.shape != shape for value in values):
            shape = np.broadcast_shapes(*(value.shape for value in values))
            values = [reshape(value, (1,) * (len(shape) - len(value.shape)) + value.shape) for value in values]
        super().__init__(shape, type or values[0].type)
        self.formula = formula
        self.set_uses([Use(value, value.shape == shape, self.size / value.size) for value in values])

    @property
    def is_clamp(self) -> bool:
        """Whether it is a ReLU or the like, which takes one or two instructions for each element."""
        return bool(_CLAMP.fullmatch(self.formula))

    def attributes(self) -> str:
        return self.formula

    def expression(self, shader: Accessors, name_of: Callable[[Value], str]) -> str:
        return self.formula.format(*map(name_of, self.inputs))

    def vector_code(self, shader: Accessors) -> str:
        """Maps that feed this one go into the same function, so that one used twice is computed once."""
        lines: list[str] = []
        names: dict[Value, str] = {}

        def name_of(value: Value) -> str:
            if isinstance(value, Constant) and value.size == 1:
                return value.literal(value.data.item())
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


def _broadcast_footprint(operand: Value, box: Box) -> Box:
    return tuple(span if size > 1 else (0, 0) for span, size in zip(box, operand.shape, strict=True))


def broadcast_read(shader: Accessors, value: Value, user: Value) -> str:
    """GLSL for the slice of `value` that broadcasts to the user's slice `s`. Both have one rank."""
    at = [*user.position, variable("s", user.slices)]
    read = shader.vector(value, [i if size > 1 else as_index(0) for i, size in zip(at, value.shape, strict=True)])
    return read + ".xxxx" if value.channels < user.channels else read


class SliceMap(Map):
    """A map whose formula mixes the lanes of a slice, such as the corners of a box. It fits only its own layout."""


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
        super().__init__("gather", *coordinates, type=table.type)
        repeats = self.size / (table.pixels * table.slices)
        self.set_uses([*self.uses, Use(table, repeats=repeats, calls=min(self.channels, 4))])

    def expression(self, shader: Accessors, name_of: Callable[[Value], str]) -> str:
        *coordinates, table = self.inputs
        axes = [(name_of(value), size) for value, size in zip(coordinates, table.shape, strict=True)]
        lanes = [
            shader.scalar(table, [Index(f"clamp({name}.{lane}, 0, {size - 1})", 0, size - 1) for name, size in axes])
            for lane in "xyzw"[: self.channels]
        ]
        outside = [f"BIT_XOR(clamp({name}, 0, {size - 1}), {name})" for name, size in axes]
        misses = functools.reduce("BIT_OR({}, {})".format, outside)
        found = f"{self.vector_type}({', '.join([*lanes, '0', '0', '0'][:4])})"
        return f"pick(bvec4({misses}), {self.literal(0)}, {found})"

    def footprints(self, box: Box) -> list[Box | None]:
        return [*(_broadcast_footprint(value, box) for value in self.inputs[:-1]), whole(self.inputs[-1].shape)]


class Branch(Map):
    """A select with one condition for all elements. passes/guards.py lets the GPU skip the side that is not chosen."""

    def __init__(self, condition: Value, chosen: Value, otherwise: Value) -> None:
        super().__init__(_SELECT, condition, chosen, otherwise, type=chosen.type)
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
    return Map(_SELECT, condition, chosen, otherwise, type=chosen.type)


def copy(value: Value) -> Value:
    return Map("{0}", value)
