"""A tensor on the GPU, and how it follows from others."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ....core.shaders import number_in_glsl
from ....core.sizes import Symbol, divides, nominal
from ....interpreter.graph import Op, Shape
from .expressions import FLOAT, INT, ElementType
from .index import Box, Index, between, box_of, unflatten, variable, whole


def slices_of(channels: int) -> int:
    return -(-channels // 4)


class Interval(NamedTuple):
    """The least and the greatest that some integers can be."""

    low: int
    high: int

    def holds(self, other: "Interval") -> bool:
        return self.low <= other.low and other.high <= self.high


INT32 = Interval(-(2**31), 2**31 - 1)


class ByteEncoding(NamedTuple):
    """A value is (byte + offset) × scale, for a signed byte."""

    offset: int
    scale: float = 1


class Use(NamedTuple):
    """How a value reads one of its inputs."""

    value: "Value"
    #: True if the input is read at the output element's own index, so it can be computed inline with no extra loads.
    same_index: bool = False
    #: How often an element of the input is read, on average.
    repeats: float = 1
    #: How often a map's code calls the input. Drivers inline every call, so nested lookups multiply these.
    calls: int = 1


class HaloTile(NamedTuple):
    """Part of an image in the shared array `scratch`, with a border that saves a window from testing its taps."""

    #: GLSL for where the first tap lies, of slice `s` of the window whose top left is at `corner`.
    start: str
    #: From one row to the next, and from one column.
    row: int | str
    column: int | str
    #: What the border holds.
    padding: float


class Accessors(Protocol):
    """What a value needs of the shader that it is written into. codegen/shader.py describes each method."""

    #: True if the device has too few registers to keep many loads in flight.
    saves_registers: bool
    halo_tiles: dict["Value", HaloTile]

    def function(self, value: "Value") -> str: ...
    def vector(self, value: "Value", at: Sequence[Index | str]) -> str: ...
    def scalar(self, value: "Value", at: Sequence[Index], *, has_offsets: bool = False) -> str: ...
    def size_of(self, picture: "Value") -> str: ...
    def filtered(self, picture: "Value", point: str) -> str | None: ...
    def assertion(self, status: "Value") -> str: ...
    def loop_bound(self, count: int | str) -> str: ...
    def computes(self, value: "Value") -> bool: ...
    def may_load_ahead(self, value: "Value") -> bool: ...
    def is_flat(self, value: "Value") -> bool: ...
    def coordinates(self, value: "Value", pixel: Index) -> list[Index]: ...


class Value:
    """The last axis holds the channels. They come in slices of four, and the last slice is padded with zeros."""

    #: The op that it was lowered from.
    op: Op | None = None
    #: It is stored as float32 even in float16 mode, because its range or its last bits matter.
    keeps_float32 = False
    #: For the result of an 8-bit op, which one byte can hold exactly.
    byte_encoding: ByteEncoding | None = None
    #: For integers, what lowering has proved of them.
    interval = INT32

    def __init__(self, shape: Sequence[int], type: ElementType = FLOAT, uses: Sequence[Use] = ()) -> None:
        self.shape: Shape = tuple(size if isinstance(size, Symbol) else int(size) for size in shape) or (1,)
        self.type = type
        self.set_uses(uses)

    def set_uses(self, uses: Sequence[Use]) -> None:
        """A value refers to its inputs only through these two fields, so a pass can replace one."""
        self.uses = tuple(uses)
        self.inputs = tuple(use.value for use in uses)

    @property
    def source(self) -> "Value":
        """The first input."""
        return self.inputs[0]

    @property
    def is_int(self) -> bool:
        return self.type is INT

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def channels(self) -> int:
        return self.shape[-1]

    @property
    def slices(self) -> int:
        return slices_of(self.shape[-1])

    @property
    def lanes(self) -> int:
        """How many of a slice's lanes may hold channels."""
        return 4 if isinstance(self.channels, Symbol) else min(self.channels, 4)

    @property
    def has_whole_slices(self) -> bool:
        return divides(4, self.channels)

    @property
    def nominal_size(self) -> int:
        return nominal(self.size)

    @property
    def nominal_slices(self) -> int:
        """Of all its pixels."""
        return nominal(self.pixels * self.slices)

    @property
    def pixels(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def vector_type(self) -> str:
        return self.type.vector

    @property
    def scalar_type(self) -> str:
        return self.type.value

    @property
    def position(self) -> list[Index]:
        """The parameters of its GLSL functions that come before the slice `s` or the channel `c`."""
        return [variable(f"i{axis}", size) for axis, size in enumerate(self.shape[:-1])]

    @property
    def keeps_pixels(self) -> bool:
        """Whether `vector_code` reads each input at the pixel with its own number, or at the only one."""
        return False

    @property
    def iterations(self) -> int:
        """The loop iterations of `vector_code`."""
        return 0

    @property
    def products(self) -> int:
        """The multiplications of a value that takes many for each element."""
        return 0

    def attributes(self) -> str:
        """What the printed IR shows besides its kind, inputs and type."""
        return ""

    def box_of_slices(self, first: int, last: int) -> Box:
        """A box that holds this run of its slices, counted through all its pixels."""
        final = self.pixels * self.slices - 1
        run = between(min(first, final), min(last, final))
        *position, (low, high) = box_of(unflatten(run, (*self.shape[:-1], self.slices)))
        return self.in_whole_slices((*position, (4 * low, 4 * high)))

    def box_of_pixels(self, first: int, last: int) -> Box:
        """A box that holds this run of its pixels."""
        run = between(min(first, self.pixels - 1), min(last, self.pixels - 1))
        return (*box_of(unflatten(run, self.shape[:-1])), (0, self.channels - 1))

    def in_whole_slices(self, box: Box) -> Box:
        low, high = box[-1]
        return (*box[:-1], (low // 4 * 4, min(high // 4 * 4 + 3, self.channels - 1)))

    def literal(self, number: float, **kind: bool) -> str:
        """GLSL for a slice that holds this number in every lane. `kind` is for `number_in_glsl`."""
        typed = number if isinstance(number, Symbol) else int(number) if self.is_int else float(number)
        return f"{self.vector_type}({number_in_glsl(typed, **kind)})"

    def vector_code(self, shader: Accessors) -> str:
        """Statements that declare `v` and set it to slice `s`. Lanes past the last channel may hold anything."""
        raise NotImplementedError

    def scalar_code(self, shader: Accessors) -> str | None:
        """The same for the one channel `c`, if that is cheaper than picking it from its slice."""
        return None

    def footprints(self, box: Box) -> list[Box | None]:
        """The box of each input that is read when this value is computed within `box`."""
        return [whole(value.shape) for value in self.inputs]


class Input(Value):
    """Comes from outside the compiled ops."""


class TextureInput(Input):
    """A picture [1, height, width, channels] that shaders read straight from a texture, with no storage block."""


class Parameter(Input):
    """Numbers that the caller sets before each run. Shaders read them from uniforms, with no storage block."""

    def __init__(self, shape: Sequence[int], type: ElementType, first: int) -> None:
        super().__init__(shape, type)
        #: The position of its first element among all the caller's numbers.
        self.first = first


class Counter(Parameter):
    """The iteration of a loop. `first` is the number of loops around that one."""


class StatusWord(Input):
    """Stands for the plan's status word, so that fusion counts the storage block that it takes."""

    def __init__(self) -> None:
        super().__init__((1,), INT)


class Primitive(Value):
    """A value that the threads of a work group compute together, with a kernel of its own.

    The elementwise values that follow it are computed in the same dispatch, as its epilogue.
    """


class Output(Value):
    """One of the results of a `MultiOutput`, which is its only input."""

    def __init__(self, primitive: "MultiOutput", number: int, shape: Sequence[int], type: ElementType) -> None:
        super().__init__(shape, type, [Use(primitive)])
        self.number = number

    def attributes(self) -> str:
        return str(self.number)


class MultiOutput(Primitive):
    """A primitive whose kernel stores several results, which other values read as `outputs`. It has no epilogue.

    Its shape is that of the first output. All outputs have the same first axis, along which a dispatch may be split.
    """

    def __init__(self, outputs: Sequence[tuple[Sequence[int], ElementType]], uses: Sequence[Use]) -> None:
        super().__init__(*outputs[0], uses)
        self.outputs = [Output(self, number, *output) for number, output in enumerate(outputs)]
