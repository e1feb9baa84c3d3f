"""A run's outputs, as a summary or as a file."""

import argparse
import io
import re
import zipfile
from pathlib import Path

import numpy as np

from ..core.arrays import Array
from ..core.errors import ArgumentError, GlinferError
from ..interpreter.entry import Entry
from ..interpreter.graph import Shape, Tensor
from ..interpreter.readers.labels import read_labels
from ..interpreter.readers.metadata import tensor_metadata
from ..media.images import encode_pixels, is_image_suffix
from ..media.paths import suffix_of
from .array_pictures import as_pixels
from .options import describe_tensor
from .terminal import Result, note

Outputs = list[tuple[Tensor, Array]]

#: A summary lists the values of an output that has no more.
_FEW = 100


class Summariser:
    def __init__(self, entry: Entry, label_file: bytes | None, top: int) -> None:
        self._entry = entry
        self._label_file = label_file
        self._top = top
        #: For each output, the names of its positions and those of its values. They are found at the first run.
        self._names: list[tuple[dict[int, str], dict[int, str]]] = []

    def summarise(self, outputs: Outputs) -> list[Result]:
        self._names = self._names or self._find_names([array for _, array in outputs])
        return [self._summary(*output, *names) for output, names in zip(outputs, self._names, strict=True)]

    def _summary(self, tensor: Tensor, stored: Array, classes: dict[int, str], meanings: dict[int, str]) -> Result:
        summary = describe_tensor(tensor) | {"shape": list(stored.shape)}
        values = tensor.real_values(stored).reshape(-1)
        if not values.size or values.dtype.kind not in "fiub":
            return summary
        summary |= {
            "min": values.min().item(),
            "mean": float(values.mean(dtype=np.float64)),
            "max": values.max().item(),
        }
        if values.size <= _FEW:
            summary["values"] = values.tolist()
        if meanings and values.size <= _FEW:
            summary["labels"] = [meanings.get(value) for value in values.tolist()]
        elif _is_row(stored) and (classes or (values.dtype.kind == "f" and values.size > 1)):
            best = np.argsort(-values.astype(np.float64), kind="stable")[: self._top].tolist()
            summary["top"] = [{"index": i, "label": classes.get(i), "score": values[i].item()} for i in best]
        return summary

    def _find_names(self, arrays: list[Array]) -> list[tuple[dict[int, str], dict[int, str]]]:
        """The user's file has to fit some output. What is wrong with the model's own is only worth a note."""
        names: list[tuple[dict[int, str], dict[int, str]]] = []
        problem: GlinferError = ArgumentError("expected an output that is one row of scores, but the model has none")
        for position, array in enumerate(arrays):
            try:
                names.append(self._names_for(position, array))
            except GlinferError as error:
                names.append(({}, {}))
                problem = error
                if self._label_file is None:
                    note(f"the model's own labels are not used: {error}")
        if self._label_file is not None and not any(classes or meanings for classes, meanings in names):
            raise ArgumentError(f"--labels does not fit the model: {problem}")
        return names

    def _names_for(self, position: int, array: Array) -> tuple[dict[int, str], dict[int, str]]:
        metadata = tensor_metadata(self._entry, position, is_output=True)
        if metadata.value_labels is not None:
            return {}, read_labels(metadata.value_labels if self._label_file is None else self._label_file)
        content = metadata.axis_labels if self._label_file is None else self._label_file
        return read_labels(content, array.size) if content is not None and _is_row(array) else {}, {}


def given_labels(options: argparse.Namespace) -> bytes | None:
    if not options.labels:
        return None
    content = Path(options.labels).read_bytes()
    try:
        labels = read_labels(content)
    except ArgumentError as error:
        raise ArgumentError(f"could not read {options.labels!r}: {error}") from None
    if not labels:
        raise ArgumentError(f"expected labels in {options.labels!r}, but it has none")
    return content


def _is_row(array: Array) -> bool:
    return array.size > 0 and array.size in array.shape


def is_array_file(path: str) -> bool:
    return suffix_of(path) in (".npz", ".npy")


def check_suffix(path: str, count: int) -> None:
    if not (is_array_file(path) or is_image_suffix(suffix_of(path))):
        raise ArgumentError(f"expected -o to end in .npz, .npy, or a picture's .png or the like, but got {path!r}")
    if suffix_of(path) == ".npy" and count != 1:
        raise ArgumentError(f"a .npy file holds one array, but the model has {count} outputs: use .npz")


def encode_outputs(outputs: Outputs, path: str, input_shapes: list[Shape]) -> bytes:
    """Arrays hold the stored values, as `get_tensor` gives them."""
    if is_array_file(path):
        return encode_arrays([(tensor.name, array) for tensor, array in outputs], path)
    return encode_pixels(
        as_pixels([tensor.real_values(array) for tensor, array in outputs], input_shapes), suffix_of(path)
    )


def encode_arrays(arrays: list[tuple[str, Array]], path: str) -> bytes:
    check_suffix(path, len(arrays))
    file = io.BytesIO()
    if suffix_of(path) == ".npy":
        np.save(file, arrays[0][1], allow_pickle=False)
        return file.getvalue()
    with zipfile.ZipFile(file, "w") as archive:
        for key, (_, array) in zip(_keys([name for name, _ in arrays]), arrays, strict=True):
            with archive.open(key + ".npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return file.getvalue()


def _keys(names: list[str]) -> list[str]:
    """A key is a path to whoever unzips the file, so it has only plain characters."""
    keys = [re.sub(r"[^A-Za-z0-9_:-]", "_", name[:100]) for name in names]
    return keys if all(keys) and len(set(keys)) == len(keys) else [f"{i}_{key}" for i, key in enumerate(keys)]
