"""Finds the ranges of an upscaler's input and output by trying it. Few files state them, and some state wrong ones."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import vision
from ..interpreter.readers.input_pictures import Normalisation
from .pixel_maps import USUAL_RANGES, MapNetwork

#: A model that takes any size is tried at this one.
_TRIAL_SIZE = 64, 64
#: The picture and the result are compared as the means of so many blocks, which may differ by this much on average.
_BLOCKS, _MOST_ERROR = (8, 8), 0.05


def upscaler_ranges(
    network: MapNetwork, position: int, constants: Sequence[Any] | None
) -> tuple[Normalisation, tuple[int, int]] | None:
    """The first normalisation and output range with which the model gives a smooth picture back, or None."""
    with copy.copy(network.model) as model:  # the copy's context and memory are no concern of the user's
        trial = MapNetwork(model, _TRIAL_SIZE if network.takes_any_size else network.size, constants)
        place = trial.choose(position, trial.maps, "values for each pixel")
        down, across = np.meshgrid(*(np.linspace(0.1, 0.9, side) for side in trial.size), indexing="ij")
        picture = np.dstack([across, down, 1 - across, np.ones_like(down)])[None, ..., : trial.channels]
        expected = vision.resize(picture[..., :3], _BLOCKS, method="area")
        for scaling in (network.scaling, *map(Normalisation, USUAL_RANGES)):
            trial.scaling = scaling
            got = vision.resize(np.asarray(trial.map_of(picture, place), np.float32)[..., :3], _BLOCKS, method="area")
            for black, white in USUAL_RANGES:
                if abs((got - black) / (white - black) - expected).mean() < _MOST_ERROR:
                    return scaling, (black, white)
    return None
