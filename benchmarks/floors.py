"""What a compiled model has to do at the least: its dispatches, bytes, arithmetic and live memory."""

import contextlib
import math
from pathlib import Path

import numpy as np

from glinfer.core.plan import Range, Step
from glinfer.interpreter.graph import Op

from .engines import bound


def describe(path: Path) -> dict[str, float]:
    gpu, _ = bound(path)
    with contextlib.closing(gpu):
        steps = [step for loaded in gpu.loaded() for step in loaded.steps]
        ops = [op for session in gpu._sessions() for op in session.schedule.graph.ops]
    intermediates = {part.owner for step in steps for part in step.ranges if _is_intermediate(part)}
    return {
        "dispatches": len(steps),
        "bytes": sum(part.size for step in steps for part in step.ranges),
        "flops": 2 * sum(map(_products, ops)),
        "memory": sum(buffer.size for buffer in intermediates),
        "alive": _most_alive(steps),
    }


def _products(op: Op) -> int:
    """Of the plain algorithm, before Winograd's method or any folding."""
    if op.kind not in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"):
        return 0
    result = op.outputs[0]
    return math.prod(result.shape[:-1]) * op.given_inputs[1].size


def _is_intermediate(part: Range) -> bool:
    return part.owner.name.startswith("intermediates")


def _most_alive(steps: list[Step]) -> int:
    """The largest sum of the tensors that have been written and are still to be read, after fusion."""
    alive, written = np.zeros(len(steps), np.int64), {}
    for number, step in enumerate(steps):
        for part in filter(_is_intermediate, reversed(step.ranges)):
            since = number if part.written else written.get(part.offset, number) + 1
            alive[since : number + 1] += part.size
            written[part.offset] = number
    return int(alive.max())
