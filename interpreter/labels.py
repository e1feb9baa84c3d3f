"""Label files, in the forms in which people have them."""

import codecs
import csv
import re

from ..core.errors import ArgumentError

_NUMBERED = re.compile(r"""["']?(\d{1,9})["']?(?:\s*[:,;=)]\s*|\.?\s+(?:-\s+)?)(\S.*)""")
_NO_CLASS = ("background", "__background__", "_background_", "dummy", "???")
_IMAGENET_CLASSES = 1000


def read_labels(content: bytes, classes: int | None = None) -> dict[int, str]:
    """Names by class number. Raises unless they fit the number of `classes`, where that is known."""
    lines = [" ".join(line.split()) for line in re.split(r"\r\n|\r|\n", _decoded(content).rstrip("\x1a"))]
    names = [line for line in lines if line]
    numbered = _numbered(names)
    if numbered is not None:
        labels = numbered
        if classes and list(labels) == list(range(1, classes + 1)):
            return {number - 1: name for number, name in labels.items()}
        if classes is None or max(labels) == classes - 1:
            return labels
        if list(labels) != list(range(len(labels))):
            raise ArgumentError(f"expected labels numbered up to {classes - 1}, but they go up to {max(labels)}")
        names = list(labels.values())
    elif classes != len(names):
        # A blank line between labels may hold the place of an unused class.
        while lines and not lines[-1]:
            lines.pop()
        if classes in (None, len(lines)):
            return {number: _unquoted(line) for number, line in enumerate(lines) if line}
    return dict(enumerate(map(_unquoted, _fitted(names, classes or len(names)))))


def _decoded(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    if b"\0" in content:
        raise ArgumentError("expected labels as text, one to a line, but got a binary file, or UTF-16 with no BOM")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _numbered(lines: list[str]) -> dict[int, str] | None:
    """Names such as "10 cents" begin with a number too, so the numbers have to be distinct and start at 0 or 1."""
    matches = [match for match in map(_NUMBERED.fullmatch, lines) if match]
    labels = dict(sorted((int(match[1]), _unquoted(match[2])) for match in matches))
    return labels if labels and len(labels) == len(lines) and min(labels) <= 1 else None


def _unquoted(name: str) -> str:
    """A spreadsheet puts quotes around a name that has a comma."""
    return next(csv.reader([name]))[0] if re.fullmatch(r'"([^"]|""){1,1000}"', name) else name


def _fitted(names: list[str], classes: int) -> list[str]:
    """ImageNet models and label files come with and without a first class that means "none of these"."""
    has_background = bool(names) and names[0].lower() in _NO_CLASS
    if len(names) == classes + 1 and has_background:
        return names[1:]
    if len(names) == classes - 1 == _IMAGENET_CLASSES and not has_background:
        return ["background", *names]
    if len(names) != classes:
        raise ArgumentError(f"expected {classes} labels, one for each class, but got {len(names)}")
    return names
