"""Checks, times and sizes up each signature of a file in glinfer, with all its inputs and outputs on the GPU."""

from typing import NamedTuple

import numpy as np

import glinfer
from glinfer import DataLayout, DataType, ObjectDef, ObjectType

from .workload import Workload


class Figures(NamedTuple):
    milliseconds: float
    #: Relative to the same file in NumPy.
    error: float
    dispatches: int
    cpu_ops: int
    intermediate_bytes: int
    #: Of the whole file, with all its signatures loaded.
    weight_bytes: int = 0


def measure(workloads: list[Workload]) -> list[Figures]:
    """The workloads are the signatures of one file."""
    with glinfer.GpuDelegate(precision=workloads[0].precision) as gpu:
        net = glinfer.Interpreter(workloads[0].path, experimental_delegates=[gpu])
        figures = [_measure_signature(gpu, net, workload) for workload in workloads]
        weights = _bytes_of("constants", gpu.loaded())
    return [each._replace(weight_bytes=weights) for each in figures]


def _measure_signature(gpu: glinfer.GpuDelegate, net: glinfer.Interpreter, workload: Workload) -> Figures:
    signature, (fed, caches) = workload.signature, workload.inputs()
    runner, before, loaded_before = net.get_signature_runner(signature), gpu.report(), gpu.loaded()
    for name, entry in runner.get_input_details().items():
        gpu.set_input_object(name, None, _buffer_for(entry["dtype"]), signature=signature)
    for name, entry in runner.get_output_details().items():
        if name in caches:
            gpu.set_output_object(name, gpu.get_input_object(name, signature=signature), signature=signature)
        else:
            gpu.set_output_object(name, None, _buffer_for(entry["dtype"]), signature=signature)

    def download(name: str) -> np.ndarray:
        return gpu.get_output_object(name, signature=signature).numpy()

    runner(**fed, **caches)
    wanted = glinfer.Interpreter(workload.path).get_signature_runner(signature)(**fed, **caches)
    errors = [np.linalg.norm(download(name) - want) / max(np.linalg.norm(want), 0.1) for name, want in wanted.items()]
    results = [name for name in wanted if name not in caches] or list(caches)[:1]

    def stream() -> list[np.ndarray]:
        runner(**fed)
        for _ in range(workload.runs - 1):
            runner()
        return [download(name) for name in results]

    milliseconds, after = workload.milliseconds(stream), gpu.report()
    loaded = [each for each in gpu.loaded() if not any(each.runner is old.runner for old in loaded_before)]
    return Figures(
        milliseconds,
        float(np.max(errors)),
        after.dispatches - before.dispatches,
        len(after.cpu_ops) - len(before.cpu_ops),
        _bytes_of("intermediates", loaded),
    )


def _buffer_for(dtype: type) -> ObjectDef:
    data_type = DataType.FLOAT32 if np.dtype(dtype).kind == "f" else DataType.INT32
    return ObjectDef(data_type, DataLayout.BHWC, ObjectType.OPENGL_SSBO, user_provided=False)


def _bytes_of(kind: str, loaded: list) -> int:
    """Buffers of the same name are one buffer on the GPU."""
    owners = {part.owner.name: part.owner for each in loaded for step in each.steps for part in step.ranges}
    return sum(buffer.size for name, buffer in owners.items() if name.startswith(kind))
