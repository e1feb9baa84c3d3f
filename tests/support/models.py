"""Builds tiny `.tflite` models.

    m = ModelBuilder()
    x = m.add(f(1, 8, 8, 3))
    y = m.op("CONV_2D", x, w(4, 3, 3, 3), w(4), stride=2, activation="RELU")
    content = m.build(m.op("ADD", y, 1.0))
    inputs = m.draw_inputs()

An op's inputs are earlier tensors, `Operand`s, None, or plain values, which become constants. Its options have the
schema's names in snake case, with the short forms of `_expand`.
"""

import contextlib
import re

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from glinfer import GlinferError
from glinfer.core.quantization import Quantization
from glinfer.interpreter.graph import ACTIVATIONS, Graph, Op, Options, Tensor
from glinfer.interpreter.graph.ops import infer_shapes
from glinfer.interpreter.readers.tflite.schema import options_table

from .operands import BOOL, F32, I32, I64, RESOURCE, Operand, Type, given

SAME, VALID = 0, 1

_COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
#: An op's outputs have the type of its first input, but for these.
_OUTPUT_TYPES = {
    **dict.fromkeys(_COMPARISONS, BOOL),
    **dict.fromkeys(("ARG_MAX", "ARG_MIN", "SHAPE", "RANK", "BUCKETIZE"), I32),
    **dict.fromkeys(("DEQUANTIZE", "COMPLEX_ABS", "REAL", "IMAG", "READ_VARIABLE"), F32),
    **dict.fromkeys(("ASSIGN_VARIABLE", "CALL_ONCE"), ()),
    "RFFT2D": Type("complex64"),
    "VAR_HANDLE": RESOURCE,
    "WHERE": I64,
}
_TYPED_BY_INPUT = {
    **dict.fromkeys(("SPLIT", "SELECT", "SELECT_V2", "FILL", "SCATTER_ND", "EMBEDDING_LOOKUP"), 1),
    **dict.fromkeys(("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE", "ONE_HOT", "SPARSE_TO_DENSE"), 2),
}


def type_of(tensor):
    return RESOURCE if tensor.dtype.hasobject else Type(tensor.dtype.name, tensor.quantization)


