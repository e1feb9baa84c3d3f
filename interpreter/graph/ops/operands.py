"""What an op takes and gives, written as `"real:4 real:4 real:1? -> real"`.

Each word is a class of types from `_CLASSES`. `:4` or `:3,4` fixes the rank, `?` marks an operand that may be
left out, and `*` stands for any number of them. All `any`, `number` and `integer` operands of one op must have
the same type.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ....core.errors import OpError
from ..nodes import Op, Tensor

_CLASSES: dict[str, tuple[str, Callable[[Tensor], bool]]] = {
    "real": ("float or quantised", lambda tensor: tensor.dtype.kind == "f" or tensor.quantization is not None),
    "index": ("a plain integer", lambda tensor: tensor.dtype.kind in "iu" and not tensor.quantization),
    "bool": ("bool", lambda tensor: tensor.dtype.kind == "b"),
    "complex": ("complex", lambda tensor: tensor.dtype.kind == "c"),
    "resource": ("a resource", lambda tensor: tensor.dtype.kind == "O"),
    "plain": ("a number or bool", lambda tensor: tensor.dtype.kind != "O"),
    "free": ("anything", lambda tensor: True),
    "any": ("a number or bool", lambda tensor: tensor.dtype.kind != "O"),
    "number": ("a float or an integer", lambda tensor: tensor.dtype.kind in "fiu"),
    "integer": ("a plain integer", lambda tensor: tensor.dtype.kind in "iu" and not tensor.quantization),
}
_TIED = ("any", "number", "integer")


@dataclass(frozen=True)
class OperandRule:
    types: str
    ranks: tuple[int, ...]
    optional: bool
    repeats: bool

    @property
    def is_tied(self) -> bool:
        return self.types in _TIED


class Operands:
    def __init__(self, text: str) -> None:
        self.inputs, self.outputs = (
            [
                OperandRule(types, tuple(map(int, re.findall(r"\d", ranks))), "?" in marks, "*" in marks)
                for types, ranks, marks in re.findall(r"([a-z]+)([:,\d]*)([?*]*)", side)
            ]
            for side in text.split("->")
        )

    def roles(self, op: Op) -> Iterator[tuple[OperandRule, Tensor]]:
        """Each of the op's tensors with its role. Fills up `op.inputs` with None for those left out at the end."""
        if not (self.inputs and self.inputs[-1].repeats):
            op.inputs += [None] * (len(self.inputs) - len(op.inputs))
        yield from _pair(self.inputs, op.inputs, "input")
        yield from _pair(self.outputs, op.outputs, "output")

    def reals(self, op: Op) -> list[Tensor | None]:
        pairs = [*zip(self.inputs, op.inputs, strict=False), *zip(self.outputs, op.outputs, strict=False)]
        return [tensor for operand, tensor in pairs if operand.types == "real"]

    def check_types(self, op: Op) -> None:
        first = None
        for operand, tensor in self.roles(op):
            expected, accepts = _CLASSES[operand.types]
            if not accepts(tensor):
                raise OpError(f"expected {tensor} to be {expected}, but got {_type(tensor)}")
            if operand.is_tied:
                first = first or tensor
                if tensor.dtype != first.dtype:
                    raise OpError(f"expected {tensor} to be {first.dtype} like {first}, but got {tensor.dtype}")

    def check_ranks(self, op: Op) -> None:
        for operand, tensor in zip(self.inputs, op.inputs, strict=False):
            if tensor and operand.ranks and len(tensor.shape) not in operand.ranks:
                ranks = " or ".join(map(str, operand.ranks))
                raise OpError(f"expected {tensor} to have rank {ranks}, but got shape {list(tensor.shape)}")


def _type(tensor: Tensor) -> str:
    return f"quantised {tensor.dtype}" if tensor.quantization else str(tensor.dtype)


def _pair(
    operands: list[OperandRule], tensors: Sequence[Tensor | None], side: str
) -> Iterator[tuple[OperandRule, Tensor]]:
    if operands and operands[-1].repeats:
        operands = operands[:-1] + operands[-1:] * (len(tensors) - len(operands) + 1)
    if len(operands) != len(tensors):
        raise OpError(f"expected {len(operands)} {side}s, but got {len(tensors)}")
    for position, (operand, tensor) in enumerate(zip(operands, tensors, strict=True)):
        if tensor:
            yield operand, tensor
        elif not operand.optional:
            raise OpError(f"expected a tensor for {side} {position}, but got none")
