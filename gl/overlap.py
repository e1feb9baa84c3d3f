"""Replaces the barriers between short dispatches by counters, as CUDA's programmatic dependent launch does.

At `glMemoryBarrier` the GPU drains, and only then launches the next dispatch. Without it, the next dispatch is launched
while this one runs. Its work groups then poll a counter, until all the groups before them have added to it.

A phase is the dispatches from one barrier to the next, and a chain is a run of phases that counters hold in order.

GL does not promise that a dispatch's groups start before those of a later one. If they did not, waiting groups could
fill the GPU. So this is done only on drivers that are known to keep that order, never in a saved plan, and a wait that
lasts for seconds ends and sets an alarm.
"""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.limits import DeviceLimits
from ..core.plan import ALIGNMENT, Buffer, Origin, Plan, Program, Range, Slot, Step, StepKind
from ..core.shaders import render

#: A barrier is a small part of a larger dispatch's time, and the L1 cache that coherent loads pass by is worth more.
_MOST_GROUPS_A_UNIT = 16
_FEWEST_PHASES = 3
#: About ten seconds.
_MOST_POLLS = 1 << 25
#: The alarm and the counters come first, so that consecutive dispatches need not bind the alarm again.
_OWN_BLOCKS = 2
_COUNTER_WORDS = 3
_BLOCK = re.compile(r"layout\(std430, binding = (\d+)\) (restrict (?:\w+only )?)buffer Block")

Phase = Sequence[Step]


def overlapped(plan: Plan, alarm: Buffer, limits: DeviceLimits) -> Plan:
    """The same work with fewer barriers. The first word of `alarm` is set if a wait is given up."""
    numbers = itertools.accumulate(step.barrier for step in plan.steps)
    phases = [list(phase) for _, phase in itertools.groupby(plan.steps, lambda _: next(numbers))]
    steps: list[Step] = []
    for is_suited, run in itertools.groupby(phases, lambda phase: all(_is_suited(step, limits) for step in phase)):
        chain = list(run)
        steps += _chained(chain, alarm) if is_suited and len(chain) >= _FEWEST_PHASES else itertools.chain(*chain)
    return replace(plan, steps=steps)


def _is_suited(step: Step, limits: DeviceLimits) -> bool:
    """Textures need their own barriers, and the groups of an indirect dispatch cannot be counted beforehand."""
    if step.kind != StepKind.DISPATCH or step.textures or step.indirect or not step.program:
        return False
    is_kernel = len(_BLOCK.findall(step.program.source)) == len(step.ranges)
    is_short = 0 < step.arguments[0].value <= _MOST_GROUPS_A_UNIT * limits.compute_units
    return is_kernel and is_short and len(step.ranges) + _OWN_BLOCKS <= limits.max_storage_blocks


def _chained(phases: Sequence[Phase], alarm: Buffer) -> list[Step]:
    """The first phase keeps its barrier, and finds a counter of no groups before it."""
    words = np.zeros((len(phases) + 1, ALIGNMENT // 4), np.uint32)
    words[1:, 1] = [sum(step.arguments[0].value for step in phase) for phase in phases]
    words[-1, 2] = True
    counters = Buffer(words.nbytes, words.reshape(-1).view(np.uint8))
    main = render(Path(__file__).with_suffix(".glsl"), spacing=ALIGNMENT // 4 - _COUNTER_WORDS, most_polls=_MOST_POLLS)
    steps, written = [], set[Buffer | None]()
    for number, phase in enumerate(phases):
        own = Range(alarm, 0, alarm.size, written=True), Range(counters, number * ALIGNMENT, 2 * ALIGNMENT, True)
        for step in phase:
            assert step.program
            coherent = [part.written or _memory_of(part) in written for part in step.ranges]
            source = _with_qualifiers(step.program.source, coherent).replace("void main()", "void body()")
            uniforms = (
                u._replace(index=u.index + _OWN_BLOCKS) if u.origin == Origin.SHIFT else u for u in step.uniforms
            )
            steps.append(
                replace(
                    step,
                    program=Program(source + main),
                    ranges=(*own, *step.ranges),
                    uniforms=tuple(uniforms),
                    barrier=step.barrier and number == 0,
                )
            )
        written.update(_memory_of(part) for step in phase for part in step.ranges if part.written)
    return steps


def _memory_of(part: Range) -> Buffer | None:
    """The caller may bind one buffer to several slots, so all slots count as the same memory."""
    return None if isinstance(part.owner, Slot) else part.owner


def _with_qualifiers(source: str, coherent: Sequence[bool]) -> str:
    """A coherent block loses `restrict` and `readonly`, which would let the compiler load from it before the wait."""

    def declaration(match: re.Match[str]) -> str:
        qualifiers = "coherent " if coherent[int(match[1])] else match[2]
        return f"layout(std430, binding = {int(match[1]) + _OWN_BLOCKS}) {qualifiers}buffer Block"

    return _BLOCK.sub(declaration, source)
