"""What a delegate took, and what it costs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...core.plan import AT_LINE, count_dispatches
from ...interpreter.delegation import Schedule
from ...interpreter.graph import printable
from .environment import Environment
from .executable import Executable
from .lines import LineCost, Profile, line_costs, size_in_words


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
    #: Of a pipeline: the lines of its function, those that store the most first.
    lines: list[LineCost] = field(default_factory=list)

    def __str__(self) -> str:
        reasons = Counter((op.name, op.reason) for op in self.cpu_ops)
        kinds = Counter(op.name for op in self.gpu_ops).most_common()
        rows = [
            ("Renderer", self.renderer + " (software)" * self.is_software),
            ("GPU ops", f"{len(self.gpu_ops)}" + ": " * bool(kinds) + ", ".join(f"{n} {name}" for name, n in kinds)),
            ("CPU ops", f"{len(self.cpu_ops)}"),
            *(("", f"{count} {name}: {reason}") for (name, reason), count in reasons.items()),
            ("Dispatches", f"{self.dispatches}"),
            ("GPU memory", size_in_words(self.memory_bytes)),
            ("Uploaded", size_in_words(self.bytes_uploaded)),
            ("Downloaded", size_in_words(self.bytes_downloaded)),
            *(("Host copy", copy) for copy in self.host_copies),
        ]
        table = ["", str(Profile(self.lines))] if len(self.lines) > 1 else []
        return "\n".join([*(f"{label:<12}{value}" for label, value in rows), *table])


def make_report(
    environment: Environment,
    schedules: Sequence[Schedule],
    run: Sequence[Executable],
    other_bytes: int,
    host_copies: Sequence[str] = (),
) -> Report:
    """`run` are the executables of one run, and `other_bytes` is the memory that no loaded plan holds."""
    ops = [
        (partition.delegated, PlacedOp(printable(op.kind), op.index, schedule.subgraph, schedule.reasons.get(op, "")))
        for schedule in schedules
        for partition in schedule.partitions
        for op in partition.ops
    ]
    steps = [step for executable in run if executable.current for step in executable.current.steps]
    runners = [*environment.runners]
    buffers = {buffer for runner in runners for buffer in runner.buffers}
    uploaded, downloaded, held = (sum(runner.traffic[i] for runner in runners) for i in range(3))
    return Report(
        renderer=environment.context.renderer,
        is_software=environment.context.is_software,
        gpu_ops=[op for delegated, op in ops if delegated],
        cpu_ops=[op for delegated, op in ops if not delegated],
        dispatches=count_dispatches(steps),
        memory_bytes=held
        + sum(buffer.size for buffer in buffers)
        + sum(each.texture_bytes for each in runners)
        + other_bytes,
        bytes_uploaded=environment.uploaded + uploaded,
        bytes_downloaded=environment.downloaded + downloaded,
        host_copies=[*host_copies],
        lines=line_costs(steps) if any(AT_LINE in step.label for step in steps) else [],
    )
