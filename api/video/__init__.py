"""Reads videos, cameras and folders of pictures, and writes videos and virtual webcams. It needs PyAV.

Damage that is passed over, and streams that are left out, are warnings of the logger "glinfer.media".
"""

from .reader import Frame, Reader
from .writer import Writer

__all__ = ["Frame", "Reader", "Writer"]
