"""Walks a graph and applies the rule of each op whose shapes depend on data."""

from .....core.errors import GlinferError
from ...nodes import Graph, Op, Tensor
from ...ops import infer_shapes
from ...ops.rules import expect
from ...specialise import count_memory, fold, is_constant, needed_ops
from .builder import Builder, CannotBound
from .creation import note_found
from .padded import RULES, Padded, masked
from .shape_arithmetic import follow
from .sizes import Count


def bound_sizes(original: Graph, *, pad_outputs: bool = True) -> Graph:
    """`original` is specialised. Without `pad_outputs`, an output whose size depends on data stays dynamic."""
    if not any(tensor.is_dynamic for op in original.ops for tensor in op.outputs):
        return original
    obstacles: dict[int, str] = {}
    while True:
        # An op that cannot take padded inputs rules out the ops that made them, so the walk starts again without those.
        count = len(obstacles)
        graph = _Walk(original.copy(), obstacles).run(pad_outputs)
        if len(obstacles) == count:
            return graph


class _Walk:
    def __init__(self, graph: Graph, obstacles: dict[int, str]) -> None:
        """`obstacles` says which ops are to stay as they are, by their number in the graph, and why. It is added to."""
        self._graph = graph
        self._obstacles = obstacles
        self._builder = Builder(graph)
        self._ops, graph.ops = graph.ops, []
        #: What stands for each output of the ops that were rewritten, and the number of that op.
        self._values: dict[Tensor, Padded] = {}
        self._makers: dict[Tensor, int] = {}
        self._memory = 0

    def run(self, pad_outputs: bool) -> Graph:
        graph = self._graph
        for number, op in enumerate(self._ops):
            self._builder.position = op.index
            self._add(number, op)
        afters = {state.after for state in graph.states}
        for tensor in dict.fromkeys(graph.results):
            if tensor in self._values:
                try:
                    self._finish(tensor, pad_outputs and tensor not in afters)
                except (CannotBound, GlinferError) as error:
                    self._rule_out([tensor], f"its shapes depend on data, and {tensor} {error}")
        counts = dict.fromkeys(count for _, count in graph.counts.values())
        graph.outputs += [count for count in counts if count not in graph.outputs]
        graph.ops = needed_ops(graph.ops, graph.results)
        return graph

    def _add(self, number: int, op: Op) -> None:
        inputs = [None if t is None else self._values.get(t, Padded(t, t.shape)) for t in op.inputs]
        if not any(x and x.counted_axes for x in inputs):
            op.inputs = [x.tensor if x else None for x in inputs]
            infer_shapes(op)
            self._memory = count_memory(self._graph, self._memory, [t for t in op.outputs if not t.is_dynamic])
            if is_constant(op):
                fold(op)
                return
            if not any(tensor.is_dynamic for tensor in op.outputs):
                self._add_static(op)
                return
        if number in self._obstacles or any(x and x.tensor.is_dynamic for x in inputs):
            obstacle = self._obstacles.get(number, "")
        elif not (obstacle := self._rewrite(number, op, inputs)):
            return
        elif any(x and x.counted_axes for x in inputs):
            self._obstacles[number] = obstacle
        if op.kind != "WHILE":  # why it was not unrolled says more
            op.obstacle = obstacle
        self._rule_out(op.given_inputs, obstacle)
        self._graph.ops.append(op)

    def _add_static(self, op: Op) -> None:
        self._graph.ops.append(op)
        position = len(self._graph.ops) - 1
        if op.kind.startswith("NON_MAX_SUPPRESSION"):
            note_found(self._builder, op.outputs[-1], op.outputs[0].size)
        follow(self._builder, op)
        if op.outputs and op.outputs[0].data is not None:
            del self._graph.ops[position]

    def _rewrite(self, number: int, op: Op, inputs: list[Padded | None]) -> str:
        """Gives the reason if it cannot."""
        try:
            if op.kind not in RULES:
                raise CannotBound("cannot work on padded tensors")
            result = RULES[op.kind](self._builder, op, *inputs)
            listed = result if isinstance(result, list) else [result]
            expect(len(listed) == len(op.outputs), f"{len(listed)} outputs", len(op.outputs))
            values = list(map(self._relabelled, listed, op.outputs))
        except CannotBound as error:
            return f"its shapes depend on data, and {op} {error}"
        except GlinferError as error:  # if the fault is in the model, the CPU raises it in a run
            return f"its shapes depend on data, and {op} cannot be bounded: {error}"
        for tensor, value in zip(op.outputs, values, strict=True):
            self._values[tensor], self._makers[tensor] = value, number
        return ""

    def _relabelled(self, value: Padded, like: Tensor) -> Padded:
        """Ops that only move stored values may give them other quantisation parameters."""
        if value.tensor.quantization == like.quantization:
            return value
        return Padded(self._builder.op("RESHAPE", value.tensor, value.tensor.shape, like=like), value.sizes)

    def _rule_out(self, tensors: list[Tensor], obstacle: str) -> None:
        """Notes that the ops that made these tensors padded are to stay as they are, and so on upwards."""
        pending = list(tensors)
        while pending:
            tensor = pending.pop()
            is_padded = tensor in self._values and self._values[tensor].counted_axes
            if is_padded and (number := self._makers[tensor]) not in self._obstacles:
                self._obstacles[number] = obstacle
                pending += self._ops[number].given_inputs

    def _finish(self, tensor: Tensor, may_be_padded: bool) -> None:
        """Gives a result of the graph its value. It stays the file's own tensor, by whose index it is read."""
        value, builder = self._values[tensor], self._builder
        builder.position = self._ops[self._makers[tensor]].index
        counts = [(axis, size.tensor) for axis, size in enumerate(value.sizes) if isinstance(size, Count)]
        if len(counts) > may_be_padded:
            raise CannotBound("would need a count for several axes" if may_be_padded else "cannot be padded")
        source = masked(builder, value)
        tensor.shape, tensor.data, tensor.is_dynamic = source.shape, source.data, False
        if source.data is None:
            self._graph.ops.append(
                Op("RESHAPE", [source, builder.constant(source.shape)], [tensor], index=builder.position)
            )
        if counts:
            self._graph.counts[tensor] = counts[0]
