"""An ONNX file to a `ModelFile`. Its graph gets its ops only once the inputs' shapes are known."""

import functools
from collections import ChainMap
from collections.abc import Mapping

import onnx
from google.protobuf.message import DecodeError

from ....core.errors import ModelError
from ...graph import Graph, ModelFile, Shape, Signature, Tensor, printable
from ...graph.limits import ModelLimits
from .builder import Builder
from .tensors import Weights, declared_tensor
from .translation import Scope, inputs_of, kind_of, opsets_of

_OLDEST_OPSET = 7


def read_onnx(content: bytes, limits: ModelLimits) -> ModelFile:
    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError as error:
        raise ModelError("the ONNX model is truncated or damaged") from error
    functions = {kind_of(function.domain, function.name): function for function in model.functions}
    scope = Scope(Weights(), opsets_of(model), functions, {})
    if (opset := scope.opsets.get("", _OLDEST_OPSET)) < _OLDEST_OPSET:
        raise ModelError(f"expected ONNX opset {_OLDEST_OPSET} or later, but got {opset}")
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    limits.check("max_ops", len(nodes))
    if unsupported := sorted(set(scope.unsupported(nodes))):
        raise ModelError(f"the model uses ONNX ops that are not supported: {', '.join(map(printable, unsupported))}")

    graph = Graph([], [], [], [], limits=limits)
    graph.inputs = [graph.add_tensor(declared_tensor(entry)) for entry in inputs_of(model.graph)]
    graph.outputs = [graph.add_tensor(declared_tensor(entry)) for entry in model.graph.output]
    graph.translate = functools.partial(_translate, scope, model.graph, graph.copy())
    inputs, outputs = ({tensor.name: tensor.index for tensor in end} for end in (graph.inputs, graph.outputs))
    metadata = {entry.key: entry.value.encode() for entry in model.metadata_props}
    return ModelFile([graph], {"serving_default": Signature(0, inputs, outputs)}, metadata)


def _translate(scope: Scope, source: onnx.GraphProto, declared: Graph, input_shapes: Mapping[int, Shape]) -> Graph:
    graph = declared.copy()
    for index, shape in input_shapes.items():
        graph.tensors[index].shape = shape
    builder = Builder(graph)
    results = scope.graph(source, ChainMap(), builder, *graph.inputs)
    for position, result in enumerate(results):
        _make_output(builder, position, result)
    return graph


def _make_output(builder: Builder, position: int, result: Tensor) -> None:
    """Puts the result at the index that the output was declared with. An input or an earlier output is copied."""
    graph, declared = builder.graph, builder.graph.outputs[position]
    result = builder.cast(result, declared.dtype)
    if result in graph.inputs or result in graph.outputs:
        result = builder.op("RESHAPE", result, builder.op("SHAPE", result, dtype="int32"))
    result.index, declared.index = declared.index, result.index
    result.name, result.shape_signature = declared.name, declared.shape_signature
    graph.tensors[declared.index] = declared
    graph.tensors[result.index] = graph.outputs[position] = result
