"""Recurrent layers. The new value of each state is an extra output, after those that the file lists."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ....core.arrays import Array
from ....core.quantization import Quantization, round_half_away
from ..nodes import CLAMPS, Op, Shape, Tensor
from .elementwise import logistic
from .registry import define
from .rules import expect, expect_shape

Part = TypeVar("Part")
#: One step of a layer: from an input and the states to the new states, of which the first is also the output.
Step = Callable[..., list[Array]]


class Lstm(NamedTuple, Generic[Part]):
    """An LSTM's parameters. The gates come in the order input, forget, cell, output."""

    weights: Sequence[Part]
    recurrent: Sequence[Part]
    peepholes: Sequence[Part | None]
    biases: Sequence[Part]
    projection: Part | None
    projection_bias: Part | None
    norms: Sequence[Part | None]


def lstm_parameters(inputs: Sequence[Any], norms: Sequence[Any] = (None,) * 4) -> Lstm[Any]:
    """From the 17 inputs that every LSTM op lists in a row. With no input gate, it is 1 less the forget gate."""
    return Lstm(inputs[:4], inputs[4:8], [*inputs[8:10], None, inputs[10]], inputs[11:15], *inputs[15:17], norms)  # type: ignore[call-arg]


class FixedPoint(NamedTuple):
    """The format of a value inside an integer LSTM: multiples of `scale` from `low` to `high`."""

    scale: float
    low: float
    high: float

    def fit(self, x: Array) -> Array:
        return np.asarray(round_half_away(np.clip(x, self.low, self.high) / self.scale) * self.scale)


class IntegerLstm(NamedTuple):
    """Where TFLite's integer LSTM rounds and saturates. Real models count on the saturation."""

    #: Each gate's sum is saturated after its input part, after its recurrent part and after its peephole.
    gates: list[FixedPoint]
    cell: FixedPoint
    #: The hidden state before a projection.
    hidden: FixedPoint
    output: FixedPoint


def _fixed_point(quantization: Quantization, dtype: DTypeLike) -> FixedPoint:
    scale, zero_point, bounds = quantization.scales[0], quantization.zero_points[0], np.iinfo(dtype)
    return FixedPoint(scale, scale * (bounds.min - zero_point), scale * (bounds.max - zero_point))


#: What a gate's sigmoid or tanh takes: 16 bits, of which 12 are the fraction.
Q3_12 = FixedPoint(2.0**-12, -8.0, 8.0 - 2.0**-12)


def integer_lstm(op: Op) -> IntegerLstm | None:
    """None unless the op is an LSTM with quantised activations."""
    output, cell = op.outputs[-2:]
    if not (
        output.quantization and cell.quantization and output.quantization.scales[0] and cell.quantization.scales[0]
    ):
        return None
    *gates, hidden = (*op.intermediates, *[None] * 5)[:5]
    has_norms = len(op.inputs) == 24 and op.inputs[21] is not None
    return IntegerLstm(
        [_fixed_point(gate, np.int16) if gate and has_norms else Q3_12 for gate in gates],
        _fixed_point(cell.quantization, cell.dtype),
        _fixed_point(hidden or output.quantization, output.dtype),
        _fixed_point(output.quantization, output.dtype),
    )


def _activate(op: Op, x: Array) -> Array:
    if op.activation == "NONE":
        return x
    return np.asarray(np.tanh(x) if op.activation == "TANH" else np.clip(x, *CLAMPS[op.activation]))


def _clip(x: Array, bound: float) -> Array:
    return np.clip(x, -bound, bound) if bound > 0 else x


def _is_time_major(op: Op, x: Tensor | Array) -> bool:
    return len(x.shape) == 3 and bool(op.options.get("time_major"))


def _batch(op: Op, x: Tensor) -> int:
    return x.shape[_is_time_major(op, x)]


def _scan(op: Op, step: Step, x: Array, states: Sequence[Array], backwards: bool = False) -> list[Array]:
    """Runs a layer along a sequence, or once on an input of rank 2. Gives the outputs, then the last states."""
    time = 0 if _is_time_major(op, x) else 1
    sequence = np.moveaxis(x if x.ndim == 3 else x[:, None], time, 0)
    current = [state.reshape(sequence.shape[1], -1) for state in states]
    y = np.empty((len(sequence), *current[0].shape), x.dtype)
    for t in range(len(sequence))[:: -1 if backwards else 1]:
        current = step(sequence[t], *current)
        y[t] = current[0]
    last = [new.reshape(old.shape) for new, old in zip(current, states, strict=True)]
    return [np.moveaxis(y, 0, time) if x.ndim == 3 else y[0], *last]


def _both_ways(op: Op, forward: list[Any], backward: list[Any], join: Callable[[Any, Any], Any]) -> list[Any]:
    outputs = [join(forward[0], backward[0])] if op.options["merge_outputs"] else [forward[0], backward[0]]
    return outputs + forward[1:] + backward[1:]


