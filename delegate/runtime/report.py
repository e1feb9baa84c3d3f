"""What a delegate took, and what it costs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ...core.plan import StepKind
from ...interpreter.graph import printable
from .executable import Environment
from .session import GpuSession
from .tensors.handles import Allocation


class PlacedOp(NamedTuple):
    """An op in a `Report`. `name` is its kind, such as CONV_2D."""

    name: str
    #: The position in the file's list of ops.
    position: int
    subgraph: int
    #: Why it is not on the GPU. Empty if it is.
    reason: str = ""


@dataclass(frozen=True)
class Report:
    """Covers the subgraphs that are allocated. Ops that were folded into constants are in neither list."""

    renderer: str
    is_software: bool
    gpu_ops: list[PlacedOp]
    cpu_ops: list[PlacedOp]
    #: In one run.
    dispatches: int
    memory_bytes: int
    #: Running totals of the inputs, outputs and states that crossed to and from the host. Weights are left out.
    #: Copies of a GpuTensor that the delegate gave out or was given, as by `numpy()`, are included.
    bytes_uploaded: int
    bytes_downloaded: int
    #: Tensors that are bound to GL objects, and that pass through host memory in each run all the same.
    host_copies: list[str]

    def __str__(self) -> str:
        reasons = Counter((op.name, op.reason) for op in self.cpu_ops)
        kinds = Counter(op.name for op in self.gpu_ops).most_common()
        rows = [
            ("Renderer", self.renderer + " (software)" * self.is_software),
            ("GPU ops", f"{len(self.gpu_ops)}" + ": " * bool(kinds) + ", ".join(f"{n} {name}" for name, n in kinds)),
            ("CPU ops", f"{len(self.cpu_ops)}"),
            *(("", f"{count} {name}: {reason}") for (name, reason), count in reasons.items()),
            ("Dispatches", f"{self.dispatches}"),
            ("GPU memory", _size(self.memory_bytes)),
            ("Uploaded", _size(self.bytes_uploaded)),
            ("Downloaded", _size(self.bytes_downloaded)),
            *(("Host copy", copy) for copy in self.host_copies),
        ]
        return "\n".join(f"{label:<12}{value}" for label, value in rows)


def make_report(environment: Environment, sessions: list[GpuSession], allocations: Iterable[Allocation]) -> Report:
    ops = [
        (partition.delegated, PlacedOp(printable(op.kind), op.index, schedule.subgraph, schedule.reasons.get(op, "")))
        for schedule in (session.schedule for session in sessions)
        for partition in schedule.partitions
        for op in partition.ops
    ]
    steps = [step for session in sessions for loaded in session.loaded for step in loaded.steps]
    runners = [runner for session in sessions for executable in session.executables for runner in executable.runners]
    buffers = {buffer for runner in runners for buffer in runner.buffers}.union(*(s.own_buffers for s in sessions))
    uploaded, downloaded, held = (sum(runner.traffic[i] for runner in runners) for i in range(3))
    return Report(
        renderer=environment.context.renderer,
        is_software=environment.context.is_software,
        gpu_ops=[op for delegated, op in ops if delegated],
        cpu_ops=[op for delegated, op in ops if not delegated],
        dispatches=sum(step.kind == StepKind.DISPATCH for step in steps),
        memory_bytes=held + sum(buffer.size for buffer in buffers) + sum(owned.nbytes for owned in allocations),
        bytes_uploaded=environment.uploaded + uploaded,
        bytes_downloaded=environment.downloaded + downloaded,
        host_copies=[copy for session in sessions for copy in session.host_copies()],
    )


def _size(count: int) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count:,} bytes"
