"""Shader templates: `.glsl` files with Jinja parameters."""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from . import sizes
from .template_cache import TemplateCache


class Placeholder(NamedTuple):
    """A number in a shader that is printed last, as a literal or as a uniform. The code has `${n0}` for the first."""

    value: float
    #: It follows from the input's size, so it is a uniform. Any other is one only if dispatches then share a program.
    is_size: bool


_placeholders: ContextVar[dict[object, tuple[int, Placeholder]] | None] = ContextVar("placeholders", default=None)


@contextlib.contextmanager
def collecting_placeholders() -> Iterator[list[Placeholder]]:
    """The list is filled when the block ends."""
    found: list[Placeholder] = []
    table: dict[object, tuple[int, Placeholder]] = {}
    token = _placeholders.set(table)
    try:
        yield found
    finally:
        _placeholders.reset(token)
    found += (placeholder for _, placeholder in table.values())


def number_in_glsl(value: float, *, is_parameter: bool = False, is_size: bool = False) -> str:
    """A literal, or a placeholder for a symbol or a parameter."""
    table, is_size = _placeholders.get(), is_size or isinstance(value, sizes.Symbol)
    if table is not None and (is_size or is_parameter):
        key = (type(value), sizes.variants(value), getattr(value, "formula", None)) if is_size else len(table)
        return f"${{n{table.setdefault(key, (len(table), Placeholder(value, is_size)))[0]}}}"
    if isinstance(value, float):
        return float_literal(value)
    return f"{value:d}" if value > -(2**31) else "int(0x80000000u)"  # 2**31 is too large to negate


def _finalised(value: object) -> object:
    return number_in_glsl(value) if isinstance(value, sizes.Symbol) else value


def float_literal(value: float) -> str:
    """GLSL for exactly this float32."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    # Nine digits round the largest and the least normal number out of range. ANGLE reads the first as infinity.
    limits = np.finfo(np.float32)
    if single != 0 and not limits.tiny < abs(single) < limits.max:
        return f"uintBitsToFloat({single.view(np.uint32):#x}u)"
    text = f"{single:.9g}"
    text += "" if "." in text or "e" in text else ".0"
    return f"({text})" if text.startswith("-") else text


@functools.cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, Path(__file__).parent]),
        undefined=jinja2.StrictUndefined,
        line_statement_prefix="%",
        keep_trailing_newline=True,
        auto_reload=False,
        finalize=_finalised,
        bytecode_cache=TemplateCache(folder, __file__),
    )
    environment.filters["float"] = float_literal
    environment.filters["number"] = number_in_glsl
    environment.globals.update(
        divides=sizes.divides, at_most=sizes.at_most, nominal=sizes.nominal, capacity=sizes.capacity
    )
    return environment


def render(template: Path, **parameters: object) -> str:
    """Fills in a template. Lines that start with `%` are Jinja statements.

    Sources carry no `#version` line: the executor adds the one that its context needs, and makes `highp`
    the default for floats and ints. Samplers and images still need their own `highp`.
    """
    return _environment(template.parent).get_template(template.name).render(parameters)
