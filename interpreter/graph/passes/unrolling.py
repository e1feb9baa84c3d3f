"""Unrolls each WHILE whose trip count is known at load, and inlines each IF whose condition is.

A long loop whose shapes stay the same becomes a Repeat instead (rolling.py). Of any other, the condition and the body
are copied into the graph once for each iteration, and constants are folded on the way.
The counter is a constant in every copy, so the condition folds to true or false, and indices become constants too:

    i, h = WHILE(i < 2: i + 1, TANH(h + GATHER(x, i)))     becomes     h1 = TANH(h + GATHER(x, 0))
                                                                       h2 = TANH(h1 + GATHER(x, 1))

An op whose inputs are those of the iteration before is not copied again, so all iterations share one set of weights,
even if the body dequantises them. The copies have the position of the WHILE or IF in the file. A loop that cannot be
unrolled stays as it is, with the reason in `Op.obstacle`.

An IF on computed data stays an op. Its branches are specialised to its arguments and get the same treatment.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ....core.errors import GlinferError
from ..nodes import Graph, Op, Tensor
from ..ops import definition_of, has_effects, infer_shapes
from ..ops.rules import expect
from ..repeats import LEAST_REPEATED
from ..scales import adopt_output_scales, drop_idle_scales, settle_weights
from ..specialise import count_memory, fold, is_constant, needed_ops, specialise
from .building import copy_ops
from .composites import inline_composites
from .rolling import repeat_for
from .tensor_lists import join_rows
from .trip_counts import trip_count

#: How many ops the loops of one graph may unroll to, those that are then folded included.
MOST_OPS = 40_000


class _CannotUnroll(Exception):
    """Its message is the reason that the report gives."""


@dataclass
class _Budget:
    """It is shared with the branches of IF ops. Failed attempts are charged too, which bounds the time of a load."""

    ops: int = 0
    wasted_ops: int = 0
    folded_bytes: int = 0
    joins_rows: bool = True
    repeats: bool = True

    def check(self, more: int) -> None:
        if self.ops + more > MOST_OPS or self.wasted_ops > 2 * MOST_OPS:
            raise _CannotUnroll(f"unrolled, the model's loops would have more than {MOST_OPS:,} ops")

    def spend(self, ops: int) -> None:
        self.check(ops)
        self.ops += ops


@dataclass
class _Reusable:
    """What later iterations can take from earlier ones."""

    #: The graph's copy of each constant of a callee.
    constants: dict[Tensor, Tensor] = field(default_factory=dict)
    #: For each op of a callee, its latest copy.
    latest: dict[Op, tuple[list[Tensor | None], list[Tensor]]] = field(default_factory=dict)
    #: The branches of IF ops, by callee and by the shape or the constant that each argument is.
    branches: dict[tuple[object, ...], Graph] = field(default_factory=dict)


def unroll_loops(original: Graph, finish_branch: Callable[[Graph], Graph], disabled: frozenset[str]) -> Graph:
    """`original` is specialised. `finish_branch` applies the later passes to a branch of an IF that stays."""
    return _unrolled(
        original, finish_branch, _Budget(joins_rows="tensor_lists" not in disabled, repeats="repeats" not in disabled)
    )


def _unrolled(original: Graph, finish_branch: Callable[[Graph], Graph], budget: _Budget) -> Graph:
    if not any(op.kind in ("WHILE", "IF") for op in original.ops):
        return original
    graph = original.copy()
    ops, graph.ops = graph.ops, []
    unroller = _Unroller(graph, finish_branch, budget)
    for op in ops:
        unroller.add(op)
    graph.ops = needed_ops(graph.ops, graph.results)
    if budget.joins_rows:
        graph = join_rows(graph)
    try:
        count_memory(graph, 0, [tensor for op in graph.ops for tensor in op.outputs])
    except GlinferError as error:
        graph = original.copy()
        for op in graph.ops:
            if op.kind == "WHILE":
                op.obstacle = f"unrolled, {error}"
    return graph


class _Unroller:
    def __init__(self, graph: Graph, finish_branch: Callable[[Graph], Graph], budget: _Budget) -> None:
        self._graph = graph
        self._finish_branch = finish_branch
        self._budget = budget
        self._templates: dict[Graph, Graph] = {}
        self._reusable = _Reusable()
        self._open_loops = 0

    def add(self, op: Op) -> None:
        """Appends the op, or what replaces it. Its shapes are inferred anew, as its inputs may have become static."""
        if op.kind == "WHILE" or (op.kind == "IF" and op.given_inputs[0].data is not None):
            if self._open_loops:
                # If this fails, so does the loop around it, which would else return to the CPU in every iteration.
                self._inline(op)
                return
            if self._try_to_inline(op):
                return
        elif op.kind == "IF" and not any(tensor.is_dynamic for tensor in op.given_inputs):
            op.subgraphs = [self._branch(callee, op.given_inputs[1:]) for callee in op.subgraphs]
        infer_shapes(op)
        if is_constant(op):
            self._budget.folded_bytes = count_memory(self._graph, self._budget.folded_bytes, op.outputs)
            fold(op)
        else:
            self._graph.ops.append(op)

    def _try_to_inline(self, op: Op) -> bool:
        graph, budget = self._graph, self._budget
        op_count, tensor_count, spent, folded = len(graph.ops), len(graph.tensors), budget.ops, budget.folded_bytes
        try:
            self._inline(op)
        except (_CannotUnroll, GlinferError) as error:
            # The op stays. If the fault is in the model, the CPU raises it in the run that reaches it.
            op.obstacle = str(error) if isinstance(error, _CannotUnroll) else f"it cannot be unrolled: {error}"
            del graph.ops[op_count:], graph.tensors[tensor_count:]
            for tensor in op.outputs:
                tensor.data = None
            budget.wasted_ops += budget.ops - spent
            budget.ops, budget.folded_bytes = spent, folded
            self._reusable, self._open_loops = _Reusable(), 0
            return False
        graph.inlined |= {op.index}
        return True

    def _inline(self, op: Op) -> None:
        if op.kind == "WHILE":
            results = self._repeat(op) or self._iterate(op)
        else:
            condition, *arguments = op.given_inputs
            results = self._call(op.subgraphs[0 if _holds([condition]) else 1], arguments, op.index)
        _expect_types(results, op.outputs)
        for source, target in zip(results, op.outputs, strict=True):
            self._copy(source, target, op.index)

    def _repeat(self, op: Op) -> list[Tensor] | None:
        if not self._budget.repeats or (count := trip_count(op)) < LEAST_REPEATED:
            return None
        self._graph.limits.check("max_iterations", count)

        def finish(body: Graph) -> Graph:
            return self._finish_branch(_unrolled(body, self._finish_branch, self._budget))

        body = self._template(op.subgraphs[1]).copy()
        _expect_types(op.given_inputs, body.inputs)
        try:
            made = repeat_for(self._graph, op, body, count, finish)
        except GlinferError:  # unrolled, the ops see constants where they now see the counter
            return None
        self._graph.ops += made[0] if made else []
        return made and made[1]

    def _iterate(self, op: Op) -> list[Tensor]:
        condition, body = op.subgraphs
        values, iterations = op.given_inputs, 0
        self._budget.check(trip_count(op) * (len(condition.ops) + len(body.ops)))
        self._open_loops += 1
        while _holds(self._call(condition, values, op.index)):
            iterations += 1
            self._graph.limits.check("max_iterations", iterations)
            values = self._call(body, values, op.index)
        self._open_loops -= 1
        return values

    def _call(self, callee: Graph, arguments: Sequence[Tensor], index: int) -> list[Tensor]:
        """Adds one copy of the callee's ops, and gives its outputs."""
        template = self._template(callee)
        _expect_types(arguments, template.inputs)
        self._budget.spend(len(template.ops) or 1)  # a loop of empty subgraphs has to end too
        placed = {
            inner: self._argument(outer, inner, index) for inner, outer in zip(template.inputs, arguments, strict=True)
        }

        def place(tensor: Tensor) -> Tensor:
            if tensor not in placed and tensor not in self._reusable.constants:
                self._reusable.constants[tensor] = self._graph.add_tensor(tensor)
            return placed.get(tensor) or self._reusable.constants[tensor]

        for inner in template.ops:
            inputs = [tensor and place(tensor) for tensor in inner.inputs]
            latest = self._reusable.latest.get(inner)
            if latest is None or latest[0] != inputs or has_effects(inner):
                op = inner.rewired(list(inputs), [self._graph.add_tensor(tensor) for tensor in inner.outputs])
                op.index = index
                settle_weights(self._graph, op)
                self.add(op)
                latest = self._reusable.latest[inner] = inputs, op.outputs
            placed.update(zip(inner.outputs, latest[1], strict=True))
        return [place(tensor) for tensor in template.outputs]

    def _template(self, callee: Graph) -> Graph:
        """The callee after those steps of `specialise` that do not depend on its arguments."""
        if callee not in self._templates:
            expect(not any(t.is_variable for t in callee.tensors), "a subgraph with no recurrent state", "one with")
            template = inline_composites(callee).copy()
            for op in template.ops:
                definition_of(op).operands.check_types(op)
            drop_idle_scales(template)
            adopt_output_scales(template)
            self._templates[callee] = template
        return self._templates[callee]

    def _argument(self, outer: Tensor, inner: Tensor, index: int) -> Tensor:
        """A call passes stored values, which the callee reads with its own quantisation parameters."""
        if outer.quantization == inner.quantization:
            return outer
        self._copy(outer, relabelled := self._graph.add_tensor(inner), index)
        return relabelled

    def _copy(self, source: Tensor, target: Tensor, index: int) -> None:
        if source.data is not None:
            target.data, target.shape, target.is_dynamic = source.data, source.shape, False
            return
        for op in copy_ops(self._graph, source, target, index):
            self.add(op)

    def _branch(self, callee: Graph, arguments: Sequence[Tensor]) -> Graph:
        key = (callee, *(tensor.shape if tensor.data is None else tensor for tensor in arguments))
        if key not in self._reusable.branches:
            try:
                self._reusable.branches[key] = self._specialised_branch(callee, arguments)
            except (_CannotUnroll, GlinferError):
                # A constant argument may be out of range for a branch that is never taken with it.
                self._reusable.branches[key] = callee
        return self._reusable.branches[key]

    def _specialised_branch(self, callee: Graph, arguments: Sequence[Tensor]) -> Graph:
        branch = self._template(callee).copy()
        _expect_types(arguments, branch.inputs)
        self._budget.spend(len(branch.ops))
        for inner, outer in zip(branch.inputs, arguments, strict=True):
            inner.shape, inner.data = outer.shape, outer.data
        return self._finish_branch(_unrolled(specialise(branch, {}), self._finish_branch, self._budget))


def _holds(verdicts: list[Tensor]) -> bool:
    kinds = [str(tensor.dtype) for tensor in verdicts]
    expect(kinds == ["bool"], "a condition that gives one bool", kinds)
    if (verdict := verdicts[0].data) is None:
        raise _CannotUnroll("its trip count, or that of a loop inside it, depends on data")
    expect(verdict.size == 1, "a condition that gives one bool", verdict.shape)
    return bool(verdict.item())


def _expect_types(tensors: Sequence[Tensor], like: Sequence[Tensor]) -> None:
    if [tensor.dtype for tensor in tensors] != [tensor.dtype for tensor in like]:
        expect(False, f"tensors of types {[str(t.dtype) for t in like]}", [str(t.dtype) for t in tensors])
