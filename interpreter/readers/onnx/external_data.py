"""Reads the files in which a large model keeps its weights. A model may name only files in its own folder."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

import onnx

from ....core.errors import ModelError
from ...graph import printable
from ...graph.limits import ModelLimits
from .tensors import external_entries
from .wire import parse, with_attachments


def with_external_data(content: bytes, path: Path, limits: ModelLimits) -> bytes:
    model = parse(content).model
    tensors = [*model.graph.initializer, *_tensors_in(model.graph.node)]
    tensors += _tensors_in(node for function in model.functions for node in function.node)
    names = {entries.get("location", "") for entries in map(external_entries, tensors) if entries is not None}
    if not names:
        return content
    try:
        paths = {name: _beside(path, name) for name in sorted(names)}
        limits.check("max_file_bytes", len(content) + sum(each.stat().st_size for each in paths.values()))
        return with_attachments(content, {name: each.read_bytes() for name, each in paths.items()})
    except OSError as error:
        name = printable(Path(error.filename or "").name)
        raise ModelError(f"could not open the model's external data, '{name}': {error.strerror}") from error


def _tensors_in(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        if attribute.type == attribute.TENSOR:
            yield attribute.t
        elif attribute.type == attribute.GRAPH:
            yield from attribute.g.initializer
            yield from _tensors_in(attribute.g.node)


def _beside(model: Path, name: str) -> Path:
    """If the model is itself a link, as in Hugging Face's cache, its data may be a link into the same folder."""
    expected, as_windows = "expected external data in the model's folder", PureWindowsPath(name)
    if not name or "\0" in name or as_windows.anchor or ".." in as_windows.parts:
        raise ModelError(f"{expected}, but got the path '{printable(name)}'")
    target = Path(os.path.realpath(model.parent / name, strict=True))
    if not (target.is_relative_to(model.parent.resolve()) or target.parent == model.resolve().parent):
        raise ModelError(f"{expected}, but '{printable(name)}' is a link that leads out of it")
    if not target.is_file():
        raise ModelError(f"{expected}, but '{printable(name)}' is not a regular file")
    return target
