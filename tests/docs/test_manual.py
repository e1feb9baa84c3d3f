"""The manual's Python samples run, and its links lead somewhere. The C and shell samples have tests of their own."""

import re
import sys

import pytest
from PIL import Image

from glinfer.core.switches import GRAPH_SWITCHES, RUNTIME_SWITCHES
from glinfer.delegate.compiler.passes import SWITCHES
from support.commands import ROOT, call
from support.detectors import classifier, people_and_cars
from support.gl_models import segmenter
from support.landmark_models import face_bundle
from support.metadata import with_metadata
from support.onnx_files import node, w, x
from support.videos import make_video

PAGES = {page.name: page for page in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]}
SAMPLES = {name: re.findall(r"(?s)```python\n(.*?)```", page.read_text("utf-8")) for name, page in PAGES.items()}


@pytest.mark.parametrize("name", [name for name, samples in SAMPLES.items() if samples])
def test_the_samples_of_a_page_run_in_order(name, tmp_path):
    (tmp_path / "model.tflite").write_bytes(with_metadata(segmenter(), [0], [255]))
    (tmp_path / "model.onnx").write_bytes(node("Conv", x(1, 3, 16, 16), w(1, 3, 1, 1)).content)
    (tmp_path / "yolo26n.tflite").write_bytes(people_and_cars())
    (tmp_path / "mobilenet.tflite").write_bytes(classifier())
    (tmp_path / "face_landmarker.task").write_bytes(face_bundle())
    make_video(tmp_path / "in.mp4")
    Image.new("RGB", (32, 24), "teal").save(tmp_path / "photo.png")
    (tmp_path / "samples.py").write_text("\n".join(SAMPLES[name]), "utf-8")
    call(sys.executable, "samples.py", cwd=tmp_path)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files(name):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", PAGES[name].read_text("utf-8"))
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"(?m)^\| \[.*?\]\((?:docs/)?([\w-]+\.md)", PAGES["README.md"].read_text("utf-8"))
    assert set(listed) == PAGES.keys() - {"README.md"}


def test_every_switch_is_documented():
    documented = re.findall(r"(?m)^\| `(\w+)` \|", PAGES["performance.md"].read_text("utf-8"))
    assert set(documented) == GRAPH_SWITCHES | SWITCHES | RUNTIME_SWITCHES
