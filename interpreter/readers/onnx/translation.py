"""Walks an ONNX graph for given input shapes. Shape arithmetic folds on the way, so translators see plain numbers."""

import functools
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto

from ....core.errors import ModelError, OpError
from ...graph import Tensor, printable
from . import ops  # noqa: F401 (it fills the table of translators)
from .builder import Builder
from .registry import TRANSLATORS, Node
from .tensors import Weights, type_proto

Names = ChainMap[str, Tensor | None]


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
        names.update((t.name, builder.constant(self.weights[t], name=t.name)) for t in graph.initializer)
        names.update(zip((entry.name for entry in inputs_of(graph)), inputs, strict=True))
        self._nested(builder)._nodes(graph.node, names, builder)
        return [tensor for tensor in _look_up(names, (entry.name for entry in graph.output)) if tensor]

    def unsupported(self, nodes: Iterable[NodeProto]) -> Iterator[str]:
        """The kinds that have neither a translator nor a function body, in nested graphs too."""
        for node in nodes:
            schema, kind = self._schema(node), kind_of(node.domain, node.op_type)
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
            except OpError as error:
                raise type(error)(f"node {position} ({printable(node.op_type)}): {error}") from None
            for name, tensor in zip(node.output, outputs, strict=False):
                if name and tensor:
                    names[name], tensor.name = tensor, tensor.name or name

    def _node(self, node: NodeProto, names: Names, builder: Builder) -> Sequence[Tensor | None]:
        kind, schema, inputs = kind_of(node.domain, node.op_type), self._schema(node), _look_up(names, node.input)
        function = self.functions.get(kind)
        defaults = {name: each.default_value for name, each in schema.attributes.items()} if schema else {}
        defaults |= {attribute.name: attribute for attribute in function.attribute_proto} if function else {}
        attributes = {name: default for name, default in defaults.items() if default.type} | self._attributes(node)
        if kind in TRANSLATORS and not function:
            values = {name: self._value(attribute, names) for name, attribute in attributes.items()}
            view = Node(node.op_type, self.opsets[_domain(node.domain)], values, tuple(map(bool, node.output)))
            outputs = TRANSLATORS[kind](builder, view, *inputs)
            return [outputs] if isinstance(outputs, Tensor) else outputs
        function = function or self._standard_body(node, attributes, inputs)
        local: Names = ChainMap(dict.fromkeys(["", *function.input]))
        local.update(zip(function.input, inputs, strict=False))
        inner = self._nested(builder, attributes=attributes, opsets={**self.opsets, **opsets_of(function)})
        inner._nodes(function.node, local, builder)
        return [local.get(name) for name in function.output]

    def _schema(self, node: NodeProto) -> onnx.defs.OpSchema | None:
        version, domain = self.opsets.get(_domain(node.domain), 0), _domain(node.domain)
        is_standard = onnx.defs.has(node.op_type, version, domain)
        return onnx.defs.get_schema(node.op_type, version, domain) if is_standard else None

    def _standard_body(
        self, node: NodeProto, attributes: Mapping[str, AttributeProto], inputs: Sequence[Tensor | None]
    ) -> FunctionProto:
        """The standard defines many ops in terms of simpler ones."""
        schema: Any = self._schema(node)
        if schema and schema.has_context_dependent_function:
            call = NodeProto(op_type=node.op_type, input=node.input, output=node.output, attribute=attributes.values())
            types = [type_proto(tensor).SerializeToString() for tensor in inputs]
            version = max(schema.context_dependent_function_opset_versions)
            body = schema.get_context_dependent_function_with_opset_version(version, call.SerializeToString(), types)
        elif schema and schema.has_function:
            body = schema.get_function_with_opset_version(max(schema.function_opset_versions))
        else:
            raise OpError("it is not supported")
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


def inputs_of(graph: GraphProto) -> list[onnx.ValueInfoProto]:
    """Older files list their weights among the inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [entry for entry in graph.input if entry.name not in weights]


def opsets_of(owner: onnx.ModelProto | FunctionProto) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in owner.opset_import}


def kind_of(domain: str, op_type: str) -> str:
    return f"{domain}.{op_type}" if _domain(domain) else op_type


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _look_up(names: Names, wanted: Iterable[str]) -> list[Tensor | None]:
    try:
        return [names[name] for name in wanted]
    except KeyError as error:
        raise ModelError(f"the model is damaged: nothing has written '{printable(error.args[0])}'") from None
