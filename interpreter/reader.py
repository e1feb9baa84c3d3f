"""Flatbuffer to Model."""

import functools
import re
from typing import Any

import numpy as np
import tflite

from ..core.errors import ModelError
from ..core.quantization import Array, Quantization
from .graph import Graph, Model, Op, Options, Shape, Signature, Tensor


def _names(enum: type) -> dict[int, str]:
    return {number: name for name, number in vars(enum).items() if not name.startswith("_")}


_OP_NAMES = _names(tflite.BuiltinOperator)
_OPTION_TABLES = _names(tflite.BuiltinOptions)
_TYPE_NAMES = _names(tflite.TensorType)


def dtype_of(tensor_type: int) -> np.dtype[Any]:
    """The NumPy type for one of the schema's TensorTypes."""
    name = _TYPE_NAMES.get(tensor_type, f"number {tensor_type}")
    try:
        return np.dtype(name.lower())
    except TypeError:
        raise ModelError(f"tensors of type {name} are not supported") from None


def read_model(content: bytes) -> Model:
    if content[4:8] != b"TFL3":
        raise ModelError(f"expected a .tflite model, with 'TFL3' at byte 4, but found {content[4:8]!r}")
    root = tflite.Model.GetRootAs(content, 0)
    kinds = [_op_kind(code) for code in _each(root, "OperatorCodes")]
    return Model(
        subgraphs=[_graph(root, subgraph, kinds) for subgraph in _each(root, "Subgraphs")],
        signatures={entry.SignatureKey().decode(): _signature(entry) for entry in _each(root, "SignatureDefs")},
        metadata={entry.Name().decode(): _bytes(root, entry.Buffer()).tobytes() for entry in _each(root, "Metadata")},
    )


def _each(table: Any, vector: str) -> list[Any]:
    return [getattr(table, vector)(i) for i in range(getattr(table, vector + "Length")())]


def _numbers(vector: Any) -> tuple[Any, ...]:
    return () if isinstance(vector, int) else tuple(vector.tolist())  # the bindings give 0 for an absent vector


def _bytes(root: Any, buffer: int) -> Array:
    data = root.Buffers(buffer).DataAsNumpy()
    return np.empty(0, np.uint8) if isinstance(data, int) else data


def _op_kind(code: Any) -> str:
    number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
    if number == tflite.BuiltinOperator.CUSTOM:
        return str(code.CustomCode().decode())
    return _OP_NAMES.get(number, f"builtin op {number}")


def _signature(entry: Any) -> Signature:
    inputs, outputs = ({m.Name().decode(): m.TensorIndex() for m in _each(entry, end)} for end in ("Inputs", "Outputs"))
    return Signature(entry.SubgraphIndex(), inputs, outputs)


def _graph(root: Any, subgraph: Any, kinds: list[str]) -> Graph:
    tensors = [_tensor(root, index, table) for index, table in enumerate(_each(subgraph, "Tensors"))]
    ops = [
        Op(
            kind=kinds[table.OpcodeIndex()],
            inputs=[tensors[i] if i >= 0 else None for i in _numbers(table.InputsAsNumpy())],
            outputs=[tensors[i] for i in _numbers(table.OutputsAsNumpy())],
            options=_options(table),
            custom_options=bytes(_numbers(table.CustomOptionsAsNumpy())),
            index=index,
        )
        for index, table in enumerate(_each(subgraph, "Operators"))
    ]
    inputs, outputs = _numbers(subgraph.InputsAsNumpy()), _numbers(subgraph.OutputsAsNumpy())
    return Graph(tensors, ops, [tensors[i] for i in inputs], [tensors[i] for i in outputs])


def _tensor(root: Any, index: int, table: Any) -> Tensor:
    shape: Shape = _numbers(table.ShapeAsNumpy())
    dtype = dtype_of(table.Type())
    raw = _bytes(root, table.Buffer())
    return Tensor(
        index=index,
        name=(table.Name() or b"").decode(errors="replace"),
        shape=shape,
        dtype=dtype,
        quantization=_quantization(table.Quantization()) if dtype.kind in "iu" else None,
        data=raw.view(dtype).reshape(shape) if raw.size else None,
        shape_signature=_numbers(table.ShapeSignatureAsNumpy()) or shape,
        is_variable=table.IsVariable(),
    )


def _quantization(table: Any) -> Quantization | None:
    if table is None or not table.ScaleLength():
        return None
    return Quantization(_numbers(table.ScaleAsNumpy()), _numbers(table.ZeroPointAsNumpy()), table.QuantizedDimension())


def _options(op: Any) -> Options:
    table = op.BuiltinOptions()
    if table is None or not op.BuiltinOptionsType():
        return Options()
    reader = getattr(tflite, _OPTION_TABLES[op.BuiltinOptionsType()])()
    reader.Init(table.Bytes, table.Pos)
    return Options(
        (key, _numbers(getter(reader)) if is_vector else getter(reader))
        for key, getter, is_vector in _fields(type(reader))
    )


@functools.cache
def _fields(table: type) -> list[tuple[str, Any, bool]]:
    """Each field of a generated table class: its name in snake case, its getter, and whether it is a vector."""
    members = vars(table)
    helpers = re.compile(r"^_|^Init$|^GetRootAs|(BufferHasIdentifier|AsNumpy|Length|IsNone)$")
    return [
        (re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower(), members.get(name + "AsNumpy", get), name + "AsNumpy" in members)
        for name, get in members.items()
        if not helpers.search(name)
    ]
