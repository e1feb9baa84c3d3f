"""Keeps what was computed from weights, so that translating for another input size does not compute it again."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from ....core.arrays import Array

Result = TypeVar("Result")
#: An array of up to so many elements is known by its values, and a larger one by its identity.
SMALL = 64


class Memo:
    """There is one for each translation. It takes over only the results that it uses, so none pile up."""

    def __init__(self, earlier: "Memo | None" = None) -> None:
        self._earlier: dict[Hashable, tuple[object, Any]] = earlier._entries if earlier else {}
        self._entries: dict[Hashable, tuple[object, Any]] = {}

    def get(self, label: Hashable, arrays: Sequence[Array], compute: Callable[[], Result]) -> Result:
        """`label` and `arrays` are all that the result depends on."""
        if all(array.size <= SMALL for array in arrays):
            return compute()
        key = label, *((a.shape, a.dtype, a.tobytes()) if a.size <= SMALL else id(a) for a in arrays)
        if key not in self._entries:
            self._entries[key] = self._earlier.get(key) or (arrays, compute())  # holding the arrays keeps their ids
        result: Result = self._entries[key][1]
        return result
