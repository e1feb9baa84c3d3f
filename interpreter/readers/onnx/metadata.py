"""The names of classes in an ONNX file's `metadata_props`. The standard has no key for them, so exporters differ."""

import ast
from collections.abc import Mapping

_KEYS = ("names", "labels", "classes", "class_names", "id2label")
_LONGEST = 1 << 21


def labels_in(metadata: Mapping[str, bytes]) -> bytes | None:
    """As a label file. The value is a dict or a list, in JSON or as Python prints it, or names in lines or a row."""
    if not (content := next((metadata[key] for key in _KEYS if key in metadata), None)) or len(content) > _LONGEST:
        return None
    text = content.decode(errors="replace").strip()
    if not text.startswith(("{", "[")):
        return content if "\n" in text else content.replace(b",", b"\n")
    try:
        names = ast.literal_eval(text)
        pairs = [*(names.items() if isinstance(names, dict) else enumerate(names))]
        lines = [f"{int(number)}\t{' '.join(str(name).split()) or '?'}" for number, name in pairs]
        fits = all(0 <= int(number) < _LONGEST for number, _ in pairs)
        return "\n".join(lines).encode(errors="replace") if fits else None
    except (SyntaxError, TypeError, ValueError, OverflowError, MemoryError, RecursionError):
        return None
