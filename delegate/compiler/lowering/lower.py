"""An op to values. What all ops share is here: checks of types and sizes, fused activations and quantisation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ....interpreter.graph import Op, Shape, Tensor
from ....interpreter.graph.ops import definition_of
from ....interpreter.graph.ops.indexing import gather_axes
from ....interpreter.graph.ops.integer_products import integer_product, parameters_of
from ....interpreter.graph.passes.weights import weights_position
from ..ir.constants import Constant
from ..ir.expressions import INT, X, Y, Z, fn
from ..ir.maps import Map, copy
from ..ir.module import Fallback, attribute_to
from ..ir.products import Product
from ..ir.value import INT32, Input, Interval, Value
from ..ir.views import reshape
from ..options import CompileOptions, Unsupported
from .assertions import as_floats, unwrapped, with_checked_inputs
from .elementwise import apply
from .intervals import exact_results, interval_of, interval_of_type
from .quantised import product_operand, quantise, real_values, requantise, stored_values
from .registry import Call, lowering_of
from .tensors import Values, padded_size, type_of
from .weights import packed_weights

_TYPES = frozenset(map(np.dtype, ("float32", "float16", "int8", "uint8", "int16", "uint16", "int32", "int64", "bool")))
#: Every index into a tensor, with its channels padded to four, has to fit an int, and so must the sum of two.
_MOST_ELEMENTS = 1 << 30
#: Keeps the loop of a convolution or matrix product within any device's limit.
_MOST_PRODUCTS = 1 << 20
#: Up to this many LSBs, a float32 real value is within half an LSB of the integer that it stands for.
_MOST_LSBS = 1 << 22


class Lowerer:
    def __init__(self, options: CompileOptions, fallbacks: Mapping[Op | None, Fallback], depth: int = 0) -> None:
        self._options = options
        self.fallbacks = fallbacks
        #: The loops around its ops.
        self.depth = depth
        #: The values that have to be stored, around the ops that fell back to being unfused.
        self.pinned: list[Value] = []

    def lower(self, ops: Sequence[Op], values: Values) -> None:
        """Adds the values of the ops' outputs, or raises `Unsupported`."""
        for op in ops:
            is_unfused = self.fallbacks.get(op) == Fallback.UNFUSED
            self._pin([tensor for tensor in op.given_inputs if is_unfused and tensor.data is None], values)
            values.update(zip(op.outputs, _lower(Call(op, self._options, self), values), strict=True))
            self._pin(op.outputs if is_unfused else [], values)

    def for_loop(self) -> "Lowerer":
        return Lowerer(self._options, self.fallbacks, self.depth + 1)

    def _pin(self, tensors: Sequence[Tensor], values: Values) -> None:
        """Stores each tensor behind a copy, which no later op can see through."""
        for tensor in tensors:
            if not (isinstance(value := values[tensor], Input | Constant) or value in self.pinned):
                values[tensor] = pinned = copy(value)
                pinned.op, pinned.keeps_float32 = value.op, value.keeps_float32
                self.pinned.append(pinned)


def _lower(call: Call, values: Values) -> list[Value]:
    op = call.op
    function, moves_data, is_verbatim = lowering_of(op)
    _check(op, call.compile_options)
    definition = definition_of(op)
    needs_rounding = not (is_verbatim or (moves_data and _holds_same_numbers(op)))
    takes_stored = needs_rounding and definition.stored
    product = integer_product(op)
    packed = None if product else packed_weights(op, call.compile_options)

    def operand(position: int, tensor: Tensor) -> Value:
        if packed and position == packed.position:
            return packed.integers
        if product:
            return product_operand(op, position, values, "packed_weights" not in call.compile_options.disabled)
        return stored_values(tensor, values) if takes_stored else values[tensor]

    inputs = [operand(position, tensor) if tensor else None for position, tensor in enumerate(op.inputs)]
    lowered = function(replace(call, packed=packed), *with_checked_inputs(op, inputs))
    results = lowered if isinstance(lowered, list) else [lowered]
    interval = None if op.outputs[0].quantization else _exact_interval(op, inputs)
    if op.outputs[0].dtype == np.int64 and interval and not INT32.holds(interval):
        results[0] = unwrapped(op, results[0], _estimate(call, inputs))
    if product:
        results[0], needs_rounding = requantise(results[0], product, op.outputs[0]), False
    elif op.activation != "NONE" and not definition.state_inputs:  # a recurrent op applies its own
        results[0], needs_rounding = apply(op.activation, results[0]), True
    for number, tensor in enumerate(op.outputs):
        value = _rounded(results[number], tensor, takes_stored) if needs_rounding else results[number]
        assert value.type is type_of(tensor), op
        results[number] = reshape(value, tensor.shape)
        if value.is_int:
            _narrow_interval(results[number], tensor, interval if op.activation == "NONE" else None)

    is_quantised = any(tensor.quantization for tensor in op.outputs)
    for value in attribute_to(op, results):
        _check_size(value.shape)
        if isinstance(value, Product) and (products := value.taps * value.source.channels) > _MOST_PRODUCTS:
            raise Unsupported(f"expected sums of at most {_MOST_PRODUCTS:,} products, but got {products:,}")
        # float16 would lose the last bits of stored integers, and of the pixel coordinates in a pipeline's own ops.
        value.keeps_float32 |= is_quantised or op.index < 0
        for source in value.inputs if is_quantised else ():
            if isinstance(source, Constant):
                source.is_parameter = True
    return results


