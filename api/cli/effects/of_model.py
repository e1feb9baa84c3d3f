"""A model with no task: the frame stays as it is, and the smaller outputs are listed."""

import argparse
from typing import Any

import numpy as np

from ... import vision
from ...core.arrays import Array
from ...core.errors import ArgumentError
from ...interpreter.entry import Entry, Opened
from ...interpreter.graph import Shape
from ...interpreter.readers.input_pictures import Normalisation, picture_axes
from ...pipelines import xp
from ...pipelines.inlining import real_values
from ...pipelines.model import Model
from ...pipelines.partitioned import stored_values
from ...pipelines.trace import active_trace
from ..inputs import InputReader
from ..terminal import Result
from .effect import MOST_VALUES, Effect, Found, Wanted


class NumpyModel(Model):
    """For `--cpu`: it runs with no GL."""

    _opened: Opened | None = None

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        arrays = [*map(np.asarray, inputs)]
        if not self._opened or self._opened.shapes != [array.shape for array in arrays]:
            self._opened = self.structure()[0].open(None, [array.shape for array in arrays])
        opened = self._opened
        stored = [stored_values(real_values(a, t), t) for a, t in zip(arrays, opened.inputs, strict=True)]
        outputs = [tensor.real_values(array) for array, tensor in zip(opened.run(stored), opened.outputs, strict=True)]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def reset(self) -> None:
        self._opened = None


class ValuesEffect(Effect):
    """The input at `position` takes the frames. Any others keep the values of their files."""

    def __init__(
        self, model: Model, entry: Entry, options: argparse.Namespace, paths: list[str], position: int, wanted: Wanted
    ) -> None:
        super().__init__(wanted)
        self._reader = reader = InputReader(entry, options)
        reader.check_count(paths)
        self._model, self._position, self._path, self._bgr = model, position, paths[position], options.bgr
        self._inputs = [None if i == position else reader.read_one(i, path) for i, path in enumerate(paths)]
        self._names = [tensor.name for tensor in entry.graph.outputs]
        #: For each output whose size depends on data, the axis along which a pipeline pads it.
        self._padded: dict[int, int] = {}

    def __call__(self, frame: Any, seconds: Any) -> tuple[Any, Found]:
        tensor, normalisation = self._reader.picture_input(self._position, frame.shape[1:3], self._path)
        values = as_input(frame, tensor.shape, normalisation, self._bgr)
        if tensor.dtype.kind in "iu" and not tensor.quantization:
            bounds = np.iinfo(tensor.dtype)
            values = xp.astype(xp.clip(xp.round(values), float(bounds.min), float(bounds.max)), np.int32)
        inputs = [values if each is None else each for each in self._inputs]
        result = self._model(*inputs)
        outputs = [*result] if isinstance(result, tuple) else [result]
        found = {str(i): array for i, array in enumerate(outputs[: len(self._names)]) if array.size <= MOST_VALUES}
        if active_trace() and len(outputs) > len(self._names):
            _, graph = self._model.structure(*(each.shape for each in inputs))
            for padded, (axis, count) in graph.counts.items():
                self._padded[position := graph.outputs.index(padded)] = axis
                found[f"count {position}"] = outputs[graph.outputs.index(count)]
        return frame if self.wanted.picture else None, found

    def describe(self, found: dict[str, Array]) -> Result:
        outputs = []
        for position, name in enumerate(self._names):
            if (values := found.get(str(position))) is not None:
                if (count := found.get(f"count {position}")) is not None:
                    values = values.take(range(count), self._padded[position])
                outputs.append({"name": name, "values": values.tolist()})
        return {"outputs": outputs}

    def reset(self) -> None:
        self._model.reset()


def as_input(frame: Any, shape: Shape, normalisation: Normalisation, bgr: bool) -> Any:
    """The real values of a tensor that holds one picture, stretched as a picture from a file is."""
    axes = picture_axes(shape)
    channels = 1 if not axes or axes[2] is None else shape[axes[2]]
    if not axes or channels not in (1, 3, 4):
        raise ArgumentError(f"expected an input shaped like one picture, but got {list(shape)}")
    values, _ = vision.image_to_tensor(
        frame,
        (shape[axes[0]], shape[axes[1]]),
        channels="l" if channels == 1 else ("bgra" if bgr else "rgba")[:channels],
        channels_first=axes[2] == 1,
        value_range=normalisation.value_range,
        mean=normalisation.mean,
        std=normalisation.std,
        antialias=True,
        border="replicate",
    )
    return xp.reshape(values, shape)
