"""`glinfer.Model`: a model as a function, inside a pipeline or alone."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..core.errors import ArgumentError, OpError, StateError
from ..core.sizes import variants
from ..delegate.runtime.export import CompilerCheck, check_whole
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.gpu_delegate import GpuDelegate
from ..delegate.runtime.open_sizes import OpenSizes
from ..delegate.runtime.report import Report
from ..delegate.runtime.tensor_formats import quantised_input
from ..delegate.runtime.tensors.running import Recent
from ..delegate.runtime.tensors.tensor import is_on_gpu
from ..delegate.runtime.tensors.ties import QuantisedInput
from ..interpreter.entry import Entry
from ..interpreter.graph import CarriedState, Graph, Shape, Tensor, printable
from ..interpreter.partition import make_schedule
from ..interpreter.readers.input_pictures import picture_axes
from ..interpreter.readers.labels import read_labels
from ..interpreter.readers.metadata import label_file, named_metadata, tensor_metadata
from . import xp
from .array import TracedArray, traced
from .batches import scales_to_batch
from .dtypes import DType, as_numbers
from .inlining import inline, real_type
from .partitioned import PartitionedModel
from .pipeline import Pipeline
from .replay import MISSED, Replay
from .state import State, reset_all
from .structures import check_one_array
from .trace import active_trace, outside_trace

#: The graphs for this many sets of input shapes are kept.
_KEPT_GRAPHS = 16


class TensorInfo(NamedTuple):
    """An input or an output of a `Model`, as its file declares it."""

    name: str
    #: With -1 for a size that the file leaves open.
    shape: Shape
    #: Of the real values: float32 for a quantised tensor.
    dtype: DType


class NeedsCpu(OpError):
    """A pipeline runs only on the GPU, and this model cannot."""


class Model:
    """Call it with its inputs, in order or by name. It gives its only output, or a tuple.

    Arrays give arrays, and GpuTensors give GpuTensors with no wait, as do arrays in CUDA memory after a copy. Inside a
    pipeline it becomes part of the plan. `member` picks a model from a `.task` bundle. The other options are those of
    `GpuDelegate`. A pickled copy has the model's bytes, options and state, and settles a context of its own.

    A quantised input takes real values as floats, or stored values in its own integer type. Floats far beyond its real
    range raise, and so does a picture from `image_to_tensor` whose default range is not that one. An output whose size
    depends on data has its true size as an array. On the GPU it is padded, and its count follows the model's outputs.
    Some files leave the shape of a custom op's output empty.

    Several threads may call one model, and take turns. One with both state and ops on the CPU can be pickled only when
    it is new or reset.
    """

    _internal = ("structure",)

    #: The name, shape and type of each input, in order.
    inputs: tuple[TensorInfo, ...]
    #: The same for each output.
    outputs: tuple[TensorInfo, ...]

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes,
        *,
        member: str | None = None,
        signature: str | None = None,
        context: Context | None = None,
        **options: Any,
    ) -> None:
        self._entry = Entry(model, member, signature)
        self.inputs, self.outputs = (tuple(map(_info, ends)) for ends in (self._file.inputs, self._file.outputs))
        #: From the metadata: a pixel from 0 to 255 becomes (pixel - mean) / std. None if it does not say.
        self.mean, self.std = (part or None for part in self._input_metadata())
        self._pipeline = Pipeline(self._traced, context, **options)
        self._pipeline.sizes = OpenSizes([info.shape for info in self.inputs])
        self._graphs: Recent[Graph] = Recent(_KEPT_GRAPHS, lambda graph: None)
        self._states: dict[str, State] = {}
        self._partitioned: PartitionedModel | None = None
        #: The pipeline's, if the last call that succeeded was the pipeline's and nothing more.
        self._replay: Replay | None = None
        #: The quantised inputs, whose real ranges floats have to suit. None stands for any other.
        self._quantised = [quantised_input(tensor) for tensor in self._file.inputs]

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Runs the model. An input whose first axis is 1 also takes a batch, unless the model has state."""
        replay = None if named or active_trace() else self._replay
        if replay and (result := replay(inputs, named, None)) is not MISSED:
            return result
        ordered = self._in_order(inputs, named)
        for value, info in zip(ordered, self.inputs, strict=True):
            if isinstance(value, list | tuple):
                check_one_array(f"the input {printable(info.name)}", value)
        if active_trace():
            return self._traced(*ordered)
        values = tuple(
            value if is_on_gpu(value) else _checked_range(as_numbers(value), tensor, quantised)
            for value, tensor, quantised in zip(ordered, self._file.inputs, self._quantised, strict=True)
        )
        # Threads take turns, since they share an interpreter's tensors if the model has ops on the CPU.
        return self._pipeline.environment(*values).context.reserved(lambda _: self._run(values))

    @property
    def input_size(self) -> tuple[int, int] | None:
        """The height and width of the first input, if that is a picture and the file gives a size for it."""
        if not (axes := self._file.inputs and picture_axes(shape := self._file.inputs[0].shape)):
            return None
        # Converters write 1 in the place of an open size.
        is_unknown = any(self.inputs[0].shape[axis] == -1 and shape[axis] == 1 for axis in axes[:2])
        return None if is_unknown else (shape[axes[0]], shape[axes[1]])

    @functools.cached_property
    def labels(self) -> list[str] | None:
        """The names of the classes, by number, from the first output whose metadata has some."""
        if (content := label_file(self._entry)) is None:
            return None
        names = read_labels(content)
        return [names.get(number, "") for number in range(max(names, default=-1) + 1)]

    @property
    def metadata(self) -> dict[str, bytes]:
        """The file's metadata by name: ONNX's `metadata_props`, or TFLite's entries and what Ultralytics packs."""
        return named_metadata(self._entry)

    def structure(self, *shapes: Shape) -> tuple[Entry, Graph]:
        """The file, and its graph: for inputs of these shapes, or with none as it is declared."""
        return self._entry, self._graph(shapes) if shapes else self._file

    def report(self) -> Report:
        """Covers the calls outside pipelines."""
        return (self._partitioned.gpu if self._partitioned else self._pipeline).report()

    def reset(self) -> None:
        """Gives its variables and recurrent states their initial values again."""
        if active_trace() and self._partitioned:
            raise NeedsCpu("this model has ops on the CPU, so a pipeline cannot reset it: do that outside")
        self._close_partitioned()
        reset_all(self._states.values())

    def close(self) -> None:
        """Frees its weights and working memory on the GPU. Results that were given out stay valid."""
        self._replay = None
        self._pipeline.close()
        self._close_partitioned()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[bytes, dict[str, Any], dict[str, State]]:
        """The model's bytes go along, so the copy needs no file."""
        if self._partitioned and self._has_state():
            raise StateError(
                "a model with ops on the CPU cannot be pickled with its state: "
                "expected one that is new or reset(), but got one that has run"
            )
        return self._entry.content, {"signature": self._entry.signature, **self._pipeline.options}, self._states

    def __setstate__(self, parts: tuple[bytes, dict[str, Any], dict[str, State]]) -> None:
        content, options, states = parts
        Model.__init__(self, content, **options)
        self._states = states

    def _has_state(self) -> bool:
        tensors = (tensor for graph in self._entry.model.subgraphs for tensor in graph.tensors)
        return any(tensor.is_variable or tensor.dtype.hasobject for tensor in tensors)  # a resource is an object

    @property
    def _file(self) -> Graph:
        return self._entry.graph

    def _input_metadata(self) -> tuple[tuple[float, ...], ...]:
        return tensor_metadata(self._entry, 0, is_output=False)[:2] if self._file.inputs else ((), ())

    def _in_order(self, inputs: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        if not named and len(inputs) == len(self.inputs):
            return [*inputs]
        given = dict(enumerate(inputs)) | {self._entry.position(name): value for name, value in named.items()}
        if not len(inputs) + len(named) == len(given) == len(self.inputs) or max(given, default=-1) >= len(given):
            names = ", ".join(printable(info.name) for info in self.inputs)
            raise ArgumentError(f"expected each input once ({names}), but got {len(inputs)} and {[*named]}")
        return [given[position] for position in range(len(given))]

    def _expected(self, shapes: tuple[Shape, ...]) -> tuple[TensorInfo, ...]:
        """An input whose rank the file leaves open takes any shape."""
        ends = zip(self.inputs, self._file.inputs, shapes, strict=True)
        return tuple(info._replace(shape=shape) if tensor.is_dynamic else info for info, tensor, shape in ends)

    def _traced(self, *inputs: Any) -> Any:
        arrays = [traced(value) for value in inputs]
        shapes = tuple(array.shape for array in arrays)
        batch = _batch_size(self._expected(shapes), shapes)
        if batch and not self._scales_with_batch(shapes, batch):
            return _as_result(_item_by_item(xp.concat, self._inlined, arrays, batch))
        return _as_result(self._inlined(arrays))

    def _run(self, values: tuple[Any, ...]) -> Any:
        """The context is reserved."""
        self._replay = None
        if any(map(is_on_gpu, values)):
            self._return_states()
            result = self._pipeline.run(values, {}, None)
        else:
            result = _as_result(self._run_on_arrays(values))
        if not self._partitioned and all(map(_needs_no_check, values, self._file.inputs)):
            self._replay = self._pipeline.replay
        return result

    def _run_on_arrays(self, arrays: Sequence[Any]) -> list[Any]:
        """Gives the outputs in their declared types, such as int64, which the GPU narrows. None is padded."""
        shapes = tuple(array.shape for array in arrays)
        batch = _batch_size(self._expected(shapes), shapes)
        needs_host = batch and (self._partitioned or self._graph(_first_items(shapes)).counts)
        if batch and needs_host and not self._scales_with_batch(shapes, batch):
            return _item_by_item(np.concatenate, self._run_on_arrays, arrays, batch)
        if self._partitioned:
            return self._partitioned.run(arrays)
        try:
            if not all(array.size for array in arrays):  # as a decoder's cache is at first
                raise NeedsCpu("a pipeline takes no empty arrays")
            result = self._pipeline.run((*arrays,), {}, None, on_host=True)
        except NeedsCpu:
            gpu = GpuDelegate(self._pipeline.context, **self._pipeline.options)
            self._partitioned = PartitionedModel(self._entry, gpu, self._state_for)
            return self._run_on_arrays(arrays)
        outputs = [*result] if isinstance(result, tuple) else [result]
        if [array.dtype for array in outputs] != [info.dtype for info in self.outputs]:
            self._pipeline.replay = None  # it would neither widen the outputs nor cut them to their counts
        if len(outputs) > len(self.outputs):
            outputs = _unpadded(self._graph(shapes), outputs)
        return [array.astype(info.dtype, copy=False) for array, info in zip(outputs, self.outputs, strict=False)]

    def _scales_with_batch(self, shapes: tuple[Shape, ...], batch: int) -> bool:
        """Whether the model can be resized to a batch that its file does not foresee."""
        one = self._graph(items := _first_items(shapes))
        if one.states or self._has_state():
            raise ArgumentError(f"a model with state takes no batch: expected the shapes {items}, but got {shapes}")
        try:
            return scales_to_batch(one, self._graph(shapes), batch)
        except OpError:
            return False

    def _inlined(self, arrays: list[TracedArray]) -> list[TracedArray]:
        trace, graph = active_trace(), self._graph(tuple(array.shape for array in arrays))
        assert trace
        try:
            check_whole(make_schedule(self._entry.subgraph, graph, CompilerCheck(trace.settings)))
        except OpError as error:
            raise NeedsCpu(f"{error}\nCall the model on NumPy arrays, outside a pipeline.") from None
        with outside_trace():
            self._return_states()
            states = {state.key: self._state_for(state) for state in graph.states}
        return inline(trace, graph, arrays, states)

    def _state_for(self, state: CarriedState) -> State:
        if state.key not in self._states:
            initial = state.variable.value if state.variable else None
            values = np.zeros(state.before.shape) if initial is None else state.before.real_values(initial)
            self._states[state.key] = State(values.astype(real_type(state.before)))
        return self._states[state.key]

    def _graph(self, shapes: tuple[Shape, ...]) -> Graph:
        return self._graphs.get(
            tuple(tuple(map(variants, shape)) for shape in shapes), lambda: self._entry.graph_for_delegate(shapes)
        )

    def _return_states(self) -> None:
        if partitioned := self._partitioned:
            partitioned.gpu.context.reserved(lambda _: partitioned.return_states())

    def _close_partitioned(self) -> None:
        if partitioned := self._partitioned:
            self._partitioned = None
            partitioned.gpu.close()


def _first_items(shapes: tuple[Shape, ...]) -> tuple[Shape, ...]:
    return tuple((1, *shape[1:]) for shape in shapes)


def _unpadded(graph: Graph, arrays: list[Any]) -> list[Any]:
    """The graph's outputs, each cut to its count if it has one."""
    values = dict(zip(graph.outputs, arrays, strict=True))
    for tensor, (axis, count) in graph.counts.items():
        values[tensor] = values[tensor].take(range(int(values[count])), axis)
    return [values[tensor] for tensor in graph.outputs]


def _as_result(outputs: list[Any]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _item_by_item(concat: Any, run: Callable[[list[Any]], list[Any]], arrays: Sequence[Any], batch: int) -> list[Any]:
    """An output whose first axis is not the batch gets one."""
    runs = [run([array[i : i + 1] for array in arrays]) for i in range(batch)]
    for items in zip(*runs, strict=True):
        if len(shapes := {y.shape for y in items}) > 1:
            raise ArgumentError(
                f"expected a batch whose results have one shape, but got {sorted(shapes)}: pass each item"
            )
    return [concat([y if y.shape[:1] == (1,) else y[None] for y in items]) for items in zip(*runs, strict=True)]


def _info(tensor: Tensor) -> TensorInfo:
    dtype = np.dtype(np.float32) if tensor.quantization else tensor.dtype
    return TensorInfo(tensor.name, tensor.shape_signature or tensor.shape, dtype)


@functools.lru_cache(maxsize=64)
def _batch_size(inputs: tuple[TensorInfo, ...], shapes: tuple[Shape, ...]) -> int | None:
    """None if the model takes these shapes as they are, and else the size of the first axis where it expects 1."""

    def fits(expected: Shape, shape: Shape) -> bool:
        return len(expected) == len(shape) and all(size in (-1, got) for size, got in zip(expected, shape, strict=True))

    pairs = [*zip(inputs, shapes, strict=True)]
    if not (misfits := [(info, shape) for info, shape in pairs if not fits(info.shape, shape)]):
        return None
    first = misfits[0][1][:1]
    if first and all(info.shape[:1] == (1,) and fits(first + info.shape[1:], shape) for info, shape in pairs):
        return first[0]
    info, shape = misfits[0]
    raise ArgumentError(f"expected the shape {info.shape} for the input {printable(info.name)}, but got {shape}")


def _needs_no_check(value: Any, tensor: Tensor) -> bool:
    return is_on_gpu(value) or bool(value.dtype == tensor.dtype)


def _checked_range(values: Any, tensor: Tensor, quantised: QuantisedInput | None) -> Any:
    """A cast to the input's type would wrap an integer that does not fit, and saturate floats on another scale."""
    if quantised and values.dtype.kind == "f":
        quantised.check_values(values)
    are_integers = {values.dtype.kind, tensor.dtype.kind} <= {"i", "u"} and not tensor.quantization
    if are_integers and not np.can_cast(values.dtype, tensor.dtype) and (values.astype(tensor.dtype) != values).any():
        raise ArgumentError(
            f"expected integers that fit {tensor.dtype} for the input {printable(tensor.name)}, "
            f"but got {values.min()} to {values.max()}"
        )
    return values
