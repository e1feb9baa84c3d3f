"""`draw_text`: labels and numbers that are on the GPU. Pillow renders each label and digit once, while tracing."""

import functools
import re
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..core.errors import ArgumentError
from ..interpreter.graph.ops.pictures import LUMA, Atlas
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, traced
from .drawing import GREEN, check_for_each, mark_table, with_marks
from .operands import floats, rgba, rows
from .resampling import size_of

#: Every atlas begins with these pieces. The labels follow, and then the text between the fields.
_PIECES = ("", "?", "-", ".", *string.digits)
_NOTHING, _UNKNOWN, _MINUS, _POINT, _ZERO = range(5)
_FIELD = re.compile(r"[sd]|\.[0-6][f%]")
#: An int32 has so many.
_DIGITS = 10
#: The default font is rendered at the first size. It is drawn at a share of the picture's shorter side, or the least.
_RENDERED_SIZE, _SHARE, _LEAST_SIZE = 32, 1 / 45, 14.0
_MOST_FIELDS, _MOST_LETTERS, _MOST_ATLAS_BYTES = 8, 256, 64 << 20


class _Form(NamedTuple):
    """What is fixed when the call is traced."""

    text: str
    labels: tuple[str, ...]
    font: ImageFont.FreeTypeFont | None


def draw_text(
    picture: Any,
    points: Any,
    text: str,
    *values: Any,
    labels: Sequence[str] = (),
    count: Any = None,
    color: Any = None,
    background: Any = GREEN,
    font: ImageFont.FreeTypeFont | None = None,
    size: Any = None,
    **out: Any,
) -> Any:
    """A line of text on a plate for each of `points` (..., 2), which is its lower left corner. Boxes serve as points.

    - text: a format string with a field for each of `values`, which are for all points or for each. `{:s}` shows the
      entry of `labels` that an integer picks, `{:d}` a whole number, and `{:.2f}` and `{:.0%}` are as in Python.
    - color: by default black or white, whichever shows better on the plate.
    - background: the plate's colour, or None for no plate.
    - font: from `PIL.ImageFont.truetype`. The default has Latin letters only.
    - size: the font's size in pixels. By default that of `font`, and with no font it follows the picture's size.

    A line is moved to lie inside the picture. A number has up to six decimals. A field with no such label, or a number
    that is not finite or has more digits than an int32, shows "?". A call draws about 1,400 texts with a label and a
    number.
    """
    if not isinstance(text, str):
        raise ArgumentError(f"expected text to be a format string such as '{{:s}} {{:.0%}}', but got {text!r}")
    if isinstance(labels, str) or not np.iterable(labels) or not all(isinstance(each, str) for each in labels):
        raise ArgumentError(f"expected labels to be a list of strings, but got {str(labels)[:60]}")
    if not isinstance(font, ImageFont.FreeTypeFont | None):
        raise ArgumentError(f"expected a font from PIL.ImageFont.truetype, but got {type(font).__name__}")
    form = _Form(text, tuple(labels), font)
    return _draw_text(picture, points, form, count, color, background, size, *values, **out)


@anywhere
def _draw_text(
    picture: Any, points: Any, form: _Form, count: Any, color: Any, background: Any, size: Any, *values: Any
) -> TracedArray:
    corners = rows("points", points, 2, or_more=True)
    corners = corners[..., :4] if corners.shape[-1] >= 4 else xp.concat([corners[..., :2]] * 2, axis=-1)
    font = form.font or _default_font()
    if size is None and form.font is None:
        width, height = size_of(picture)
        size = xp.maximum(xp.minimum(width, height) * _SHARE, _LEAST_SIZE)
    scale = floats("size", font.size if size is None else size)[..., None] / font.size
    plate = rgba("background", (0, 0, 0, 0) if background is None else background)
    if color is None:
        color = (sum(plate[..., i : i + 1] * share for i, share in enumerate(LUMA)) < 0.45) * 1.0
    pieces, strings = _pieces(form, values, corners.shape[:-1])
    table = mark_table(
        corners, count, {"color": rgba("color", color), "size": scale, "background": plate, "text": pieces}
    )
    return with_marks(picture, xp.reshape(table, (-1, table.shape[-1])), _atlas(font, strings))


