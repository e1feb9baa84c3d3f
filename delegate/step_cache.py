"""Compiled steps as an entry of the cache, so that a second start skips the compiler."""

import json
from collections.abc import Sequence

import numpy as np

from ..core.disk_cache import Parts
from ..core.plan import Buffer, Origin, Program, Range, Slot, Step, StepKind, Word
from ..core.ports import Port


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
