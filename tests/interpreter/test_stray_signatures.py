"""Some converters leave a signature naming a tensor that is no longer an input or an output. LiteRT runs such files."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

import glinfer
from glinfer.compiled_model import CompiledModel
from support.commands import result_of, save
from support.litert_models import lstm
from support.models import ModelBuilder, schema, serialise
from support.near_misses import edited
from support.operands import f
from support.oracle import assert_agree, oracle, run

X = np.float32([1, 2, 3])
INPUT, CONSTANT, INNER, OUTPUT, UNUSED, REMOVED = 0, 1, 2, 3, 4, 9
BROKEN = [(INNER, OUTPUT), (UNUSED, OUTPUT), (REMOVED, OUTPUT), (INPUT, UNUSED), (INPUT, REMOVED)]


def naming(x, y):
    m = ModelBuilder()
    inner = m.op("ADD", m.add(f(3), "x"), X)
    model = m.returns(m.op("CONCATENATION", inner, inner, axis=0), signature="s").tables()
    model.subgraphs[0].tensors.append(schema.TensorT([3], name="unused"))
    model.signatureDefs = [schema.SignatureDefT([schema.TensorMapT("x", x)], [schema.TensorMapT("y", y)], "s")]
    return serialise(model)


@pytest.mark.parametrize("y", [INNER, INPUT, CONSTANT])
def test_a_runner_gives_any_tensor_that_has_a_value(load, y):
    ours, theirs = load(naming(INPUT, y)), oracle(naming(INPUT, y))
    for x in X, -X:
        assert_agree(ours.get_signature_runner()(x=x)["y"], theirs.get_signature_runner()(x=x)["y"])
        (got,), (want,) = run(ours, [x]), run(theirs, [x])
        assert_agree(got, want)


def test_a_recurrent_state_outlasts_the_first_call_of_such_a_runner(load):
    def name_the_inner(model):
        graph = model.subgraphs[0]
        (x,), (inner,) = graph.inputs, graph.outputs
        graph.tensors.append(schema.TensorT(graph.tensors[inner].shape, name="negated"))
        model.operatorCodes.append(
            schema.OperatorCodeT(schema.BuiltinOperator.NEG, None, 1, schema.BuiltinOperator.NEG)
        )
        graph.outputs = [len(graph.tensors) - 1]
        graph.operators.append(schema.OperatorT(len(model.operatorCodes) - 1, [inner], graph.outputs))
        model.signatureDefs = [schema.SignatureDefT([schema.TensorMapT("x", x)], [schema.TensorMapT("y", inner)], "s")]

    content, x = edited(lstm(), name_the_inner), np.ones((1, 3, 5), np.float32)
    ours, theirs = load(content), oracle(content)
    run(ours, [x]), run(theirs, [x])
    assert_agree(ours.get_signature_runner()(x=x)["y"], theirs.get_signature_runner()(x=x)["y"])


@pytest.mark.parametrize("ends", BROKEN, ids=str)
def test_the_model_runs_though_its_signature_cannot(load, ends):
    ours, theirs = load(naming(*ends)), oracle(naming(*ends))
    assert ours.get_signature_list() == theirs.get_signature_list()
    assert_agree(*run(ours, [X]), *run(theirs, [X]))
    with pytest.raises(
        glinfer.GlinferError, match=r"expected the signature's .*put '[xy]' to be .*, but it is .*tensor"
    ):
        ours.get_signature_runner()(x=X)


@pytest.mark.parametrize("ends", [(INPUT, INNER), (INNER, REMOVED)], ids=str)
def test_the_other_ways_to_run_a_model(context, tmp_path, ends):
    content, want = naming(*ends), [2, 4, 6] * 2
    with glinfer.Model(content, signature="s", context=context) as model:
        assert model(X).tolist() == want
    gpu = glinfer.load_delegate(model=content, context=context)
    assert run(litert.Interpreter(None, content, [gpu]), [X])[0].tolist() == want
    with pytest.raises(glinfer.GlinferError, match="but 'y' is another tensor"):
        gpu.set_output_object(0, None, signature="s")
    path = save(tmp_path / "model.tflite", content)
    assert result_of("inspect", path)["signatures"] == ["s"]
    assert result_of("compile", path, "-o", tmp_path / "plan", "--all-signatures")["signatures"] == ["s"]


def test_a_compiled_model_gives_an_inner_tensor():
    model = CompiledModel.from_buffer(naming(INPUT, INNER))
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    inputs[0].write(X)
    model.run_by_index(0, inputs, outputs)
    assert outputs[0].read(3, np.float32).tolist() == [2, 4, 6]
