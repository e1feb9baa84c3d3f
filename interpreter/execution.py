"""One subgraph, allocated and ready to run."""

import numpy as np

from ..core.quantization import Array
from .delegation import Backend, Partition, Values
from .graph import Graph, Tensor
from .ops import evaluate
from .partition import make_schedule


class Execution:
    def __init__(self, subgraph: int, graph: Graph, backend: Backend | None) -> None:
        self.graph = graph
        self.values: Values = {tensor: np.zeros(tensor.shape, tensor.dtype) for tensor in graph.inputs}
        self.schedule = make_schedule(subgraph, graph, backend)
        self.session = backend.prepare(self.schedule, self.values) if backend else None

    def run(self) -> None:
        session = self.session
        if session:
            session.begin()
        for partition in self.schedule.partitions:
            if session and partition.delegated:
                session.run(partition)
            else:
                self._run_on_cpu(partition)
        if session:
            session.end()

    def read(self, tensor: Tensor) -> Array:
        resident = self.session.read(tensor) if self.session else None
        return resident if resident is not None else np.array(self.values.get(tensor, tensor.data))

    def write(self, tensor: Tensor, value: Array) -> None:
        if not (self.session and self.session.write(tensor, value)):
            np.copyto(self.values[tensor], value)

    def close(self) -> None:
        if self.session:
            self.session.close()

    def _run_on_cpu(self, partition: Partition) -> None:
        for op in partition.ops:
            inputs = [tensor and self.values.get(tensor, tensor.data) for tensor in op.inputs]
            for tensor, array in zip(op.outputs, evaluate(op, inputs), strict=True):
                np.copyto(self.values.setdefault(tensor, np.empty_like(array, order="C")), array)
