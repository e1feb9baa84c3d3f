"""What `glinfer run` prints and writes."""

import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from glinfer import GlinferError
from glinfer.interpreter.readers.labels import read_labels
from support.commands import glinfer_command, refusal_of, result_of, save
from support.gl_models import doubler, segmenter
from support.metadata import VALUE_LABELS, with_metadata
from support.models import ModelBuilder
from support.operands import f
from support.oracle import assert_agree, oracle, run


def test_writes_arrays_and_a_picture_that_agree_with_litert():
    (mask,) = run(oracle(segmenter()), [np.asarray(Image.open("photo.png"), np.float32)[None] / 255])
    result = result_of("run", "model.tflite", "-o", "masque é.npz", "photo.png")
    assert result["renderer"]
    assert result["runs"][0]["outputs"][0]["mean"] == pytest.approx(mask.mean(), abs=1e-5)
    assert_agree(*np.load("masque é.npz").values(), mask)
    np.save("a.npy", np.asarray(Image.open("photo.png")) / 255)
    assert "Wrote mask.PNG" in glinfer_command("run", "model.tflite", "a.npy", "-o", "mask.PNG").out
    np.testing.assert_allclose(Image.open("mask.PNG"), 255 * mask[0, ..., 0], rtol=0, atol=0.51)


def test_classes_get_a_colour_each():
    np.save("a.npy", np.eye(5)[[[0, 1], [4, 1]]])
    result_of("run", save(Path("m.tflite"), doubler(1, 2, 2, 5)), "a.npy", "--cpu", "-o", "classes.png")
    none, first, last, again = np.asarray(Image.open("classes.png")).reshape(4, 3).tolist()
    assert none == [0, 0, 0] != first == again != last


def classify(content, *options):
    np.save("a.npy", np.float32([[0, 1.5, 0.5]]))
    (output,) = result_of("run", save(Path("m.tflite"), content), "a.npy", "--cpu", *options)["runs"][0]["outputs"]
    return output


def test_top_classes_are_named_by_the_model_or_by_a_file():
    content = with_metadata(doubler(1, 3), labels="cat\ndog\nfox\n")
    best = [{"index": 1, "label": "dog", "score": 4}, {"index": 2, "label": "fox", "score": 2}]
    assert classify(content, "--top", 2)["top"] == best
    own = save(Path("mes noms.txt"), "chat\r\nchien\r\nrenard é".encode("utf-8-sig"))
    assert [entry["label"] for entry in classify(content, "--labels", own)["top"]] == ["chien", "renard é", "chat"]
    assert classify(with_metadata(doubler(1, 3)))["top"][0]["label"] is None


def test_labels_of_values():
    content = with_metadata(doubler(1, 3), labels="a\nb\nc\n\ne", kind=VALUE_LABELS)
    assert classify(content)["labels"] == ["b", "e", "c"]


def test_labels_that_do_not_fit():
    classify(with_metadata(doubler(1, 3), labels="one\ntwo"))
    assert "own labels are not used: expected 3" in glinfer_command("run", "m.tflite", "a.npy", "--cpu").err
    labels = save(Path("labels.txt"), b"a\nb\nc\nd")
    assert "expected 3 labels" in refusal_of("run", "m.tflite", "a.npy", "--cpu", "--labels", labels)
    assert "one row of scores" in refusal_of("run", "model.tflite", "photo.png", "--cpu", "--labels", labels)


def test_damaged_metadata_stops_only_what_needs_it():
    save(Path("m.tflite"), with_metadata(segmenter(), cut=40))
    assert "metadata is truncated" in refusal_of("run", "m.tflite", "photo.png", "--cpu")
    assert result_of("run", "m.tflite", "photo.png", "--cpu", "--value-range", 0, 1)["runs"]


@pytest.mark.parametrize(
    "content",
    [
        "cat\ncafé, bar\n3 toed sloth".encode(),
        "cat\r\ncafé, bar\r\n3 toed sloth\r\n".encode("utf-8-sig"),
        "cat\rcafé, bar\r3 toed sloth\r".encode(),
        'cat\r\n"café, bar"\r\n3 toed sloth\r\n'.encode("utf-16"),
        "\n cat \n\ncafé,\N{NO-BREAK SPACE}bar\n\n3 toed sloth\n\n".encode(),
        "background\ncat\ncafé, bar\n3 toed sloth".encode(),
        "0 cat\n1 café, bar\n2 3 toed sloth".encode(),
        "  0  cat\n\n  2  3 toed sloth\n  1  café, bar".encode(),
        "1. cat\n2. café, bar\n3. 3 toed sloth".encode(),
        "0:background\n1:cat\n2:café, bar\n3:3 toed sloth".encode(),
        '0,cat\n1,"café, bar"\n2\t3 toed sloth'.encode(),
    ],
)
def test_forms_of_label_file(content):
    assert read_labels(content, 3) == {0: "cat", 1: "café, bar", 2: "3 toed sloth"}