def _join_shapes(a: Shape, b: Shape) -> Shape:
    return (*a[:-1], a[-1] + b[-1])


def _join_arrays(a: Array, b: Array) -> Array:
    return np.concatenate([a, b], axis=-1)


def _expect_state(state: Tensor, batch: int, width: int) -> Shape:
    expect(state.size == batch * width, f"{batch}×{width} values in {state}", state.shape)
    return state.shape


def _check_lstm(op: Op, x: Tensor, lstm: Lstm[Tensor], output: Tensor, cell: Tensor) -> list[Shape]:
    expect(not op.options.get("kernel_type"), "the FULL kernel type", "BASIC")
    cells = lstm.weights[3].shape[0]
    width = lstm.projection.shape[0] if lstm.projection else cells
    for gate, (weights, recurrent, bias) in enumerate(zip(lstm.weights, lstm.recurrent, lstm.biases, strict=True)):
        expect(bool(weights) == bool(recurrent) == bool(bias), "all of the input gate or none of it", "a part")
        expect_shape(weights, cells, x.shape[-1])
        expect_shape(recurrent, *([cells] if op.options.get("diagonal_recurrent_tensors") else [cells, width]))
        for vector in (bias, lstm.peepholes[gate], lstm.norms[gate]):
            expect_shape(vector, cells)
        expect(not weights or bool(lstm.norms[gate]) == bool(lstm.norms[1]), "layer norms on all gates or none", "some")
    expect_shape(lstm.projection, width, cells)
    expect_shape(lstm.projection_bias, width)
    batch = _batch(op, x)
    return [(*x.shape[:-1], width), _expect_state(output, batch, width), _expect_state(cell, batch, cells)]


def _lstm_step(op: Op, lstm: Lstm[Array]) -> Step:
    formats = integer_lstm(op)

    def gate(number: int, x: Array, output: Array, cell: Array) -> Any:
        recurrent, peephole, norm = lstm.recurrent[number], lstm.peepholes[number], lstm.norms[number]
        fit = formats.gates[number].fit if formats else np.asarray
        z = fit(x @ lstm.weights[number].T + (lstm.biases[number] if norm is None else 0))
        z = fit(z + (output * recurrent if recurrent.ndim == 1 else output @ recurrent.T))
        if peephole is not None:
            z = fit(z + peephole * cell)
        if norm is not None:
            z = (z - z.mean(-1, keepdims=True)) / np.sqrt(z.var(-1, keepdims=True) + 1e-8) * norm + lstm.biases[number]
        return Q3_12.fit(z) if formats else z

    def step(x: Array, output: Array, cell: Array) -> list[Array]:
        forget = logistic(gate(1, x, output, cell))
        admit = 1 - forget if lstm.weights[0] is None else logistic(gate(0, x, output, cell))
        cell = _clip(forget * cell + admit * _activate(op, gate(2, x, output, cell)), op.options["cell_clip"])
        cell = formats.cell.fit(cell) if formats else cell
        output = logistic(gate(3, x, output, cell)) * _activate(op, cell)
        if lstm.projection is not None:
            bias = 0 if lstm.projection_bias is None else lstm.projection_bias
            hidden = formats.hidden.fit(output) if formats else output
            output = _clip(hidden @ lstm.projection.T + bias, op.options["proj_clip"])
        return [formats.output.fit(output) if formats else output, cell]

    return step


_LSTM = "real:2? real:2 real:2 real:2  real? real real real  real? real? real?  real? real real real  real:2? real?"
_NORMS = "real? real? real? real?"


def _lstm_shapes(op: Op, x: Tensor, *rest: Tensor) -> list[Shape]:
    return _check_lstm(op, x, lstm_parameters(rest[:17], rest[19:]), *rest[17:19])


@define("LSTM", f"real:2 {_LSTM} real real {_NORMS} -> real real real", _lstm_shapes, state_inputs=(18, 19))
@define(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    f"real:3 {_LSTM} real real {_NORMS} -> real real real",
    _lstm_shapes,
    state_inputs=(18, 19),
)
def lstm(op: Op, x: Array, *rest: Array) -> list[Array]:
    return _scan(op, _lstm_step(op, lstm_parameters(rest[:17], rest[19:])), x, rest[17:19])


def _expect_no_auxiliary(inputs: Sequence[Tensor | None]) -> None:
    expect(not any(tensor and tensor.size for tensor in inputs), "no auxiliary input", "one")


def _bidirectional_lstm_shapes(op: Op, x: Tensor, *rest: Tensor) -> list[Shape]:
    _expect_no_auxiliary(rest[38:])
    forward = _check_lstm(op, x, lstm_parameters(rest[:17]), *rest[34:36])
    return _both_ways(op, forward, _check_lstm(op, x, lstm_parameters(rest[17:34]), *rest[36:38]), _join_shapes)


