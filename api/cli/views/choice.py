"""Picks the view that fits the shapes of a model's outputs."""

from collections.abc import Iterator

from ...core.errors import ArgumentError
from . import boxes, classes, maps, points
from .view import OutputView, Subject

_NEEDS = {
    "boxes": "the outputs of TFLite's detection post-processing, YOLO, UltraFace or one of MediaPipe's detectors",
    "points": "heat maps, or the outputs of MoveNet or of MediaPipe's model of a hand or a face",
    "mask": "an output with a score or a class for each pixel",
    "blur": "an output with a score or a class for each pixel",
    "picture": "an output shaped like a picture",
    "label": "one output with a row of scores",
}


def choose_view(subject: Subject, name: str | None, *, must_draw: bool) -> OutputView:
    """`name` is the value of `--draw`."""
    view = next((each for each in _fitting(subject, name) if each and name in (None, each.name)), None)
    if view or name == "none" or not (name or must_draw):
        return view or OutputView(subject)
    shapes = ", ".join(str(list(output.shape)) for output in subject.outputs)
    if name:
        raise ArgumentError(f"expected {_NEEDS[name]} for --draw {name}, but got {shapes}")
    raise ArgumentError(
        f"expected boxes, key points, a row of scores or an output shaped like a picture, but got {shapes}: "
        "--jsonl writes their values, and --draw none leaves the frames as they are"
    )


def _fitting(subject: Subject, name: str | None) -> Iterator[OutputView | None]:
    """The likeliest comes first."""
    if not subject.outputs or name == "none":
        return
    yield boxes.recognise(subject)
    yield points.recognise(subject)
    if place := maps.find_map(subject):
        if place.channels in (3, 4):
            yield maps.Picture(subject, place)
        yield from (view(subject, place) for view in (maps.Mask, maps.Blur, maps.Picture))
    yield points.recognise_heat_maps(subject) if name else None
    yield classes.recognise(subject)
