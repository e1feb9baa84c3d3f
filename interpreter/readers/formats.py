"""Chooses the reader by a file's content."""

import importlib.util
import os
from pathlib import Path

from ...core.errors import ModelError
from ..graph import ModelFile
from ..graph.limits import ModelLimits
from .container import Content, FilePath, is_onnx, load
from .tflite.reader import read_model


def load_whole(path: FilePath | None, content: Content | None, member: str | None, limits: ModelLimits) -> bytes:
    """All that `read_file` needs: the model's bytes, with those of an ONNX file's external data."""
    data = load(path, content, member, limits)
    if path is None or not _needs_onnx(data):
        return data
    from .onnx.external_data import with_external_data

    return with_external_data(data, Path(os.fsdecode(path)), limits)


def read_file(content: bytes, limits: ModelLimits) -> ModelFile:
    if not _needs_onnx(content):
        return read_model(content, limits)
    from .onnx.reader import read_onnx

    return read_onnx(content, limits)


def _needs_onnx(content: bytes) -> bool:
    """The package is an extra, and slow to import, so only an ONNX file has it imported."""
    if is_onnx(content) and not importlib.util.find_spec("onnx"):
        raise ModelError("reading an ONNX model needs the onnx package: pip install 'glinfer[onnx]'")
    return is_onnx(content)
