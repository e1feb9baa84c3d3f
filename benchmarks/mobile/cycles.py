"""Models the cycles of a dispatch from its machine code: each instruction, times the warps and trips that run it.

No phone has been timed. The model knows nothing of caches, or of which threads' loads share a line.
"""

import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from glinfer.core.plan import Plan, StepKind, executions

from .compilers import CompilerError, Statistics
from .trips import ControlFlow

#: Assumed for every GPU: the cycles of a dependent dispatch that does nothing, and of a wait for a load or a barrier.
LAUNCH, WAIT = 2400, 100
#: The pipes that load and store.
_MEMORY_PIPES = "loads", "shared"


class Instruction(NamedTuple):
    #: Its uses of each pipe, and its "issues" and "waits".
    counts: Counter[str]
    #: For a branch, the number of the instruction that it goes to.
    target: int | None = None


def _valhall(listing: str) -> Iterator[Instruction]:
    """The pipes are those of the compiler's own summary."""
    for number, line in enumerate(listing.splitlines()):
        opcode = line.split()[0]
        if re.match(r"LD_|LEA_|LOAD|STORE|ST_|ATOM", opcode):
            pipe = "loads"
        elif re.match(r"IMUL|[LR]SHIFT|MUX|FRCP|FRSQ|FEXP|FLOG|FSIN|FCOS|CLPER|POPCOUNT|BITREV", opcode):
            pipe = "sfu"
        else:
            pipe = "textures" if opcode.startswith("TEX") else "fma" if re.match(r"FMA\b|FMA_|FADD", opcode) else "cvt"
        offset = re.search(r"BRANCHZ.*offset:(-?\d+)", line)
        counts = Counter({pipe: int("BARRIER" not in opcode), "issues": 1, "waits": int(".wait" in opcode)})
        yield Instruction(counts, offset and number + 1 + int(offset[1]))


def _ir3(listing: str) -> Iterator[Instruction]:
    """One line may stand for several issues. The preamble, up to `shpe`, runs only once for a dispatch."""
    lines = listing.rpartition("shpe")[2].strip().splitlines()
    labels = {line[:-1]: number for number, line in enumerate(lines) if line.endswith(":")}
    for line in lines:
        opcode = re.sub(r"^(\(\w+\) ?)*", "", line).split()[0]
        repeats, nops = (sum(map(int, re.findall(rf"\({word}(\d)\)", line))) for word in ("rpt", "nop"))
        if re.match(r"ldl|stl", opcode):
            pipe = "shared"
        elif re.match(r"isam|sam|ld[igpc]|st[igp]|atomic", opcode):
            pipe = "loads"
        else:
            pipe = "sfu" if re.match(r"h?(rcp|rsq|log2|exp2|sin|cos|sqrt)", opcode) else "alu"
        issues = 0 if line.endswith(":") else 1 + repeats
        # Two float16 operations take the place of one in float32. Other warps can run during a nop.
        uses = (
            0
            if opcode == "nop"
            else issues / 2
            if re.match(r"(mad\.f16|(add|mul)\.f hr)", line.split(")")[-1])
            else issues
        )
        counts = Counter({pipe: uses, "issues": issues + nops, "waits": int("(sy)" in line or "bar" in opcode)})
        label = re.search(r"#(l\d+)", line)
        yield Instruction(counts, label and labels[label[1]])


class Machine(NamedTuple):
    read: Callable[[str], Iterator[Instruction]]
    cores: int
    #: The threads of a warp.
    lanes: int
    #: For each pipe of a core, the threads that it serves in a cycle.
    pipes: dict[str, float]
    #: A core's 32-bit registers, and the most threads that it holds.
    registers: int
    most_threads: int
    #: The cycles from one instruction of a warp to its next.
    issue: int
    #: To and from memory, for the whole GPU.
    bytes_a_cycle: int


