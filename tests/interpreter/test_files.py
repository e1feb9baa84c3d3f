"""Files as people have them, and the files that they mistake for models."""

import gzip
import io
import os
import zipfile

import numpy as np
import pytest

import glinfer
from glinfer.interpreter.readers.tflite.reader import read_model
from support.models import ModelBuilder, schema, serialise, single_op
from support.operands import Q8, bias_for, f, of, weights
from support.oracle import run

DOUBLE, NEGATE = single_op("MUL", f(3), [2.0, 2.0, 2.0]), single_op("NEG", f(3))


def result(*arguments, **keywords):
    return run(glinfer.Interpreter(*arguments, **keywords), [np.float32([1, 2, 3])])[0].tolist()


def archive(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as bundle:
        for name, content in members.items():
            bundle.writestr(name, content)
    return buffer.getvalue()


def test_paths(tmp_path):
    (path := tmp_path / "mon modèle préféré.tflite").write_bytes(DOUBLE)
    assert result(path) == result(str(path)) == result(bytes(path)) == [2, 4, 6]
    with pytest.raises(glinfer.GlinferError, match="could not open"):
        glinfer.Interpreter(tmp_path)
    with pytest.raises(glinfer.GlinferError, match=r"as `model_path`, but got bytes.*`model_content`"):
        glinfer.Interpreter(DOUBLE)


@pytest.mark.parametrize("pack", [bytes, lambda model: archive({"a.tflite": model})], ids=["model", "bundle"])
def test_a_file_may_be_overwritten_after_loading(tmp_path, pack):
    (path := tmp_path / "model").write_bytes(pack(DOUBLE))
    net = glinfer.Interpreter(path)
    path.write_bytes(bytes(path.stat().st_size))
    assert run(net, [np.float32([1, 2, 3])])[0].tolist() == [2, 4, 6]
    with pytest.raises(glinfer.GlinferError, match=r"but got b'\\x00"):
        glinfer.Interpreter(path)


def test_a_pipe():
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as pipe:
            pipe.write(DOUBLE)
        assert result(f"/dev/fd/{reading}") == [2, 4, 6]


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, lambda data: memoryview(b"abc" + data)[3:]])
def test_contents(wrap):
    assert result(model_content=wrap(DOUBLE)) == [2, 4, 6]


def test_a_buffer_may_be_reused_after_loading():
    net = glinfer.Interpreter(model_content=(buffer := bytearray(DOUBLE)))
    buffer[:] = bytes(len(buffer))
    assert run(net, [np.float32([1, 2, 3])])[0].tolist() == [2, 4, 6]


def doubling_tables():
    m = ModelBuilder()
    return m.returns(m.op("MUL", f(3), [2.0, 2.0, 2.0])).tables()


def test_metadata_and_an_appended_zip():
    model = doubling_tables()
    model.buffers.append(schema.BufferT(list(b"about")))
    model.metadata = [schema.MetadataT("TFLITE_METADATA", len(model.buffers) - 1)]
    content = serialise(model) + archive({"labels.txt": "cat", "other.tflite": NEGATE})
    assert result(model_content=content) == [2, 4, 6]
    assert read_model(content).metadata == {"TFLITE_METADATA": b"about"}


def test_weights_after_the_flatbuffer():
    model = doubling_tables()
    model.buffers[1] = schema.BufferT(offset=4097, size=12)
    content = serialise(model).ljust(4097, b"\0") + np.float32([3, 4, 5]).tobytes()
    assert result(model_content=content) == [3, 8, 15]
    with pytest.raises(glinfer.GlinferError, match="truncated"):
        glinfer.Interpreter(model_content=content[:-1])


def test_a_bias_with_its_filters_axis_and_no_true_scale():
    m = ModelBuilder()
    x, filters = of(Q8, 1, 4, 4, 3), weights("int8", 1, 3, 3, 3, axis=3)
    sound = m.build(m.op("DEPTHWISE_CONV_2D", x, filters, bias_for(x, filters, 3)))
    model = m.tables()
    bias = model.subgraphs[0].tensors[2].quantization
    bias.quantizedDimension, bias.scale = 3, [1.0] * 3
    results = [
        run(glinfer.Interpreter(model_content=content), m.draw_inputs()) for content in (sound, serialise(model))
    ]
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_bundle_with_one_model(compression):
    assert result(model_content=b"\0\0" + archive({"a.tflite": DOUBLE, "notes.txt": ""}, compression)) == [2, 4, 6]


@pytest.mark.parametrize("attributes", ["__MACOSX/._", "__MACOSX/models/._", "._"])
@pytest.mark.parametrize(
    ("name", "content"), [("m.tflite", DOUBLE), ("m.task", archive({"m.tflite": DOUBLE}))], ids=["model", "bundle"]
)
def test_a_zip_made_by_macos(attributes, name, content):
    assert result(model_content=archive({name: content, attributes + name: b"\0\5\26\7Mac OS X"})) == [2, 4, 6]


def test_a_bundle_with_several_models():
    bundle = archive({"detector.tflite": DOUBLE, "hands.task": archive({"landmarks.tflite": NEGATE})})
    assert result(model_content=bundle, member="detector.tflite") == [2, 4, 6]
    assert result(model_content=bundle, member="hands.task/landmarks.tflite") == [-1, -2, -3]
    for member in (None, "face.tflite"):
        with pytest.raises(ValueError, match=r"detector\.tflite, hands\.task/landmarks\.tflite"):
            glinfer.Interpreter(model_content=bundle, member=member)
    with pytest.raises(ValueError, match=r"expected a \.task bundle"):
        glinfer.Interpreter(model_content=DOUBLE, member="detector.tflite")


def test_a_zip_bomb_is_refused_before_it_is_unpacked():
    bomb = archive({"a.tflite": bytes(1 << 20)}, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="max_file_bytes"):
        glinfer.Interpreter(model_content=bomb, limits=glinfer.ModelLimits(max_file_bytes=1 << 16))


LOOK_ALIKES = {
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "HTML page": b"\n\n<!DOCTYPE html><title>Sign in</title>",
    "ONNX model is truncated": b"\x08\x08\x12\x07pytorch\x1a\x052.1.0",
    "Keras HDF5": b"\x89HDF\r\n\x1a\n" + bytes(40),
    "Keras archive": archive({"config.json": "{}", "model.weights.h5": ""}),
    "gzip": gzip.compress(DOUBLE),
    "holds none": archive({"readme.txt": ""}),
    "empty file": b"",
    "only 5 bytes": DOUBLE[:5],
    "model is truncated": DOUBLE[: len(DOUBLE) // 2],
    "bundle is truncated": archive({"a.tflite": DOUBLE})[:-30],
    "Edge TPU": single_op("edgetpu-custom-op", f(3)),
    "where 'TFL3' belongs": b"\xff\xd8\xff\xe0\x00\x10JFIF",
}


@pytest.mark.parametrize("cause", LOOK_ALIKES)
def test_the_message_names_the_cause(cause):
    with pytest.raises(glinfer.GlinferError, match=cause):
        glinfer.Interpreter(model_content=LOOK_ALIKES[cause])
