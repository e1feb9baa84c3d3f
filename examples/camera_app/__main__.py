"""python -m examples.camera_app"""

import OpenGL

# Before OpenGL.GL is imported. PyOpenGL's checks turn on synchronous debug output, which slows every GL call.
OpenGL.ERROR_CHECKING = False

from .command_line import main  # noqa: E402

main()