class ModelBuilder:
    """Builds the first subgraph, and holds the others."""

    def __init__(self, seed=0, family=None):
        self.rng = np.random.default_rng(seed)
        self.graph = Graph([], [], [], [])
        self._family = family or []
        self.index = len(self._family)
        self._family.append(self)
        self._inputs = []
        self._constants = {}
        self._blocks = {}
        self._intermediates = {}
        self._signature = None

    def subgraph(self):
        """Another subgraph of the same model. End it with `returns`, and name it to an op by its `index`."""
        return ModelBuilder(self.rng, self._family)

    def add(self, operand, name=None, open_axes=()):
        """Adds an input, a constant or a state. `open_axes` are -1 in its shape signature."""
        operand = operand if isinstance(operand, Operand) else given(operand).const
        tensor = self._tensor(operand.type, operand.shape, name)
        tensor.shape_signature = tuple(-1 if axis in open_axes else size for axis, size in enumerate(operand.shape))
        tensor.is_variable = operand.role == "state"
        if operand.role == "constant":
            tensor.data, self._constants[tensor] = operand.draw(self.rng), operand
            if operand.blocks:
                size, *parameters = operand.blocks
                indices = (-1 if part is None else self.add(part).index for part in parameters)
                self._blocks[tensor] = schema.BlockwiseQuantizationT(*indices, size)
                tensor.quantization = Quantization((1.0,), (0,))  # only for the shape rules
            if operand.packing:
                tensor.data *= self.rng.random(operand.shape) < 0.2
        elif operand.role == "input":
            self.graph.inputs.append(tensor)
            self._inputs.append(operand)
        return tensor

    def op(self, kind, *inputs, out=None, shape=None, custom_options=b"", intermediates=(), **options):
        """Adds an op, and gives its output or a list of them. `out` is their `Type`, or a list of types.

        The file declares `shape` for the outputs, or else the shapes that glinfer infers. LiteRT infers its own.
        """
        tensors = [item if item is None or isinstance(item, Tensor) else self.add(item) for item in inputs]
        out = out if out is not None else _OUTPUT_TYPES.get(kind)
        out = out if out is not None else type_of(tensors[_TYPED_BY_INPUT.get(kind, 0)])
        count = options.get("num_splits") or options.get("num")
        types = [out] * (count or 1) if isinstance(out, Type) else out
        outputs = [self._tensor(type, shape or ()) for type in types]
        op = Op(kind, tensors, outputs, _options(kind, _expand(kind, tensors, outputs, options)), custom_options)
        self.graph.ops.append(op)
        self._intermediates[op] = [self._tensor(type, (0,)).index for type in intermediates]
        if shape is None and not any(key.endswith("subgraph_index") for key in options):
            states = [tensor.copy() for tensor in op.given_inputs if tensor.is_variable]
            with contextlib.suppress(GlinferError):  # some tests build broken models on purpose
                infer_shapes(op.rewired(list(tensors), outputs + states))
        return outputs[0] if isinstance(out, Type) and not count else outputs

    def returns(self, *outputs, signature=None):
        """Sets the outputs. A signature knows the inputs and outputs by their tensors' names."""
        self.graph.outputs, self._signature = list(outputs), signature
        return self

    def build(self, *outputs, signature=None):
        return serialise(self.returns(*outputs, signature=signature).tables())

    def draw_inputs(self, seed=0):
        rng = np.random.default_rng([1, seed])
        return [operand.draw(rng) for operand in self._inputs]

    def tables(self):
        """The model as the schema's objects, for a test to change before it calls `serialise`."""
        model = schema.ModelT(version=3, operatorCodes=[], buffers=[schema.BufferT()], signatureDefs=[])
        model.subgraphs = [member._subgraph_table(model) for member in self._family]
        return model

    def _tensor(self, type, shape, name=None):
        index = len(self.graph.tensors)
        self.graph.tensors.append(Tensor(index, name or f"t{index}", shape, type.numpy, type.quantization))
        return self.graph.tensors[-1]

    def _subgraph_table(self, model):
        graph = self.graph
        if self._signature:
            inputs, outputs = (
                [schema.TensorMapT(tensor.name, tensor.index) for tensor in end]
                for end in (graph.inputs, graph.outputs)
            )
            model.signatureDefs.append(schema.SignatureDefT(inputs, outputs, self._signature, self.index))
        tensors = [_tensor_table(model, tensor, self._constants.get(tensor)) for tensor in graph.tensors]
        for tensor, details in self._blocks.items():
            kind = schema.QuantizationDetails.BlockwiseQuantization
            tensors[tensor.index].quantization = schema.QuantizationParametersT(detailsType=kind, details=details)
        return schema.SubGraphT(
            tensors=tensors,
            inputs=[tensor.index for tensor in graph.inputs],
            outputs=[tensor.index for tensor in graph.outputs],
            operators=[_op_table(model, op, self._intermediates[op]) for op in graph.ops],
        )


def single_op(kind, *inputs, **options):
    """The bytes of a model of one op."""
    m = ModelBuilder()
    outputs = m.op(kind, *inputs, **options)
    return m.build(*outputs) if isinstance(outputs, list) else m.build(outputs)


