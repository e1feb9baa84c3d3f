"""Finds the model in what the user passed: a file, bytes, or a MediaPipe `.task` bundle."""

import contextlib
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ...core.errors import ArgumentError, GlinferError, ModelError
from ..graph import printable
from ..graph.limits import ModelLimits

Content = bytes | bytearray | memoryview
FilePath = str | bytes | os.PathLike[str] | os.PathLike[bytes]

#: How other files that get mistaken for models begin.
_LOOK_ALIKES = {
    rb"version https://git-lfs": "a Git LFS pointer: fetch the file itself with `git lfs pull`",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml)": "an HTML page: the download gave a web page, not the file",
    rb"GLPL": "a compiled plan, which `glinfer.load_plan` opens",
    rb"\x89HDF": "a Keras HDF5 file: convert it to .tflite first",
    rb"\x1f\x8b": "a gzip archive: unpack it first",
}
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError, ValueError)


def load(path: FilePath | None, content: Content | None, member: str | None, limits: ModelLimits) -> bytes:
    """The bytes of a `.tflite` or `.onnx` file. `member` picks one from a bundle."""
    if (path is None) == (content is None):
        raise ArgumentError("expected exactly one of `model_path` and `model_content`")
    data = _read(path, limits) if path is not None else _frozen(content, limits)
    if data[4:8] != b"TFL3" and _is_zip(data):
        return _from_bundle(data, member, limits)
    if member is not None:
        raise ArgumentError(f"expected a .task bundle to take {member!r} from, but got another kind of file")
    return _checked(data)


def member_names(source: str | os.PathLike[str] | Content) -> list[str]:
    """Of the models in a bundle, as `member` takes them. Any other file has none."""
    limits = ModelLimits()
    data = _frozen(source, limits) if isinstance(source, Content) else _read(source, limits)
    with _reading_bundle():
        return list(_members(data, limits)) if data[4:8] != b"TFL3" and _is_zip(data) else []


def check_no_model_at(path: str) -> None:
    """A pipeline does not know which files its models came from, so its plan may take the place of none."""
    if os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            start = file.read(8)
        if start[4:] == b"TFL3" or is_onnx(start) or _is_zip(start):
            raise ArgumentError(f"expected a path for a plan, but {path!r} holds a model or a bundle")


def _read(given: FilePath, limits: ModelLimits) -> bytes:
    if not isinstance(given, str | bytes | os.PathLike):
        raise ArgumentError(f"expected a str, bytes or a Path as `model_path`, but got {type(given).__name__}")
    if "\0" in (path := os.fsdecode(given)):
        raise ArgumentError(
            f"expected a path as `model_path`, but got {type(given).__name__} with a NUL in it: "
            "pass a model's bytes as `model_content`"
        )
    try:
        limits.check("max_file_bytes", Path(path).stat().st_size)
        return Path(path).read_bytes()
    except OSError as error:
        raise ModelError(f"could not open {path!r}: {error.strerror}") from error


def _frozen(content: Content | None, limits: ModelLimits) -> bytes:
    """Constants are views of the result, so anything that could change is copied."""
    if not isinstance(content, Content):
        raise ArgumentError(f"expected bytes or a memoryview as `model_content`, but got {type(content).__name__}")
    limits.check("max_file_bytes", memoryview(content).nbytes)
    return bytes(content)


def _checked(data: bytes) -> bytes:
    if data[4:8] == b"TFL3" or is_onnx(data):
        return data
    found = f"{data[4:8]!r} where 'TFL3' belongs" if len(data) >= 8 else f"only {len(data)} bytes"
    found = next((what for start, what in _LOOK_ALIKES.items() if re.match(start, data[:1024])), found)
    raise ModelError(f"expected a .tflite or .onnx model, but got {found if data else 'an empty file'}")


def is_onnx(data: bytes) -> bool:
    """An ONNX file has no magic number. It begins with the version of its IR, and another field of `ModelProto`."""
    return data[4:8] != b"TFL3" and bool(re.match(rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]", data))


def _is_zip(data: bytes) -> bool:
    return b"PK\x03\x04" in data[:8]  # MediaPipe puts a few bytes in front, to align the members


def _from_bundle(data: bytes, member: str | None, limits: ModelLimits) -> bytes:
    with _reading_bundle():
        models = _members(data, limits)
        name = _choose(list(models), member)
        bundle, entry = models[name]
        limits.check("max_file_bytes", entry.file_size)
        return _checked(bundle.read(entry))


@contextlib.contextmanager
def _reading_bundle() -> Iterator[None]:
    try:
        yield
    except GlinferError:
        raise
    except ZIP_ERRORS as error:
        raise ModelError(f"the bundle is truncated or damaged: {printable(str(error))}") from error


def _members(data: bytes, limits: ModelLimits) -> dict[str, tuple[zipfile.ZipFile, zipfile.ZipInfo]]:
    """The models in a bundle and in the bundles directly inside it, as gesture recognition has them."""
    outer = zipfile.ZipFile(io.BytesIO(data))
    if "model.weights.h5" in outer.namelist():
        raise ModelError("expected a .tflite model, but got a Keras archive: convert it to .tflite first")
    inner = _entries(outer, ".task")
    limits.check("max_file_bytes", sum(entry.file_size for entry in inner))
    bundles = {"": outer} | {entry.filename + "/": zipfile.ZipFile(io.BytesIO(outer.read(entry))) for entry in inner}
    return {
        prefix + entry.filename: (bundle, entry)
        for prefix, bundle in bundles.items()
        for entry in _entries(bundle, ".tflite")
    }


def _entries(bundle: zipfile.ZipFile, suffix: str) -> list[zipfile.ZipInfo]:
    """macOS keeps the attributes of each file NAME in another, `._NAME`, which is beside it or under `__MACOSX`."""
    return [
        entry
        for entry in bundle.infolist()
        if entry.filename.endswith(suffix) and not PurePosixPath(entry.filename).name.startswith("._")
    ]


def _choose(names: list[str], member: str | None) -> str:
    if not names:
        raise ModelError("expected a .tflite model, but got a zip archive that holds none")
    if member is None and len(names) == 1:
        return names[0]
    if member not in names:
        listed = ", ".join(map(printable, names))
        raise ArgumentError(f"expected `member` to name one of the bundle's models ({listed}), but got {member!r}")
    return member
