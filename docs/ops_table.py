"""Rewrites the table in ops.md from the code: `python docs/ops_table.py`."""

import re
from collections import defaultdict
from pathlib import Path

from glinfer.delegate.compiler.lowering import LOWERINGS
from glinfer.interpreter.graph.ops import DEFINITIONS
from glinfer.interpreter.readers.tflite.schema import OP_NAMES

PAGE = Path(__file__).with_name("ops.md")
_GENERATED = re.compile(r"(?<=<!-- begin table -->\n).*(?=<!-- end table -->)", re.DOTALL)


def table() -> str:
    """A row for each module of NumPy kernels, less the internal ops and those that the application has defined."""
    families: dict[str, set[str]] = defaultdict(set)
    for kind, definition in DEFINITIONS.items():
        if not definition.internal:
            families[definition.kernel.__module__.rpartition(".")[2]].add(kind)
    families.pop("custom", None)
    builtin = set(OP_NAMES.values())
    lines = [
        f"Of {len(builtin & DEFINITIONS.keys())} builtin ops, {len(builtin & LOWERINGS.keys())} have a GPU kernel.",
        "",
        "| Family | With a GPU kernel | Without |",
        "|---|---|---|",
    ]
    for family, kinds in sorted(families.items()):
        parts = kinds & LOWERINGS.keys(), kinds - LOWERINGS.keys()
        cells = (", ".join(f"`{kind}`" for kind in sorted(part)) for part in parts)
        lines.append(f"| {family.capitalize()} | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def current_page() -> str:
    return _GENERATED.sub(lambda _: table(), PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
