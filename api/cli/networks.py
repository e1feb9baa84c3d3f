"""A model, made ready to take frames of one size."""

import argparse
from typing import Any, Protocol

import numpy as np

from ..delegate.runtime.gpu_delegate import GpuDelegate
from ..interpreter.entry import Entry, Opened
from ..pipelines import xp
from ..pipelines.array import TracedArray
from ..pipelines.model import Model
from .inputs import InputReader
from .options import load
from .views.scene import Scene, Size
from .views.subjects import subject_of_model
from .views.view import Subject


class Network(Protocol):
    subject: Subject
    #: The objects that take the results of `prepare`, for `run`.
    targets: list[Any]

    def prepare(self, scene: Scene) -> list[TracedArray]: ...

    def run(self) -> list[Any]:
        """The real values of the outputs, as arrays or GpuTensors, and then the counts of the padded ones."""


class ModelNetwork:
    """One input takes the frames. Any others keep the values of their files."""

    def __init__(
        self,
        entry: Entry,
        options: argparse.Namespace,
        paths: list[str],
        position: int,
        size: Size,
        gpu: GpuDelegate | None,
    ) -> None:
        reader = InputReader(entry, options)
        reader.check_count(paths)
        self._entry, self._gpu, self._position, self._bgr = entry, gpu, position, options.bgr
        self._tensor, self._normalisation = reader.picture_input(position, size, paths[position])
        entry.shapes[position] = self._tensor.shape
        self._inputs = [np.zeros(0) if i == position else reader.read_one(i, path) for i, path in enumerate(paths)]
        self._model = Model(bytes(entry.content), signature=entry.signature)
        self._opened: Opened | None = None
        # `--shape` may also change sizes that the file does not leave open.
        self._model.inputs = tuple(i._replace(shape=s) for i, s in zip(self._model.inputs, entry.shapes, strict=True))
        self._graph = graph = entry.graph_for_delegate()
        outputs = graph.outputs[: len(entry.graph.outputs)]
        subject = subject_of_model(entry, options, position, [(tensor, tensor.shape) for tensor in outputs])
        axes = (graph.counts[tensor][0] if tensor in graph.counts else None for tensor in outputs)
        counted = [output._replace(counted_axis=axis) for output, axis in zip(subject.outputs, axes, strict=True)]
        self.subject = subject._replace(outputs=counted)
        self._holds_integers = self._tensor.dtype.kind in "iu" and not self._tensor.quantization
        self.targets = [np.empty(self._tensor.shape, np.float32)]

    def prepare(self, scene: Scene) -> list[TracedArray]:
        values = scene.as_input(self._tensor.shape, self._normalisation, self._bgr)
        if self._holds_integers:
            bounds = np.iinfo(self._tensor.dtype)
            values = xp.clip(xp.round(values), float(bounds.min), float(bounds.max))
        return [values]

    def inline(self, scene: Scene) -> list[TracedArray]:
        """Makes the model a part of the pipeline that is being traced, or raises NeedsCpu."""
        (values,) = self.prepare(scene)
        outputs = self._model(*self._with(values.astype(np.int32) if self._holds_integers else values))
        by_tensor = dict(zip(self._graph.outputs, outputs if isinstance(outputs, tuple) else [outputs], strict=True))
        listed = self._graph.outputs[: len(self.subject.outputs)]
        counts = [self._graph.counts[tensor][1] for tensor in listed if tensor in self._graph.counts]
        return [by_tensor[tensor] for tensor in listed + counts]

    def run(self) -> list[Any]:
        self._opened = self._opened or load(self._entry, self._gpu)
        (values,), quantization, dtype = self.targets, self._tensor.quantization, self._tensor.dtype
        arrays = self._opened.run(
            self._with(quantization.to_stored(values, dtype) if quantization else values.astype(dtype))
        )
        outputs, counts = [], []
        for tensor, array, output in zip(self._opened.outputs, arrays, self.subject.outputs, strict=True):
            if output.counted_axis is not None:  # a pipeline takes fixed shapes, and no empty ones
                counts.append(np.array(array.shape[output.counted_axis]))
                array = np.pad(
                    array, [(0, bound - size) for bound, size in zip(output.shape, array.shape, strict=True)]
                )
            outputs.append(tensor.real_values(array))
        return outputs + counts

    def _with(self, frame: Any) -> list[Any]:
        return [frame if position == self._position else array for position, array in enumerate(self._inputs)]
