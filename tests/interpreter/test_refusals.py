"""What cannot be run rightly is refused, with a message that says why."""

import tracemalloc

import numpy as np
import pytest

import glinfer
from glinfer import GlinferError, ModelLimits
from support.cases.control import loop
from support.models import ModelBuilder, schema, serialise, single_op
from support.operands import F32, I32, Q8, f, flags, given, i32, of, w, weights
from support.oracle import run


def allocate(content, **limits):
    net = glinfer.Interpreter(model_content=content, limits=ModelLimits(**limits))
    net.allocate_tensors()
    return net


def changed(path, value):
    """A model of two ops, with one field set. Tensors: 0 input, 1 weights, 2 product, 3 output."""
    m = ModelBuilder()
    model = m.returns(m.op("TANH", m.op("FULLY_CONNECTED", f(1, 4), weights("int8", 2, 4, axis=0)))).tables()
    *parents, field = path.split(".")
    table = model if hasattr(model, path.split(".")[0]) else model.subgraphs[0]
    for name in parents:
        table = table[int(name)] if name.isdigit() else getattr(table, name)
    assert hasattr(table, field)
    setattr(table, field, value)
    return serialise(model)


NEWER = [
    ("operatorCodes.1.builtinCode", 209, "builtin op 209"),
    ("tensors.1.type", schema.TensorType.INT2, "INT2"),
    ("tensors.1.type", 60, "type number 60"),
    ("tensors.0.type", schema.TensorType.STRING, "STRING"),
    ("tensors.0.type", schema.TensorType.INT4, "constants only"),
    ("tensors.1.quantization.detailsType", schema.QuantizationDetails.BlockwiseQuantization, "blockwise"),
    ("tensors.1.quantization.detailsType", schema.QuantizationDetails.MultiAxisQuantization, "multi-axis"),
    ("tensors.1.externalBuffer", 1, "external buffers"),
    ("operators.0.builtinOptions.quantSpec", [1], "quant_spec"),
    ("version", 4, "version 3"),
]
DAMAGED = [
    ("subgraphs", [], "has none"),
    ("inputs", [0, 0], "an input twice"),
    ("outputs", [9], "tensor 9"),
    ("operators.0.inputs", [3, 1], "before anything has written it"),
    ("operators.0.inputs", [-2, 1], "tensor -2"),
    ("operators.1.outputs", [1], "already has a value"),
    ("operators.1.outputs", [], "nothing writes"),
    ("operators.1.opcodeIndex", 7, "operator code 7"),
    ("tensors.0.shape", [1, -4], "sizes of 0 or more"),
    ("tensors.1.shape", [2, 5], "expected 10 bytes"),
    ("tensors.1.buffer", 5, "buffer 5"),
    ("tensors.1.quantization.scale", [1.0, float("nan")], "finite scales"),
    ("tensors.1.quantization.quantizedDimension", 1, "a scale for each index"),
    ("tensors.1.quantization.zeroPoint", [0, 0, 0], "2 zero points"),
]


@pytest.mark.parametrize(("path", "value", "message"), NEWER + DAMAGED)
def test_the_reader_refuses(path, value, message):
    with pytest.raises(GlinferError, match=message) as caught:
        glinfer.Interpreter(model_content=changed(path, value))
    assert isinstance(caught.value, ValueError)


IMAGE = f(1, 4, 4, 3)
WRONG_OPS = {
    r"\(Unheard\) is not supported: define it with glinfer.custom_op": single_op("Unheard", f(3)),
    r"\(FlexErf\) is a Flex op": single_op("FlexErf", f(3)),
    r"\(MULTINOMIAL\) is not supported": single_op("MULTINOMIAL", f(1, 3), 1),
    "expected 2 inputs, but got 3": single_op("ADD", f(3), f(3), f(3)),
    "a tensor for input 1": single_op("ADD", f(3)),
    "expected 1 outputs, but got 2": single_op("NEG", f(3), out=[F32, F32]),
    "to be float32 like .* but got int32": single_op("ADD", f(3), i32(3)),
    "float or quantised, but got int32": single_op("TANH", i32(3)),
    r"broadcast, but got \[2, 3\] and \[2\]": single_op("MUL", f(2, 3), f(2)),
    r"rank 4, but got shape \[4, 4, 3\]": single_op("MAX_POOL_2D", f(4, 4, 3), window=2),
    "a filter for 3 channels": single_op("CONV_2D", IMAGE, w(2, 1, 1, 2), w(2)),
    r"a bias of 2 values, but got \[3\]": single_op("CONV_2D", IMAGE, w(2, 1, 1, 3), w(3)),
    "positive window, stride": single_op("CONV_2D", IMAGE, w(2, 1, 1, 3), w(2), stride=0),
    "expected padding 0": single_op("AVERAGE_POOL_2D", IMAGE, window=2, padding=5),
    "an activation among": single_op("ADD", f(3), f(3), activation="TANH"),
    r"shape \[1, 5, 5, 3\], but got \[1, 4, 4, 3\]": single_op(
        "TRANSPOSE_CONV", [1, 9, 9, 2], w(2, 3, 3, 3), IMAGE, stride=2
    ),
    "12 bytes of options": single_op("Convolution2DTransposeBias", IMAGE, w(2, 2, 2, 3), w(2)),
    r"a shape for \[1, 4, 4, 3\], but got \[5, -1\]": single_op("RESHAPE", IMAGE, [5, -1]),
    "each axis once": single_op("TRANSPOSE", f(2, 2), [1, 1]),
    "a slice within": single_op("SLICE", f(4), [2], [3]),
    "margins of 0 or more": single_op("PAD", f(4), [[-1, 0]]),
    "one mirror image": single_op("MIRROR_PAD", f(3), [[3, 0]]),
    "an axis of a tensor of rank 2, but got 2": single_op("SUM", f(2, 2), [2]),
    "indices from 0 up to 4, but got 4": single_op("GATHER", f(4), [4]),
    "num_classes in the op's options": single_op(
        "TFLite_Detection_PostProcess", f(1, 2, 4), f(1, 2, 2), w(2, 4), out=[F32] * 4
    ),
}


