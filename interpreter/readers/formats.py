"""Chooses the reader by a file's content."""

from ...core.errors import ModelError
from ..graph import ModelFile
from ..graph.limits import ModelLimits
from .container import is_onnx
from .tflite.reader import read_model


def read_file(content: bytes, limits: ModelLimits) -> ModelFile:
    if not is_onnx(content):
        return read_model(content, limits)
    try:
        from .onnx.reader import read_onnx  # the package is an extra, and slow to import
    except ModuleNotFoundError as error:
        raise ModelError("reading an ONNX model needs the onnx package: pip install 'glinfer[onnx]'") from error
    return read_onnx(content, limits)
