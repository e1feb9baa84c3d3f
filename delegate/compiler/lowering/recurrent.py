"""Recurrent layers. The input's part is one matrix product for the whole sequence. A kernel does the rest."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....core.arrays import Array
from ....interpreter.graph.ops.recurrent import Lstm, integer_lstm, lstm_parameters
from ..ir.constants import Constant
from ..ir.expressions import Expression, X, Y
from ..ir.maps import Map
from ..ir.products import MatMul
from ..ir.recurrence import GruRecurrence, LstmLayer, LstmRecurrence, RnnRecurrence, by_gate
from ..ir.reductions import reduce
from ..ir.value import Value, slices_of
from ..ir.views import narrow, pad, reshape, reverse, transpose
from ..kernels import lstm as lstm_kernel
from ..kernels import rnn as rnn_kernel
from ..options import Unsupported
from .elementwise import FORMULAS, apply
from .registry import Call, known, lowers, require_floats


def _activation(call: Call) -> Expression:
    return FORMULAS.get(call.op.activation, X)


def _axis_order(call: Call) -> tuple[int, int, int]:
    """Turns the op's sequences into [batch, time, channels], and back."""
    return (1, 0, 2) if len(call.shape) == 3 and call.options.get("time_major") else (0, 1, 2)


def _as_sequence(call: Call, x: Value, backwards: bool) -> Value:
    """[batch, time, channels], with the times in the order in which the layer takes them."""
    return reverse(transpose(reshape(x, (x.shape[0], -1, x.channels)), _axis_order(call)), [1] * backwards)


def _as_output(call: Call, parts: Sequence[Value], backwards: bool) -> Value:
    """Joins the parts of a sequence, and undoes `_as_sequence`."""
    return transpose(reverse(call.concat(parts, 1), [1] * backwards), _axis_order(call))


def _in_parts(
    recurrence: Callable[[Value, Value], Value], sums: Value, state: Value, longest: int
) -> tuple[list[Value], Value]:
    """Runs `recurrence(sums, state)` on at most `longest` times at once. Gives each part's states, and the last one."""
    parts, length = [], sums.shape[1]
    for first in range(0, length, longest):
        times = range(first, min(first + longest, length))
        parts.append(recurrence(narrow(sums, 1, times), state))
        state = narrow(parts[-1], 1, range(len(times) - 1, len(times)))
    return parts, state


def _both_ways(call: Call, forward: list[Value], backward: list[Value]) -> list[Value]:
    outputs = [forward[0], backward[0]]
    return ([call.concat(outputs, 2)] if call.options["merge_outputs"] else outputs) + forward[1:] + backward[1:]


def _parameters(*lists: Sequence[Value | None]) -> Lstm[Array]:
    return lstm_parameters(*([value and known(value, "each of its weights") for value in part] for part in lists))


def _layer(call: Call, x: Value, lstm: Lstm[Array], hidden: Value, cell: Value, backwards: bool = False) -> list[Value]:
    """The outputs, and the two states at the end."""
    options, limits = call.options, call.compile_options.limits
    x = _as_sequence(call, x, backwards)
    batch, length, _ = x.shape
    layer = LstmLayer(lstm, _activation(call), options["cell_clip"], options["proj_clip"], integer_lstm(call.op))
    if not (longest := lstm_kernel.longest_sequence(layer, limits)):
        raise Unsupported(f"its {layer.cells:,} cells are more than one work group of this device can hold")

    sums = reshape(MatMul(x, Constant(by_gate(lstm.weights).T[np.newaxis])), (batch, length, -1))
    hidden = pad(reshape(hidden, (batch, 1, -1)), [(0, 0), (0, 0), (0, -layer.width % 4)])
    state = call.concat([hidden, reshape(cell, (batch, 1, -1))], 2)
    tables: dict[str, Value] = {name: Constant(table) for name, table in layer.tables().items()}
    parts, state = _in_parts(lambda part, start: LstmRecurrence(layer, part, start, tables), sums, state, longest)
    sequence = _as_output(call, [narrow(part, 2, range(layer.width)) for part in parts], backwards)
    return [sequence, narrow(state, 2, range(layer.width)), narrow(state, 2, range(hidden.channels, state.channels))]