@define(
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    f"real:3 {_LSTM} {_LSTM} real real real real {'real? ' * 9} -> real*",
    _bidirectional_lstm_shapes,
    state_inputs=(35, 36, 37, 38),
)
def bidirectional_lstm(op: Op, x: Array, *rest: Array) -> list[Array]:
    forward = _scan(op, _lstm_step(op, lstm_parameters(rest[:17])), x, rest[34:36])
    backward = _scan(op, _lstm_step(op, lstm_parameters(rest[17:34])), x, rest[36:38], backwards=True)
    return _both_ways(op, forward, backward, _join_arrays)


_RNN = "real:2 real:2 real:1 real"


def _rnn_shapes(op: Op, x: Tensor, weights: Tensor, recurrent: Tensor, bias: Tensor, state: Tensor) -> list[Shape]:
    expect_shape(weights, bias.size, x.shape[-1])
    expect_shape(recurrent, bias.size, bias.size)
    return [(*x.shape[:-1], bias.size), _expect_state(state, _batch(op, x), bias.size)]


def _rnn_step(op: Op, weights: Array, recurrent: Array, bias: Array) -> Step:
    return lambda x, state: [_activate(op, x @ weights.T + state @ recurrent.T + bias)]


@define("RNN", f"real:2 {_RNN} -> real real", _rnn_shapes, state_inputs=(4,))
@define("UNIDIRECTIONAL_SEQUENCE_RNN", f"real:3 {_RNN} -> real real", _rnn_shapes, state_inputs=(4,))
def rnn(op: Op, x: Array, *rest: Array) -> list[Array]:
    return _scan(op, _rnn_step(op, *rest[:3]), x, rest[3:])


def _bidirectional_rnn_shapes(op: Op, x: Tensor, *rest: Tensor) -> list[Shape]:
    _expect_no_auxiliary(rest[8:])
    return _both_ways(op, _rnn_shapes(op, x, *rest[:4]), _rnn_shapes(op, x, *rest[4:8]), _join_shapes)


@define(
    "BIDIRECTIONAL_SEQUENCE_RNN",
    f"real:3 {_RNN} {_RNN} real? real? real? -> real*",
    _bidirectional_rnn_shapes,
    state_inputs=(4, 8),
)
def bidirectional_rnn(op: Op, x: Array, *rest: Array) -> list[Array]:
    backward = _scan(op, _rnn_step(op, *rest[4:7]), x, rest[7:8], backwards=True)
    return _both_ways(op, rnn(op, x, *rest[:4]), backward, _join_arrays)


def _gru_shapes(op: Op, sums: Tensor, recurrent: Tensor, bias: Tensor, state: Tensor) -> list[Shape]:
    expect_shape(recurrent, 3 * bias.size, bias.size)
    expect_shape(sums, *sums.shape[:2], 3 * bias.size)
    return [(*sums.shape[:2], bias.size), _expect_state(state, _batch(op, sums), bias.size)]


@define("Gru", "real:3 real:2 real:1 real -> real real", _gru_shapes, internal=True)
def gru(op: Op, sums: Array, recurrent: Array, bias: Array, state: Array) -> list[Array]:
    """`sums` is what the update gate, the reset gate and the candidate take from the input, with their biases.

    As in PyTorch and Keras, the reset gate scales the candidate's recurrent product, to which `bias` is added first.
    """

    def step(own: Array, state: Array) -> list[Array]:
        given, recalled = np.split(own, 3, axis=1), np.split(state @ recurrent.T, 3, axis=1)
        update, reset = (logistic(given[gate] + recalled[gate]) for gate in (0, 1))
        return [update * state + (1 - update) * np.tanh(given[2] + reset * (recalled[2] + bias))]

    return _scan(op, step, sums, [state])


def _svdf_shapes(op: Op, x: Tensor, features: Tensor, times: Tensor, bias: Tensor | None, state: Tensor) -> list[Shape]:
    (filters, memory), rank = times.shape, op.options["rank"]
    expect(rank > 0 and filters % rank == 0, f"a rank that divides {filters}", rank)
    expect_shape(features, filters, x.shape[1])
    expect_shape(bias, filters // rank)
    return [(x.shape[0], filters // rank), _expect_state(state, x.shape[0], filters * memory)]


@define("SVDF", "real:2 real:2 real:2 real? real -> real real", _svdf_shapes, state_inputs=(4,))
def svdf(op: Op, x: Array, features: Array, times: Array, bias: Array | None, state: Array) -> list[Array]:
    """Each filter remembers its last few responses, and weighs them over time."""
    memory = _join_arrays(state.reshape(len(x), *times.shape)[..., 1:], (x @ features.T)[..., None])
    y = (memory * times).reshape(*op.outputs[0].shape, -1).sum(-1)
    return [_activate(op, y if bias is None else y + bias), memory.reshape(state.shape)]