def _pieces(form: _Form, values: Sequence[Any], shape: tuple[int, ...]) -> tuple[TracedArray, tuple[str, ...]]:
    """The numbers of each text's pieces, in whole groups of four, and the strings that they stand for."""
    strings, columns, left = [*_PIECES, *form.labels], [], [*values]

    def add_literal(literal: str) -> None:
        columns.append(traced([len(strings)], np.int32))
        strings.append(literal)

    for literal, field in _parsed(form.text, len(values)):
        if literal:
            add_literal(literal)
        if field is None:
            continue
        floats("each value", left[0])
        value = traced(left.pop(0))
        check_for_each("value", value.shape, shape)
        if field == "s":
            columns.append(_label(value[..., None], len(form.labels)))
        else:
            columns.append(_number(value[..., None], field))
        if field.endswith("%"):
            add_literal("%")
    columns.append(traced(np.zeros(4 - sum(each.shape[-1] for each in columns) % 4, np.int32)))
    pieces = xp.concat([xp.broadcast_to(each, (*shape, each.shape[-1])) for each in columns], axis=-1)
    return traced(pieces, np.float32), tuple(strings)


def _parsed(text: str, count: int) -> list[tuple[str, str | None]]:
    """Pairs of a literal and the format of the field after it."""
    try:
        parts = [*string.Formatter().parse(text)]
    except ValueError as error:
        raise ArgumentError(f"expected text to be a format string, but got {text!r}: {error}") from None
    fields = [(name, field, conversion) for _, name, field, conversion in parts if field is not None]
    if any(name or conversion or not _FIELD.fullmatch(field) for name, field, conversion in fields):
        raise ArgumentError(f"expected fields such as {{:s}}, {{:d}}, {{:.2f}} or {{:.0%}}, but got {text!r}")
    if len(fields) != count or count > _MOST_FIELDS:
        raise ArgumentError(
            f"expected a value for each field of {text!r}, and at most {_MOST_FIELDS} of them, but got {count}"
        )
    return [(literal, field) for literal, _, field, _ in parts]


def _label(index: TracedArray, count: int) -> TracedArray:
    if not count:
        raise ArgumentError("expected `labels` for the field {:s}, but got none")
    return xp.where((index >= 0) & (index < count), traced(index, np.int32) + len(_PIECES), _UNKNOWN)


def _number(value: TracedArray, field: str) -> TracedArray:
    """A column for the sign, one for each digit, and one for the point. Leading zeros are empty pieces."""
    decimals = 0 if field == "d" else int(field[1])
    if field == "d" and value.dtype.kind != "f":
        whole = abs(value := traced(value, np.int32))
        fits = whole >= 0
    else:
        scaled = xp.round(abs(traced(value, np.float32)) * 10.0 ** (decimals + 2 * field.endswith("%")))
        fits = xp.isfinite(scaled) & (scaled < 2.0**31)
        whole = traced(xp.where(fits, scaled, 0), np.int32)
    point = 1 + _DIGITS - decimals
    columns = np.arange(_DIGITS + 2)
    powers = np.insert(10 ** np.arange(_DIGITS, dtype=np.int32)[::-1], [0, point - 1], 1)
    # A column is shown if the number is at least this. The sign's is shown for a negative number, but not for zero.
    least = np.where(columns < point - 1, powers, 0)
    is_digit = (columns > 0) & (columns != point)
    others = np.where(columns == 0, _MINUS, _POINT if decimals else _NOTHING).astype(np.int32)
    pieces = xp.where(is_digit, whole // powers % 10 + _ZERO, others)
    pieces = xp.where((whole >= least) & ((columns > 0) | (value < 0)), pieces, _NOTHING)
    return xp.where(fits, pieces, np.where(columns == 0, _UNKNOWN, _NOTHING).astype(np.int32))


@functools.cache
def _default_font() -> ImageFont.FreeTypeFont:
    font = ImageFont.load_default(_RENDERED_SIZE)
    assert isinstance(font, ImageFont.FreeTypeFont)
    return font


@functools.lru_cache(maxsize=8)
def _atlas(font: ImageFont.FreeTypeFont, strings: tuple[str, ...]) -> Atlas:
    """Each string is rendered whole, so that a script whose letters join is shaped as it should be."""
    if (longest := max(map(len, strings))) > _MOST_LETTERS:
        raise ArgumentError(f"expected labels and text of at most {_MOST_LETTERS} characters, but got {longest:,}")
    lines, margin, height = (
        [" ".join(each.splitlines()) for each in strings],
        int(font.size // 6) + 1,
        sum(font.getmetrics()),
    )
    widths = [round(font.getlength(line)) + 2 * margin for line in lines]
    if (size := sum(widths) * height) > _MOST_ATLAS_BYTES:
        raise ArgumentError(
            f"expected labels that cover at most {_MOST_ATLAS_BYTES:,} pixels, but got {size:,}: use a smaller font"
        )
    images = [Image.new("L", (width, height)) for width in widths]
    for image, line in zip(images, lines, strict=True):
        ImageDraw.Draw(image).text((margin, 0), line, 255, font)
    cover = b"".join(np.asarray(image).T.tobytes() for image in images)
    return Atlas(height, margin, tuple(np.cumsum([0, *widths]).tolist()), cover)
