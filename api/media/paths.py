"""What kind of thing a path stands for."""

import os
import re
from pathlib import Path

from PIL import Image

from ..core.errors import ArgumentError
from .notes import note

STANDARD_OUTPUT = "-"
#: FFmpeg's muxer for each kind of video that can be written.
MUXERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_VIDEO_SUFFIXES = {*MUXERS, ".3gp", ".avi", ".flv", ".m2ts", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".wmv"}
_VIDEO_SUFFIXES |= {".264", ".265", ".h264", ".h265", ".hevc", ".ivf", ".mjpeg", ".y4m"}
#: Pillow knows these by name, but cannot decode them.
_NOT_PICTURES = ("BUFR", "GRIB", "HDF5", "MPEG")


def suffix_of(path: str) -> str:
    return Path(path).suffix.lower()


def is_camera(path: str) -> bool:
    return bool(re.fullmatch(r"/dev/video[0-9]+", os.path.realpath(path)))


def is_video(path: str) -> bool:
    return is_camera(path) or (suffix_of(path) in _VIDEO_SUFFIXES and not os.path.isdir(path))


def is_video_output(path: str) -> bool:
    return path == STANDARD_OUTPUT or is_camera(path) or suffix_of(path) in MUXERS


def muxer_for(path: str) -> str:
    return "matroska" if path == STANDARD_OUTPUT else MUXERS[suffix_of(path)]


def list_folder(folder: str, *, is_quiet: bool = False) -> tuple[list[str], list[str]]:
    """Its pictures and its videos, with frame 2 before frame 10. Hidden files and other folders are passed over."""

    def order(name: str) -> list[object]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]+)", name))]

    names = sorted((name for name in sorted(os.listdir(folder)) if not name.startswith(".")), key=order)
    paths = [path for name in names if os.path.isfile(path := os.path.join(folder, name))]
    formats = {
        suffix
        for suffix, format in Image.registered_extensions().items()
        if format in Image.OPEN and format not in _NOT_PICTURES
    }
    pictures, videos = [path for path in paths if suffix_of(path) in formats], list(filter(is_video, paths))
    if not (pictures or videos):
        raise ArgumentError(f"expected pictures or videos in {folder!r}, but none of its {len(paths)} files is one")
    if not is_quiet and (others := sorted({*paths} - {*pictures, *videos})):
        note(f"files that are neither pictures nor videos are passed over: {len(others)}, such as {others[0]!r}")
    return pictures, videos
