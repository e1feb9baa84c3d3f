"""Flatbuffer to ModelFile. What comes out is well formed: every index is in range and every tensor has one source.

The tensor indices of signatures are the exception: see `Signature`.

What is not supported is refused only if an op uses it. If another of the model's signatures can run, the refusal waits
until the subgraph with that op is allocated.
"""

import math
import struct
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ....core.arrays import Array
from ....core.errors import ModelError
from ....core.quantization import Quantization
from ...graph import Graph, ModelFile, Op, Options, Shape, Signature, Tensor
from ...graph.limits import ModelLimits
from ...graph.structure import check_dataflow, link_subgraphs, link_variables, spread_reasons
from .blockwise import check_readers, read_blockwise
from .constants import decode, decode_strings, read_sparsity
from .flatbuffer import Source, Table
from .schema import OP_NAMES, NotSupported, check_type, dtype_of, options_table, read_options, type_name
from .slots import BUFFER, CODE, MODEL, OPERATOR, QUANTIZATION, SIGNATURE, SUBGRAPH, TENSOR

Item = TypeVar("Item")


_NOTHING = np.empty(0, np.uint8)
_NEWER_QUANTIZATION = {1: "custom", 3: "multi-axis"}
_BLOCKWISE = 2
#: The slot of a field of FullyConnectedOptions that is newer than our schema.
_QUANT_SPEC = 5


def read_model(content: bytes, limits: ModelLimits | None = None) -> ModelFile:
    if content[4:8] != b"TFL3":
        raise ModelError(f"expected a .tflite model, with 'TFL3' at byte 4, but found {content[4:8]!r}")
    try:
        return _Reader(content, limits or ModelLimits()).read()
    except struct.error:
        raise ModelError(f"the model is truncated or damaged: it points outside its {len(content):,} bytes") from None


