from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support.gl_models import segmenter


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test works in a folder with an awkward name, which has a model and a photo."""
    (home := tmp_path / "mes modèles").mkdir()
    monkeypatch.chdir(home)
    Path("model.tflite").write_bytes(segmenter())
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)).save("photo.png")
    return home
