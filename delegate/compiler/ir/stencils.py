"""Values that compute a pixel from the pixels around it. Their shape is [batch, height, width, channels]."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ....core.sizes import nominal
from ....interpreter.graph.ops.user_kernels import KernelSource
from .expressions import ElementType, Expression
from .index import Box, whole
from .value import Primitive, Use, Value


class Reach(NamedTuple):
    """The least and the greatest offsets from a result's pixel at which an input is read."""

    top: int
    bottom: int
    left: int
    right: int


class Stencil(Primitive):
    """A work group keeps a tile of each input that has a reach in shared memory."""

    def __init__(
        self, shape: Sequence[int], type: ElementType, uses: Sequence[Use], reaches: Sequence[Reach | None]
    ) -> None:
        super().__init__(shape, type, uses)
        self.reaches = reaches


@dataclass(eq=False)
class Term:
    """A step in the arithmetic of one pixel. It is a slice, of which only the first `channels` lanes count."""

    type: ElementType
    channels: int


@dataclass(eq=False)
class Read(Term):
    """Of an input: a tap at this offset, or with none the pixel that broadcasts to the result's."""

    value: Value
    offset: tuple[int, int] | None = None
    #: The coordinates of one element, if that is all that is read.
    element: tuple[int, ...] | None = None


@dataclass(eq=False)
class Formula(Term):
    expression: Expression
    #: Each with the swizzle by which the expression sees it, such as ".xxxx".
    operands: Sequence[tuple[Term, str]]


class TapStencil(Stencil):
    """Array code over shifted slices, as passes/stencils.py has gathered it."""

    def __init__(self, shape: Sequence[int], terms: Sequence[Term], keeps_tiles: bool) -> None:
        """Each term comes after its operands, and the last is the result."""
        self.terms = terms
        offsets: dict[tuple[Value, bool], list[tuple[int, int]]] = {}
        for read in (term for term in terms if isinstance(term, Read)):
            offsets.setdefault((read.value, bool(read.offset)), []).extend(filter(None, [read.offset]))
        positions = {key: position for position, key in enumerate(offsets)}
        #: The position among the inputs of what each `Read` reads, since passes may replace that.
        self.positions = {term: positions[term.value, bool(term.offset)] for term in terms if isinstance(term, Read)}
        pixels, uses, reaches = nominal(shape[0] * shape[1] * shape[2]), [], list[Reach | None]()
        for (value, _), taps in offsets.items():
            rows, columns = zip(*taps, strict=True) if taps else ((), ())
            reaches.append(Reach(min(rows), max(rows), min(columns), max(columns)) if taps else None)
            uses.append(
                Use(value, repeats=(2 if keeps_tiles else len(taps)) if taps else pixels / nominal(value.pixels))
            )
        super().__init__(shape, terms[-1].type, uses, reaches)

    def attributes(self) -> str:
        return f"{sum(bool(read.offset) for read in self.positions)} taps"

    def footprints(self, box: Box) -> list[Box | None]:
        batch, (top, bottom), _, _ = box
        boxes: list[Box | None] = []
        for value, reach in zip(self.inputs, self.reaches, strict=True):
            if len(value.shape) != 4 or value.shape[1] == 1 or value in self._read_by_element():
                boxes.append(whole(value.shape))
                continue
            rows = (top + reach.top, bottom + reach.bottom) if reach else (top, bottom)
            boxes.append((batch if value.shape[0] > 1 else (0, 0), rows, *whole(value.shape[2:])))
        return boxes

    def _read_by_element(self) -> set[Value]:
        return {self.inputs[position] for read, position in self.positions.items() if read.element}


class UserKernel(Stencil):
    """The function of `glinfer.kernel`. It has an input for each of the source's arguments that is no constant."""

    def __init__(self, shape: Sequence[int], type: ElementType, code: KernelSource, inputs: Sequence[Value]) -> None:
        self.code, pixels = code, nominal(shape[0] * shape[1] * shape[2])
        uses = [Use(value, repeats=2 * pixels / nominal(value.pixels)) for value in inputs]
        super().__init__(shape, type, uses, [None] * len(inputs))