class _Reader:
    def __init__(self, content: bytes, limits: ModelLimits) -> None:
        self._root = Table(Source(content), 0)
        self._limits = limits
        self._codes = self._root.tables(MODEL.operator_codes)
        self._kinds: dict[int, str] = {}
        self._buffers = [buffer_data(table) for table in self._root.tables(MODEL.buffers)]
        self._constant_bytes = 0
        #: Signatures share their weights, which are then unpacked once.
        self._decoded: dict[tuple[int, str, Shape], Array] = {}

    def read(self) -> ModelFile:
        root = self._root
        if (version := root.number(MODEL.version)) != 3:
            raise ModelError(f"expected version 3 of the schema, but got {version}")
        if not (tables := root.tables(MODEL.subgraphs)):
            raise ModelError("expected at least one subgraph, but the model has none")
        self._limits.check("max_ops", sum(table.length(SUBGRAPH.operators) for table in tables))
        self._limits.check("max_tensors", sum(table.length(SUBGRAPH.tensors) for table in tables))
        graphs = [self._graph(table) for table in tables]
        link_subgraphs(graphs)
        spread_reasons(graphs)
        link_variables(graphs)
        signatures = {table.text(SIGNATURE.key): _signature(table, graphs) for table in root.tables(MODEL.signatures)}
        if graphs[0].unsupported_reason and all(
            graphs[signature.subgraph].unsupported_reason for signature in signatures.values()
        ):
            raise ModelError(graphs[0].unsupported_reason)
        return ModelFile(graphs, signatures, dict(map(self._metadata, root.tables(MODEL.metadata))))

    def _metadata(self, table: Table) -> tuple[str, bytes]:
        data = _pick(self._buffers, table.number(1), "buffer")
        table.source.spend(data.size)
        return table.text(0), data.tobytes()

    def _graph(self, table: Table) -> Graph:
        graph = Graph([], [], [], [], limits=self._limits)
        tensors = graph.tensors
        entries = table.tables(SUBGRAPH.tensors)
        for entry in entries:
            self._add_tensor(graph, entry)
        for tensor, entry in zip(tensors, entries, strict=True):
            _add_blockwise(graph, tensor, entry)
        graph.inputs = [_pick(tensors, index, "tensor") for index in table.numbers(SUBGRAPH.inputs)]
        graph.outputs = [_pick(tensors, index, "tensor") for index in table.numbers(SUBGRAPH.outputs)]
        try:
            graph.ops = [self._op(i, entry, tensors) for i, entry in enumerate(table.tables(SUBGRAPH.operators))]
            _check_supported(graph)
            check_readers(graph)
        except NotSupported as reason:
            graph.ops, graph.unsupported_reason = [], str(reason)
        else:
            check_dataflow(graph)
        return graph

    def _add_tensor(self, graph: Graph, table: Table) -> None:
        shape, signature = table.numbers(TENSOR.shape), table.numbers(TENSOR.shape_signature)
        kind = type_name(table.number(TENSOR.type, "b"))
        graph.tensors.append(tensor := Tensor(len(graph.tensors), table.text(TENSOR.name), shape, dtype_of(kind)))
        tensor.shape_signature = signature if len(signature) == len(shape) else shape
        try:
            self._limits.check("max_rank", len(shape))
            if min(shape, default=0) < 0:
                raise ModelError(f"expected sizes of 0 or more, but got {list(shape)}")
        except ModelError as error:
            raise ModelError(f"{tensor}: {error}") from None
        try:
            self._load(tensor, table, kind)
        except ModelError as error:
            graph.unreadable[tensor.index] = f"{tensor}: {error}"

    def _load(self, tensor: Tensor, table: Table, kind: str) -> None:
        if table.number(TENSOR.external):
            raise ModelError("weights in external buffers are not supported")
        buffer = table.number(TENSOR.buffer)
        raw = _pick(self._buffers, buffer, "buffer") if buffer else _NOTHING
        if kind == "STRING":
            if raw.size:
                table.source.spend(raw.size)
                self._count_constant(tensor)
                tensor.data = decode_strings(tensor, raw)
            return
        check_type(kind)
        if parameters := table.table(TENSOR.quantization):
            tensor.quantization = _quantization(tensor, parameters)
        if sparsity := table.table(TENSOR.sparsity):
            tensor.sparsity = read_sparsity(sparsity)
        if raw.size or sparsity:
            key = buffer, kind, tensor.shape
            self._count_constant(tensor)
            known = None if sparsity else self._decoded.get(key)
            tensor.data = decode(tensor, raw, kind == "INT4") if known is None else known
            if not sparsity:
                self._decoded[key] = tensor.data
        elif kind == "INT4":
            raise ModelError("type INT4 is supported for constants only")
        tensor.is_variable = bool(table.number(TENSOR.is_variable, "B"))

    def _count_constant(self, tensor: Tensor) -> None:
        self._limits.check("max_memory_bytes", self._constant_bytes + tensor.extent)
        self._constant_bytes += tensor.extent

    def _op(self, index: int, table: Table, tensors: list[Tensor]) -> Op:
        if (code := table.number(OPERATOR.code)) not in self._kinds:
            self._kinds[code] = _op_kind(_pick(self._codes, code, "operator code"))
        kind = self._kinds[code]
        if kind == "FULLY_CONNECTED" and (options := _options_of(kind, table)) and options.has(_QUANT_SPEC):
            raise NotSupported("FULLY_CONNECTED with a quant_spec is not supported")
        return Op(
            kind,
            [None if i == -1 else _pick(tensors, i, "tensor") for i in table.numbers(OPERATOR.inputs)],
            [_pick(tensors, i, "tensor") for i in table.numbers(OPERATOR.outputs)],
            builtin_options(kind, table),
            custom_options(table),
            index,
            intermediates=tuple(
                _pick(tensors, i, "tensor").quantization for i in table.numbers(OPERATOR.intermediates)
            ),
        )


def _pick(items: Sequence[Item], index: int, what: str) -> Item:
    if not 0 <= index < len(items):
        raise ModelError(f"the model is damaged: it refers to {what} {index}, but has {len(items)}")
    return items[index]


def _check_supported(graph: Graph) -> None:
    """Strings may be inputs and outputs, as long as no op touches them."""
    strings = {tensor for tensor in graph.tensors if tensor.dtype.kind == "S"}
    if not (graph.unreadable or strings):
        return
    operands = [tensor for op in graph.ops for tensor in (*op.given_inputs, *op.outputs)]
    for tensor in operands:
        if tensor in strings:
            raise NotSupported(f"{tensor}: ops on tensors of type STRING are not supported")
    for tensor in operands + graph.outputs:
        if tensor.index in graph.unreadable:
            raise NotSupported(graph.unreadable[tensor.index])