def serialise(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def type_number(dtype):
    return getattr(schema.TensorType, "RESOURCE" if dtype.hasobject else dtype.name.upper())


def _expand(kind, inputs, outputs, options):
    """Spells out `stride`, `dilation` and `window` (one number, or one for each axis) and `activation` (a name).

    Also fills in the options that only repeat what the tensors say.
    """
    options = dict(options)
    if "CONV_" in kind or "_CONV" in kind or "POOL" in kind:
        axes = "dhw" if "3D" in kind else "hw"
        for short, long in (("stride", "stride_{}"), ("dilation", "dilation_{}_factor")):
            if short == "stride" or short in options:
                values = np.broadcast_to(options.pop(short, 1), len(axes)).tolist()
                options = dict(zip(map(long.format, axes), values, strict=True)) | options
    if "window" in options:
        options["filter_height"], options["filter_width"] = np.broadcast_to(options.pop("window"), 2).tolist()
    if "activation" in options:
        options["fused_activation_function"] = ACTIVATIONS.index(options.pop("activation"))
    implied = {
        "ARG_MAX": lambda: {"output_type": type_number(outputs[0].dtype)},
        "ARG_MIN": lambda: {"output_type": type_number(outputs[0].dtype)},
        "DEPTHWISE_CONV_2D": lambda: {"depth_multiplier": inputs[1].shape[-1] // inputs[0].shape[-1]},
        "PACK": lambda: {"values_count": len(inputs)},
        "SHAPE": lambda: {"out_type": type_number(outputs[0].dtype)},
        "SOFTMAX": lambda: {"beta": 1.0},
        "UNIQUE": lambda: {"idx_out_type": type_number(outputs[1].dtype)},
    }
    return implied.get(kind, dict)() | options


def _options(kind, values):
    """The schema's defaults, with these values."""
    table = options_table(kind)
    fields = vars(getattr(schema, table[0] + "T")()) if table else {}
    options = Options((re.sub("[A-Z]", r"_\g<0>", name).lower(), value) for name, value in fields.items())
    assert values.keys() <= options.keys(), f"{kind} has the options {list(options)}, not {list(values)}"
    return Options(options | values)


def _tensor_table(model, tensor, constant):
    table = schema.TensorT(
        list(tensor.shape), type_number(tensor.dtype), name=tensor.name, isVariable=tensor.is_variable
    )
    if -1 in tensor.shape_signature:
        table.shapeSignature = list(tensor.shape_signature)
    if quantization := tensor.quantization:
        table.quantization = schema.QuantizationParametersT(
            scale=list(quantization.scales),
            zeroPoint=list(quantization.zero_points),
            quantizedDimension=quantization.axis,
        )
    if constant:
        values, table.sparsity = _sparse(tensor.data, *constant.packing) if constant.packing else (tensor.data, None)
        data = np.frombuffer(values.tobytes(), np.uint8)
        if constant.type.dtype == "int4":
            nibbles = np.pad(data & 15, (0, data.size % 2))
            table.type, data = schema.TensorType.INT4, nibbles[::2] | nibbles[1::2] << 4
        table.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(data))
    return table


def _sparse(dense, formats, order, blocks):
    """The stored values, and the table that says where they belong."""
    for axis, size in blocks.items():
        split = dense.reshape(*dense.shape[:axis], -1, size, *dense.shape[axis + 1 :])
        dense = np.moveaxis(split, axis + 1, -1)
    nodes, levels = [dense.transpose(order)], []
    for format in formats:
        kept = [[i for i, child in enumerate(node) if format == "D" or child.any()] for node in nodes]
        levels.append(schema.DimensionMetadataT(denseSize=len(nodes[0])))
        if format == "S":
            segments = schema.Int32VectorT(np.cumsum([0, *map(len, kept)]).tolist())
            indices = schema.Uint8VectorT([i for row in kept for i in row])
            levels[-1] = schema.DimensionMetadataT(1, 0, 1, segments, 3, indices)
        nodes = [node[i] for node, row in zip(nodes, kept, strict=True) for i in row]
    return np.array(nodes), schema.SparsityParametersT(list(order), list(blocks), levels)


def _op_table(model, op, intermediates):
    number = getattr(schema.BuiltinOperator, op.kind, schema.BuiltinOperator.CUSTOM)
    name = op.kind if number == schema.BuiltinOperator.CUSTOM else None
    codes = [(code.builtinCode, code.customCode) for code in model.operatorCodes]
    if (number, name) not in codes:
        version = 2 if op.kind == "BROADCAST_TO" else 1  # LiteRT has no version 1 of it
        model.operatorCodes.append(schema.OperatorCodeT(min(number, 127), name, version, number))
        codes.append((number, name))
    table = schema.OperatorT(
        codes.index((number, name)),
        [tensor.index if tensor else -1 for tensor in op.inputs],
        [tensor.index for tensor in op.outputs],
        customOptions=list(op.custom_options) or None,
        intermediates=intermediates or None,
    )
    if op.options:
        class_name, union, tag = options_table(op.kind)
        options = getattr(schema, class_name + "T")(*op.options.values())
        setattr(table, "builtinOptions2" if union else "builtinOptions", options)
        setattr(table, "builtinOptions2Type" if union else "builtinOptionsType", tag)
    return table