@pytest.mark.parametrize("message", WRONG_OPS)
def test_allocation_refuses(message):
    with pytest.raises(GlinferError, match=rf"^op 0 .*{message}") as caught:
        allocate(WRONG_OPS[message])
    assert isinstance(caught.value, RuntimeError)


@pytest.mark.parametrize(
    ("kind", "inputs", "message"),
    [
        ("GATHER", [f(4), given([-1])], "but got -1"),
        ("GATHER_ND", [f(2, 3), given([[2, 0]])], r"up to \[2, 3\], but got 2"),
        ("SCATTER_ND", [given([[5]]), f(1), [5]], "but got 5"),
        ("SPARSE_TO_DENSE", [given([5]), [5], f(1), 0.0], "but got 5"),
        ("EMBEDDING_LOOKUP", [given([9]), of(Q8, 3, 2).const], "but got 9"),
        ("FLOOR_DIV", [i32(2), given([1, 0])], "divisors other than 0"),
        ("RESHAPE", [f(4), given([3])], "a shape for"),
        ("FILL", [given([1 << 30, 1 << 30]), 0.0], "max_memory_bytes"),
    ],
)
def test_a_run_refuses_data_that_is_out_of_range(kind, inputs, message):
    m = ModelBuilder()
    net = allocate(m.build(m.op(kind, *inputs)))
    with pytest.raises(GlinferError, match=message):
        run(net, m.draw_inputs())


@pytest.mark.parametrize(
    ("name", "enough"), [("max_ops", 2), ("max_tensors", 4), ("max_rank", 2), ("max_memory_bytes", 32)]
)
def test_limits_are_adjustable(name, enough):
    content = changed("version", 3)
    allocate(content, **{name: enough})
    with pytest.raises(GlinferError, match=f"needs {enough}, but ModelLimits.{name} is {enough - 1}"):
        allocate(content, **{name: enough - 1})


def test_limits_of_the_wrong_kind():
    with pytest.raises(GlinferError, match="ModelLimits, but got DeviceLimits"):
        glinfer.Interpreter(model_content=changed("version", 3), limits=glinfer.DeviceLimits())


def test_a_file_is_measured_before_it_is_read(tmp_path):
    with (path := tmp_path / "large.tflite").open("wb") as file:
        file.truncate(5 << 30)
    with pytest.raises(GlinferError, match="max_file_bytes"):
        glinfer.Interpreter(path)


@pytest.mark.parametrize(
    "content",
    [
        single_op("NEG", f(1 << 30, 1 << 30, 1 << 30)),
        single_op("NEG", f(0, 1 << 30, 1 << 30, 1 << 30)),
        single_op("TILE", w(2, 2), [1 << 16, 1 << 16]),
        single_op("RESIZE_BILINEAR", IMAGE, [1 << 20, 1 << 20]),
    ],
    ids=["input", "empty input", "constant", "output"],
)
def test_a_huge_tensor_is_refused_before_it_is_allocated(content):
    tracemalloc.start()
    try:
        with pytest.raises(GlinferError, match="max_memory_bytes"):
            allocate(content)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_a_subgraph_that_calls_itself():
    with pytest.raises(GlinferError, match="call themselves"):
        allocate(single_op("IF", flags(), then_subgraph_index=0, else_subgraph_index=0))


def test_a_loop_that_runs_too_long():
    m = ModelBuilder()
    net = allocate(m.build(loop(m, m.add(f(2)), i32(), lambda body, y, i: y)), max_iterations=50)
    x = np.float32([1, 2])
    np.testing.assert_array_equal(run(net, [x, np.int32(50)])[0], x)
    with pytest.raises(GlinferError, match=r"WHILE.*max_iterations"):
        run(net, [x, np.int32(51)])


def test_a_variable_that_was_never_assigned():
    m = ModelBuilder()
    net = allocate(m.build(m.op("READ_VARIABLE", m.op("VAR_HANDLE", shared_name="count"), out=I32)))
    with pytest.raises(GlinferError, match="count' is read before it is assigned"):
        net.invoke()


def test_names_are_escaped_in_messages():
    name = "\x1b[2J\n\u202e" + "x" * 5000
    m = ModelBuilder()
    for content in (single_op(name, f(3)), m.build(m.op("TANH", m.add(i32(3), name)))):
        with pytest.raises(GlinferError, match=r"\\x1b\[2J\\n\\u202e") as caught:
            allocate(content)
        assert str(caught.value).isprintable()
        assert len(str(caught.value)) < 300
