"""Small ONNX files, and ONNX Runtime as the judge of their results."""

from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import glinfer
from glinfer.interpreter.entry import Entry

_random = np.random.default_rng(0)
MICROSOFT = "com.microsoft"


class Given(NamedTuple):
    """An input of the model. A plain array is a constant."""

    values: np.ndarray


def w(*shape, dtype=np.float32):
    """Constant floats from -1 to 1."""
    return _random.uniform(-1, 1, shape).astype(dtype)


def x(*shape, dtype=np.float32):
    return Given(w(*shape, dtype=dtype))


def whole(low, high, *shape, dtype=np.int64):
    return _random.integers(low, high, shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    inputs: list[np.ndarray]

    @property
    def content(self):
        """With the types that ONNX Runtime finds for the outputs."""
        model = onnx.ModelProto.FromString(self.model.SerializeToString())
        for entry, values in zip(model.graph.output, self.expected(), strict=True):
            entry.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(values.dtype)
        return model.SerializeToString()

    def expected(self):
        return judge(self.model.SerializeToString(), self.inputs)


def _case(name, nodes, operands, outputs, opset):
    given = {key: value.values for key, value in operands.items() if isinstance(value, Given)}
    graph = helper.make_graph(
        nodes,
        name,
        [helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape) for k, v in given.items()],
        [onnx.ValueInfoProto(name=output) for output in outputs],
        [numpy_helper.from_array(np.asarray(value), key) for key, value in operands.items() if key not in given],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
    return Case(name, helper.make_model(graph, opset_imports=opsets, ir_version=10), [*given.values()])


def node(kind, *operands, outputs=1, opset=21, **attributes):
    """A model of one node. `ms.` before its kind stands for ONNX Runtime's domain, and None for an input left out."""
    names = ["" if operand is None else f"in{i}" for i, operand in enumerate(operands)]
    results, domain = [f"out{i}" for i in range(outputs)], MICROSOFT * kind.startswith("ms.")
    made = helper.make_node(kind.removeprefix("ms."), names, results, domain=domain, **attributes)
    return _case(kind, [made], {n: o for n, o in zip(names, operands, strict=True) if n}, results, opset)


def graph(name, text, opset=21, **operands):
    """A model of nodes in ONNX's text syntax. Its outputs are the tensors whose names begin with `y`."""
    nodes = onnx.parser.parse_graph(f"g () => () {{ {text} }}").node
    return _case(name, nodes, operands, [y for each in nodes for y in each.output if y.startswith("y")], opset)


def judge(content, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return session.run(None, {entry.name: values for entry, values in zip(session.get_inputs(), inputs, strict=True)})


def on_cpu(content, inputs):
    return Entry(content).open(None, [values.shape for values in inputs]).run(inputs)


def on_gpu(content, inputs, context, *, wholly=True):
    with glinfer.Model(content, context=context) as model:
        results = model(*inputs)
        assert not (wholly and model.report().cpu_ops)
    return list(results) if isinstance(results, tuple) else [results]


def assert_agree(results, expected):
    for got, wanted in zip(results, expected, strict=True):
        relative, absolute = {"float32": (1e-3, 1e-5), "float16": (1e-2, 1e-2)}.get(wanted.dtype.name, (0, 0))
        np.testing.assert_allclose(got, wanted, relative, absolute, strict=True)


def prepared(case):
    """The graph as the GPU gets it."""
    return Entry(case.content).graph_for_delegate([values.shape for values in case.inputs])


def edited(content, change):
    model = onnx.load_from_string(content)
    change(model)
    return model.SerializeToString()
