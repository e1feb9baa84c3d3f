"""Pairs of models that have the same ops, tensor names and weights, and yet give other results."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .models import ModelBuilder, serialise, single_op
from .operands import Type, f, i32, w

OPTIONS, TENSORS = "other options for an op", "another type, shape, sparsity or quantisation for a tensor"


def edited(content, edit):
    model = schema.ModelT.InitFromPackedBuf(content)
    edit(model)
    return serialise(model)


def _options(kind, *inputs, **choices):
    """Each option is a pair of values, one for each model."""
    return lambda: (*(single_op(kind, *inputs, **{k: v[i] for k, v in choices.items()}) for i in (0, 1)), OPTIONS)


def _tensor(content, index, **fields):
    def edit(model):
        for name, value in fields.items():
            setattr(model.subgraphs[0].tensors[index], name, value)

    return edited(content, edit)


def _quantisations(**changes):
    def make(fields):
        m = ModelBuilder()
        weights = m.add(np.int8([[1, 2], [3, 4]]))
        y = m.op("ADD", m.add(f(2, 2)), m.op("DEQUANTIZE", weights, out=f().type, shape=(2, 2)))
        return _tensor(m.build(y), weights.index, quantization=schema.QuantizationParametersT(**fields))

    first = {"scale": [0.5, 2.0], "zeroPoint": [0, 0], "quantizedDimension": 0}
    return lambda: (make(first), make(first | changes), TENSORS)


def _constant_shape():
    known = single_op("ADD", f(2, 2), np.float32([[1, 2]]))
    return known, _tensor(known, 1, shape=[2, 1]), TENSORS


def _cast():
    return *(single_op("CAST", f(3), out=Type(name)) for name in ("int32", "bool")), TENSORS


def _outputs():
    m = ModelBuilder()
    inner = m.op("ADD", m.add(f(2)), 1.0)
    last = m.op("MUL", inner, 2.0)
    return m.build(last), m.build(last, inner), "other outputs"


def _branches():
    """The IF is the same, and the subgraphs that it names have changed places."""

    def make(*kinds):
        m = ModelBuilder()
        for kind in kinds:
            branch = m.subgraph()
            branch.returns(branch.op(kind, branch.add(f(2))))
        condition, x = m.op("GREATER", m.add(i32(1)), np.int32([0])), m.add(f(2))
        return m.build(m.op("IF", condition, x, out=f().type, shape=(2,), then_subgraph_index=1, else_subgraph_index=2))

    return make("NEG", "ABS"), make("ABS", "NEG"), "other ops"


#: Each gives the two models, and the words for their difference.
NEAR_MISSES = {
    "activation": _options("CONV_2D", f(1, 4, 4, 2), w(2, 1, 1, 2), w(2), activation=("NONE", "RELU")),
    "beta": _options("SOFTMAX", f(1, 4), beta=(1.0, 2.0)),
    "later zero point": _quantisations(zeroPoint=[0, 1]),
    "quantised axis": _quantisations(quantizedDimension=1),
    "shape of a constant": _constant_shape,
    "type": _cast,
    "outputs": _outputs,
    "order of subgraphs": _branches,
}
