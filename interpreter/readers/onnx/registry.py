"""The table of translators, and the node as a translator sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ...graph import Tensor, printable
from ...graph.ops.rules import expect


class TensorList(tuple[Tensor, ...]):
    """An ONNX sequence. Its length is known once the shapes are, so it leaves no trace in the graph."""


#: `translator(builder, node, *inputs)` gives the node's output, or a list of them. An input that is left out is None.
Translator = Callable[..., Tensor | Sequence[Tensor | TensorList | None]]
_Function = TypeVar("_Function", bound=Translator)

#: By the op's type, with its domain in front unless that is the standard one: `Conv`, `com.microsoft.Attention`.
TRANSLATORS: dict[str, Translator] = {}
#: The ops whose translators are also right for inputs with sizes that depend on data, of which they know only the rank.
TAKE_DYNAMIC: set[str] = set()


@dataclass(frozen=True)
class Node:
    kind: str
    #: The version of its domain that the file imports.
    opset: int
    #: With the defaults of its schema. Text is `str`, a tensor is an array, and a graph is a function from its inputs
    #: to a list of its outputs, which adds its ops to the builder that it is given first.
    attributes: dict[str, Any]
    #: For each output, whether the file names it.
    wanted: tuple[bool, ...]

    def __getitem__(self, name: str) -> Any:
        return self.attributes[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def choice(self, name: str, *known: str) -> str:
        """An attribute that names one of several modes. The first is its default."""
        value: str = self.get(name, known[0])
        expect(value in known, f"{name} to be one of {', '.join(known)}", f"'{printable(str(value))}'")
        return value

    def wants(self, output: int) -> bool:
        return any(self.wanted[output : output + 1])


def translates(*kinds: str, dynamic: bool = False) -> Callable[[_Function], _Function]:
    def register(translator: _Function) -> _Function:
        TRANSLATORS.update(dict.fromkeys(kinds, translator))
        TAKE_DYNAMIC.update(kinds if dynamic else ())
        return translator

    return register


def filled(inputs: Sequence[Tensor | None], count: int) -> list[Any]:
    """So many inputs, with None for those that a node leaves out at the end."""
    return [*inputs, *[None] * count][:count]
