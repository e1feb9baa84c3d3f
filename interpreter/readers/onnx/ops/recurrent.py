"""LSTM, GRU and RNN. A plain layer becomes the graph's own op, and any other is unrolled over time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....graph import ACTIVATIONS, Tensor
from ....graph.ops.rules import expect
from ..builder import Builder
from ..loops import loop
from ..registry import Node, filled, translates
from .elementwise import activation
from .matrices import linear

_DEFAULT_ACTIVATIONS = {"LSTM": ["Sigmoid", "Tanh", "Tanh"], "GRU": ["Sigmoid", "Tanh"], "RNN": ["Tanh"]}
_TAKE_ALPHA, _TAKE_BETA = ("Affine", "Elu", "HardSigmoid", "LeakyRelu"), ("Affine", "HardSigmoid")
#: ONNX lists an LSTM's gates as input, output, forget, cell. These are their places there, in the graph's order.
_LSTM_GATES = (0, 2, 3, 1)


class _Layer(NamedTuple):
    """One direction of a node."""

    node: Node
    #: The name, the alpha and the beta of each.
    activations: Sequence[tuple[str, float | None, float | None]]
    weights: Tensor
    recurrent: Tensor
    peepholes: Tensor | None
    input_bias: Tensor
    recurrent_bias: Tensor

    def activate(self, b: Builder, number: int, x: Tensor, *, clipped: bool = True) -> Tensor:
        kind, alpha, beta = self.activations[number]
        bound = self.node.get("clip") if clipped else None
        return activation(b, kind, b.clip(x, -bound, bound) if bound else x, alpha, beta)


@translates("LSTM", "GRU", "RNN")
def _recurrent(b: Builder, node: Node, x: Tensor, weights: Tensor, recurrent: Tensor, *rest: Any) -> list[Tensor]:
    biases, lengths, *initial, peepholes = filled(rest, 5)
    direction, is_batch_first = node.choice("direction", "forward", "reverse", "bidirectional"), node.get("layout")
    if is_batch_first:
        x, initial = b.move_axis(x, 0, 1), [state and b.move_axis(state, 0, 1) for state in initial]
    (times, batch, _), (directions, width, units) = x.shape, recurrent.shape
    expect(times and directions == 1 + (direction == "bidirectional"), f"a sequence, and {direction} weights", x.shape)
    if lengths and lengths.data is not None and (lengths.data == times).all():
        lengths = None
    activations, count, results = _activations(node, directions), len(_DEFAULT_ACTIVATIONS[node.kind]), []
    for i in range(directions):
        parameters = [each and b.item(each, 0, i) for each in (weights, recurrent, peepholes)]
        parameters += b.chunks(b.item(biases, 0, i) if biases else b.constant(np.zeros(2 * width)), 0, 2)
        layer = _Layer(node, activations[i * count :][:count], *parameters)
        states = [b.item(s, 0, i) if s else b.constant(np.zeros((batch, units))) for s in initial[: 1 + (count == 3)]]
        is_reversed = i == 1 or direction == "reverse"
        sequence = _reversed(b, x, lengths) if is_reversed else x
        y, *states = (not lengths and _native(b, layer, sequence, states)) or _step_by_step(
            b, layer, sequence, states, lengths
        )
        results.append([_reversed(b, y, lengths) if is_reversed else y, *states])
    sequences, *last = zip(*results, strict=True)
    if is_batch_first:
        return [b.move_axis(b.stack(sequences, 2), 0, 1), *(b.stack(each, 1) for each in last)]
    return [b.stack(sequences, 1), *(b.stack(each, 0) for each in last)]


def _activations(node: Node, directions: int) -> list[tuple[str, float | None, float | None]]:
    """The lists of alphas and betas have entries only for the activations that take one."""
    alphas, betas = iter(node.get("activation_alpha", ())), iter(node.get("activation_beta", ()))
    return [
        (kind, next(alphas, None) if kind in _TAKE_ALPHA else None, next(betas, None) if kind in _TAKE_BETA else None)
        for kind in node.get("activations") or _DEFAULT_ACTIVATIONS[node.kind] * directions
    ]


def _reversed(b: Builder, x: Tensor, lengths: Tensor | None) -> Tensor:
    return b.op("REVERSE_SEQUENCE", x, lengths, batch_dim=1, seq_dim=0) if lengths else b.op("REVERSE_V2", x, [0])


def _native(b: Builder, layer: _Layer, x: Tensor, states: list[Tensor]) -> list[Tensor] | None:
    """A single step is quicker as matrix products, which use the whole device."""
    node, bias = layer.node, b.add(layer.input_bias, layer.recurrent_bias)
    is_plain = [kind for kind, *_ in layer.activations] == _DEFAULT_ACTIVATIONS[node.kind]
    is_constant = all(b.values(each) is not None for each in (layer.weights, layer.recurrent, bias))
    is_special = layer.peepholes or node.get("clip") or node.get("input_forget")
    if x.shape[0] == 1 or is_special or node.get("linear_before_reset") == 0 or not (is_plain and is_constant):
        return None
    if node.kind == "GRU":
        sizes = [2 * states[0].shape[1], states[0].shape[1]]
        of_gates, of_candidate = b.split(layer.recurrent_bias, 0, sizes)
        sums = linear(b, x, layer.weights, b.add(layer.input_bias, b.pad(of_gates, [(0, sizes[1])])))
        return b.ops("Gru", sums, layer.recurrent, of_candidate, *states, dtypes=[x.dtype] * 2, time_major=True)
    options: dict[str, Any] = {"fused_activation_function": ACTIVATIONS.index("TANH"), "time_major": True}
    options |= {"cell_clip": 0.0, "proj_clip": 0.0, "dtypes": [x.dtype] * (1 + len(states))}
    if node.kind == "RNN":
        return b.ops("UNIDIRECTIONAL_SEQUENCE_RNN", x, layer.weights, layer.recurrent, bias, *states, **options)
    weights, recurrent, biases = (
        [gates[i] for i in _LSTM_GATES] for gates in (b.chunks(t, 0, 4) for t in (layer.weights, layer.recurrent, bias))
    )
    inputs = [*weights, *recurrent, None, None, None, *biases, None, None, *states]
    return b.ops("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *inputs, **options)


def _step_by_step(b: Builder, layer: _Layer, x: Tensor, states: list[Tensor], lengths: Tensor | None) -> list[Tensor]:
    """The input's part is one product for the whole sequence. Past its length an item keeps its states."""
    sums = linear(b, x, layer.weights, layer.input_bias)

    def iteration(time: Tensor | int, *old: Tensor) -> list[Tensor]:
        new = _STEPS[layer.node.kind](b, layer, b.item(sums, 0, time), *old)
        if not lengths:
            return [*new, new[0]]
        is_running = b.along(b.op("GREATER", b.cast(lengths, np.dtype(np.int32)), time), 0, 2)
        return [*(b.where(is_running, *pair) for pair in zip(new, old, strict=True)), b.where(is_running, new[0], 0)]

    *last, sequence = loop(b, x.shape[0], iteration, states)
    return [sequence, *last]


