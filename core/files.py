"""Writing a user's file without harming what is there."""

import contextlib
import errno
import os
import re
import secrets
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from .errors import ArgumentError

FilePath = str | os.PathLike[str]

#: These name a file that is open already. Its owner would not see a new file that took its place.
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/[^/]+)/fd/\d+")


class _NotWritten(ArgumentError, OSError):
    """A caller may catch it as it would any other failure to write a file."""


def check_outputs(paths: Iterable[FilePath], sources: Iterable[FilePath | None], flag: str = "-o") -> None:
    """Called before the work, so that a mistake costs no time. No path may lead to a source, by any name or link."""
    read = {_identity(source) for source in sources if source} - {None}
    for path in (os.fspath(each) for each in paths):
        if os.path.isdir(path) or not Path(os.path.realpath(path)).parent.is_dir():
            raise ArgumentError(f"expected {flag} to name a file in a folder that exists, but got {path!r}")
        if _identity(path) in read:
            raise ArgumentError(f"expected {flag} to name a file other than those that are read, but got {path!r}")


def write_output(path: FilePath, content: bytes) -> None:
    with replacing(path) as temporary, writing(path):
        temporary.write_bytes(content)


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Gives the file to write. It takes the place of `path` all at once, and only if the block raises nothing.

    A symbolic link stays, and the file that it leads to is replaced. A pipe or a device is written directly.
    """
    with writing(path):
        old = _status(path)
    if _DESCRIPTOR.fullmatch(os.path.abspath(path)) or (old and not stat.S_ISREG(old.st_mode)):
        yield Path(path)
        return
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".glinfer-{secrets.token_hex(8)}")
    try:
        with writing(path):
            if old and not os.access(target, os.W_OK):  # a rename would ignore that the file is read-only
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
            temporary.touch(0o600 if old else 0o666, exist_ok=False)
        yield temporary
        with writing(path):
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())  # some file systems report a full disk only now
            if old:
                _copy_access(old, temporary)
            temporary.replace(target)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


@contextlib.contextmanager
def writing(path: FilePath) -> Iterator[None]:
    """Makes an error name the user's file, and not the temporary one."""
    try:
        yield
    except OSError as error:
        failure = _NotWritten(f"could not write {os.fspath(path)!r}: {error.strerror or error}")
        failure.errno = error.errno
        raise failure from error


def _status(path: FilePath) -> os.stat_result | None:
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


def _identity(path: FilePath) -> tuple[int, int] | None:
    """The same for every name of a file, and None if there is no such file."""
    if not os.path.exists(path):
        return None
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _copy_access(old: os.stat_result, new: Path) -> None:
    if hasattr(os, "chown"):  # Windows has none
        with contextlib.suppress(OSError):  # anyone may choose among their groups, but only root gives a file away
            os.chown(new, -1, old.st_gid)
            os.chown(new, old.st_uid, -1)
    new.chmod(stat.S_IMODE(old.st_mode))