def _tied_inputs(op: Op) -> list[bool]:
    """For each input, whether the op computes with it. The others are indices, axes and the like."""
    roles = definition_of(op).operands.inputs
    return [roles[min(position, len(roles) - 1)].is_tied for position in range(len(op.inputs))]


def _exact_interval(op: Op, inputs: Sequence[Value | None]) -> Interval | None:
    if type_of(op.outputs[0]) is not INT:
        return None
    is_tied = [True] if op.kind == "CAST" else _tied_inputs(op)
    operands = [interval_of(v) for v, tied in zip(inputs, is_tied, strict=True) if v and tied and v.is_int and v.size]
    return exact_results(op, operands, op.kind == "CAST" or lowering_of(op).moves_data)


def _estimate(call: Call, inputs: Sequence[Value | None]) -> Value:
    """An integer op's first result, computed in floats."""
    floats = [as_floats(v) if v and tied else v for v, tied in zip(inputs, _tied_inputs(call.op), strict=True)]
    lowered = lowering_of(call.op).function(call, *floats)
    return lowered[0] if isinstance(lowered, list) else lowered


def _narrow_interval(value: Value, tensor: Tensor, exact: Interval | None) -> None:
    """Results that leave their type's range wrap around, and may then lie anywhere in it."""
    of_type = interval_of_type(tensor.dtype)
    proved = exact if exact and of_type.holds(exact) else of_type
    value.interval = Interval(max(value.interval.low, proved.low), min(value.interval.high, proved.high))


def _check(op: Op, options: CompileOptions) -> None:
    definition, most_bytes = definition_of(op), options.limits.max_block_bytes
    for role, tensor in definition.operands.roles(op):
        data, is_index = tensor.data, role.types == "index"
        if tensor.dtype not in _TYPES:
            raise Unsupported(f"expected floats, bools or integers that fit int32, but got {tensor.dtype}")
        if not tensor.size and not (data is not None and (is_index or op.kind == "CONCATENATION")):
            raise Unsupported(f"expected tensors with elements, but got shape {list(tensor.shape)}")
        _check_size(tensor.shape)
        if data is None:
            continue
        # Weights keep their own type, and a matrix or a table is cut into parts. Other constants may be widened.
        is_weights = (position := weights_position(op)) is not None and tensor is op.inputs[position]
        size = tensor.size * (min(data.itemsize, 4) if is_weights else 4)
        is_cut = op.kind in ("FULLY_CONNECTED", "EMBEDDING_LOOKUP") if is_weights else _is_row_table(op, tensor)
        if size > most_bytes and not is_cut:
            raise Unsupported(f"expected constants of at most {most_bytes:,} bytes, but got {size:,}")
        is_wide_number = data.dtype == np.int64 and not (is_index or tensor.quantization)
        if is_wide_number and (beyond := data[data != data.astype(np.int32)]).size:
            raise Unsupported(f"expected int64 constants that fit 32 bits, but got {beyond[0]}")
    if not definition.stored and len({type_of(t) for role, t in definition.operands.roles(op) if role.is_tied}) > 1:
        raise Unsupported("expected all of its tensors to be quantised or none, but got some")
    if any(tensor.quantization and tensor.dtype.itemsize > 2 for tensor in op.outputs) and not _stays_small(op):
        raise Unsupported(
            f"expected quantised results below {_MOST_LSBS:,}, which float32 holds, but they may be larger"
        )


def _is_row_table(op: Op, tensor: Tensor) -> bool:
    return op.kind == "GATHER" and tensor is op.inputs[0] and gather_axes(op) == (0, 0)


def _stays_small(op: Op) -> bool:
    """Whether the op is a QUANTIZE whose results cannot pass `_MOST_LSBS`."""
    source, output = op.given_inputs[0], op.outputs[0]
    if op.kind != "QUANTIZE" or not source.quantization:
        return False
    largest = float(parameters_of(source)[0].max()) * (1 << 8 * source.dtype.itemsize)
    scale, zero_point = parameters_of(output)
    return largest <= float(scale.min()) * (_MOST_LSBS - float(np.abs(zero_point).max()))


def _check_size(shape: Shape) -> None:
    if padded_size(shape) > _MOST_ELEMENTS:
        raise Unsupported(
            f"expected to work on at most {_MOST_ELEMENTS:,} elements, but got shape {list(shape)}: split it"
        )


def _holds_same_numbers(op: Op) -> bool:
    """Whether all the op's tensors, but for indices and conditions, have one type, one scale and one zero point."""
    tensors = [tensor for role, tensor in definition_of(op).operands.roles(op) if role.types not in ("index", "bool")]
    kinds = {(tensor.dtype, tensor.quantization) for tensor in tensors}
    return len(kinds) == 1 and not (tensors[0].quantization and tensors[0].quantization.per_channel)


def _rounded(value: Value, tensor: Tensor, is_stored: bool) -> Value:
    """To what the tensor's type can hold. Integers wrap around, and real values saturate."""
    dtype = tensor.dtype
    if dtype == np.float16:
        return Map(fn.rounded_to_half(X), value)
    if dtype.kind not in "iu":
        return value
    bounds = np.iinfo(dtype)
    if value.is_int and dtype.itemsize < 4:
        value = Map((X - Y & Z) + Y, value, bounds.min, bounds.max - bounds.min)
    if not tensor.quantization:
        return value
    value = reshape(value, tensor.shape) if tensor.quantization.per_channel else value
    return real_values(value, *map(Constant, parameters_of(tensor))) if is_stored else quantise(value, tensor)
