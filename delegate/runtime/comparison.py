"""The GPU's results beside those of the NumPy kernels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...interpreter.entry import Opened
from ...interpreter.graph import Op, Tensor
from ...interpreter.graph.ops import evaluate


class Tolerances(NamedTuple):
    op: float
    output: float


class Difference(NamedTuple):
    tensor: Tensor
    #: The op that made the tensor. None for an output of the whole model.
    op: Op | None
    error: float
    tolerance: float
    #: What `error` and `tolerance` count: "relative", or "steps" of an integer.
    unit: str

    @property
    def diverges(self) -> bool:
        return not self.error <= self.tolerance


def usual_tolerances(model: Opened, *, half: bool) -> Tolerances:
    """Each op of a quantised model may round a value the other way, and the ops after it carry that on."""
    is_quantised = any(tensor.quantization for op in model.execution.graph.ops for tensor in op.outputs)
    return Tolerances(1e-2 if half else 1e-4, 0.2 if is_quantised else 5e-2 if half else 1e-3)


def compare_outputs(gpu: Opened, cpu: Opened, inputs: list[Array], tolerance: float) -> list[Difference]:
    """Of the model as it really runs, fused. The error is the root mean square, relative to the CPU's values."""
    differences = []
    for tensor, got, wanted in zip(gpu.outputs, gpu.run(inputs), cpu.run(inputs), strict=True):
        gaps, sizes = _gaps(tensor.real_values(got), tensor.real_values(wanted))
        error = _root_mean_square(gaps) / max(_root_mean_square(sizes), 0.01)
        differences.append(Difference(tensor, None, error, tolerance, "relative"))
    return differences


def delegated_ops(gpu: Opened) -> list[Op]:
    execution = gpu.execution
    return [op for op in execution.graph.ops if op not in execution.schedule.reasons]


def compare_ops(gpu: Opened, inputs: list[Array], tolerance: float) -> Iterator[list[Difference]]:
    """For each of `delegated_ops`, of a model that keeps all its tensors.

    The CPU does each op again from the GPU's own inputs, so that only the op at fault shows an error.
    """
    execution = gpu.execution
    values = {state.before: execution.read(state.before) for state in execution.graph.states}
    for state in execution.graph.states:
        if state.variable and state.variable.value is not None:
            values[state.before] = state.variable.value
    assert execution.session
    for tensor in execution.values:
        execution.session.expose(tensor)
    gpu.run(inputs)
    values = execution.values | values
    for op in delegated_ops(gpu):
        results = evaluate(op, [values.get(tensor, tensor.data) if tensor else None for tensor in op.inputs])
        made = list(zip(op.outputs, results, strict=True))
        yield [
            _difference(op, tensor, values[tensor], wanted, tolerance) for tensor, wanted in made if tensor in values
        ]
        values.update((tensor, wanted) for tensor, wanted in made if tensor not in values)


def _difference(op: Op, tensor: Tensor, got: Array, wanted: Array, tolerance: float) -> Difference:
    gaps, sizes = _gaps(got, wanted)
    if tensor.dtype.kind == "f":
        tolerance = max(tolerance, 2 * float(np.finfo(tensor.dtype).eps))
        return Difference(tensor, op, float(gaps.max(initial=0) / (sizes.max(initial=0) or 1)), tolerance, "relative")
    return Difference(tensor, op, float(gaps.max(initial=0)), 1 if tensor.quantization else 0, "steps")


def _gaps(got: Array, wanted: Array) -> tuple[Array, Array]:
    """How far apart the values are, and how large the finite wanted ones. Equal infinities and NaNs agree."""
    if got.shape != wanted.shape:
        return np.array([np.inf]), np.ones(1)
    wide = np.result_type(wanted.dtype, np.float64)
    got, wanted = got.astype(wide).reshape(-1), wanted.astype(wide).reshape(-1)
    with np.errstate(invalid="ignore"):
        gaps = np.nan_to_num(np.abs(got - wanted), nan=np.inf, posinf=np.inf)
    gaps[(got == wanted) | (np.isnan(got) & np.isnan(wanted))] = 0
    return gaps, np.abs(wanted[np.isfinite(wanted)])


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt(np.square(values).sum() / max(values.size, 1)))
