"""A model that takes one picture: what its file says about it, and how a frame becomes its input."""

import ast
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import vision
from ..core.checks import check_flags, checked_count, checked_pair
from ..core.errors import ArgumentError, ModelError
from ..interpreter.graph import Op, Shape, Tensor, printable
from ..interpreter.readers.input_pictures import Normalisation, choose_normalisation, picture_axes
from ..interpreter.readers.labels import read_labels
from ..interpreter.readers.metadata import TensorMetadata, label_file, tensor_metadata
from ..pipelines import xp
from ..pipelines.model import Model

Source = str | os.PathLike[str] | bytes | Model
#: Names by class number, or the path of a label file.
Labels = Sequence[str] | str | os.PathLike[str]

#: These ops change no value.
_MOVES = ("CONCATENATION", "DEQUANTIZE", "QUANTIZE", "RESHAPE", "SQUEEZE", "STRIDED_SLICE", "TRANSPOSE")


class Framing(NamedTuple):
    """How the pictures were prepared that a family of models is trained on."""

    #: "centre" and "corner" keep the proportions with bars: on both sides, or below and to the right.
    fit: Literal["stretch", "centre", "corner", "crop"] = "stretch"
    #: A pixel from 0 to 255 becomes (pixel - mean) / std, unless the user or the file's metadata says otherwise.
    mean: float = 0
    std: float = 255
    #: The grey level of the bars.
    border: float = 0
    is_bgr: bool = False
    antialias: bool = False
    #: False for models of no one family. Their pixels' scale has to be given, unless a quantised input shows it.
    has_usual_scale: bool = True


