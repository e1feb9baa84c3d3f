"""The part of a recurrent layer that has to follow the sequence in order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....core.arrays import Array
from ....interpreter.graph.ops.recurrent import IntegerLstm, Lstm
from .expressions import Expression
from .index import Box, whole
from .value import Primitive, Use, Value, slices_of


def by_gate(parts: Sequence[Array | None]) -> Array:
    """The four gates' parameters end to end, each padded to whole slices. One that is left out is zeros."""
    like = next(part for part in parts if part is not None)
    joined = np.zeros((4, 4 * slices_of(len(like)), *like.shape[1:]), np.float32)
    for gate, part in zip(joined, parts, strict=True):
        gate[: len(like)] = 0 if part is None else part
    return joined.reshape(-1, *like.shape[1:])


@dataclass(frozen=True)
class LstmLayer:
    parameters: Lstm[Array]
    activation: Expression
    cell_clip: float
    output_clip: float
    formats: IntegerLstm | None

    @property
    def cells(self) -> int:
        return len(self.parameters.weights[3])

    @property
    def width(self) -> int:
        """Of the output."""
        return self.cells if self.parameters.projection is None else len(self.parameters.projection)

    def tables(self) -> dict[str, Array]:
        """What the kernel reads. Matrices are [inputs in whole slices, outputs]."""
        lstm = self.parameters
        recurrent = [
            matrix if matrix is None or matrix.ndim == 2 else np.eye(self.cells, self.width) * matrix[:, None]
            for matrix in lstm.recurrent
        ]
        tables = {"recurrent": np.pad(by_gate(recurrent).T, [(0, -self.width % 4), (0, 0)])}
        for name, parts in (("bias", lstm.biases), ("peephole", lstm.peepholes), ("norm", lstm.norms)):
            if any(part is not None for part in parts):
                tables[name] = by_gate(parts)
        if lstm.projection is not None:
            tables["projection"] = np.pad(lstm.projection.T, [(0, -self.cells % 4), (0, 0)])
            if lstm.projection_bias is not None:
                tables["projection_bias"] = lstm.projection_bias
        return tables


class Recurrence(Primitive):
    """The state at each time: [batch, time, state].

    The first input is what the layer takes from its own input at each time. The second is the state before the first.
    """

    keeps_float32 = True

    def __init__(self, sums: Value, state: Value, tables: dict[str, Value]) -> None:
        self._table_names = list(tables)
        super().__init__((*sums.shape[:2], state.channels), uses=list(map(Use, (sums, state, *tables.values()))))

    @property
    def tables(self) -> dict[str, Value]:
        return dict(zip(self._table_names, self.inputs[2:], strict=True))

    def footprints(self, box: Box) -> list[Box | None]:
        return [*((box[0], *whole(value.shape[1:])) for value in self.inputs[:2]), *super().footprints(box)[2:]]


class LstmRecurrence(Recurrence):
    """The sums are those of the four gates. The state is the output, padded to whole slices, and then the cells."""

    def __init__(self, layer: LstmLayer, sums: Value, state: Value, tables: dict[str, Value]) -> None:
        self.layer = layer
        super().__init__(sums, state, tables)


class RnnRecurrence(Recurrence):
    """state = activation(sum + state @ recurrent). `recurrent` is [units in whole slices, units]."""

    def __init__(self, activation: Expression, sums: Value, state: Value, recurrent: Value) -> None:
        self.activation = activation
        super().__init__(sums, state, {"recurrent": recurrent})

    def attributes(self) -> str:
        return str(self.activation)


class GruRecurrence(Recurrence):
    """The sums, and the columns of the table `recurrent`, are those of the three gates, each in whole slices."""