MACHINES = {
    # The rates behind Mesa's own "cycles", with half the arithmetic of the G78 that it assumes.
    "mali-g57": Machine(
        _valhall, 4, 16, {"fma": 32, "cvt": 32, "sfu": 8, "loads": 1, "textures": 2}, 32768, 1024, 4, 16
    ),
    # Mesa reads a buffer through the texture unit, which gives four texels a cycle.
    "adreno-660": Machine(_ir3, 6, 64, {"alu": 128, "sfu": 16, "loads": 4, "shared": 8}, 32768, 1024, 1, 40),
}


class Cycles(NamedTuple):
    """A dispatch takes its launch and the longest of the other four."""

    total: float = 0
    #: Of the busiest core: its busiest arithmetic pipe, its loads and stores, and its warps' own paths, which are what
    #: counts if there are too few of them to hide each other's waits.
    arithmetic: float = 0
    loads: float = 0
    latency: float = 0
    #: If each byte that is bound goes to or from memory once.
    memory: float = 0


def cycles_of(gpu: str, shader: Statistics, groups: int, bound_bytes: int) -> Cycles:
    machine = MACHINES[gpu]
    flow, loops = _analysed(gpu, shader)
    counts: Counter[str] = Counter()
    for loop, trips in zip(loops, flow.trips(groups, machine.lanes), strict=True):
        for name, count in loop.items():
            counts[name] += count * (trips.accesses if name in (*_MEMORY_PIPES, "waits") else trips.others)
    own_groups, warps = math.ceil(groups / machine.cores), math.ceil(flow.threads / machine.lanes)
    busy = {pipe: own_groups * counts[pipe] * machine.lanes / rate for pipe, rate in machine.pipes.items()}
    loads = max(busy.pop(pipe, 0) for pipe in _MEMORY_PIPES)
    held = max(min(machine.registers // shader.registers, machine.most_threads) // (warps * machine.lanes), 1)
    path = (counts["issues"] * machine.issue + counts["waits"] * WAIT) / warps
    bounds = max(busy.values()), loads, math.ceil(own_groups / held) * path, bound_bytes / machine.bytes_a_cycle
    return Cycles(LAUNCH + max(bounds), *bounds)


def cycles_by_shader(gpu: str, plan: Plan, shaders: Mapping[str, Statistics]) -> dict[str, Cycles]:
    """Of a whole run, by each shader's source. A GPU that has no model gives none, as does a rejected shader."""
    totals: dict[str, Cycles] = {}
    for step, runs in zip(plan.steps, executions(plan.steps), strict=True):
        if gpu in MACHINES and step.kind == StepKind.DISPATCH and not shaders[source := step.program.source].failed:
            groups = math.prod(argument.value for argument in step.arguments)
            cycles = cycles_of(gpu, shaders[source], groups, sum(part.size for part in step.ranges))
            totals[source] = added([totals.get(source, Cycles()), Cycles(*(runs * each for each in cycles))])
    return totals


def added(cycles: Iterable[Cycles]) -> Cycles:
    return Cycles(*map(sum, zip(*cycles, strict=True)))


def counts_by_loop(gpu: str, shader: Statistics) -> list[Counter[str]]:
    """For the code outside any loop, and then for each loop without those inside it, in the order of their starts."""
    return _analysed(gpu, shader)[1]


@functools.cache
def _analysed(gpu: str, shader: Statistics) -> tuple[ControlFlow, list[Counter[str]]]:
    flow, code = ControlFlow(shader.nir), list(MACHINES[gpu].read(shader.listing))
    spans = [(each.target, end) for end, each in enumerate(code) if each.target is not None and each.target <= end]
    if len(spans) > flow.loops:  # a loop may have several branches back to its start
        spans = list(dict(spans).items())
    if len(spans) != flow.loops:
        raise CompilerError(f"expected the {flow.loops} loops of the NIR in the machine code, but got {len(spans)}")
    owners = [0] * len(code)
    for number, (start, end) in enumerate(sorted(spans, key=lambda span: (span[0], -span[1])), 1):
        owners[start : end + 1] = [number] * (end + 1 - start)
    loops: list[Counter[str]] = [Counter() for _ in range(flow.loops + 1)]
    for owner, instruction in zip(owners, code, strict=True):
        loops[owner].update(instruction.counts)
    return flow, loops
