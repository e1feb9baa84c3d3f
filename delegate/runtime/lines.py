"""What each line of a pipeline's function costs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...core.plan import AT_LINE, Access, Buffer, Step, StepKind, Texture, executions
from ...interpreter.graph import printable

#: Stands for the steps that no line made.
_AROUND = "inputs and outputs"


class LineCost(NamedTuple):
    """A line of the function. Where several share a dispatch, it counts for its main op's, or else for the last."""

    #: Such as "effect.py:12".
    line: str
    #: In one run.
    dispatches: int
    #: The largest tensor that it stores, in bytes. The results of the function are left out.
    memory_bytes: int
    #: In one run, with its steps kept from overlapping. None in a report.
    microseconds: float | None


@dataclass(frozen=True)
class Profile:
    """What `Pipeline.profile` gives. It prints as a table."""

    #: The slowest first.
    lines: list[LineCost]

    def __str__(self) -> str:
        width = max((len(each.line) for each in self.lines), default=0) + 2
        rows = (
            f"{line:<{width}}{dispatches:>10}{size_in_words(memory):>14}"
            + ("" if time is None else f"{time:>11.1f} µs")
            for line, dispatches, memory, time in self.lines
        )
        is_timed = any(each.microseconds is not None for each in self.lines)
        return "\n".join([f"{'Line':<{width}}{'Dispatches':>10}{'Memory':>14}" + f"{'Time':>14}" * is_timed, *rows])


def line_costs(steps: Sequence[Step], microseconds: Sequence[float] | None = None) -> list[LineCost]:
    """The slowest first, or with no times the largest."""
    counts, positions = executions(steps), defaultdict(list)
    for position, step in enumerate(steps):
        if step.kind != StepKind.REPEAT:
            positions[step.label.partition(AT_LINE)[2] or _AROUND].append(position)
    costs = (
        LineCost(
            printable(line),
            round(sum(counts[i] for i in own if steps[i].kind == StepKind.DISPATCH)),
            _largest_result([steps[i] for i in own]),
            None if microseconds is None else sum(microseconds[i] for i in own),
        )
        for line, own in positions.items()
    )
    return sorted(costs, key=lambda cost: (cost.microseconds or 0, cost.memory_bytes), reverse=True)


def _largest_result(steps: Sequence[Step]) -> int:
    """The steps that write a large tensor in parts have one label."""
    spans: dict[object, list[int]] = defaultdict(list)
    for step in steps:
        for binding, (owner, offset, size, written) in enumerate(step.ranges):
            if written and isinstance(owner, Buffer):
                spans[step.label, binding, owner] += offset, offset + size
        for texture, access in step.textures:
            if access == Access.IMAGE and isinstance(texture, Texture):
                spans[texture] = [0, 16 * texture.width * texture.height * texture.layers]
    return max((max(ends) - min(ends) for ends in spans.values()), default=0)


def size_in_words(count: int) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count:,} bytes"
