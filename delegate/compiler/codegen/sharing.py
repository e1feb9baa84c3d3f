"""Lets shaders share a program if they differ only in some numbers, which then become uniforms.

Each step of an unrolled RNN reads its own row of the input: `value1(0, 5, s)`, then `value1(0, 6, s)`. With a uniform
for the row, the driver compiles one shader and not a thousand. A layer at several input sizes is a like case.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....core.plan import MOST_UNIFORMS, Program, Step, StepKind, Uniform
from .shader import uniform_at, uniforms_declaration

#: The line with which a view's accessor calls its source's.
VIEW_CALLS = re.compile(r"(?m)^    \w+ v = value\d+\(.*;$")
#: The lines in which no number has to be a constant expression.
STATEMENTS = re.compile(r"(?m)^(?!#|layout|shared| *//|.*\b(?:const|case)\b).+$")

#: A uniform is a little slower than a constant, so a few similar shaders keep theirs.
_FEWEST_SHARED = 8
#: An int that surely fits 32 bits, or a float. It is not part of a name, and has no suffix.
_NUMBER = re.compile(r"(?<![\w.])(\d{1,9}|\d+\.\d+|\d+(?:\.\d+)?e[-+]\d+)(?![\w.])")
_INT_HOLE, _FLOAT_HOLE = "\0", "\1"
_HOLE = re.compile(f"[{_INT_HOLE}{_FLOAT_HOLE}]")

#: The literals that fill an outline's holes.
Numbers = tuple[str, ...]


class Outline(NamedTuple):
    """A shader's source with holes in place of some numbers."""

    text: str
    #: How many uniforms the shader has already.
    uniforms: int

    @property
    def places(self) -> list[tuple[str, int]]:
        """For each hole, its line and its position in that."""
        return [(line, hole.start()) for line in self.text.split("\n") for hole in _HOLE.finditer(line)]


class SharedProgram(NamedTuple):
    program: Program
    #: For each new uniform, one of the holes that it fills.
    holes: list[int]

    def apply(self, step: Step, numbers: Numbers) -> None:
        step.program = self.program
        step.uniforms += tuple(Uniform(_bits(numbers[hole])) for hole in self.holes)


def share_programs(steps: Sequence[Step]) -> None:
    """For the dispatches of one plan whose views read other coordinates."""
    alike: dict[Outline, list[tuple[Step, Numbers]]] = defaultdict(list)
    for step in steps:
        if step.kind == StepKind.DISPATCH and step.program:
            outline, numbers = outline_of(step.program, len(step.uniforms), VIEW_CALLS)
            alike[outline].append((step, numbers))
    for outline, members in alike.items():
        versions = list({numbers for _, numbers in members})
        if len(versions) >= _FEWEST_SHARED and (shared := program_for(outline, versions)):
            for step, numbers in members:
                shared.apply(step, numbers)


def outline_of(program: Program, uniforms: int, lines: re.Pattern[str]) -> tuple[Outline, Numbers]:
    """Takes the numbers out of these lines."""
    numbers: list[str] = []

    def hole(number: re.Match[str]) -> str:
        numbers.append(number[0])
        return _INT_HOLE if number[0].isdigit() else _FLOAT_HOLE

    text = lines.sub(lambda line: _NUMBER.sub(hole, line[0]), program.source)
    return Outline(text, uniforms), tuple(numbers)


def program_for(outline: Outline, versions: Sequence[Numbers]) -> SharedProgram | None:
    """One program that computes the same as each version, or None if that takes too many uniforms.

    Holes share a uniform if they are equal in every version.
    """
    columns = list(zip(*versions, strict=True))
    holes = {column: hole for hole, column in enumerate(columns) if len(set(column)) > 1}
    if (total := outline.uniforms + len(holes)) > MOST_UNIFORMS:
        return None
    names = {column: uniform_at(position) for position, column in enumerate(holes, outline.uniforms)}
    names = {column: name if column[-1].isdigit() else f"intBitsToFloat({name})" for column, name in names.items()}
    fillers = (names.get(column, column[-1]) for column in columns)
    source = _HOLE.sub(lambda _: next(fillers), outline.text)
    if holes:
        source = source.replace(uniforms_declaration(outline.uniforms) + "\n", "")
        source = source.replace("#define GROUP", f"{uniforms_declaration(total)}\n#define GROUP", 1)
    return SharedProgram(Program(source), list(holes.values()))


def serves(versions: Sequence[Numbers], numbers: Numbers) -> bool:
    """Whether the program for these versions can compute this one too."""
    filled = {column: column[0] for column in zip(*versions, strict=True) if len(set(column)) == 1}
    columns = zip(*versions, strict=True)
    return all(filled.setdefault(column, number) == number for column, number in zip(columns, numbers, strict=True))


def _bits(number: str) -> int:
    return int(number) if number.isdigit() else int(np.float32(number).view(np.int32))
