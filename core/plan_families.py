"""A plan file with a version for each family of GPU. They share one copy of the weights and of each line of GLSL."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from blake3 import blake3

from .arrays import Array
from .limits import DeviceLimits
from .packing import Packing
from .plan import Buffer, Plan, Program
from .plan_format import Bulk, Writer, with_header, write_plans

#: As `glinfer_data_type` numbers them.
_TYPES = {np.dtype(name): number for number, name in enumerate(("float32", "float16", "uint8", "int8", "int32"), 1)}
_MOST_PADDING = 128
#: Where the elements along an axis go: an index is split into digits, from the lowest, each with a base and a stride.
_Digits = list[tuple[int, int]]


class GpuFamily(NamedTuple):
    """The devices that get a version. They also have to allow the work groups and blocks of its limits."""

    limits: DeviceLimits
    #: Words of which GL_RENDERER has one. It must not have any that is marked with a leading "!".
    renderers: tuple[str, ...]
    extensions: tuple[str, ...] = ()


class _Piece(NamedTuple):
    """A `Packing` as data."""

    source: Array
    dtype: np.dtype[np.generic]
    mixing: Array | None
    axes: list[_Digits]


def families_to_bytes(versions: Sequence[tuple[GpuFamily, Sequence[Plan]]], portable: Sequence[Plan]) -> bytes:
    """Each has all the signatures. A device gets the first version that suits it, or else the portable one."""
    plans = [*portable, *(plan for _, signatures in versions for plan in signatures)]
    body, shared = Writer(), _Shared([each for plan in plans for buffer in plan.buffers for _, each in buffer.packings])
    for family, signatures in versions:
        body.section(b"WHEN", functools.partial(_write_version, body, family, signatures, shared), is_required=False)
    write_plans(body, portable, shared)
    out = Writer()
    out.table(b"LINE", shared.lines, out.texts)
    out.table(b"BLOB", shared.blobs, lambda blob: out.blob(blob.reshape(-1).view(np.uint8).data))
    out.parts += body.parts
    return with_header(out)


def _write_version(out: Writer, family: GpuFamily, signatures: Sequence[Plan], bulk: Bulk) -> None:
    for words in (family.renderers, family.extensions):
        out.fields("I", len(words))
        out.texts(*words)
    out.fields("3I", family.limits.max_invocations, family.limits.max_storage_blocks, family.limits.max_shared_bytes)
    write_plans(out, signatures, bulk)


class _Shared(Bulk):
    def __init__(self, packings: Sequence[Packing]) -> None:
        super().__init__()
        self.lines: dict[str, int] = {}
        self.blobs: list[Array] = []
        #: By the digest of a blob, and by that of its float16 form, which a phone's version may have for it.
        self._numbers: dict[bytes, int] = {}
        if any(each.source.dtype == np.float16 for each in packings):
            for source in (_without_padding(each.source) for each in packings if each.source.dtype == np.float32):
                number, is_transposed = self._blob_of(source)
                with np.errstate(over="ignore"):
                    halves = (source.swapaxes(2, 3) if is_transposed else source).astype(np.float16)
                self._numbers.setdefault(_digest(halves), number)

    def write_programs(self, out: Writer, programs: Sequence[Program]) -> None:
        def write(program: Program) -> None:
            for text in (program.source, program.vertex):
                numbers = [self.lines.setdefault(line, len(self.lines)) for line in text.splitlines(keepends=True)]
                out.fields(f"{1 + len(numbers)}I", len(numbers), *numbers)

        out.table(b"PRGL", programs, write)

    def write_buffers(self, out: Writer, buffers: Sequence[Buffer]) -> None:
        super().write_buffers(out, [replace(each, data=None) if each.packings else each for each in buffers])

        def write(number: int) -> None:
            out.fields("2I", number, len(buffers[number].packings))
            for offset, packing in buffers[number].packings:
                self._write_piece(out, offset, _piece_of(packing))

        out.table(b"FILL", [number for number, buffer in enumerate(buffers) if buffer.packings], write)

    def _write_piece(self, out: Writer, offset: int, piece: _Piece) -> None:
        number, is_transposed = self._blob_of(piece.source)
        order = (0, 1, 3, 2) if is_transposed else range(4)
        out.fields("Q3I", offset, number, _TYPES[self.blobs[number].dtype], _TYPES[piece.dtype])
        out.fields("4I", *(piece.source.shape[axis] for axis in order))
        matrix = np.zeros((0, 0)) if piece.mixing is None else piece.mixing
        out.fields(f"I{matrix.size}d", len(matrix), *matrix.flat)
        for digits in (piece.axes[axis] for axis in order):
            out.fields(f"{1 + 2 * len(digits)}I", len(digits), *(part for digit in digits for part in digit))

    def _blob_of(self, source: Array) -> tuple[int, bool]:
        """Also tells whether the blob has the last two axes swapped, as the dense kernel's matrices have."""
        if (digest := _digest(source)) in self._numbers:
            return self._numbers[digest], False
        if (swapped := _digest(source.swapaxes(2, 3))) in self._numbers:
            return self._numbers[swapped], True
        self._numbers[digest] = len(self.blobs)
        self.blobs.append(np.ascontiguousarray(source))
        return self._numbers[digest], False


def _digest(array: Array) -> bytes:
    return array.dtype.str.encode() + blake3(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).digest()


def _piece_of(packing: Packing) -> _Piece:
    """Finds where the layout puts each element, by arranging their numbers."""
    source, dtype, arrange, mixing = packing
    shape = source.shape if mixing is None else (len(source), len(mixing), *source.shape[2:])
    numbers = arrange(np.arange(1, int(np.prod(shape)) + 1, dtype=np.int32).reshape(shape)).reshape(-1)
    places = np.empty(int(np.prod(shape)) + 1, np.int32)
    places[numbers] = np.arange(numbers.size, dtype=np.int32)
    places = places[1:].reshape(shape)
    axes = [_digits_of(np.moveaxis(places, axis, -1)[0, 0, 0]) for axis in range(4)]
    tables = np.ix_(*(_table_of(digits, size) for digits, size in zip(axes, shape, strict=True)))
    assert np.array_equal(sum(tables[:3]) + tables[3], places), "a layout moves each axis's digits on their own"
    return _Piece(_without_padding(source), dtype, mixing, axes)


def _without_padding(source: Array) -> Array:
    """A pass may have added zeros for one kernel. A buffer starts as zeros in any case."""
    for axis in (2, 3):
        for _ in range(min(source.shape[axis] - 1, _MOST_PADDING)):
            if np.take(source, [-1], axis).view(f"u{source.itemsize}").any():
                break
            source = source[:, :, :-1] if axis == 2 else source[..., :-1]
    return source


def _digits_of(table: Array) -> _Digits:
    digits = []
    while len(table) > 1:
        is_in_step = table == np.arange(len(table)) * int(table[1])
        base = len(table) if is_in_step.all() else int(is_in_step.argmin())
        digits.append((base, int(table[1])))
        table = table[::base]
    return digits


def _table_of(digits: _Digits, size: int) -> Array:
    left, table = np.arange(size, dtype=np.int32), np.zeros(size, np.int32)
    for base, stride in digits:
        table += left % base * stride
        left //= base
    return table
