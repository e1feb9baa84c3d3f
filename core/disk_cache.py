"""A folder of disposable entries. Whatever goes wrong with it, the caller just does the work again.

Each is a `*.glcache` file, whose time of modification is that of its last use.
"""

import contextlib
import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from blake3 import blake3

from .hashing import hasher_for

MAX_BYTES = 512 << 20
_SUFFIX = ".glcache"
_CHECKSUM_BYTES = 8

#: An entry's bytes, in pieces so that a large one need not be joined.
Parts = Sequence[bytes | memoryview]


class DiskCache:
    def __init__(self, folder: Path | None, namespace: str) -> None:
        """With no folder it keeps nothing. Entries are found again only under the same `namespace`."""
        self._folder = folder
        self._namespace = namespace

    def __bool__(self) -> bool:
        return self._folder is not None

    def get(self, key: str) -> memoryview | None:
        if self._folder is None:
            return None
        path = self._folder / self._name(key)
        try:
            entry = _read(path)
        except OSError:
            return None
        checksum, value = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        if checksum != _checksum(key, [value]):
            return None
        _mark_used(path)
        return value

    def put(self, entries: Mapping[str, Parts]) -> None:
        """An entry that does not fit an empty cache, beside those before it, is left out and displaces nothing."""
        if self._folder is None or not (entries := _fitting(entries)):
            return
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            for key, parts in entries.items():
                path = self._folder / self._name(key)
                with contextlib.suppress(PermissionError):  # Windows replaces no file that another process is reading
                    _write_atomically(path, [_checksum(key, parts), *parts])
                _mark_used(path)
            _evict(self._folder)

    def _name(self, key: str) -> str:
        return blake3(f"{self._namespace}\0{key}".encode()).hexdigest(20) + _SUFFIX


def _read(path: Path) -> memoryview:
    """NumPy asks Linux for huge pages, which makes this three times as fast as `read_bytes` for large weights."""
    with path.open("rb") as file:
        room = np.empty(os.fstat(file.fileno()).st_size, np.uint8).data
        return room[: file.readinto(room)]


def _fitting(entries: Mapping[str, Parts]) -> dict[str, Parts]:
    room, kept = MAX_BYTES, {}
    for key, parts in entries.items():
        if (size := _CHECKSUM_BYTES + sum(map(len, parts))) <= room:
            room, kept[key] = room - size, parts
    return kept


def _checksum(key: str, parts: Parts) -> bytes:
    hasher = hasher_for(sum(map(len, parts))).update(key.encode())
    for part in parts:
        hasher.update(part)
    return hasher.digest(_CHECKSUM_BYTES)


def _write_atomically(path: Path, parts: Parts) -> None:
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, suffix=_SUFFIX)
    try:
        with open(descriptor, "wb") as file:
            file.writelines(parts)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


def _mark_used(path: Path) -> None:
    """Many file systems keep no time of access, and their own clock is too coarse to order the entries of one load."""
    now = time.time_ns()
    with contextlib.suppress(OSError):
        os.utime(path, ns=(now, now))


def _evict(folder: Path) -> None:
    """Drops the least recently used files of any writer, but first those that could never fit."""
    files = []
    for path in folder.glob("*" + _SUFFIX):
        with contextlib.suppress(FileNotFoundError, PermissionError):  # another process has dropped it, or is doing so
            status = path.stat()
            files.append((status.st_size <= MAX_BYTES, status.st_mtime_ns, status.st_size, path))
    excess = sum(size for _, _, size, _ in files) - MAX_BYTES
    for _, _, size, path in sorted(files):
        if excess <= 0:
            break
        with contextlib.suppress(PermissionError):  # Windows deletes no file that another process is reading
            path.unlink(missing_ok=True)
            excess -= size
