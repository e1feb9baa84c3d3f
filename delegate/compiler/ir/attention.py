"""Attention: softmax(f(Q Kᵀ)) V, whose scores never reach memory."""

import math
from collections.abc import Sequence

from ....core.sizes import nominal
from .expressions import Expression, type_of
from .index import Box, whole
from .value import Accessors, Primitive, Use, Value
from .views import View, unreshaped

#: A typical tile, from which fusion estimates how often the keys and values are read again.
_TILE_QUERIES = 8


class Attention(Primitive):
    """Of queries [sets, m, depth], keys [sets, n, depth] and values [sets, n, channels]. A set is a head of a batch.

    The steps are the maps between the scores and the softmax, such as a scale, a mask or a cap. They are expressions
    over `score`, `step0`, `step1`, ... and `operand0`, `operand1`, ...
    The operands are [sets, m, n], and as a rule are views that broadcast a mask.

    With `splits`, the keys are cut into that many runs, and the result is [sets × splits, m, channels + 4]. A run gives
    its sums before their division, and then its highest logit and its total weight. `MergeSplits` finishes them.
    """

    def __init__(
        self,
        queries: Value,
        keys: Value,
        values: Value,
        steps: Sequence[Expression],
        operands: Sequence[Value],
        splits: int = 1,
    ) -> None:
        self.steps, self.splits = tuple(steps), splits
        self.keeps_float32 = splits > 1
        sets, rows, _ = queries.shape
        repeats = math.ceil(nominal(rows) / _TILE_QUERIES)
        uses = [Use(queries), Use(keys, repeats=repeats), Use(values, repeats=repeats), *map(Use, operands)]
        super().__init__((sets * splits, rows, values.channels + 4 * (splits > 1)), uses=uses)

    @property
    def products(self) -> int:
        queries, keys, values = self.inputs[:3]
        return queries.pixels * keys.shape[1] * (keys.channels + values.channels)

    @property
    def operand_views(self) -> set[Value]:
        """The views that give the operands of the steps the shape of the scores."""
        values = (value for operand in self.inputs[3:] for value in (operand, unreshaped(operand)))
        return {value for value in values if isinstance(value, View) and len(value.inputs) == 1}

    @property
    def step_types(self) -> list[str]:
        return [(type_of(step) or self.type).vector for step in self.steps]

    def attributes(self) -> str:
        return "; ".join(map(str, self.steps)) + f"; {self.splits} splits" * (self.splits > 1)

    def footprints(self, box: Box) -> list[Box | None]:
        box = (box[0][0] // self.splits, box[0][1] // self.splits), *box[1:]
        queries, keys, values, *operands = ((box[0], *whole(value.shape[1:])) for value in self.inputs)
        return [(*box[:2], queries[2]), keys, values, *((*box[:2], operand[2]) for operand in operands)]


class MergeSplits(Value):
    """The result of an `Attention` with splits. It has no loop, so whatever reads it can compute it inline."""

    def __init__(self, source: Attention) -> None:
        self.splits = splits = source.splits
        sets, rows, channels = source.shape
        super().__init__((sets // splits, rows, channels - 4), uses=[Use(source)])

    def vector_code(self, shader: Accessors) -> str:
        read, splits = shader.function(self.source), range(self.splits)
        lines = [f"vec2 run{i} = {read}(i0 * {self.splits} + {i}, i1, {self.slices}).xy;" for i in splits]
        lines += ["float peak = run0.x, total = 0.0, factor;", *(f"peak = max(peak, run{i}.x);" for i in splits)]
        lines.append("vec4 v = vec4(0.0);")
        for i in splits:
            lines.append(f"factor = exp(run{i}.x - peak), total += factor * run{i}.y;")
            lines.append(f"v += factor * {read}(i0 * {self.splits} + {i}, i1, s);")
        return "\n".join([*lines, "v /= total;"])
