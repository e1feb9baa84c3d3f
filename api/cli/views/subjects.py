"""Gathers what the views need to know about a model."""

import argparse
from collections.abc import Sequence

from ...core.errors import GlinferError
from ...interpreter.entry import Entry
from ...interpreter.graph import Shape, Tensor
from ...interpreter.readers.input_pictures import picture_axes
from ...interpreter.readers.labels import read_labels
from ...interpreter.readers.metadata import tensor_metadata
from ..options import normalisation_for
from ..outputs import given_labels
from ..terminal import note
from .view import OutputInfo, Subject


def subject_of_model(
    entry: Entry, options: argparse.Namespace, position: int, outputs: Sequence[tuple[Tensor, Shape]]
) -> Subject:
    """The input at `position` holds the picture."""
    shape = entry.shapes[position]
    axes = picture_axes(shape)
    assert axes
    black, white = normalisation_for(entry, position, options).ends()[:, 0].round(1).tolist()
    return Subject(
        [OutputInfo(t.name, sizes, t.dtype.kind == "f" or bool(t.quantization)) for t, sizes in outputs],
        (shape[axes[0]], shape[axes[1]]),
        (black, white),
        given_labels(options) or _own_labels(entry),
        options.min_score,
        options.top,
    )


def _own_labels(entry: Entry) -> bytes | None:
    """Classes go by their numbers if the labels are damaged, which need not stop a run."""
    try:
        for position in range(len(entry.graph.outputs)):
            metadata = tensor_metadata(entry, position, is_output=True)
            if (content := metadata.value_labels or metadata.axis_labels) and read_labels(content):
                return content
    except GlinferError as error:
        note(f"classes are shown by their numbers: {error}")
    return None