def buffer_data(table: Table) -> Array:
    # Models past flatbuffers' 2 GiB keep their weights after the flatbuffer. An offset of 1 is a placeholder.
    if (offset := table.number(BUFFER.offset, "Q")) > 1:
        return table.source.array("u1", offset, table.number(BUFFER.size, "Q"))
    return table.array(BUFFER.data) if table.has(BUFFER.data) else _NOTHING


def builtin_code(code: Table) -> int:
    return max(code.number(CODE.builtin_code), code.number(CODE.deprecated_builtin_code, "b"))


def _op_kind(code: Table) -> str:
    number = builtin_code(code)
    if number not in OP_NAMES:
        raise NotSupported(
            f"builtin op {number} is not supported: the schema that glinfer reads ends at {max(OP_NAMES)}"
        )
    if OP_NAMES[number] != "CUSTOM":
        return OP_NAMES[number]
    name = code.text(CODE.custom_code)
    if name == "edgetpu-custom-op":
        raise NotSupported("the model is compiled for an Edge TPU: use the .tflite file that it was compiled from")
    if name in OP_NAMES.values():
        raise NotSupported(f"a custom op has the name of the builtin {name}")
    return name


def builtin_options(kind: str, op: Table) -> Options:
    expected, table = options_table(kind), _options_of(kind, op)
    return read_options(expected[0], table) if expected and table else Options()


def _options_of(kind: str, op: Table) -> Table | None:
    """As in TFLite, a table of another op's type counts as none."""
    if not (expected := options_table(kind)):
        return None
    _, union, number = expected
    slot = OPERATOR.options2_type if union else OPERATOR.options_type
    return op.table(slot + 1) if op.number(slot, "B") == number else None


def custom_options(op: Table) -> bytes:
    if (offset := op.number(OPERATOR.custom_offset, "Q")) > 1:
        op.source.spend(size := op.number(OPERATOR.custom_size, "Q"))
        return op.source.array("u1", offset, size).tobytes()
    return op.blob(OPERATOR.custom_options)


def _add_blockwise(graph: Graph, tensor: Tensor, table: Table) -> None:
    parameters = table.table(TENSOR.quantization)
    if parameters and parameters.number(QUANTIZATION.details_type, "B") == _BLOCKWISE:
        try:
            if not (details := parameters.table(QUANTIZATION.details)):
                raise ModelError("expected the parameters of its blockwise quantisation, but they are missing")
            tensor.quantization = read_blockwise(graph, tensor, details)
        except ModelError as error:
            tensor.data = None
            graph.unreadable.setdefault(tensor.index, f"{tensor}: {error}")


def _quantization(tensor: Tensor, table: Table) -> Quantization | None:
    if (details := table.number(QUANTIZATION.details_type, "B")) == _BLOCKWISE:
        return None  # its scales may be a later tensor
    if details:
        raise ModelError(f"{_NEWER_QUANTIZATION.get(details, f'kind {details} of')} quantisation is not supported")
    scales = table.numbers(QUANTIZATION.scale, "f")
    if tensor.dtype.kind not in "iu" or scales in ((), (0,)):  # converters write a scale of 0 for "none"
        return None
    if not all(0 <= scale < math.inf for scale in scales):
        raise ModelError(f"expected finite scales of 0 or more, but got {list(scales[:8])}")
    zero_points = table.numbers(QUANTIZATION.zero_point, "q") or (0,)
    if len(zero_points) == 1:
        zero_points *= len(scales)
    # Early converters gave a bias the axis of its filter.
    axis = table.number(QUANTIZATION.axis) if len(tensor.shape) > 1 else 0
    if len(scales) > 1 and (axis < 0 or tensor.shape[axis : axis + 1] != (len(scales),)):
        raise ModelError(
            f"expected a scale for each index on axis {axis} of {list(tensor.shape)}, but got {len(scales)}"
        )
    if len(zero_points) != len(scales) or max(map(abs, zero_points)) >> 31:
        raise ModelError(f"expected {len(scales)} zero points of 32 bits, but got {list(zero_points[:8])}")
    return Quantization(scales, zero_points, axis)


def _signature(table: Table, graphs: list[Graph]) -> Signature:
    subgraph = table.number(SIGNATURE.subgraph)
    _pick(graphs, subgraph, "subgraph")
    ends = (table.tables(slot) for slot in (SIGNATURE.inputs, SIGNATURE.outputs))
    return Signature(subgraph, *(dict(sorted((entry.text(0), entry.number(1)) for entry in end)) for end in ends))
