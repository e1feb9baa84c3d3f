"""A Plan: all that the C executor needs to replay some GPU work, as plain data."""

import enum
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .arrays import Array
from .packing import Packing
from .sizes import holds_for_pictures

#: The largest offset alignment that GL lets a driver ask of a storage block.
ALIGNMENT = 256
TEXTURE_2D = 0x0DE1
#: The textures that one step can use.
MOST_TEXTURES = 4
MOST_UNIFORMS = 64
#: How deeply REPEAT steps may be nested.
MOST_COUNTERS = 8
#: The parameters of an external texture's transform: its two rows, each padded to a vec4.
TRANSFORM_SIZE = 8
#: The name of a buffer of constants is this and a digest.
CONSTANTS = "constants:"
#: The name of the buffer of intermediate tensors. Its contents do not outlive a run, so plans can share one.
ARENA = "intermediates"
#: In the label of a pipeline's step, this comes before the file and the line of the user's code.
AT_LINE = " at "


def aligned(size: int, alignment: int = ALIGNMENT) -> int:
    return -(-size // alignment) * alignment


@dataclass(frozen=True)
class Program:
    """A compute shader, or a fragment shader if it comes with a vertex shader."""

    source: str
    vertex: str = ""


@dataclass(eq=False)
class Buffer:
    size: int
    #: The first bytes at load. The rest is undefined.
    data: Array | None = None
    #: Plans that are loaded side by side may share the buffers that have the same name.
    name: str = ""
    #: Runs hand its contents on to each other, and a reset gives it `data` again.
    is_state: bool = False
    #: If there are any, it is a status word: a shader whose assertion fails stores the number of its message, counted
    #: from 1. The next download or wait for a fence raises that message.
    messages: tuple[str, ...] = ()
    #: If they were asked for: how the parts of `data` are made, each with its offset.
    packings: tuple[tuple[int, Packing], ...] = ()

    @property
    def is_constant(self) -> bool:
        return self.name.startswith(CONSTANTS)


@dataclass(eq=False)
class Texture:
    """A scratch texture with immutable storage. With layers it is a 2D array."""

    format: int
    width: int
    height: int
    layers: int = 0


class SlotKind(enum.IntEnum):
    #: An SSBO or host memory. The steps cannot tell which.
    MEMORY = 0
    TEXTURE = 1
    FRAMEBUFFER = 2


@dataclass(frozen=True)
class Contents:
    """What a slot holds, for a program that has only the plan. The enums are those of `ObjectDef`.

    A picture, which the plan resizes into a tensor of this shape, has no data type and no layout.
    """

    object_type: int = 0
    data_type: int = 0
    layout: int = 0
    shape: tuple[int, ...] = ()
    scale: float = 0.0
    zero_point: int = 0


@dataclass(eq=False)
class Slot:
    """A place for one of the caller's objects. The executor checks the object against it before each run."""

    name: str
    kind: SlotKind
    is_output: bool
    #: The bytes of a MEMORY slot. An SSBO needs this many, rounded up to 4.
    size: int = 0
    #: A texture's GL target, then its internal format and size. Zero accepts any.
    target: int = 0
    format: int = 0
    width: int = 0
    height: int = 0
    layers: int = 0
    contents: Contents = Contents()
    #: In a saved plan, the first of the eight parameters that hold an external texture's transform, or -1.
    transform: int = -1
    #: 1 or 2 for a chroma plane of the picture in the slots before it.
    plane: int = 0


class Range(NamedTuple):
    """Bytes of a buffer. The offset is a multiple of ALIGNMENT if the range is bound as a storage block."""

    owner: Buffer | Slot
    offset: int
    size: int
    written: bool = False

    def clashes(self, other: "Range") -> bool:
        return (
            self.owner is other.owner
            and (self.written or other.written)
            and not holds_for_pictures(operator.ge, self.offset, other.offset + other.size)
            and not holds_for_pictures(operator.ge, other.offset, self.offset + self.size)
        )


class Access(enum.IntEnum):
    NEAREST = 0
    LINEAR = 1
    #: Written with imageStore, all layers at once.
    IMAGE = 2
    #: What an UPLOAD or a DRAW writes to. It is the step's last texture.
    TARGET = 3


class TextureUse(NamedTuple):
    owner: Texture | Slot
    access: Access


class Origin(enum.IntEnum):
    NONE = 0
    #: One of the plan's parameters, which the caller may change between runs.
    PARAMETER = 1
    #: How many 32-bit words the caller's data begins after the start of a storage block. A block starts where
    #: the driver's alignment allows, which may be before the offset that the caller gave.
    SHIFT = 2
    #: The iteration of a REPEAT around the step. The outermost is number 0.
    COUNTER = 3
    #: The first work group of a part of a DISPATCH that the executor splits.
    FIRST_GROUP = 4


class Uniform(NamedTuple):
    """An int32 that is worked out at each run: `value`, plus what `origin` and `index` name."""

    value: int = 0
    origin: Origin = Origin.NONE
    index: int = 0  # type: ignore[assignment]  # it hides a method of tuple that a Uniform has no use for


class StepKind(enum.IntEnum):
    #: Arguments: the work groups along x, y and z; and perhaps the most along x, beyond which the executor splits it.
    DISPATCH = 0
    #: From the first range to the second.
    COPY = 1
    #: From a range of tightly packed texels to a whole texture. Arguments: GL's pixel format and type.
    UPLOAD = 2
    #: One triangle, from gl_VertexID 0 to 2. Arguments: the viewport's x, y, width and height, and whether to
    #: blend by source alpha. A width of zero means all of a texture or a framebuffer object, or else GL's viewport.
    DRAW = 3
    #: Runs the steps after it several times. Arguments: the iterations, the steps of one, and how many versions of
    #: those follow. The versions take turns, and the last iteration runs the last. Two let a loop swap buffers.
    REPEAT = 4


@dataclass(eq=False)
class Step:
    kind: StepKind
    label: str
    program: Program | None = None
    arguments: tuple[Uniform, ...] = ()
    #: In the order of their binding points.
    ranges: tuple[Range, ...] = ()
    textures: tuple[TextureUse, ...] = ()
    #: For `layout(location = 0) uniform ivec4 name[n]`, where n is a quarter of their number, rounded up.
    uniforms: tuple[Uniform, ...] = ()
    #: Waits for earlier dispatches. The executor adds the barriers that textures, copies and draws need.
    barrier: bool = True
    #: Twelve bytes of a buffer that hold a dispatch's work groups: those of `arguments`, or none.
    indirect: Range | None = None

    @property
    def touched(self) -> tuple[Range, ...]:
        return (*self.ranges, self.indirect) if self.indirect else self.ranges

    @property
    def repeated(self) -> int:
        """How many of the steps after it belong to it."""
        return self.arguments[1].value * self.arguments[2].value if self.kind == StepKind.REPEAT else 0

    def moved_to(self, buffers: Mapping[Buffer | Slot, Buffer | Slot]) -> "Step":
        """The same step, with these buffers in place of the owners that they are listed under."""
        moved = [part._replace(owner=buffers.get(part.owner, part.owner)) for part in self.touched]
        return replace(self, ranges=tuple(moved[: len(self.ranges)]), indirect=self.indirect and moved[-1])


def executions(steps: Sequence[Step]) -> list[float]:
    """How often each step runs in one run. The versions of a loop's steps share its iterations, and it has none."""
    counts = [1.0] * len(steps)
    for position, step in enumerate(steps):
        if step.kind == StepKind.REPEAT:
            iterations, _, versions = (argument.value for argument in step.arguments)
            for inner in range(position + 1, position + 1 + step.repeated):
                counts[inner] *= iterations / versions
            counts[position] = 0
    return counts


def count_dispatches(steps: Sequence[Step]) -> int:
    """Of one run."""
    return round(sum(n for step, n in zip(steps, executions(steps), strict=True) if step.kind == StepKind.DISPATCH))


class NamedParameter(NamedTuple):
    """A run of a plan's parameters that a C program sets by name."""

    name: str
    first: int
    size: int
    is_int: bool


class OpenPicture(NamedTuple):
    """An input whose size others follow from, as `PictureSymbol`s. Its sides may go from `least` to `most`."""

    slot: Slot
    least: int
    most: int


@dataclass(eq=False)
class Plan:
    slots: list[Slot] = field(default_factory=list)
    #: Each parameter's first value. A float is given as its bits.
    parameters: list[int] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    #: In a saved plan, the `max_loop_iterations` that it was compiled for. No driver reports a loop cut short.
    loop_budget: int = 0
    #: In a saved plan, the name of the signature.
    name: str = ""
    named_parameters: list[NamedParameter] = field(default_factory=list)
    metadata: dict[str, str] = field(default_factory=dict)
    pictures: list[OpenPicture] = field(default_factory=list)

    @property
    def programs(self) -> list[Program]:
        return list(dict.fromkeys(step.program for step in self.steps if step.program))

    @property
    def buffers(self) -> list[Buffer]:
        owners = (part.owner for step in self.steps for part in step.touched)
        return list(dict.fromkeys(owner for owner in owners if isinstance(owner, Buffer)))

    @property
    def textures(self) -> list[Texture]:
        owners = (use.owner for step in self.steps for use in step.textures)
        return list(dict.fromkeys(owner for owner in owners if isinstance(owner, Texture)))

    def steps_with_fixed_parameters(self) -> list[Step]:
        """The steps with the parameters' first values in place of the parameters."""

        def fixed(uniform: Uniform) -> Uniform:
            is_parameter = uniform.origin == Origin.PARAMETER
            return Uniform(uniform.value + self.parameters[uniform.index]) if is_parameter else uniform

        return [replace(step, uniforms=tuple(map(fixed, step.uniforms))) for step in self.steps]

    def without_data(self) -> "Plan":
        """The same plan on buffers of the same names and sizes, so that the host can let go of the weights."""
        empty: dict[Buffer | Slot, Buffer | Slot] = {buffer: replace(buffer, data=None) for buffer in self.buffers}
        return replace(self, steps=[step.moved_to(empty) for step in self.steps])

    def drop_needless_barriers(self) -> None:
        """Lets a dispatch run beside those before it when they touch different bytes."""
        for step in self.steps:
            step.barrier = False
        _add_barriers(self.steps)


def _add_barriers(steps: Sequence[Step], *, is_loop: bool = False) -> None:
    """A loop's first step needs none for what came before the loop, as the REPEAT step has one."""
    running: list[Range] = []
    textured, position = False, 0
    while position < len(steps):
        step, position = steps[position], position + 1
        plain = step.kind == StepKind.DISPATCH and not step.textures
        crowded = len(running) > 64  # keeps this pass linear
        clashes = any(ours.clashes(theirs) for ours in step.touched for theirs in running)
        step.barrier |= not plain or textured or crowded or clashes or (position == 1 and not is_loop)
        running = [*step.touched] if step.barrier else [*running, *step.touched]
        textured = not plain
        if body := steps[position : position + step.repeated]:
            _add_barriers([*body, *body], is_loop=True)  # twice, since its first steps also follow its last
            position += len(body)
