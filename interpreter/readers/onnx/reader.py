"""An ONNX file to a `ModelFile`. Its graph gets its ops only once the inputs' shapes are known."""

from collections import ChainMap
from collections.abc import Mapping

import numpy as np
import onnx

from ....core.errors import ModelError
from ...graph import Graph, ModelFile, Shape, Signature, Tensor, printable
from ...graph.limits import ModelLimits
from ...graph.passes.building import copy_ops
from ...graph.specialise import needed_ops
from .builder import Builder
from .memo import Memo
from .tensors import Weights, declared_tensor, text, working_type
from .translation import Scope, inputs_of, kind_of, opsets_of
from .wire import parse

_OLDEST_OPSET = 7


def read_onnx(content: bytes, limits: ModelLimits) -> ModelFile:
    file = parse(content)
    model, opsets = file.model, opsets_of(file.model)
    if not (opsets and model.graph.output):
        raise ModelError("the ONNX model is truncated or damaged: it names no opset, or no output")
    newest = onnx.defs.onnx_opset_version()
    if not _OLDEST_OPSET <= (opset := opsets.get("", newest)) <= newest:
        advice = ": upgrade the onnx package" * (opset > newest)
        raise ModelError(f"expected an ONNX opset from {_OLDEST_OPSET} to {newest}, but got {opset}{advice}")
    if model.graph.sparse_initializer:
        raise ModelError("expected dense weights, but got sparse ones")
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    limits.check("max_ops", len(nodes))
    limits.check("max_tensors", len(model.graph.initializer) + len(model.graph.input) + len(model.graph.output))
    functions = {kind_of(function.domain, function.name): function for function in model.functions}
    scope = Scope(Weights(file, limits), opsets, functions, {})
    if unsupported := sorted(set(scope.unsupported(nodes))):
        raise ModelError(f"the model uses ONNX ops that are not supported: {', '.join(map(printable, unsupported))}")

    graph = Graph([], [], [], [], limits=limits)
    graph.inputs = [graph.add_tensor(declared_tensor(entry)) for entry in inputs_of(model.graph)]
    graph.outputs = [graph.add_tensor(declared_tensor(entry)) for entry in model.graph.output]
    graph.translate = _Translator(scope, model.graph, graph.copy())
    inputs, outputs = ({tensor.name: tensor.index for tensor in end} for end in (graph.inputs, graph.outputs))
    metadata = {text(entry.key): text(entry.value).encode() for entry in model.metadata_props}
    return ModelFile([graph], {"serving_default": Signature(0, inputs, outputs)}, metadata)


class _Translator:
    def __init__(self, scope: Scope, source: onnx.GraphProto, declared: Graph) -> None:
        self._scope, self._source, self._declared = scope, source, declared
        self._memo = Memo()

    def __call__(self, input_shapes: Mapping[int, Shape]) -> Graph:
        graph = self._declared.copy()
        for tensor in graph.inputs:
            tensor.shape, tensor.is_dynamic = input_shapes.get(tensor.index, tensor.shape), False
        builder = Builder(graph, Memo(self._memo))
        inputs = [builder.cast(x, working_type(x.dtype)) if x.size else _empty(builder, x) for x in graph.inputs]
        with np.errstate(all="ignore"):
            results = self._scope.graph(self._source, ChainMap(), builder, *inputs)
        for position, result in enumerate(results):
            _make_output(builder, position, result)
        graph.ops, self._memo = needed_ops(graph.ops, graph.outputs), builder.memo
        return graph


def _empty(builder: Builder, like: Tensor) -> Tensor:
    """An input with no elements, as a decoder's cache is at first, is a constant."""
    return builder.constant(np.zeros(like.shape, like.dtype))


def _make_output(builder: Builder, position: int, result: object) -> None:
    """Puts the result at the index that the output was declared with. An input or an earlier output is copied."""
    graph, declared = builder.graph, builder.graph.outputs[position]
    if not isinstance(result, Tensor) or result.dtype != working_type(declared.dtype):
        got = result.dtype if isinstance(result, Tensor) else "no tensor"
        raise ModelError(f"expected {declared.dtype} for the output '{printable(declared.name)}', but got {got}")
    builder.values(result)
    result = builder.cast(result, declared.dtype)
    if result in graph.inputs or result in graph.outputs:
        source, result = result, graph.add_tensor(result, data=None)
        graph.ops += copy_ops(graph, source, result, builder.position)
    result.index, declared.index = declared.index, result.index
    result.name, result.shape_signature = declared.name, declared.shape_signature
    graph.tensors[declared.index] = declared
    graph.tensors[result.index] = graph.outputs[position] = result
