"""Finds the head of a detector."""

from ...core.errors import ArgumentError, ModelError
from ..network import Network
from . import points, ssd, yolo
from .head import Head, Hints

_FAMILIES = (
    ssd.post_processed_heads,
    ssd.stored_anchor_heads,
    ssd.mediapipe_heads,
    ssd.ultraface_heads,
    ssd.yunet_heads,
    points.movenet_heads,
    points.heat_map_heads,
    yolo.yolo_heads,
)


def fitting_heads(network: Network, hints: Hints) -> list[Head]:
    return [head for family in _FAMILIES for head in family(network, hints)]


def choose_head(network: Network, hints: Hints, name: str | None) -> Head:
    """The one of this name, or else the only one that the file leaves no doubt about."""
    heads, outputs = fitting_heads(network, hints), network.describe_outputs()
    chosen = [head for head in heads if (head.name == name if name else head.is_certain)]
    if len(chosen) == 1:
        return chosen[0]
    if not heads:
        with_classes = f" with {hints.classes} classes" if hints.classes else ""
        raise ModelError(
            f"expected the outputs of an SSD, a YOLO{with_classes}, UltraFace, YuNet, MoveNet or one of MediaPipe's "
            f"detectors, but got {outputs}"
        )
    choices = " or ".join(f"head={head.name!r}" for head in heads)
    if name:
        raise ArgumentError(f"expected a head that fits the outputs {outputs}, {choices}, but got {name!r}")
    raise ArgumentError(f"the model's metadata does not say what its outputs {outputs} mean: pass {choices}")