def test_numbers_and_gaps_in_label_files():
    assert read_labels(b"10 cents\n20 cents", 2) == {0: "10 cents", 1: "20 cents"}
    assert read_labels(b"0\n1\n2", 3) == {0: "0", 1: "1", 2: "2"}
    assert read_labels(b"cat\n\nfox\n", 3) == read_labels(b"0 cat\n2 fox", 3) == {0: "cat", 2: "fox"}
    assert read_labels(b"tench\n" * 1000, 1001)[0] == "background"
    for content in (b"", b"a\nb", b"0 a\n7 b", "a\nb\nc".encode("utf-16-le")):
        with pytest.raises(GlinferError, match="expected"):
            read_labels(content, 3)


@pytest.mark.parametrize(
    "names",
    [
        "1 star|2 stars|3 stars",
        "1 star|2 stars",
        "5 stars|4 stars|3 stars|2 stars|1 star",
        "0 stars|1 star|2 stars",
        "1 Stern|2 Sterne|3 Sterne",
        "1 day|2 weeks|3 months",
        "1 star (bad)|2 stars (fair)|3 stars (good)",
        "1 cent|2 cents|5 cents|10 euro",
        "1:1|4:3|16:9",
        "0 - 10 years|11 - 20 years",
        "0,5 l|1,5 l",
    ],
)
@pytest.mark.parametrize("knows_classes", [False, True])
def test_numbers_that_are_part_of_the_names_stay(names, knows_classes):
    lines = names.split("|")
    assert read_labels("\n".join(lines).encode(), len(lines) if knows_classes else None) == dict(enumerate(lines))


def test_numbers_that_are_those_of_the_classes_go():
    assert read_labels(b"0 Class 1\n1 Class 2", 2) == {0: "Class 1", 1: "Class 2"}
    assert (
        read_labels(b"0 1 star\n1 2 stars", 2)
        == read_labels(b"1\t1 star\n2\t2 stars", 2)
        == {0: "1 star", 1: "2 stars"}
    )
    assert read_labels(b"1 person\n2 bicycle\n6 bus") == {1: "person", 2: "bicycle", 6: "bus"}
    assert read_labels(b"2 dog\n1 cat", 2) == read_labels(b"1  cat\n2  dog", 2) == {0: "cat", 1: "dog"}
    assert read_labels(b"1 euro\n2 dollar", 2) == {0: "1 euro", 1: "2 dollar"}


@pytest.mark.parametrize(
    ("encoding", "problem"), [("cp1251", "line 2 has the byte 0xea"), ("shift_jis", "line 2"), ("utf-32", "UTF-32")]
)
def test_labels_in_another_encoding_are_refused_by_name(encoding, problem):
    save(Path("names.txt"), "dog\nкот\n".encode(encoding))
    message = refusal_of("run", "model.tflite", "photo.png", "--cpu", "--labels", "names.txt")
    assert "'names.txt'" in message and "UTF-8" in message and problem in message


def test_one_run_for_each_file_even_if_their_sizes_differ():
    Image.new("RGB", (5, 7)).save("small.png")
    runs = result_of("run", "model.tflite", "photo.png", "small.png", "photo.png", "--cpu")["runs"]
    assert [run["outputs"][0]["shape"] for run in runs] == [[1, 12, 16, 1], [1, 7, 5, 1], [1, 12, 16, 1]]
    assert "one run with -o" in refusal_of("run", "model.tflite", "photo.png", "small.png", "-o", "a.png")


def test_names_from_a_model_reach_neither_the_terminal_nor_a_path():
    m = ModelBuilder()
    y = m.op("NEG", m.add(f(1, 3), "in\x1b[2J\x9b"))
    y.name = "../../out\x1b]0;title\x07\n"
    save(Path("m.tflite"), with_metadata(m.build(y, signature="\x1b[5m"), labels="a\x1b[31m\nb\u202e\nc"))
    np.save("a.npy", np.float32([[0, np.nan, np.inf]]))
    for command in ("run a.npy -o out.npz", "run", "inspect", "compare", "bench --runs 1 --profile", "compile -o plan"):
        name, *rest = command.split()
        _, out, err = glinfer_command(name, "m.tflite", *rest)
        assert (out + err).replace("\n", "").isprintable()
        assert "\\x1b" in out + err or name == "bench"
    assert zipfile.ZipFile("out.npz").namelist() == ["______out__0_title__.npy"]
    assert result_of("run", "m.tflite", "a.npy")["runs"][0]["outputs"][0]["values"] == [0, None, None]


def test_nothing_of_the_users_is_harmed():
    earlier, before = save(Path("earlier.png"), b"earlier"), Path("photo.png").read_bytes()
    os.link("photo.png", "alias.png")
    np.save("a.npy", np.zeros((1, 3)))
    flat = save(Path("flat.tflite"), doubler(1, 3))
    files = sorted(Path().iterdir())
    assert "other than those that are read" in refusal_of("run", "model.tflite", "photo.png", "-o", "alias.png")
    assert "folder that exists" in refusal_of("run", "model.tflite", "photo.png", "-o", "nowhere/a.png")
    assert "to end in .npz" in refusal_of("run", "model.tflite", "photo.png", "-o", "a.txt")
    assert "shaped like a picture" in refusal_of("run", flat, "a.npy", "--cpu", "-o", earlier)
    assert (earlier.read_bytes(), Path("photo.png").read_bytes()) == (b"earlier", before)
    assert sorted(Path().iterdir()) == files
