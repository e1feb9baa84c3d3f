"""install_wheels.py VERSION FOLDER: gives a Python for Windows the wheels that glinfer and its tests need."""

import subprocess
import sys
import tomllib
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]


def install_wheels(version, folder):
    (litert,) = (name for name in PROJECT["optional-dependencies"]["dev"] if name.startswith("ai-edge-litert"))
    judges = [litert, "onnx", "onnxruntime", "opencv-python-headless"]
    # pip judges a dependency's markers by the system that it runs on, so it would leave out pytest's colorama.
    wanted = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["demo"], *judges, "pytest", "colorama"]
    target = ["--target", folder / "Lib/site-packages", "--platform", "win_amd64", "--python-version", version]
    options = ["--quiet", "--disable-pip-version-check", "--only-binary", ":all:", "--no-compile"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, *target, *wanted], check=True)


if __name__ == "__main__":
    install_wheels(sys.argv[1], Path(sys.argv[2]).resolve())
