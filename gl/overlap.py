"""Replaces the barriers between short dispatches by counters, as CUDA's programmatic dependent launch does.

At `glMemoryBarrier` the GPU drains, and only then launches the next dispatch. Without it, the next dispatch is launched
while this one runs, and its work groups can poll a counter until their inputs are ready.

A phase is the dispatches from one barrier to the next, and a chain is a run of phases that counters hold in order. Each
group adds to its phase's counter when it has finished. Together they add a power of two, so the counter's high bits
count the runs in which the phase has ended, and it never has to be cleared.

GL does not promise that a dispatch's groups start before those of a later one. If they did not, waiting groups could
fill the GPU. So this is done only on drivers that are known to keep that order, never in a saved plan, and a wait that
lasts for seconds ends and sets an alarm.
"""

import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.limits import DeviceLimits
from ..core.plan import MOST_UNIFORMS, Buffer, Origin, Plan, Program, Range, Slot, Step, StepKind, Uniform, aligned
from ..core.shaders import render

#: A barrier is a small part of a larger dispatch's time, and the L1 cache that coherent loads bypass is worth more.
_MOST_GROUPS_A_UNIT = 8
_FEWEST_PHASES = 3
#: About ten seconds.
_MOST_POLLS = 1 << 25
_RUN_BITS = 24
#: In words. Each counter has a cache line of its own, so that the polls of one do not hold up the sums of another.
_COUNTER_SPACING = 64
#: The alarm and the counters take the first bindings, so that a chain binds them only once.
_OWN_BLOCKS = 2
_BLOCK = re.compile(r"layout\(std430, binding = (\d+)\) (restrict (?:\w+only )?)buffer Block")
_UNIFORMS = "layout(location = 0) uniform ivec4 uniforms[{}];\n"
#: Follows the declarations of a kernel's blocks and uniforms.
_CODE_START = "#define GROUP"

Phase = Sequence[Step]


def overlapped(plan: Plan, alarm: Buffer, limits: DeviceLimits) -> Plan:
    """The same work with fewer barriers. The first word of `alarm` is set if a wait is given up."""
    numbers = itertools.accumulate(step.barrier for step in plan.steps)
    phases = [list(phase) for _, phase in itertools.groupby(plan.steps, lambda _: next(numbers))]
    steps: list[Step] = []
    for (is_suited, _), run in itertools.groupby(phases, lambda phase: _kind_of(phase, limits)):
        chain = list(run)
        steps += _chained(chain, alarm) if is_suited and len(chain) >= _FEWEST_PHASES else itertools.chain(*chain)
    return replace(plan, steps=steps)


def _kind_of(phase: Phase, limits: DeviceLimits) -> tuple[bool, set[Buffer | Slot | None]]:
    """Whether it can be in a chain, and the branch that it belongs to. A chain has to run whole or not at all."""
    branches = {step.indirect.owner if step.indirect else None for step in phase}
    return len(branches) == 1 and all(_is_suited(step, limits) for step in phase), branches


def _is_suited(step: Step, limits: DeviceLimits) -> bool:
    """Textures need their own barriers."""
    if step.kind != StepKind.DISPATCH or step.textures or not step.program:
        return False
    is_kernel = len(_BLOCK.findall(step.program.source.partition(_CODE_START)[0])) == len(step.ranges)
    has_room = len(step.ranges) + _OWN_BLOCKS <= limits.max_storage_blocks and len(step.uniforms) + 4 <= MOST_UNIFORMS
    return is_kernel and has_room and 0 < _groups(step) <= _MOST_GROUPS_A_UNIT * limits.compute_units


def _chained(phases: Sequence[Phase], alarm: Buffer) -> list[Step]:
    """The first phase keeps its barrier."""
    zeros = np.zeros(4 * _COUNTER_SPACING * len(phases), np.uint8)
    own_blocks = [Range(buffer, 0, buffer.size, written=True) for buffer in (alarm, Buffer(zeros.size, zeros))]
    steps, written = [], set[Buffer | None]()
    for number, phase in enumerate(phases):
        counter, spare = number * _COUNTER_SPACING, (1 << _RUN_BITS) - sum(map(_groups, phase))
        for step in phase:
            coherent = [part.written or _memory_of(part) in written for part in step.ranges]
            waiting = _waiting(step, coherent, [counter, counter - _COUNTER_SPACING, 1 + spare * (step is phase[0])])
            steps.append(replace(waiting, ranges=(*own_blocks, *step.ranges), barrier=step.barrier and number == 0))
        written.update(_memory_of(part) for step in phase for part in step.ranges if part.written)
    return steps


def _waiting(step: Step, coherent: Sequence[bool], numbers: Sequence[int]) -> Step:
    """`numbers` go into the uniform that overlap.glsl describes.

    A coherent block loses `restrict` and `readonly`, which would let the compiler load from it before the wait.
    """

    def block(match: re.Match[str]) -> str:
        qualifiers = "coherent " if coherent[int(match[1])] else match[2]
        return f"layout(std430, binding = {int(match[1]) + _OWN_BLOCKS}) {qualifiers}buffer Block"

    assert step.program
    vectors = aligned(len(step.uniforms), 4) // 4
    head, start, code = step.program.source.partition(_CODE_START)
    head = _BLOCK.sub(block, head).removesuffix(_UNIFORMS.format(vectors)) + _UNIFORMS.format(vectors + 1)
    source = head + start + code.replace("void main()", "void body()") + _main(vectors, _MOST_POLLS)
    uniforms = [u._replace(index=u.index + _OWN_BLOCKS) if u.origin == Origin.SHIFT else u for u in step.uniforms]
    uniforms += [Uniform()] * (4 * vectors - len(uniforms))
    return replace(step, program=Program(source), uniforms=(*uniforms, *map(Uniform, numbers)))


@functools.cache
def _main(vector: int, most_polls: int) -> str:
    template = Path(__file__).with_suffix(".glsl")
    return render(template, uniforms=f"uniforms[{vector}]", run_bits=_RUN_BITS, most_polls=most_polls)


def _groups(step: Step) -> int:
    return step.arguments[0].value


def _memory_of(part: Range) -> Buffer | None:
    """The caller may bind one buffer to several slots, so all slots count as the same memory."""
    return None if isinstance(part.owner, Slot) else part.owner
