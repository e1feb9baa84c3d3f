"""The fingerprints of a file's subgraphs, by the recipe in `native/plugin/fingerprint.c`."""

from typing import Any

from ...core.errors import ModelError
from ...native import call, create, ffi, lib
from .mirror import Mirror


class ExpectedModel:
    """The model that a delegate is for. The reader has accepted its bytes."""

    def __init__(self, content: bytes) -> None:
        mirror = Mirror(content)
        #: A `gi_fingerprint` for each subgraph.
        self.fingerprints = ffi.new("gi_fingerprint[]", len(mirror.subgraphs))
        for index, subgraph in enumerate(mirror.subgraphs):
            call(lib.gi_take_fingerprint, subgraph, self.fingerprints + index)
        self._search = ffi.new("gi_expected_model *", [self.fingerprints, len(self.fingerprints)])

    def find_subgraph(self, context: Any) -> int:
        """The index of the subgraph that LiteRT is offering."""
        try:
            return int(create("size_t", lib.gi_find_subgraph, context, self._search))
        except ModelError as difference:
            raise ModelError(
                f"expected the model that load_delegate was given, but the interpreter has one with {difference}"
            ) from None
