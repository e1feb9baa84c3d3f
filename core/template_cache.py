"""Jinja's bytecode, kept where Python keeps its own. Compiling a model's templates takes longer than filling them in.

It is code that this process will run, so it stays out of the cache folder, which others may be able to write to.
"""

import importlib.util
import os
import sys
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

from .disk_cache import DiskCache


class TemplateCache(jinja2.BytecodeCache):
    def __init__(self, folder: Path, configured_in: str) -> None:
        """For the templates of `folder`. Jinja checks their sources, but not its own or those of its settings."""
        bytecode = Path(importlib.util.cache_from_source(str(folder / "templates.py")))
        versions = jinja2.__version__, os.stat(configured_in).st_mtime_ns
        self._entries = DiskCache(bytecode.parent, repr((bytecode.name, versions)))

    def load_bytecode(self, bucket: Bucket) -> None:
        if entry := self._entries.get(bucket.key):
            bucket.bytecode_from_string(bytes(entry))

    def dump_bytecode(self, bucket: Bucket) -> None:
        if not sys.dont_write_bytecode:
            self._entries.put({bucket.key: [bucket.bytecode_to_string()]})
