"""Keeps compiled steps on disk, so that a second start skips the compiler."""

import functools
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from blake3 import blake3

from ..core.disk_cache import Parts
from ..core.plan import Buffer, Origin, Program, Range, Slot, Step, StepKind, Word
from ..core.ports import Port
from ..core.switches import disabled
from ..interpreter.graph import Op, Tensor


@functools.cache
def _code_version() -> str:
    """Changes when any file of the compiler does, as what it makes might."""
    package = Path(__file__).parents[1]
    folders = (
        "core",
        "delegate",
        "delegate/kernels",
        "delegate/ops",
        "delegate/values",
        "interpreter",
        "interpreter/ops",
    )
    files = [entry for folder in folders for entry in os.scandir(package / folder) if entry.is_file()]
    return repr(sorted((entry.path, entry.stat().st_size, entry.stat().st_mtime_ns) for entry in files))


def namespace(*settings: object) -> str:
    """For a DiskCache whose entries follow from these settings and from the compiler itself."""
    return blake3(repr((_code_version(), sorted(disabled()), *settings)).encode()).hexdigest()


def key_of(ops: Sequence[Op], inputs: Mapping[Tensor, Port], outputs: Sequence[tuple[Tensor, Port]]) -> str:
    """A digest of all that the compiler reads, weights included. With SHA-256 it would be most of a warm start."""
    digest = blake3()
    numbers: dict[Tensor | None, int] = {None: -1}

    def describe(tensors: Sequence[Tensor | None]) -> list[int]:
        for tensor in tensors:
            if tensor is not None and tensor not in numbers:
                numbers[tensor] = len(numbers)
                digest.update(repr((tensor.shape, tensor.dtype.str, tensor.quantization, tensor.data is None)).encode())
                if tensor.data is not None:
                    digest.update(np.ravel(tensor.data).view(np.uint8).data)
        return [numbers[tensor] for tensor in tensors]

    for op in ops:
        digest.update(
            repr((op.kind, op.options, op.custom_options, describe(op.inputs), describe(op.outputs))).encode()
        )
    for ends in (inputs.items(), outputs):
        digest.update(repr([(describe([tensor]), port.padded) for tensor, port in ends]).encode())
    return digest.hexdigest()


def encode(steps: Sequence[Step], ports: Sequence[Port]) -> Parts:
    """A length, that much JSON, and the constants. The compiler makes only dispatches, and one buffer with data."""
    owners = [port.owner for port in ports]
    buffers = [owner for owner in dict.fromkeys(p.owner for step in steps for p in step.ranges) if owner not in owners]
    numbers = {owner: number for number, owner in enumerate([*owners, *buffers])}
    data = [buffer.data for buffer in buffers if isinstance(buffer, Buffer)]
    outline = {
        "buffers": [(buffer.size, buffer.name, held is not None) for buffer, held in zip(buffers, data, strict=True)],
        "steps": [
            (
                step.label,
                step.program and step.program.source,
                step.arguments,
                [(numbers[owner], *rest) for owner, *rest in step.ranges],
                step.uniforms,
            )
            for step in steps
        ],
    }
    text = json.dumps(outline, default=int).encode()
    return [len(text).to_bytes(8, "little"), text, *(held.data for held in data if held is not None)]


def decode(entry: memoryview, ports: Sequence[Port]) -> list[Step]:
    end = 8 + int.from_bytes(entry[:8], "little")
    outline, data = json.loads(bytes(entry[8:end])), np.frombuffer(entry[end:], np.uint8)
    owners: list[Buffer | Slot] = [port.owner for port in ports]
    owners += [Buffer(size, data if has_data else None, name) for size, name, has_data in outline["buffers"]]
    return [
        Step(
            StepKind.DISPATCH,
            label,
            Program(source),
            arguments=_words(arguments),
            ranges=tuple(Range(owners[owner], *rest) for owner, *rest in ranges),
            uniforms=_words(uniforms),
        )
        for label, source, arguments, ranges, uniforms in outline["steps"]
    ]


def _words(words: list[list[int]]) -> tuple[Word, ...]:
    return tuple(Word(value, Origin(origin), index) for value, origin, index in words)