class Network:
    def __init__(
        self,
        source: Source,
        size: Sequence[int] | None,
        usual_size: int,
        bgr: bool | None = None,
        others: Sequence[Shape] = (),
    ) -> None:
        """A model that takes any size runs at `size`, or else at the one that its file suggests, or `usual_size`.

        `bgr` overrules the family's order of channels. `others` are the shapes of the inputs besides the picture.
        """
        check_flags(bgr=bgr)
        self.model = model = source if isinstance(source, Model) else Model(source)
        self.entry, declared = model.structure()
        self.metadata = {key: value.decode(errors="replace") for key, value in model.metadata.items()}
        self._position, self._bgr = picture_position(model), bgr
        shape = [*model.inputs[self._position].shape] if len(model.inputs) == 1 + len(others) else []
        shape[:1] = [1] if shape[:1] == [-1] else shape[:1]
        axes = picture_axes(tuple(shape))
        self._channels = 1 if not axes or axes[2] is None else shape[axes[2]]
        if not axes or self._channels not in (1, 3, 4):
            got = ", ".join(str(list(each.shape)) for each in model.inputs)
            raise ModelError(f"expected a model whose only input is one picture, but got the inputs {got}")
        fixed = shape[axes[0]], shape[axes[1]]
        suggested = self.stated_pair("imgsz") or (not self._position and model.input_size) or (usual_size, usual_size)
        wanted = [own if own > 0 else other for own, other in zip(fixed, suggested, strict=True)]
        wanted = wanted if size is None else checked_pair("size", size)
        if any(own not in (-1, length) for own, length in zip(fixed, wanted, strict=True)):
            raise ArgumentError(f"expected the size {fixed} that the model is fixed to, but got {size}")
        self.size = shape[axes[0]], shape[axes[1]] = wanted[0], wanted[1]
        self.is_channels_first = axes[2] == 1
        self._shape, self._input = tuple(shape), declared.inputs[self._position]
        _, graph = model.structure(*self._in_order(self._shape, others))
        self._outputs = graph.outputs[: len(model.outputs)]
        self._makers = {tensor: op for op in graph.ops for tensor in op.outputs}
        #: Of the outputs, which some files do not declare.
        self.shapes: list[Shape] = [tensor.shape for tensor in self._outputs]

    def describe_outputs(self) -> str:
        return ", ".join(str(list(shape)) for shape in self.shapes)

    def stated_pair(self, key: str) -> list[int] | None:
        """An entry of the metadata such as "[640, 640]"."""
        if key not in self.metadata:
            return None
        try:
            return checked_pair(key, ast.literal_eval(self.metadata[key][:64]))
        except (SyntaxError, TypeError, ValueError, ArgumentError):
            got = printable(self.metadata[key][:64])
            raise ModelError(f"expected two whole numbers as {key} in the model's metadata, but got {got}") from None

    def last_ops(self, position: int) -> list[tuple[Op, Tensor]]:
        """The ops that last change the values of an output, with their results. They tell logits from probabilities."""
        found, left, seen = [], [self._outputs[position]], set()
        while left:
            if (tensor := left.pop()) not in seen and (op := self._makers.get(tensor)):
                seen.add(tensor)
                if op.kind in _MOVES:
                    left += op.given_inputs
                else:
                    found.append((op, tensor))
        return found

    def ends_in(self, position: int, *kinds: str) -> bool:
        return any(op.kind in kinds for op, _ in self.last_ops(position))

    def labels(self, given: Labels | None, classes: int | None = None) -> list[str] | None:
        """The user's, or else the file's. Raises unless they fit the number of `classes`, where that is known."""
        if isinstance(given, str | os.PathLike):
            try:
                content: bytes | None = Path(given).read_bytes()
            except OSError as error:
                raise ArgumentError(f"could not open the labels {os.fspath(given)!r}: {error.strerror}") from error
        elif given is None:
            content = label_file(self.entry)
        else:
            if not (isinstance(given, Sequence) and given and all(isinstance(name, str) for name in given)):
                raise ArgumentError(f"expected labels to be a list of names or a file's path, but got {given!r:.80}")
            if classes not in (None, len(given)):
                raise ArgumentError(f"expected {classes} labels, one for each class, but got {len(given)}")
            return [*given]
        names = {} if content is None else read_labels(content, classes)
        return [names.get(number, "") for number in range(max(names, default=-1) + 1)] or None

    def normalisation(self, framing: Framing, value_range: Any, mean: Any, std: Any) -> Normalisation:
        """The user's options, or else the file's, or else the family's."""
        own = tensor_metadata(self.entry, self._position, is_output=False)
        is_given = own.std or any(part is not None for part in (value_range, mean, std))
        if not (framing.has_usual_scale or is_given) and self._input.dtype.kind == "f":
            raise ArgumentError(
                "the model's metadata does not say how its pixels are scaled: pass value_range, such as (0, 1), "
                "(-1, 1) or (0, 255), or mean and std"
            )
        stated = TensorMetadata(own.mean or (framing.mean,), own.std or (framing.std,))
        given = (None if part is None else tuple(np.ravel(part).tolist()) for part in (value_range, mean, std))
        return choose_normalisation(self._input, stated, *given)

    def run(self, frame: Any, framing: Framing, normalisation: Normalisation) -> tuple[list[Any], Any]:
        """The outputs, and the matrix from the input's pixels to the frame's."""
        value_range, mean, std, _ = normalisation
        is_bgr = framing.is_bgr if self._bgr is None else self._bgr
        pixels, matrix = vision.image_to_tensor(
            frame,
            self.size,
            region=self._region(frame, framing.fit),
            border="replicate" if framing.fit in ("stretch", "crop") else framing.border,
            channels="l" if self._channels == 1 else ("bgra" if is_bgr else "rgba")[: self._channels],
            channels_first=self.is_channels_first,
            value_range=value_range,
            mean=mean,
            std=std,
            antialias=framing.antialias,
        )
        return self.call(pixels), matrix

    def call(self, pixels: Any, *others: Any) -> list[Any]:
        """From the picture's real values with four axes, and the other inputs."""
        if (dtype := self.model.inputs[self._position].dtype).kind in "iu":
            pixels = xp.astype(xp.round(xp.clip(pixels, np.iinfo(dtype).min, np.iinfo(dtype).max)), dtype)
        outputs = self.model(
            *self._in_order(pixels if len(self._shape) == 4 else xp.reshape(pixels, self._shape), others)
        )
        return [xp.asarray(each) for each in (outputs if isinstance(outputs, tuple) else [outputs])]

    def _in_order(self, picture: Any, others: Sequence[Any]) -> list[Any]:
        return [*others[: self._position], picture, *others[self._position :]]

    def _region(self, frame: Any, fit: str) -> Any:
        if fit == "stretch":
            return None
        whole, own = xp.asarray(vision.size_of(frame)), np.array(self.size[::-1], np.float32)
        gains = own / whole
        gain = (xp.maximum if fit == "crop" else xp.minimum)(gains[:1], gains[1:])
        # Training resizes and pads by whole pixels, and half a pixel's shift changes the scores of small objects.
        resized = xp.maximum(xp.round(whole * gain), 1)
        start = 0 if fit == "corner" else xp.floor((own - resized) / 2)
        step = whole / resized
        return xp.concat([(own / 2 - start) * step, own * step])


def picture_position(model: Model) -> int:
    """Of the first input that can hold a picture, or else 0."""
    for position, info in enumerate(model.inputs):
        axes = picture_axes((1, *info.shape[1:]) if info.shape[:1] == (-1,) else info.shape)
        if axes and axes[2] is not None and info.shape[axes[2]] in (1, 3, 4) and info.shape[axes[0]] != 1:
            return position
    return 0


def class_numbers(classes: Sequence[str | int], labels: list[str] | None, count: int | None) -> list[int]:
    """From names or numbers. `count` is how many classes the model has, if that is known."""
    if isinstance(classes, str) or not (isinstance(classes, Sequence) and classes):
        raise ArgumentError(f"expected classes to be a list of names or numbers, but got {classes!r}")
    names, numbers = labels or [], []
    for each in classes:
        if not isinstance(each, str):
            numbers.append(checked_count("a class", each, (count or len(names) or 2**24) - 1, least=0))
        elif each in names:
            numbers += [number for number, name in enumerate(names) if name == each]
        else:
            raise ArgumentError(f"expected classes among the labels {labels!r:.200}, but got {each!r}")
    return numbers
