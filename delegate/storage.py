"""Where a value lies in GPU memory, and the GLSL that reaches it there."""

import enum
from dataclasses import dataclass

from ..core.plan import Buffer, Slot
from .values.index import Box, Index, flatten, spanning, variable
from .values.value import Value


class Form(enum.Enum):
    """Ports are reached a number at a time, because the caller's offset need only be a multiple of four bytes."""

    VECTORS = enum.auto()
    HALVES = enum.auto()
    PORT_BHWC4 = enum.auto()
    PORT_BHWC = enum.auto()


@dataclass(eq=False)
class Place:
    value: Value
    form: Form
    owner: Buffer | Slot
    offset: int = 0

    @property
    def is_port(self) -> bool:
        return self.form in (Form.PORT_BHWC4, Form.PORT_BHWC)

    @property
    def element_type(self) -> str:
        return (
            self.value.scalar_type if self.is_port else "uvec2" if self.form is Form.HALVES else self.value.vector_type
        )

    @property
    def element_bytes(self) -> int:
        return 4 if self.is_port else 8 if self.form is Form.HALVES else 16

    @property
    def size(self) -> int:
        return self.value.pixels * self._pixel_elements * self.element_bytes

    def span(self, box: Box) -> tuple[int, int]:
        """The bytes that hold the slices of `box`, counted from the start of the value."""
        pixels = flatten(spanning(box[:-1]), self.value.shape[:-1])
        first, last = (channel // 4 for channel in box[-1])
        slice_elements = 4 if self.is_port else 1
        start = pixels.low * self._pixel_elements + first * slice_elements
        end = pixels.high * self._pixel_elements + min((last + 1) * slice_elements, self._pixel_elements)
        return start * self.element_bytes, end * self.element_bytes

    def load_code(self, array: str, shift: str) -> str:
        value = self.value
        if not self.is_port:
            element = f"{array}[{self._first(variable('s', value.slices))}{shift}]"
            return f"{value.vector_type} v = {f'from_halves({element})' if self.form is Form.HALVES else element};"
        last = value.channels - 1
        channels = [(variable("s", value.slices) * 4 + lane).clamp(0, last) for lane in range(min(4, value.channels))]
        lanes = [f"{array}[{self._first(channel)}{shift}]" for channel in channels]
        return f"{value.vector_type} v = {value.vector_type}({', '.join([*lanes, '0', '0', '0'][:4])});"

    def scalar_load_code(self, array: str, shift: str) -> str | None:
        element = f"{array}[{self._first(variable('c', self.value.channels))}{shift}]"
        return f"{self.value.scalar_type} v = {element};" if self.is_port else None

    def store_code(self, array: str, shift: str) -> str:
        """Statements that store `v` as slice `s` of the flat pixel `pixel`."""
        start = f"pixel * {self._pixel_elements}{shift}"
        if not self.is_port:
            return f"{array}[{start} + s] = {'to_halves(v)' if self.form is Form.HALVES else 'v'};"
        lines = []
        for lane in range(min(4, self._pixel_elements)):
            channel = variable("s", self.value.slices) * 4 + lane
            guard = "".join(f"if ({test}) " for test in channel.tests_within(self._pixel_elements))
            lines.append(f"{guard}{array}[{start} + {channel}] = v[{lane}];")
        return "\n".join(lines)

    @property
    def _pixel_elements(self) -> int:
        return self.value.channels if self.form is Form.PORT_BHWC else self.value.slices * (4 if self.is_port else 1)

    def _first(self, within_pixel: Index) -> Index:
        return flatten(self.value.position, self.value.shape[:-1]) * self._pixel_elements + within_pixel
