"""What glinfer does not support is no obstacle unless an op needs it."""

import numpy as np
import pytest

import glinfer
from glinfer import GlinferError
from support.commands import result_of, save
from support.models import ModelBuilder, schema, serialise
from support.operands import Q8, f, flags, of, w, weights
from support.oracle import assert_agree, oracle, run

X = np.float32([1, 2, 3])
TYPES = schema.TensorType
NAMES = np.int32([2, 16, 19, 24]).tobytes() + b"cathorse"


def negation():
    m = ModelBuilder()
    return m.returns(m.op("NEG", f(3))).tables()


def add_tensor(model, data=None, **fields):
    tensors = model.subgraphs[0].tensors
    tensors.append(schema.TensorT(shape=[2], name=f"extra{len(tensors)}", **fields))
    if data:
        tensors[-1].buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(list(data)))
    return len(tensors) - 1


def quantised(**fields):
    return {"type": TYPES.INT8, "quantization": schema.QuantizationParametersT(**fields)}


UNSUPPORTED = {
    **{name: {"type": getattr(TYPES, name)} for name in ("VARIANT", "BFLOAT16", "INT2", "UINT4", "FLOAT8_E5M2")},
    "blockwise": quantised(detailsType=2, details=schema.BlockwiseQuantizationT(0, -1, 2)),
    "custom": quantised(detailsType=1, details=schema.CustomQuantizationT([1])),
    "finite scales": quantised(scale=[np.nan], zeroPoint=[0]),
    "external buffers": {"externalBuffer": 1},
}


@pytest.mark.parametrize("cause", UNSUPPORTED)
def test_a_tensor_that_no_op_uses(load, cause):
    model = negation()
    index = add_tensor(model, None if "external" in cause else bytes(16), **UNSUPPORTED[cause])
    net = load(content := serialise(model))
    assert run(net, [X])[0].tolist() == run(oracle(content), [X])[0].tolist() == [-1, -2, -3]
    assert net.get_tensor_details()[index]["shape"].tolist() == [2]
    with pytest.raises(GlinferError, match=cause):
        net.get_tensor(index)
    model.subgraphs[0].outputs.append(index)
    with pytest.raises(GlinferError, match=cause):
        load(serialise(model))


@pytest.mark.parametrize("type", [TYPES.STRING, TYPES.INT4, TYPES.BFLOAT16])
def test_an_input_that_no_op_uses_may_be_left_unset(load, type):
    model = negation()
    model.subgraphs[0].inputs.append(add_tensor(model, type=type))
    net = load(serialise(model))
    net.allocate_tensors()
    net.set_tensor(0, X)
    net.invoke()
    assert net.get_tensor(1).tolist() == [-1, -2, -3]


def with_strings(names=NAMES):
    """A key goes straight from an input to an output, and the last output is a constant."""
    model = negation()
    key = add_tensor(model, type=TYPES.STRING)
    model.subgraphs[0].inputs += [key]
    model.subgraphs[0].outputs += [key, add_tensor(model, names, type=TYPES.STRING)]
    return serialise(model)


@pytest.mark.parametrize("dtype", [str, bytes, object])
def test_strings_that_no_op_uses(load, dtype):
    inputs = [X, np.array([b"a long key", b""]).astype(dtype)]
    for net in (load(with_strings()), oracle(with_strings())):
        assert [y.tolist() for y in run(net, inputs)] == [[-1, -2, -3], [b"a long key", b""], [b"cat", b"horse"]]
        assert net.get_input_details()[1]["dtype"] is np.bytes_


@pytest.mark.parametrize("names", [NAMES[:2], NAMES[:9], NAMES[:-1], b"\3" + NAMES[1:], NAMES[:8] + bytes(16)])
def test_damaged_strings(names):
    with pytest.raises(GlinferError, match="expected 2 strings"):
        glinfer.Interpreter(model_content=with_strings(names))


def test_strings_on_the_command_line(tmp_path):
    model, inputs = save(tmp_path / "m.tflite", with_strings()), [tmp_path / "x.npy", tmp_path / "key.npy"]
    np.save(inputs[0], X)
    np.save(inputs[1], [b"key", b"other"])
    result_of("run", model, *inputs, "-o", tmp_path / "y.npz")
    with np.load(tmp_path / "y.npz") as outputs:
        assert [y.tolist() for y in outputs.values()] == [[-1, -2, -3], [b"key", b"other"], [b"cat", b"horse"]]
    assert [(y["name"], y["diverges"]) for y in result_of("compare", model)["outputs"]] == [("t1", False)]


@pytest.mark.parametrize(("number", "name"), [(209, None), (32, "edgetpu-custom-op"), (32, "ADD")])
def test_an_operator_code_that_no_op_uses(load, number, name):
    model = negation()
    model.operatorCodes.append(schema.OperatorCodeT(min(number, 127), name, 1, number))
    content = serialise(model)
    assert run(load(content), [X])[0].tolist() == run(oracle(content), [X])[0].tolist() == [-1, -2, -3]


@pytest.mark.parametrize("unsupported", [0, 1])
def test_a_signature_runs_beside_one_that_cannot(load, unsupported):
    m = ModelBuilder()
    for builder in (m, m.subgraph()):
        builder.returns(builder.op("RESHAPE", builder.add(f(3), "x"), [1, 3]), signature=f"s{builder.index}")
    model = m.tables()
    for tensor in model.subgraphs[unsupported].tensors[::2]:
        tensor.type = TYPES.STRING
    net = load(serialise(model))
    assert net.get_signature_runner(f"s{1 - unsupported}")(x=X)["t2"].tolist() == [[1, 2, 3]]
    with pytest.raises(GlinferError, match="ops on tensors of type STRING"):
        net.get_signature_runner(f"s{unsupported}")(x=np.array(["a", "b", "c"]))


def test_what_a_called_subgraph_uses_is_refused():
    m = ModelBuilder()
    branch = m.subgraph()
    branch.returns(branch.op("NEG", w(3)))
    model = m.returns(m.op("IF", flags(), then_subgraph_index=1, else_subgraph_index=1)).tables()
    model.subgraphs[1].tensors[0].type = TYPES.BFLOAT16
    with pytest.raises(GlinferError, match="BFLOAT16"):
        glinfer.Interpreter(model_content=serialise(model))


@pytest.mark.parametrize("spare", [1, 64])
@pytest.mark.parametrize(
    "make",
    [
        lambda m: m.op("MUL", f(3), w(3)),
        lambda m: m.op("ADD", f(6, 8), m.op("DENSIFY", w(6, 8).sparse("DS"))),
        lambda m: m.op("FULLY_CONNECTED", of(Q8, 1, 6), weights("int4", 3, 6), None),
    ],
    ids=["plain", "sparse", "int4"],
)
def test_a_buffer_longer_than_its_tensor(load, make, spare):
    m = ModelBuilder()
    model = m.returns(make(m)).tables()
    model.buffers[1].data = [*model.buffers[1].data, *[0x7F] * spare]
    content, inputs = serialise(model), m.draw_inputs()
    assert_agree(run(load(content), inputs)[0], run(oracle(content), inputs)[0], steps=1)
