"""The translators, one module for each family of ONNX ops."""

from . import constants  # noqa: F401
