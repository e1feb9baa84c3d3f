"""Ready tasks: a frame goes in, and a named result in the frame's pixels comes out."""

from .task import Task

__all__ = ["Task"]
