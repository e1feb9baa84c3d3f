"""An ONNX file through `glinfer.onnxruntime`, pipelines and the command line."""

import json

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import glinfer
import glinfer.onnxruntime
from glinfer.cli.main import main
from support.onnx_files import assert_agree, edited, graph, judge, w, x

CASE = graph(
    "classifier",
    "c = Conv(picture, weights) y = Sigmoid(c) p = GlobalAveragePool(c) f = Flatten(p) y2 = Softmax(f)",
    picture=x(1, 3, 12, 16),
    weights=w(2, 3, 1, 1),
)
CONTENT = edited(CASE.content, lambda model: model.metadata_props.add(key="names", value="{0: 'cat', 1: 'dog'}"))


def script(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.graph_optimization_level = 1, ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = ort.InferenceSession(CONTENT, options, providers=["CPUExecutionProvider"])
    (entry,), names = session.get_inputs(), [output.name for output in session.get_outputs()]
    feed = {entry.name: CASE.inputs[0]}
    facts = entry.name, entry.shape, entry.type, names, session.get_modelmeta().custom_metadata_map
    return facts, session.run(None, feed) + session.run(names[::-1], feed)


def test_a_script_needs_only_its_import_changed():
    (facts, results), (expected_facts, expected) = script(glinfer.onnxruntime), script(onnxruntime)
    assert facts == expected_facts
    assert_agree(results, expected)


def test_a_session_takes_and_gives_gpu_tensors(es):
    session = glinfer.onnxruntime.InferenceSession(CONTENT, context=es)
    (result,) = session.run(["y"], {"picture": glinfer.pipeline(lambda a: a)(CASE.inputs[0])})
    assert isinstance(result, glinfer.GpuTensor)
    assert_agree([result.numpy()], CASE.expected()[:1])
    with pytest.raises(glinfer.ArgumentError, match="names of outputs"):
        session.run(["z"], {"picture": CASE.inputs[0]})


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.onnx").write_bytes(CONTENT)
    pixels = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    Image.fromarray(pixels).save("photo.png")
    return pixels


def command(capsys, *arguments):
    assert not main([*arguments, "--json"])
    return json.loads(capsys.readouterr().out)


def test_run_gives_a_picture_with_its_channels_first(files, capsys):
    command(capsys, "run", "model.onnx", "photo.png", "-o", "results.npz")
    expected = judge(CONTENT, [(files.transpose(2, 0, 1)[None] / 255).astype(np.float32)])
    assert_agree([*np.load("results.npz").values()], expected)


def test_the_other_commands_take_the_file(files, capsys):
    assert command(capsys, "inspect", "model.onnx")["cpu_ops"] == []
    assert not command(capsys, "compare", "model.onnx")["diverges"]
    assert command(capsys, "bench", "model.onnx", "--runs", "2")
    command(capsys, "compile", "model.onnx", "-o", "model.glplan")
    assert command(capsys, "inspect", "model.glplan")["signatures"][0]["dispatches"]
