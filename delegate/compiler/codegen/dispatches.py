"""Turns a fusion group into steps: one as a rule, several if it has too much work or too large a tensor."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from ....core.limits import DeviceLimits
from ....core.plan import (
    ALIGNMENT,
    MOST_TEXTURES,
    MOST_UNIFORMS,
    Access,
    Buffer,
    Origin,
    Range,
    Slot,
    Step,
    StepKind,
    Texture,
    TextureUse,
    Uniform,
)
from ....core.shaders import collecting_placeholders
from ....core.sizes import PictureSymbol, Symbol, planned
from ..ir.index import Box, flatten, spanning, union, whole
from ..ir.module import FusionGroup
from ..ir.storage import Storage
from ..ir.value import Value
from ..options import CompileOptions, Unsupported
from .access import TextureUnit
from .printer import Printed, print_program
from .shader import Kernel, Shader, UniformUse

#: Writes the `main` of a group's shader. It raises `Unsupported` if the device cannot run the group.
KernelWriter = Callable[[FusionGroup, Shader, CompileOptions], Kernel]
#: The first and the end byte of each block's tensor that a dispatch touches.
Spans = list[tuple[int, int]]


class Dispatch:
    def __init__(
        self, group: FusionGroup, write: KernelWriter, storage: Mapping[Value, Storage], options: CompileOptions
    ) -> None:
        """Raises `Unsupported` unless the group fits the device's limits."""
        self.group = group
        self._limits = limits = options.limits
        self._room = room_for_tensor(limits)
        tensors = [storage[value] for value in (*group.results, *group.reads) if value in storage]
        self._in_parts = any(tensor.size > self._room and not tensor.texture for tensor in tensors)
        with collecting_placeholders() as self.placeholders:
            self.shader = shader = Shader(group, storage, options, self._in_parts)
            self._kernel = kernel = write(group, shader, options)
        products = sum(planned(value.products) for value in group.members)
        within_time = limits.max_dispatch_products * planned(kernel.groups) // max(products, 1)
        self._most_groups = min(limits.max_groups, max(within_time, 1))
        #: If so, only the executor knows the work groups, and splits them itself.
        self.follows_pictures = isinstance(kernel.groups, PictureSymbol)
        self._parts = (
            [(0, kernel.groups, self._spans(0, 0))] if self.follows_pictures else [*self._split(0, int(kernel.groups))]
        )
        if (size := shader.private_bytes) > (most := limits.max_block_bytes):
            raise Unsupported(f"expected constants of at most {most:,} bytes when packed, but got {size:,}")
        blocks = len(shader.blocks) + len(shader.shared_constants) + bool(shader.private_bytes)
        if blocks > limits.max_storage_blocks:
            raise Unsupported(
                f"expected to need at most {limits.max_storage_blocks} storage blocks, but needs {blocks}"
            )
        if len(shader.textures) > MOST_TEXTURES:
            raise Unsupported(f"expected to need at most {MOST_TEXTURES} textures, but needs {len(shader.textures)}")
        self.record = shader.program(kernel, has_first_group=len(self._parts) > 1 or isinstance(kernel.groups, Symbol))
        if self.record.uniforms > MOST_UNIFORMS:
            raise Unsupported(f"expected to need at most {MOST_UNIFORMS} uniforms, but needs {self.record.uniforms}")
        if options.rejected and print_program(self.record, self.placeholders).program in options.rejected:
            raise Unsupported("the driver rejected its shader")

    @property
    def group_counts(self) -> list[int]:
        """The work groups of each step."""
        return [count for _, count, _ in self._parts]

    def steps(self, printed: Printed, constants: Sequence[Range], slots: Sequence[Slot]) -> Iterator[Step]:
        """`constants` are the blocks that follow the tensors. `compile_ops` gives the order of the parameters."""
        shader = self.shader
        for first, count, spans in self._parts:
            ranges = []
            for block, (start, end) in zip(shader.blocks, spans, strict=True):
                storage = block.storage
                assert not isinstance(storage.owner, Texture)
                bound = (storage.offset + start) // ALIGNMENT * ALIGNMENT
                ranges.append(
                    Range(storage.owner, bound, storage.offset + end - bound, storage.value in self.group.results)
                )
            yield Step(
                StepKind.DISPATCH,
                self.group.label,
                printed.program,
                arguments=(
                    Uniform(count),
                    Uniform(1),
                    Uniform(1),
                    *[Uniform(self._most_groups)] * self.follows_pictures,
                ),
                ranges=(*ranges, *constants),
                textures=tuple(_use_of(unit) for unit in shader.textures),
                uniforms=(*(self._uniform(use, first, ranges, slots) for use in shader.uniforms), *printed.uniforms),
            )

    def _uniform(self, use: UniformUse, first_group: int, ranges: list[Range], slots: Sequence[Slot]) -> Uniform:
        if use.meaning == "first group":
            return Uniform(first_group, Origin.FIRST_GROUP if self.follows_pictures else Origin.NONE)
        if use.meaning == "parameter":
            return Uniform(0, Origin.PARAMETER, len(slots) + use.position)
        if use.meaning == "counter":
            return Uniform(0, Origin.COUNTER, use.position)
        if use.meaning == "transform":
            return Uniform(0, Origin.PARAMETER, _slot_of(self.shader.textures[use.owner]).transform + use.position)
        storage = self.shader.blocks[use.owner].storage
        if use.meaning == "stride":
            return Uniform(0, Origin.PARAMETER, slots.index(storage.owner))
        shift = (storage.offset - ranges[use.owner].offset) // storage.element_bytes
        return Uniform(shift, Origin.SHIFT, use.owner) if storage.has_scalars else Uniform(shift)

    def _split(self, first: int, count: int) -> Iterator[tuple[int, int, Spans]]:
        """Halves a run of work groups until each part fits the device."""
        spans = self._spans(first, first + count - 1)
        largest = max((end - start for start, end in spans), default=0)
        if count <= self._most_groups and largest <= self._room:
            yield first, count, spans
        elif count > 1:
            yield from self._split(first, count // 2)
            yield from self._split(first + count // 2, count - count // 2)
        else:
            raise Unsupported(
                f"expected to reach across at most {self._limits.max_block_bytes:,} bytes of a tensor at once, which "
                f"is this device's storage block, but it needs {largest:,} bytes: work on smaller parts of the tensor"
            )

    def _spans(self, first: int, last: int) -> Spans:
        """Follows the box that these work groups compute back through the group, to each tensor that they read."""
        tensors = [block.storage for block in self.shader.blocks]
        if not self._in_parts:
            return [(0, storage.size) for storage in tensors]
        group, region = self.group, self._kernel.region(first, last)
        boxes = {result: self._result_box(result, region) for result in group.results}
        for value in reversed(group.members):
            needed = region if value is group.main else boxes.get(value)
            for source, box in zip(value.inputs, value.footprints(needed) if needed else (), strict=bool(needed)):
                if box:
                    boxes[source] = source.in_whole_slices(union(box, boxes.get(source)))
        return [storage.span(boxes.get(storage.value) or whole([1] * len(storage.value.shape))) for storage in tensors]

    def _result_box(self, result: Value, region: Box) -> Box:
        main = self.group.main
        if not main or main.shape == result.shape:
            return region
        if len(self.group.results) > 1:
            return region[0], *whole(result.shape[1:])
        pixels = flatten(spanning(region[:-1]), main.shape[:-1])  # the epilogue has a reshape
        return result.box_of_pixels(pixels.low, pixels.high)


def _slot_of(unit: TextureUnit) -> Slot:
    assert isinstance(unit.storage.owner, Slot)
    return unit.storage.owner


def _use_of(unit: TextureUnit) -> TextureUse:
    owner = unit.storage.owner
    assert not isinstance(owner, Buffer)
    return TextureUse(
        owner, Access.IMAGE if unit.is_result else Access.LINEAR if unit.type.is_external else Access.NEAREST
    )


def room_for_tensor(limits: DeviceLimits) -> int:
    return limits.max_block_bytes - 2 * ALIGNMENT  # a block may begin before its tensor
