"""Tells which dispatch of a plan is which at another input size, so that it can keep its tiling and its program."""

import json
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from ...core.plan import Plan
from ...interpreter.graph import Op
from .ir.module import FusionGroup
from .options import CompileOptions, Layer, RankedTilings

#: In the plan's metadata, so that the layers come out of the disk cache too.
_KEY = "layers"


class LayerRecorder:
    def __init__(self, ops: Sequence[Op]) -> None:
        self._positions: dict[Op | None, int] = {op: position for position, op in enumerate(ops)}
        self._counts = Counter[int]()
        self._layers: dict[str, Layer] = {}

    def add(self, group: FusionGroup, options: CompileOptions) -> CompileOptions:
        """Options for the group's kernel, which note its tiling and keep the layer's first that is still good."""
        op = self._positions.get(group.result.op, -1)
        layer = self._layers[group.label] = Layer(op, self._counts[op])
        self._counts[op] += 1

        def choose(problem: Hashable, label: str, ranked: RankedTilings) -> tuple[int, ...]:
            earlier = (each.tiling for each in options.earlier_layers if each[:2] == layer[:2])
            kept = next((tiling for tiling in earlier if ranked().is_good(tiling)), None)
            tiling = kept or options.choose_tiling(problem, label, ranked)
            self._layers[group.label] = layer._replace(tiling=tuple(map(int, tiling)))
            return tiling

        return replace(options, choose_tiling=choose)

    @property
    def metadata(self) -> dict[str, str]:
        return {_KEY: json.dumps(self._layers)}


def layers_of(plan: Plan) -> dict[str, Layer]:
    """By the label of their steps."""
    recorded = json.loads(plan.metadata.get(_KEY, "{}"))
    return {label: Layer(op, number, tuple(tiling)) for label, (op, number, tiling) in recorded.items()}
