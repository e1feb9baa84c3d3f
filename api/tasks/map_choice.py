"""Which task suits a model whose outputs have values for each pixel."""

from collections.abc import Sequence
from typing import Any

from ..core.errors import ModelError, OpError
from ..pipelines.model import Model
from .image_to_image import ImageToImage
from .pixel_maps import MapNetwork
from .segmenter import Segmenter
from .task import Task


def map_tasks_for(
    model: Model, size: Sequence[int] | None = None, inputs: Sequence[Any] | None = None
) -> list[type[Task]]:
    """None, one, or both where only the user can tell a mask from a map such as depth."""
    try:
        network = MapNetwork(model, size, inputs)
    except (ModelError, OpError):
        return []
    if network.has_tables or not network.maps:
        return []
    place = min(network.maps, key=lambda each: each.channels in (3, 4))  # as the segmenter chooses
    if place.size[0] > network.size[0] + 1:
        return [ImageToImage] if place.channels in (1, 3, 4) else []
    if place.channels not in (1, 3, 4) or model.labels or network.ends_in(place.position, "SOFTMAX"):
        return [Segmenter]
    if place.channels > 1:
        return [ImageToImage]
    is_mask = not place.is_float or network.is_recurrent or network.ends_in(place.position, "LOGISTIC")
    return [Segmenter] if is_mask and network.channels > 1 else [Segmenter, ImageToImage]
