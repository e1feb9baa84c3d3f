"""Walks an ONNX graph for given input shapes. Shape arithmetic folds on the way, so translators see plain numbers."""

import functools
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto

from ....core.errors import GlinferError, ModelError, OpError
from ...graph import Tensor, printable
from . import ops  # noqa: F401 (it fills the table of translators)
from .builder import Builder
from .registry import TAKE_DYNAMIC, TRANSLATORS, Node
from .tensors import Weights, declared_tensor, text, type_proto

#: A value is a tensor, a `TensorList`, or None for an input that is left out.
Names = ChainMap[str, Any]
#: What a translator runs into if a node lacks an input or an attribute, or has one of the wrong kind.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError)


@dataclass(frozen=True)
class Scope:
    """What the nodes of a graph or of a function's body refer to, besides tensors."""

    weights: Weights
    #: The version of each domain.
    opsets: Mapping[str, int]
    #: The file's own functions.
    functions: Mapping[str, FunctionProto]
    #: In a function's body, the attributes of the node that calls it.
    attributes: Mapping[str, AttributeProto]
    depth: int = 0

    def graph(self, graph: GraphProto, outer: Names, builder: Builder, *inputs: Tensor) -> list[Tensor]:
        """A nested graph may read the names of those around it."""
        names = outer.new_child({"": None})
        names.update((t.name, builder.constant(self.weights[t])) for t in graph.initializer)
        names.update(zip((entry.name for entry in inputs_of(graph)), inputs, strict=True))
        self._nested(builder)._nodes(graph.node, names, builder)
        return _look_up(names, (entry.name for entry in graph.output))

    def unsupported(self, nodes: Iterable[NodeProto]) -> Iterator[str]:
        """The kinds that have neither a translator nor a function body, in nested graphs too."""
        for node in nodes:
            schema: Any = self._schema(node)
            kind = kind_of(node.domain, node.op_type)
            has_body = schema and (schema.has_function or schema.has_context_dependent_function)
            if not (kind in TRANSLATORS or kind in self.functions or has_body):
                yield kind
            yield from self.unsupported(inner for attribute in node.attribute for inner in attribute.g.node)

    def _nested(self, builder: Builder, **changes: Any) -> "Scope":
        builder.graph.limits.check("max_nesting", self.depth)
        return replace(self, depth=self.depth + 1, **changes)

    def _nodes(self, nodes: Iterable[NodeProto], names: Names, builder: Builder) -> None:
        for position, node in enumerate(nodes):
            if self.depth == 1:
                builder.position = position
            try:
                outputs = self._node(node, names, builder)
            except GlinferError as error:
                raise type(error)(f"node {position} ({printable(node.op_type)}): {error}") from error.__cause__
            except _MALFORMED as error:
                raise ModelError(
                    f"node {position} ({printable(node.op_type)}): expected the inputs and attributes that ONNX "
                    f"defines for it, but they led to {printable(repr(error))}"
                ) from error
            for name, value in zip(node.output, outputs, strict=False):
                if name and value is not None:
                    names[name] = value
                if isinstance(value, Tensor):
                    value.name = value.name or text(name)

    def _node(self, node: NodeProto, names: Names, builder: Builder) -> Sequence[Any]:
        kind, schema, inputs = kind_of(node.domain, node.op_type), self._schema(node), _look_up(names, node.input)
        function = self.functions.get(kind)
        defaults = {name: each.default_value for name, each in schema.attributes.items()} if schema else {}
        defaults |= {attribute.name: attribute for attribute in function.attribute_proto} if function else {}
        attributes = {name: default for name, default in defaults.items() if default.type} | self._attributes(node)
        if kind in TRANSLATORS and not function:
            values = {name: self._value(attribute, names) for name, attribute in attributes.items()}
            view = Node(node.op_type, self.opsets[_domain(node.domain)], values, tuple(map(bool, node.output)))
            if kind not in TAKE_DYNAMIC and any(map(_is_dynamic, inputs)):
                raise OpError("expected inputs whose sizes follow from the model's inputs, but they depend on data")
            result = TRANSLATORS[kind](builder, view, *inputs)
            outputs = [result] if isinstance(result, Tensor) else result
            if any(
                _is_dynamic(output) and not output.shape_signature for output in outputs if isinstance(output, Tensor)
            ):
                self._infer_ranks(node, attributes, inputs, outputs)
            return outputs
        function = function or self._standard_body(node, attributes, inputs)
        local: Names = ChainMap(dict.fromkeys(["", *function.input]))
        local.update(zip(function.input, inputs, strict=False))
        inner = self._nested(builder, attributes=attributes, opsets={**self.opsets, **opsets_of(function)})
        inner._nodes(function.node, local, builder)
        return [local.get(name) for name in function.output]

    def _infer_ranks(
        self, node: NodeProto, attributes: Mapping[str, AttributeProto], inputs: Sequence[Any], outputs: Sequence[Any]
    ) -> None:
        """The graph's rules give no shape where a size depends on data, but later translators need the rank."""
        given = {name: tensor for name, tensor in zip(node.input, inputs, strict=True) if isinstance(tensor, Tensor)}
        types = {name: type_proto(tensor) for name, tensor in given.items()}
        data = {name: onnx.numpy_helper.from_array(t.data) for name, t in given.items() if t.data is not None}
        try:
            schema: Any = self._schema(node)
            inferred = onnx.shape_inference.infer_node_outputs(schema, _call(node, attributes), types, data)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise OpError(f"expected inputs that suit it, but {printable(str(error))}") from None
        for name, tensor in zip(node.output, outputs, strict=False):
            if _is_dynamic(tensor):
                declared = declared_tensor(onnx.ValueInfoProto(name=name, type=inferred.get(name)))
                if declared.is_dynamic:
                    raise OpError("expected a result of a known rank, but that depends on data")
                tensor.shape, tensor.shape_signature = declared.shape, declared.shape_signature

    def _schema(self, node: NodeProto) -> onnx.defs.OpSchema | None:
        key = text(node.op_type), self.opsets.get(_domain(node.domain), 0), _domain(node.domain)
        return onnx.defs.get_schema(*key) if 0 < key[1] < 1 << 31 and onnx.defs.has(*key) else None

    def _standard_body(
        self, node: NodeProto, attributes: Mapping[str, AttributeProto], inputs: Sequence[Tensor | None]
    ) -> FunctionProto:
        """The standard defines many ops in terms of simpler ones."""
        schema: Any = self._schema(node)
        if schema and schema.has_context_dependent_function:
            call = _call(node, attributes)
            types = [type_proto(tensor).SerializeToString() for tensor in inputs]
            version = max(schema.context_dependent_function_opset_versions)
            body = schema.get_context_dependent_function_with_opset_version(version, call.SerializeToString(), types)
        elif schema and schema.has_function:
            body = schema.get_function_with_opset_version(max(schema.function_opset_versions))
        else:
            raise OpError("it is not supported")
        if not body:
            raise OpError("the standard does not define it for these inputs and attributes")
        return FunctionProto.FromString(body)

    def _attributes(self, node: NodeProto) -> dict[str, AttributeProto]:
        own = {attribute.name: attribute for attribute in node.attribute if not attribute.ref_attr_name}
        passed = [attribute for attribute in node.attribute if attribute.ref_attr_name in self.attributes]
        return own | {attribute.name: self.attributes[attribute.ref_attr_name] for attribute in passed}

    def _value(self, attribute: AttributeProto, names: Names) -> Any:
        match attribute.type:
            case AttributeProto.GRAPH:
                return functools.partial(self.graph, attribute.g, names)
            case AttributeProto.TENSOR:
                return self.weights[attribute.t]
            case AttributeProto.STRING:
                return attribute.s.decode(errors="replace")
            case AttributeProto.STRINGS:
                return [text.decode(errors="replace") for text in attribute.strings]
        return onnx.helper.get_attribute_value(attribute)


def _is_dynamic(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_dynamic


def _call(node: NodeProto, attributes: Mapping[str, AttributeProto]) -> NodeProto:
    """The node with all its attributes spelled out."""
    call = NodeProto(op_type=node.op_type, input=node.input, output=node.output, attribute=attributes.values())
    for name, attribute in zip(attributes, call.attribute, strict=True):
        attribute.name = name
    return call


def inputs_of(graph: GraphProto) -> list[onnx.ValueInfoProto]:
    """Older files list their weights among the inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [entry for entry in graph.input if entry.name not in weights]


def opsets_of(owner: onnx.ModelProto | FunctionProto) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in owner.opset_import}


def kind_of(domain: str, op_type: str) -> str:
    return f"{text(domain)}.{text(op_type)}" if _domain(domain) else text(op_type)


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else text(name)


def _look_up(names: Names, wanted: Iterable[str]) -> list[Any]:
    try:
        return [names[name] for name in wanted]
    except KeyError as error:
        raise ModelError(f"the model is damaged: nothing has written '{printable(text(error.args[0]))}'") from None
