"""PyOpenGL, for set-up calls. Its desktop entry points serve ES contexts too."""

from OpenGL import GL

__all__ = ["GL", "clear_errors"]


def clear_errors() -> None:
    """PyOpenGL reads the error flag after each call, and would blame us for one that the application left."""
    for _ in range(8):  # there is a flag for each kind of error
        if not GL.glGetError():
            break