@lowers("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def _lstm(call: Call, x: Value, *rest: Any) -> list[Value]:
    return _layer(call, x, _parameters(rest[:17], rest[19:]), rest[17], rest[18])


@lowers("BIDIRECTIONAL_SEQUENCE_LSTM")
def _bidirectional_lstm(call: Call, x: Value, *rest: Any) -> list[Value]:
    forward = _layer(call, x, _parameters(rest[:17]), rest[34], rest[35])
    backward = _layer(call, x, _parameters(rest[17:34]), rest[36], rest[37], backwards=True)
    return _both_ways(call, forward, backward)


def _dense(x: Value, weights: Value) -> Value:
    """`weights` is [outputs, inputs]."""
    product = MatMul(x, transpose(reshape(weights, (1, *weights.shape)), (0, 2, 1)))
    return reshape(product, (*x.shape[:-1], -1))


@lowers("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def _rnn(
    call: Call, x: Value, weights: Value, recurrent: Value, bias: Value, state: Value, backwards: bool = False
) -> list[Value]:
    require_floats(x, weights, recurrent, bias, state)
    sums = Map(X + Y, _dense(_as_sequence(call, x, backwards), weights), bias)
    batch, length, units = sums.shape
    state = reshape(state, (batch, 1, units))
    if length == 1:  # a matrix product uses the whole device, and has no limit on the units
        state = apply(call.op.activation, Map(X + Y, sums, _dense(state, recurrent)))
        return [_as_output(call, [state], backwards), state]
    longest = _longest_sequence(call, units)
    table = pad(transpose(recurrent, (1, 0)), [(0, -units % 4), (0, 0)])
    parts, state = _in_parts(
        lambda part, start: RnnRecurrence(_activation(call), part, start, table), sums, state, longest
    )
    return [_as_output(call, parts, backwards), state]


def _longest_sequence(call: Call, units: int) -> int:
    if not (longest := rnn_kernel.longest_sequence(slices_of(units), call.compile_options.limits)):
        raise Unsupported(f"its {units:,} units are more than one work group of this device can hold")
    return longest


@lowers("Gru")
def _gru(call: Call, sums: Value, recurrent: Value, bias: Value, state: Value) -> list[Value]:
    units, spare = bias.size, (0, -bias.size % 4)
    sums = _as_sequence(call, sums, backwards=False)
    sums = reshape(pad(reshape(sums, (-1, 3, units)), [(0, 0), (0, 0), spare]), (*sums.shape[:2], -1))
    table = pad(reshape(transpose(recurrent, (1, 0)), (units, 3, units)), [spare, (0, 0), spare])
    tables = {"recurrent": reshape(table, (table.shape[0], -1)), "bias": bias}
    state, longest = reshape(state, (-1, 1, units)), _longest_sequence(call, units)
    parts, state = _in_parts(lambda part, start: GruRecurrence(part, start, tables), sums, state, longest)
    return [_as_output(call, parts, backwards=False), state]


@lowers("BIDIRECTIONAL_SEQUENCE_RNN")
def _bidirectional_rnn(call: Call, x: Value, *rest: Any) -> list[Value]:
    forward = _rnn(call, x, rest[0], rest[1], rest[2], rest[3])
    return _both_ways(call, forward, _rnn(call, x, rest[4], rest[5], rest[6], rest[7], backwards=True))


@lowers("SVDF")
def _svdf(call: Call, x: Value, features: Value, times: Value, bias: Value | None, state: Value) -> list[Value]:
    """Each filter's memory drops its oldest response and gains the new one. A unit sums `rank` filters over time."""
    require_floats(x, features, times, bias, state)
    (batch, units), (filters, length) = call.shape, times.shape
    memory = reshape(_dense(x, features), (batch, filters, 1))
    if length > 1:
        memory = call.concat([narrow(reshape(state, (batch, filters, length)), 2, range(1, length)), memory], 2)
    terms = reshape(Map(X * Y, memory, times), (batch, units, -1, length))
    total = reduce("sum", terms, [2, 3])
    if bias:
        total = Map(X + Y, total, reshape(bias, (units, 1, 1)))
    return [apply(call.op.activation, total), memory]
