"""Elementwise values."""

from typing import TYPE_CHECKING

import numpy as np

from .index import Box, as_index, variable
from .value import Constant, Use, Value, constant
from .views import reshape

if TYPE_CHECKING:
    from ..shader import Shader


class Map(Value):
    """A GLSL formula over `{0}`, `{1}`, ..., which are vec4s or ivec4s. The operands broadcast as in NumPy."""

    def __init__(self, formula: str, *operands: Value | float, is_int: bool | None = None) -> None:
        values = [operand if isinstance(operand, Value) else constant(operand) for operand in operands]
        shape = values[0].shape
        if any(value.shape != shape for value in values):
            shape = np.broadcast_shapes(*(value.shape for value in values))
            values = [reshape(value, (1,) * (len(shape) - len(value.shape)) + value.shape) for value in values]
        super().__init__(shape, values[0].is_int if is_int is None else is_int)
        self.formula = formula
        self.inputs = tuple(values)
        self.uses = tuple(Use(value, value.shape == shape, self.size / value.size) for value in values)

    def vector_code(self, shader: "Shader") -> str:
        """Maps that feed this one go into the same function, so that one used twice is computed once."""
        lines: list[str] = []
        names: dict[Value, str] = {}

        def name_of(value: Value) -> str:
            if isinstance(value, Constant) and value.size == 1:
                return value.literal(value.data.item())
            if value not in names:
                if isinstance(value, Map) and value.shape == self.shape and (value is self or shader.computes(value)):
                    code = value.formula.format(*map(name_of, value.inputs))
                else:
                    code = self._broadcast_read(shader, value)
                names[value] = "v" if value is self else f"t{len(names)}"
                lines.append(f"{value.vector_type} {names[value]} = {code};")
            return names[value]

        name_of(self)
        return "\n".join(lines)

    def footprints(self, box: Box) -> list[Box | None]:
        return [
            tuple(span if size > 1 else (0, 0) for span, size in zip(box, value.shape, strict=True))
            for value in self.inputs
        ]

    def _broadcast_read(self, shader: "Shader", value: Value) -> str:
        at = [*self.position, variable("s", self.slices)]
        read = shader.vector(value, [i if size > 1 else as_index(0) for i, size in zip(at, value.shape, strict=True)])
        return read + ".xxxx" if value.channels < self.channels else read


class LoopingMap(Map):
    """Its formula has a loop, over the bits of a number at most."""

    @property
    def iterations(self) -> int:
        return 33


def select(condition: Value, chosen: Value, otherwise: Value) -> Value:
    """Three inputs fit four storage blocks too: a value that reads as many is left a shader with no constants."""
    return Map("pick(bvec4({0}), {1}, {2})", condition, chosen, otherwise, is_int=chosen.is_int)
