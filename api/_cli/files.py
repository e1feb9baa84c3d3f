"""Writing a result without harming what is there."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from ..core.errors import ArgumentError


def check_output(path: str, sources: Iterable[str | None]) -> None:
    """Called before the work, so that a mistake costs no time."""
    if os.path.isdir(path) or not Path(path).resolve().parent.is_dir():
        raise ArgumentError(f"expected -o to name a file in a folder that exists, but got {path!r}")
    for source in sources:
        if source and os.path.exists(source) and os.path.exists(path) and os.path.samefile(source, path):
            raise ArgumentError(f"expected -o to name a file other than those that are read, but got {path!r}")


def write_output(path: str, content: bytes) -> None:
    """The file changes all at once, or not at all."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
            Path(path).write_bytes(content)
        else:
            _replace(Path(path).resolve(), content)
    except OSError as error:
        raise ArgumentError(f"could not write {path!r}: {error.strerror}") from error


def _replace(target: Path, content: bytes) -> None:
    temporary = target.with_name(f".glinfer-{secrets.token_hex(8)}")
    try:
        temporary.write_bytes(content)
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
