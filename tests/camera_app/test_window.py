import os
import subprocess
import sys

import pytest
from camera_app.rig import scene
from PIL import Image

from support.commands import ROOT

pytestmark = pytest.mark.window

XVFB = "xvfb-run", "-a", "-s", "-screen 0 640x480x24"


def python(*arguments, launcher=XVFB):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    environment["XDG_SESSION_TYPE"] = "x11"  # or glfw would look for the desktop's Wayland compositor
    line = [*launcher, sys.executable, *arguments]
    return subprocess.run(line, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=180)


@pytest.fixture
def command(settings, tmp_path):
    Image.fromarray(scene(1)).save(tmp_path / "still.png")
    options = "--segmenter", settings.segmenter, "--detector", settings.detector, "--frames", "5"
    return "-m", "examples.camera_app", tmp_path / "still.png", *options


def test_keys_pauses_losses_and_resizing_in_a_real_window(tmp_path):
    done = python("-m", "camera_app.drive_window", tmp_path)
    assert (done.returncode, done.stdout) == (0, "all seen\n"), done.stderr


def test_the_command_opens_a_window(command):
    done = python(*command)
    assert done.returncode == 0, done.stderr
    assert "with 0 bytes via the host" in done.stdout


def test_no_display_is_explained(command):
    done = python(*command, launcher=())
    assert done.returncode == 1 and "--headless needs none" in done.stderr and "Traceback" not in done.stderr