def _rnn_step(b: Builder, layer: _Layer, sums: Tensor, hidden: Tensor) -> list[Tensor]:
    return [layer.activate(b, 0, b.add(sums, linear(b, hidden, layer.recurrent, layer.recurrent_bias)))]


def _gru_step(b: Builder, layer: _Layer, sums: Tensor, hidden: Tensor) -> list[Tensor]:
    inputs, own = b.chunks(sums, 1, 3), b.chunks(linear(b, hidden, layer.recurrent, layer.recurrent_bias), 1, 3)
    update, reset = (layer.activate(b, 0, b.add(inputs[i], own[i])) for i in (0, 1))
    if layer.node["linear_before_reset"]:
        recalled = b.mul(reset, own[2])
    else:
        recalled = linear(
            b, b.mul(reset, hidden), *(b.chunks(t, 0, 3)[2] for t in (layer.recurrent, layer.recurrent_bias))
        )
    candidate = layer.activate(b, 1, b.add(inputs[2], recalled))
    return [b.add(candidate, b.mul(update, b.sub(hidden, candidate)))]


def _lstm_step(b: Builder, layer: _Layer, sums: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
    gates = b.chunks(b.add(sums, linear(b, hidden, layer.recurrent, layer.recurrent_bias)), 1, 4)

    def gate(number: int, cell: Tensor) -> Tensor:
        seen = layer.peepholes and b.mul(cell, b.chunks(layer.peepholes, 0, 3)[number])
        return layer.activate(b, 0, b.add(gates[number], seen))

    admit = gate(0, cell)
    forget = b.sub(1, admit) if layer.node["input_forget"] else gate(2, cell)
    cell = b.add(b.mul(forget, cell), b.mul(admit, layer.activate(b, 1, gates[3])))
    return [b.mul(gate(1, cell), layer.activate(b, 2, cell, clipped=False)), cell]


_STEPS: dict[str, Callable[..., list[Tensor]]] = {"RNN": _rnn_step, "GRU": _gru_step, "LSTM": _lstm_step}
