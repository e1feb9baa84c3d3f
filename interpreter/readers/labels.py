"""Label files, in the forms in which people have them."""

import codecs
import csv
import re
from collections import Counter

from ...core.errors import ArgumentError

_NUMBERED = re.compile(r"""["']?(\d{1,9})["']?(?:\s*[:,;=)]\s*|\.?\s+(?:-\s+)?)(\S.*)""")
#: A count is written so too, as in "2 stars". A tab, two spaces or a mark shows that the number is the class's.
_BARE = re.compile(r"\d+\s(?<!\t)\w.*")
_NO_CLASS = ("background", "__background__", "_background_", "dummy", "???")
_PLACEHOLDERS = (*_NO_CLASS, "n/a", "unused", "unknown", "none")
_IMAGENET_CLASSES = 1000


def read_labels(content: bytes, classes: int | None = None) -> dict[int, str]:
    """Names by class number. Raises unless they fit the number of `classes`, where that is known.

    A number before a tab, a colon, a comma, a full stop or two spaces, or in lines such as "0 cat", is that of the
    class. Those may start at 1 if the last is the number of classes. In "2 stars", "4:3" or "10 cents" it is part of
    the name. In "1 cat" it stays in the name where that leaves each class its line.
    """
    written = [line.strip() for line in re.split(r"\r\n|\r|\n", _decoded(content).rstrip("\x1a"))]
    lines = [" ".join(line.split()) for line in written]
    names = [line for line in lines if line]
    numbered = _numbered(names)
    is_bare = all(_BARE.fullmatch(line) for line in written if line)
    if numbered is not None and not _are_part_of_names(numbered, classes, is_bare=is_bare):
        labels = dict(sorted(numbered.items()))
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
    expected = "expected labels as text in UTF-8, or in UTF-16 with a BOM"
    try:
        text = content.decode(
            "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        line, byte = error.object.count(b"\n", 0, error.start) + 1, error.object[error.start]
        raise ArgumentError(f"{expected}, but line {line} has the byte {byte:#04x}: save them as UTF-8") from None
    if "\0" in text:
        raise ArgumentError(f"{expected}, but got a binary file, UTF-32, or UTF-16 with no BOM")
    return text


def _numbered(lines: list[str]) -> dict[int, str] | None:
    """Names such as "10 cents" begin with a number too, so the numbers have to be distinct and start at 0 or 1."""
    matches = [match for match in map(_NUMBERED.fullmatch, lines) if match]
    labels = {int(match[1]): _unquoted(match[2]) for match in matches}
    return labels if labels and len(labels) == len(lines) and min(labels) <= 1 else None


def _are_part_of_names(numbered: dict[int, str], classes: int | None, *, is_bare: bool) -> bool:
    """Whether the numbers count or measure, as in "2 stars" or "4:3". A line that is kept whole loses nothing."""
    numbers, names = list(numbered), list(numbered.values())
    is_from_zero, is_from_one = (sorted(numbers) == list(range(first, first + len(numbers))) for first in (0, 1))
    if all(name[:1].isdigit() for name in names):
        return not (is_from_zero or is_from_one) or len(set(names)) < len(names)
    if not is_bare:
        return False
    stems = Counter(name.casefold().removesuffix("s") for name in names if name.casefold() not in _PLACEHOLDERS)
    if 2 * sum(count for count in stems.values() if count > 1) > len(names):  # only the numbers tell them apart
        return True
    singular = [number for number, name in numbered.items() if not re.match(r"\w+s\b", name)]
    if singular == [1] and len(numbers) > 2 and not is_from_zero:
        return True
    is_shuffled = is_from_one and numbers != sorted(numbers)
    return classes == len(numbers) and not (is_from_zero or is_shuffled)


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
