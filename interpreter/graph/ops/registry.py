"""The table of ops: for each, what it takes, how its shapes follow and how NumPy computes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ....core.arrays import Array
from ....core.errors import GlinferError, OpError
from ....core.quantization import round_half_away
from ..nodes import ACTIVATIONS, CLAMPS, Op, Shape, Tensor, reachable_ops
from .integer_products import centred, integer_product
from .operands import Operands
from .rules import DependsOnData, ShapeMismatch, expect

#: `rule(op, *input_tensors)` checks the op and gives the output's shape, or a list for several outputs, with
#: None for a shape that only the kernel can tell.
ShapeRule = Callable[..., Shape | Sequence[Shape | None] | None]
#: `kernel(op, *input_arrays)` gives the output, or a list of them. It can rely on the shapes of `op`'s tensors.
Kernel = TypeVar("Kernel", bound=Callable[..., Any])


@dataclass(frozen=True)
class Definition:
    operands: Operands
    shape: ShapeRule
    kernel: Callable[..., Any]
    #: The kernel sees stored values, whatever their quantisation. Otherwise it sees and gives real ones.
    stored: bool = False
    #: The inputs that the NumPy kernel alone gets as stored values, because it dequantises only the few that it needs.
    stored_inputs: tuple[int, ...] = ()
    #: False if the inputs' shapes are all that it needs. When it is folded, the kernel gets None for their values.
    reads_values: bool = True
    #: For a recurrent op, the inputs that it updates. Their new values are extra outputs, after the file's own.
    #: Such an op applies its activation itself.
    state_inputs: tuple[int, ...] = ()
    #: It reads or writes something besides its tensors, so it is never folded, dropped or reordered.
    has_effects: bool = False
    #: False if it is left for the run even where all its inputs are constants.
    folds: bool = True
    #: Only glinfer itself makes it. A file's custom op of the same name is another op, and the manual leaves it out.
    internal: bool = False


DEFINITIONS: dict[str, Definition] = {}


def define(kinds: str, operands: str, shape: ShapeRule, **traits: Any) -> Callable[[Kernel], Kernel]:
    """Registers a NumPy kernel for the ops named in `kinds`. `traits` are further fields of `Definition`."""

    def register(kernel: Kernel) -> Kernel:
        DEFINITIONS.update(dict.fromkeys(kinds.split(), Definition(Operands(operands), shape, kernel, **traits)))
        return kernel

    return register


def kind_in_files(name: str) -> str:
    """The kind of an op that has this name in a file. It is the name, unless that belongs to an internal op."""
    return f"{name} (custom)" if name in DEFINITIONS and DEFINITIONS[name].internal else name


def definition_of(op: Op) -> Definition:
    if definition := DEFINITIONS.get(op.kind):
        return definition
    if op.kind.startswith("Flex"):
        raise OpError(f"{op} is a Flex op, which needs TensorFlow: convert the model with builtin ops only")
    raise OpError(f"{op} is not supported" + ("" if op.kind.isupper() else ": define it with glinfer.custom_op"))


def has_effects(op: Op) -> bool:
    """An IF has effects only if some op inside its branches has. A loop in there does not count as one."""
    if op.kind != "IF":
        return definition_of(op).has_effects
    return any(
        inner.kind not in DEFINITIONS or DEFINITIONS[inner.kind].has_effects
        for inner in reachable_ops(*op.subgraphs)
        if not inner.subgraphs
    )


def infer_shapes(op: Op) -> None:
    """Checks an op, and gives its outputs their shapes or marks them as dynamic."""
    definition = definition_of(op)
    try:
        definition.operands.check_types(op)
        activation = op.options.get("fused_activation_function", 0)
        allowed = ACTIVATIONS[: 5 if definition.state_inputs else 4]
        if not 0 <= activation < len(allowed):
            raise OpError(f"expected an activation among {', '.join(allowed)}, but got number {activation}")
    except OpError as error:
        raise OpError(f"{op}: {error}") from None
    try:
        for tensor, shape in zip(op.outputs, _output_shapes(op, definition), strict=True):
            tensor.is_dynamic = shape is None
            if shape is not None:
                _set_shape(tensor, shape)
    except OpError as error:
        raise ShapeMismatch(f"{op}: {error}") from None


def _output_shapes(op: Op, definition: Definition) -> Sequence[Shape | None]:
    shapes = None
    if not any(tensor and tensor.is_dynamic for tensor in op.inputs):
        definition.operands.check_ranks(op)
        try:
            shapes = definition.shape(op, *op.inputs)
        except DependsOnData:
            shapes = None
    if shapes is None:
        return [None] * len(op.outputs)
    listed: Sequence[Any] = shapes if isinstance(shapes, list) else [shapes]
    expect(len(listed) == len(op.outputs), f"{len(listed)} outputs", len(op.outputs))
    return listed


def _set_shape(tensor: Tensor, shape: Shape) -> None:
    tensor.shape = tuple(size if size > 1 else int(size) for size in shape)  # an axis of 1 broadcasts, so it is fixed
    expect(min(shape, default=0) >= 0, "an output with sizes of 0 or more", shape)
    if (quantization := tensor.quantization) and quantization.per_channel:
        count, axis = len(quantization.scales), quantization.axis
        expect(shape[axis : axis + 1] == (count,), f"{count} channels on axis {axis}, one for each scale", shape)


def evaluate(op: Op, stored: Sequence[Array | None]) -> list[Array]:
    """Runs one op whose shapes are inferred, from its inputs' stored values to its outputs'."""
    definition = definition_of(op)
    try:
        with np.errstate(all="ignore"):
            if product := integer_product(op):
                terms = [None if array is None else centred(op, i, array) for i, array in enumerate(stored)]
                return [product.to_stored(definition.kernel(op, *terms), op.outputs[0])]
            # float32 has too few bits to tell the values of a quantised int32 tensor apart.
            real_type = np.float64 if any(t.quantization and t.dtype.itemsize > 2 for t in op.outputs) else np.float32
            inputs = [
                array if definition.stored or i in definition.stored_inputs else _to_real(tensor, array, real_type)
                for i, (tensor, array) in enumerate(zip(op.inputs, stored, strict=True))
            ]
            result = definition.kernel(op, *inputs)
            outputs = [np.asarray(array) for array in (result if isinstance(result, list) else [result])]
            if definition.stored:
                return [array.astype(t.dtype, copy=False) for t, array in zip(op.outputs, outputs, strict=True)]
            if op.activation in CLAMPS and not definition.state_inputs:
                outputs[0] = np.asarray(np.clip(outputs[0], *CLAMPS[op.activation]))
            return [_to_stored(tensor, array) for tensor, array in zip(op.outputs, outputs, strict=True)]
    except GlinferError as error:
        raise type(error)(f"{op}: {error}") from error.__cause__
    except (ValueError, IndexError, OverflowError, MemoryError) as error:
        raise OpError(f"{op} failed: {error}") from error


def _to_real(tensor: Tensor | None, array: Array | None, real_type: DTypeLike) -> Array | None:
    if tensor is None or array is None:
        return None
    if tensor.quantization:
        return tensor.quantization.to_real(array, real_type)
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _to_stored(tensor: Tensor, array: Array) -> Array:
    if tensor.quantization:
        return tensor.quantization.to_stored(array, tensor.dtype)
    if array.dtype.kind == "f" and tensor.dtype.kind in "iu":
        array = round_half_away(array)
    return np.asarray(array, tensor.dtype)
