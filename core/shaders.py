"""Shader templates: `.glsl` files with Jinja parameters."""

import functools
from pathlib import Path

import jinja2
import numpy as np

from .template_cache import TemplateCache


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
        bytecode_cache=TemplateCache(folder, __file__),
    )
    environment.filters["float"] = float_literal
    return environment


def render(template: Path, **parameters: object) -> str:
    """Fills in a template. Lines that start with `%` are Jinja statements.

    Sources carry no `#version` line: the executor adds the one that its context needs, and makes `highp`
    the default for floats and ints. Samplers and images still need their own `highp`.
    """
    return _environment(template.parent).get_template(template.name).render(parameters)
