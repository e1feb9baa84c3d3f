"""What only the plugin library does, and `glinfer compile --embed`."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

import glinfer
from glinfer.core.plan_format import to_bytes
from glinfer.interpreter.readers.tflite.reader import read_model
from glinfer.native.plans import read_plans
from support.commands import call, refusal_of, save
from support.gl_models import doubler
from support.litert_models import accumulators, odd_ends, run, two_signatures
from support.models import serialise
from support.plans import VERSION_1


def load(plugin, content, plan=None):
    delegate = litert.load_delegate(plugin, {"plan": plan} if plan else {})
    net = litert.Interpreter(model_content=content, experimental_delegates=[delegate])
    net.allocate_tensors()
    return net


def test_it_exports_only_what_litert_looks_for(plugin):
    names = [line.split()[-1] for line in call("nm", "-D", "--defined-only", plugin).splitlines()]
    assert names == ["tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"]


def test_an_embedded_plan(plugin, compiled):
    embedded = compiled(doubler(2), "--embed").read_bytes()
    net = load(plugin, embedded)
    assert net._get_ops_details()[-1]["op_name"] == "DELEGATE"
    assert run(net, [1, 2])[0].tolist() == [3, 5]

    again = load(plugin, compiled(embedded, "--embed", "--shape", "3").read_bytes())
    again.resize_tensor_input(0, [3])
    again.allocate_tensors()
    assert run(again, [1, 2, 3])[0].tolist() == [3, 5, 7]


def test_a_plan_with_only_the_first_two_checksums_still_runs_and_knows_its_weights(plugin):
    """An earlier release embedded it in `accumulators()`. The file is never made anew."""
    content = Path(__file__).with_name("embedded_version_2.tflite").read_bytes()
    net = load(plugin, content)
    assert net._get_ops_details()[-1]["op_name"] == "DELEGATE"
    totals = [net.get_signature_runner(key)(x=np.float32([1, 2]))["total"].tolist() for key in ("add", "other")]
    assert totals == [[11, 22], [11, 44]]
    with pytest.raises(RuntimeError, match="other weights"):
        load(plugin, bytes(8).join(content.rsplit(np.float32([10, 20]).tobytes(), 1)))


def test_embedding_keeps_metadata_a_zip_and_weights_after_the_flatbuffer(plugin, compiled):
    model = schema.ModelT.InitFromPackedBuf(doubler(2))
    model.buffers.append(schema.BufferT(np.uint8([1, 2, 3])))
    model.metadata, model.description = [schema.MetadataT("theirs", len(model.buffers) - 1)], "a doubler"
    two = model.buffers[1]
    weights, two.data, two.offset, two.size = two.data.tobytes(), None, 4096, 4
    archive = io.BytesIO(serialise(model).ljust(4096, b"\0") + weights)
    with zipfile.ZipFile(archive, "a") as packed:
        packed.writestr("labels.txt", "cat")

    path = compiled(archive.getvalue(), "--embed")
    embedded = path.read_bytes()
    assert (len(embedded) - len(archive.getvalue())) % 64 == 0
    assert zipfile.ZipFile(path).read("labels.txt") == b"cat"
    assert read_model(embedded).metadata["theirs"] == b"\1\2\3"
    assert schema.Model.GetRootAs(embedded).Description() == b"a doubler"
    for net in (litert.Interpreter(str(path)), glinfer.Interpreter(path), load(plugin, embedded)):
        net.allocate_tensors()
        assert run(net, [1, 2])[0].tolist() == [3, 5]


def test_weights_that_change_after_embedding_are_refused(plugin, compiled):
    model = schema.ModelT.InitFromPackedBuf(compiled(doubler(2), "--embed").read_bytes())
    model.buffers[1].data = np.float32([3]).view(np.uint8)
    with pytest.raises(RuntimeError, match="other weights: run `glinfer compile` again"):
        load(plugin, serialise(model))


def test_the_shapes_are_those_of_the_plan(plugin, compiled):
    net = load(plugin, doubler(1, 1), compiled(doubler(1, 1), "--shape", "2,3"))
    with pytest.raises(RuntimeError, match=r"the plan has the shape \[2,3\] for x, but got \[1,1\]"):
        net.invoke()
    net.resize_tensor_input(0, [2, 3])
    net.allocate_tensors()
    assert run(net, np.ones((2, 3)))[0].tolist() == [[3] * 3] * 2


def test_a_subgraph_that_the_plan_lacks_is_declined_with_the_reason(plugin, compiled, capfd):
    x = np.float32([[1, 2]])
    net = load(plugin, compiled(two_signatures(), "--embed", "--signature", "other").read_bytes())
    assert "leaves subgraph 0 to LiteRT: the plan does not hold it" in capfd.readouterr().err
    assert net.get_signature_runner("negate")(x=x, zero=0 * x)["y"].tolist() == [[-1, -2]]
    assert net.get_signature_runner("other")(x=x)["y"].shape == (1, 2)

    net = load(plugin, accumulators(), compiled(accumulators()))
    assert "leaves subgraph 0 to LiteRT: it may share resource variables" in capfd.readouterr().err
    totals = [net.get_signature_runner(key)(x=x[0])["total"].tolist() for key in ("add", "other")]
    assert totals == [[11, 22], [11, 44]]


def test_one_delegate_serves_interpreters_in_turn(plugin, compiled):
    delegate = litert.load_delegate(plugin)
    counter, double = compiled(accumulators(), "--embed", "--all-signatures"), compiled(doubler(2), "--embed")
    for path, expected in ((counter, [11, 22]), (counter, [11, 22]), (double, [3, 5])):
        net = litert.Interpreter(str(path), experimental_delegates=[delegate])
        net.allocate_tensors()
        assert run(net, [1, 2])[0].tolist() == expected
        del net


def test_refusals(plugin, compiled, tmp_path):
    for options, message in (
        ({"plna": "x"}, 'expected the option "plan", but got "plna"'),
        ({"plan": tmp_path / "missing"}, "could not read"),
        ({"plan": VERSION_1}, "expected a plan that names its model"),
    ):
        with pytest.raises(ValueError, match=message):
            litert.load_delegate(plugin, options)
    with pytest.raises(RuntimeError, match="or a model from `glinfer compile --embed`, but got neither"):
        load(plugin, doubler(2))
    with pytest.raises(RuntimeError, match="has x as plain memory"):
        load(plugin, doubler(2), compiled(doubler(2), "--input-def", "bhwc4"))
    with pytest.raises(RuntimeError, match="fit 32 bits, but got 4294967296"):
        run(load(plugin, odd_ends(), compiled(odd_ends())), np.ones((2, 3)), [1 << 32, 0, 0], [0])
    model = save(tmp_path / "model.tflite", doubler(2))
    assert "with --embed" in refusal_of("compile", model, "-o", tmp_path / "out", "--embed", "--input-def", "float16")
    assert "other than those that are read" in refusal_of("compile", model, "-o", model, "--embed")


def test_a_damaged_description_of_the_model(plugin, compiled, tmp_path):
    (plan,) = read_plans(compiled(doubler(2)).read_bytes())
    numbers = plan.metadata["source model"].split()
    too_large = [[*numbers[:i], str(1 << 62), *numbers[i + 1 :]] for i in (0, 4, 5, 6, 7, 8, 9)]
    for damaged in ([], numbers[:5], numbers[:-1], *too_large):
        plan.metadata["source model"] = " ".join(damaged)
        with pytest.raises(ValueError, match="description of its model is damaged"):
            litert.load_delegate(plugin, {"plan": save(tmp_path / "damaged", to_bytes(plan))})
