"""Adds ops to a graph. Each gets its shapes at once, and one whose inputs are constants is computed at once."""

import contextlib
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ....core.arrays import Array
from ....core.errors import OpError
from ....core.quantization import BlockQuantization, Quantization
from ...graph import Graph, Op, Options, Shape, Tensor
from ...graph.ops import infer_shapes
from ...graph.ops.rules import axis_of, broadcast, ints, with_size
from ...graph.ops.slicing import Span
from ...graph.passes.weights import weights_position
from ...graph.specialise import count_memory, fold, is_constant
from .memo import SMALL, Memo
from .tensors import working_type

#: A Python number takes the type of the op's first tensor. A list of integers is an int32 constant.
Input = Tensor | Array | float | Sequence[Any] | None

_COMPARISONS = ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
_NO_MASKS = dict.fromkeys(("begin_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask", "offset"), 0)


class Builder:
    def __init__(self, graph: Graph, memo: Memo) -> None:
        self.graph, self.memo = graph, memo
        #: The position in the file of the node that is being translated. Reports and errors show it.
        self.position = -1
        #: The op that computes each tensor in a run.
        self.makers: dict[Tensor, Op] = {}
        #: Packed weights are float32 tensors with no data, each of which stands for a float16 or quantised constant.
        #: Products and look-ups read that constant. Any other op has the weights widened.
        self.stored: dict[Tensor, Tensor] = {}
        #: Blocks lie along rows. For a matrix whose blocks lie along its columns, these are its packed transpose.
        self.transposes: dict[Tensor, Tensor] = {}
        #: The constants that are int4 or uint4 in the file. Here each value has a byte.
        self.four_bit: set[Tensor] = set()
        self._results: dict[Hashable, list[Tensor]] = {}
        self._memory = count_memory(graph, 0, graph.inputs)

    def op(self, kind: str, *inputs: Input, dtype: DTypeLike | None = None, **options: object) -> Tensor:
        """Adds an op with one output, which has the type of the first tensor among the inputs unless that is given."""
        dtype = dtype or (np.bool_ if kind in _COMPARISONS else _first_type(inputs))
        return self.ops(kind, *inputs, dtypes=[dtype], **options)[0]

    def ops(self, kind: str, *inputs: Input, dtypes: Sequence[DTypeLike], **options: object) -> list[Tensor]:
        """Adds an op with an output of each of these types."""
        tensors = [None if x is None else self._as_tensor(x, inputs) for x in inputs]
        # Exporters repeat an op for each of its readers, as they do with the mask of every attention layer.
        key = kind, repr(options), *(np.dtype(dtype) for dtype in dtypes), *map(_identity, tensors)
        if key not in self._results:
            outputs = [self._tensor((), dtype) for dtype in dtypes]
            self._add(Op(kind, tensors, outputs, Options(options), index=self.position))
            self._results[key] = outputs
        return [*self._results[key]]

    def reserve(self, *sizes: float) -> None:
        """Raises if a table of this shape, which a translator is about to compute, is beyond the limits."""
        self.graph.limits.check("max_memory_bytes", self._memory + 8 * math.prod(max(int(size), 1) for size in sizes))

    def placeholder(self, shape: Shape, dtype: DTypeLike) -> Tensor:
        """A tensor that the caller makes an op for, or an input of a loop's body."""
        return self._tensor(shape, dtype)

    @contextlib.contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        count, results, memory = len(self.graph.ops), dict(self._results), self._memory
        try:
            yield
        except Exception:
            del self.graph.ops[count:]
            self._results, self._memory = results, memory
            raise

    # Constants

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
        data = np.asarray(values, dtype)
        if data.dtype == np.float16 and data.ndim > 1:
            return self.packed(data)
        wanted = working_type(data.dtype)
        held = data if wanted == data.dtype else self.memo.get("widened", [data], lambda: data.astype(wanted))
        tensor = self._tensor(data.shape, wanted, held)
        if data.dtype.kind == "V" and wanted.itemsize == 1:
            self.four_bit.add(tensor)
        return tensor

    def sizes(self, values: ArrayLike, dtype: DTypeLike) -> Tensor:
        """A constant of integers that keeps the symbols among them, so that shaders can serve other sizes too."""
        return self._tensor((), dtype).hold_sizes(values)

    def packed(self, data: Array, quantization: Quantization | None = None) -> Tensor:
        weights = self._tensor(data.shape, np.float32)
        self.stored[weights] = self._tensor(data.shape, data.dtype, data, quantization)
        return weights

    def values(self, x: Tensor) -> Array | None:
        """None unless the tensor is a constant."""
        if x.data is None and (stored := self.stored.get(x)):
            x.data = self.op("DEQUANTIZE", stored, dtype=np.float32).data
        elif x.data is None and x in self.transposes:
            x.data = self.op("TRANSPOSE", self.transposes[x], [1, 0]).data
        return x.data

    def known(self, x: Tensor, what: str) -> Array:
        """The values of an input that decides which ops a node becomes."""
        if (values := self.values(x)) is None:
            raise OpError(f"expected {what} to be a constant or to follow from shapes, but it depends on data")
        return values

    def ints(self, x: Tensor | Sequence[int] | None, what: str) -> list[int]:
        """Of a setting that is an attribute in older opsets and an input in newer ones. Empty if it is left out."""
        if not isinstance(x, Tensor):
            return [*map(int, x or ())]
        values = self.known(x, what)
        return [*(ints(x) if values.dtype.kind == "i" else map(int, values.flat))]

    def made_by(self, kind: str, x: Tensor) -> list[Tensor]:
        """The inputs of the op that computes the tensor. Empty unless that is of this kind."""
        return self.makers[x].given_inputs if x in self.makers and self.makers[x].kind == kind else []

    # Arithmetic

    def add(self, x: Input, y: Input) -> Tensor:
        """With None for `y`, as for a bias that is left out, it gives `x`. So does `mul`."""
        return self._commutative("ADD", x, y, neutral=0)

    def sub(self, x: Input, y: Input) -> Tensor:
        return self.op("SUB", x, y)

    def mul(self, x: Input, y: Input) -> Tensor:
        return self._commutative("MUL", x, y, neutral=1)

    def div(self, x: Input, y: Input) -> Tensor:
        return self.op("DIV", x, y)

    def clip(self, x: Tensor, low: Input, high: Input) -> Tensor:
        x = x if low is None else self.op("MAXIMUM", x, low)
        return x if high is None else self.op("MINIMUM", x, high)

    def where(self, condition: Tensor, chosen: Input, otherwise: Input) -> Tensor:
        sides = [self._as_tensor(side, (chosen, otherwise)) for side in (chosen, otherwise)]
        return self.op("SELECT_V2", condition, *sides, dtype=sides[0].dtype)

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        return x if x.dtype == dtype else self.op("CAST", x, dtype=dtype)

    def reduce(self, kind: str, x: Tensor, axes: Iterable[int], keep: bool = True) -> Tensor:
        return self.op(kind, x, list(axes), keep_dims=keep)

    # Movement

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        if x.is_dynamic or not x.size:
            return self.op("RESHAPE", x, list(shape))
        if [*shape].count(-1) == 1 and all(shape):
            shape = [x.size // -math.prod(shape) if size == -1 else size for size in shape]
        if x.shape == tuple(shape):
            return x
        if inputs := self.made_by("RESHAPE", x):
            return self.reshape(inputs[0], shape)
        old, new = ([(math.prod(each[:i]), size) for i, size in enumerate(each)] for each in (x.shape, shape))
        return self._moved("RESHAPE", x, shape, {old.index(axis): new.index(axis) for axis in old if axis in new})

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        if list(axes) == list(range(len(x.shape))):
            return x
        if x in self.stored and isinstance(self.stored[x].quantization, BlockQuantization):
            self.transposes[y := self._tensor(x.shape[::-1], x.dtype)] = x
            return y
        return self._moved("TRANSPOSE", x, axes, {old: new for new, old in enumerate(axes)})

    def move_axis(self, x: Tensor, source: int, target: int) -> Tensor:
        rank = len(x.shape)
        axes = [axis for axis in range(rank) if axis != axis_of(source, rank)]
        axes.insert(axis_of(target, rank), source % rank)
        return self.transpose(x, axes)

    def channels_last(self, x: Tensor) -> Tensor:
        """The graph's convolutions and pools take channels last. Later passes cancel these transposes in pairs."""
        return self.move_axis(x, 1, -1)

    def channels_first(self, x: Tensor) -> Tensor:
        return self.move_axis(x, -1, 1)

    def along(self, vector: Tensor, axis: int, rank: int) -> Tensor:
        """Shaped to broadcast along one axis of a tensor of this rank."""
        return self.reshape(vector, [vector.size] + [1] * (rank - 1 - axis_of(axis, rank)) if vector.size != 1 else [])

    def expand(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x if x.shape == tuple(shape) else self.op("BROADCAST_TO", x, list(shape))

    def slice(self, x: Tensor, spans: Mapping[int, Span | range]) -> Tensor:
        """Takes these indices along some axes."""
        whole = [Span(0, size) for size in x.shape]
        taken = [*whole]
        for axis, span in spans.items():
            start, length, step = (span.start, len(span), span.step) if isinstance(span, range) else span
            taken[axis_of(axis, len(whole))] = Span(start if length else 0, length, step if length > 1 else 1)
        if taken == whole:
            return x
        if all(span.step == 1 for span in taken):
            return self.op("SLICE", x, [span.start for span in taken], [span.length for span in taken])
        to_the_start = sum((span.stop < 0) << axis for axis, span in enumerate(taken))
        bounds = zip(*((span.start, span.stop, span.step) for span in taken), strict=True)
        return self.strided_slice(x, *bounds, end_mask=to_the_start)

    def strided_slice(self, x: Tensor, *bounds: Input, end_mask: int) -> Tensor:
        return self.op("STRIDED_SLICE", x, *bounds, dtype=None, end_mask=end_mask, **_NO_MASKS)

    def item(self, x: Tensor, axis: int, index: Tensor | int) -> Tensor:
        """One position along an axis, without that axis."""
        axis = axis_of(axis, len(x.shape))
        if isinstance(index, Tensor):
            return self.gather(x, index, axis)
        return self.reshape(self.slice(x, {axis: range(index, index + 1)}), with_size(x.shape, axis))

    def split(self, x: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
        if sum(sizes) != x.shape[axis] or min(sizes) < 0:
            raise OpError(f"expected sizes that add up to {x.shape[axis]}, but got {list(sizes)}")
        return [self.slice(x, {axis: Span(sum(sizes[:i]), size)}) for i, size in enumerate(sizes)]

    def chunks(self, x: Tensor, axis: int, count: int) -> list[Tensor]:
        return self.split(x, axis, [x.shape[axis] // count] * count)

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        parts = [part for part in parts if part.size or part.is_dynamic] or parts
        return self.op("CONCATENATION", *parts, axis=axis) if parts[1:] else parts[0]

    def stack(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return self.concat([self.op("EXPAND_DIMS", part, [axis]) for part in parts], axis)

    def pad(self, x: Tensor, amounts: Sequence[Sequence[int]], fill: Tensor | float = 0) -> Tensor:
        """`amounts` has the sizes before and after each of the last axes. A negative one crops."""
        amounts = [(0, 0)] * (len(x.shape) - len(amounts)) + [*amounts]
        if np.any(added := np.maximum(amounts, 0).tolist()):
            x = self.op("PADV2", x, added, fill) if fill else self.op("PAD", x, added)
        kept = (Span.of(size, max(-a, 0), min(z, 0) or None, 1) for size, (a, z) in zip(x.shape, amounts, strict=True))
        return self.slice(x, dict(enumerate(kept)))

    def gather(self, x: Tensor, indices: Tensor | Array, axis: int, batch: int = 0) -> Tensor:
        """No index is negative."""
        indices = indices if isinstance(indices, Tensor) else self.constant(indices, np.int32)
        return self.op("GATHER", x, indices, axis=axis, batch_dims=batch)

    def arange(self, count: int, dtype: DTypeLike = np.int32) -> Tensor:
        return self.op("RANGE", self.constant(0, dtype), count, 1)

    def checked(self, x: Tensor, holds: Tensor, message: str) -> Tensor:
        """Gives `x`, and makes a run raise unless all of `holds`, which broadcasts to it, is true."""
        return self.op("Assert", x, self.expand(holds, x.shape), message=message)

    def _commutative(self, kind: str, x: Input, y: Input, neutral: int) -> Tensor:
        """A constant comes second, where the compiler's patterns look for a bias or a scale."""
        pair = (self._as_tensor(neutral if each is None else each, (x, y)) for each in (x, y))
        first, second = sorted(pair, key=lambda tensor: tensor.data is not None)
        is_neutral = second.data is not None and first.dtype == second.dtype and (second.data == neutral).all()
        keeps_shape = not second.shape or (
            not first.is_dynamic and broadcast([first.shape, second.shape]) == first.shape
        )
        return first if is_neutral and keeps_shape else self.op(kind, first, second)

    def _add(self, op: Op) -> None:
        kind, outputs = op.kind, op.outputs
        for position, tensor in enumerate(op.inputs):
            if tensor and tensor in self.stored and _reads_packed(op, position, self.stored[tensor]):
                op.inputs[position] = self.stored[tensor]
            elif tensor and kind != "SHAPE":
                self.values(tensor)
        infer_shapes(op)
        self._memory = count_memory(self.graph, self._memory, outputs)
        if is_constant(op):
            self._fold(op)
        elif not any(tensor.size or tensor.is_dynamic for tensor in outputs):
            for tensor in outputs:
                tensor.data = np.zeros(tensor.shape, tensor.dtype)
        else:
            self.graph.ops.append(op)
            self.makers.update(dict.fromkeys(outputs, op))
            self.graph.limits.check("max_ops", len(self.graph.ops))

    def _tensor(
        self, shape: Shape, dtype: DTypeLike, data: Array | None = None, quantization: Quantization | None = None
    ) -> Tensor:
        tensors = self.graph.tensors
        tensors.append(Tensor(len(tensors), "", shape, np.dtype(dtype), quantization, data))
        self.graph.limits.check("max_tensors", len(tensors))
        return tensors[-1]

    def _as_tensor(self, item: Input, inputs: Sequence[Input]) -> Tensor:
        if isinstance(item, Tensor):
            return item
        if isinstance(item, np.ndarray):
            return self.constant(item)
        dtype = np.dtype(np.int32) if isinstance(item, Sequence) else _first_type(inputs)
        return (
            self.sizes(np.array(item, object), dtype) if dtype.kind == "i" else self.constant(np.asarray(item, dtype))
        )

    def _moved(self, kind: str, x: Tensor, argument: Sequence[int], new_axes: dict[int, int]) -> Tensor:
        """Packed weights stay packed if the axis of their scales is one of `new_axes`."""
        stored = self.stored.get(x)
        quantization = stored.quantization if stored else None
        if quantization and quantization.per_channel and quantization.axis in new_axes:
            quantization = replace(quantization, axis=new_axes[quantization.axis])
        elif not stored or (quantization and len(quantization.scales) != 1):
            return self.op(kind, x, list(argument))
        return self.packed(self.known(self.op(kind, stored, list(argument)), "weights"), quantization)

    def _fold(self, op: Op) -> None:
        def compute() -> list[Array | None]:
            fold(op)
            return [tensor.data for tensor in op.outputs]

        operands = [tensor and (tensor.shape, tensor.quantization) for tensor in op.inputs]
        label = op.kind, repr(op.options), *operands, *(tensor.dtype for tensor in op.outputs)
        arrays = [tensor.data for tensor in op.given_inputs if tensor.data is not None]
        for tensor, data in zip(op.outputs, self.memo.get(label, arrays, compute), strict=True):
            assert data is not None
            tensor.data, tensor.is_dynamic = data, False
            tensor.shape = tensor.shape if tensor.shape == data.shape else data.shape


def _first_type(inputs: Sequence[Input]) -> np.dtype[Any]:
    return next((item.dtype for item in inputs if isinstance(item, Tensor)), np.dtype(np.float32))


def _reads_packed(op: Op, position: int, stored: Tensor) -> bool:
    takes_it = op.kind in ("FULLY_CONNECTED", "EMBEDDING_LOOKUP") or not isinstance(
        stored.quantization, BlockQuantization
    )
    return takes_it and position == weights_position(op)


def _identity(tensor: Tensor | None) -> Hashable:
    """Small constants are the same if their values are."""
    if tensor is None or tensor.data is None or tensor.size > SMALL:
        return tensor
    values = tensor.variants if tensor.follows_sizes else [tensor.data]
    return tensor.dtype, tensor.shape, tensor.quantization, *(each.tobytes() for each in values)
