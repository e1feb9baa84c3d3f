"""A program as a record, and the printer that writes its GLSL. It decides which numbers are uniforms."""

import functools
import re
import string
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....core.plan import MOST_UNIFORMS, Program, Uniform
from ....core.shaders import Placeholder, number_in_glsl, render
from ..ir.index import Index

#: The name that a paragraph of library.glsl defines, with the bracket of a call if it takes arguments.
_DEFINED = r"(?m)^(?:#define|\w+) (\w+\(|[A-Z]+\b)"


class StorageArray(NamedTuple):
    access: str
    type: str
    name: str


class ProgramRecord(NamedTuple):
    threads: int
    #: Each with its behaviour.
    extensions: tuple[tuple[str, str], ...]
    textures: tuple[str, ...]
    #: In the order of their bindings.
    arrays: tuple[StorageArray, ...]
    #: How many uniforms the body uses, apart from its placeholders.
    uniforms: int
    #: The uniform with the number of a step's first work group, if the work may take several steps.
    first_group: str
    #: The accessors and the kernel, with placeholders for sizes and parameters.
    body: str
    preamble: str = ""


class Printed(NamedTuple):
    program: Program
    #: The values of the placeholders that became uniforms. They follow those of the record.
    uniforms: tuple[Uniform, ...]


def print_programs(dispatches: Sequence[tuple[ProgramRecord, Sequence[Placeholder]]], may_share: bool) -> list[Printed]:
    """Dispatches with equal records get one program, in which the parameters that differ among them are uniforms.

    So the driver compiles one shader for all the steps of an unrolled RNN, and for quantised layers of one shape.
    """
    alike: dict[object, list[int]] = defaultdict(list)
    for number, (record, placeholders) in enumerate(dispatches):
        alike[record, tuple(each.is_size if may_share else each for each in placeholders)].append(number)
    printed: dict[int, Printed] = {}
    for members in alike.values():
        record, versions = dispatches[members[0]][0], [dispatches[number][1] for number in members]
        shared = _print(record, versions) or [print_program(record, version) for version in versions]
        printed.update(zip(members, shared, strict=True))
    return [printed[number] for number in range(len(dispatches))]


def print_program(record: ProgramRecord, placeholders: Sequence[Placeholder]) -> Printed:
    """With literals for all the placeholders."""
    literals = [number_in_glsl(each.value) for each in placeholders]
    return Printed(_program(record, literals, record.uniforms), ())


def _print(record: ProgramRecord, versions: list[Sequence[Placeholder]]) -> list[Printed] | None:
    """None if that takes too many uniforms. Parameters that are equal in every version share one."""
    columns = [tuple(map(_bits, column)) for column in zip(*versions, strict=True)]
    uniforms: dict[object, tuple[int, tuple[int, ...]]] = {}
    texts = []
    for position, (placeholder, column) in enumerate(zip(versions[0], columns, strict=True)):
        if placeholder.is_size or len(set(column)) > 1:
            key = position if placeholder.is_size else column
            name = uniform_at(uniforms.setdefault(key, (record.uniforms + len(uniforms), column))[0])
            texts.append(f"intBitsToFloat({name})" if isinstance(placeholder.value, float) else name)
        else:
            texts.append(number_in_glsl(placeholder.value))
    if (count := record.uniforms + len(uniforms)) > MOST_UNIFORMS:
        return None
    program = _program(record, texts, count)
    return [
        Printed(program, tuple(Uniform(column[i]) for _, column in uniforms.values())) for i in range(len(versions))
    ]


def _bits(placeholder: Placeholder) -> int:
    value = placeholder.value
    with np.errstate(over="ignore"):
        return int(np.float32(value).view(np.int32)) if isinstance(value, float) else value


def uniform_at(position: int | Index) -> str:
    return f"uniforms[{position // 4}][{position % 4}]"


def _program(record: ProgramRecord, numbers: Sequence[str], uniforms: int) -> Program:
    body = string.Template(record.body).substitute({f"n{position}": text for position, text in enumerate(numbers)})
    lines = [f"#extension {name} : {behaviour}" for name, behaviour in record.extensions]
    lines += [record.preamble] * bool(record.preamble)
    lines += [f"layout(local_size_x = {record.threads}) in;", *record.textures]
    lines += [
        f"layout(std430, binding = {binding}) restrict {access}buffer Block{binding} {{ {type} {name}[]; }};"
        for binding, (access, type, name) in enumerate(record.arrays)
    ]
    lines += [f"layout(location = 0) uniform ivec4 uniforms[{(uniforms + 3) // 4}];"] * bool(uniforms)
    lines.append(f"#define GROUP (int(gl_WorkGroupID.x){record.first_group and ' + ' + record.first_group})")
    return Program("\n".join([*lines, "#define THREAD int(gl_LocalInvocationID.x)", "", *_linked(body), body]))


@functools.cache
def _library() -> list[tuple[str, str]]:
    paragraphs = render(Path(__file__).with_name("library.glsl")).split("\n\n")
    return [(match[1], text.strip() + "\n") for text in paragraphs if (match := re.search(_DEFINED, text))]


def _linked(body: str) -> list[str]:
    """The functions of library.glsl that the body names, and those that they name."""
    needed: list[str] = []
    for call, text in reversed(_library()):
        if call in body or any(call in other for other in needed):
            needed.insert(0, text)
    return needed
