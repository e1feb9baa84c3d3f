"""A camera app with the parts of an Android one. docs/camera-app.md is the guide."""

import os

# PyOpenGL would otherwise turn on synchronous debug output, which slows every GL call.
os.environ.setdefault("PYOPENGL_ERROR_DEBUG_OUTPUT", "0")


class AppError(Exception):
    """The user is told, and the app ends."""
