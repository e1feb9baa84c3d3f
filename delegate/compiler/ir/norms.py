"""Normalisation: (x - mean) / sqrt(variance + epsilon). A learned scale and shift are maps that follow it."""

import math

from ....core.sizes import lifted, nominal
from .index import Box, whole
from .value import Primitive, Use, Value, slices_of

#: One work group passes over this many slices twice in about the time that a second dispatch would take.
_MOST_IN_ONE_DISPATCH = 2048
#: Every work group of the second dispatch merges all the parts, so they are few.
_MOST_PARTS, _LEAST_PART = 128, 64


class RowNorm(Primitive):
    """Along the channels: layer normalisation, or RMS normalisation if it is not centred."""

    #: A longer row is worth more than one reduction group.
    LONGEST_ROW = 1 << 13

    def __init__(self, source: Value, epsilon: float, is_centred: bool) -> None:
        self.epsilon, self.is_centred = epsilon, is_centred
        super().__init__(source.shape, uses=[Use(source, repeats=2)])

    def attributes(self) -> str:
        return f"{'layer' if self.is_centred else 'rms'}, epsilon {self.epsilon:g}"

    def footprints(self, box: Box) -> list[Box | None]:
        return [(*box[:-1], (0, self.channels - 1))]


class ChannelMoments(Primitive):
    """Of [batch, pixels, channels], with the pixels cut into parts. Gives [batch, parts, 2, channels].

    Those two are the mean, and the sum of squared differences from it.
    """

    keeps_float32 = True

    def __init__(self, source: Value, part_pixels: int) -> None:
        self.part_pixels = part_pixels
        batch, pixels, channels = source.shape
        super().__init__((batch, -(-pixels // part_pixels), 2, channels), uses=[Use(source)])

    def footprints(self, box: Box) -> list[Box | None]:
        return [(box[0], *whole(self.source.shape[1:]))]


class GroupNorm(Primitive):
    """Of [batch, pixels, channels], over all pixels and each run of `group_size` channels.

    It finds the statistics itself, or else merges those of a `ChannelMoments`, which is then its second input.
    """

    #: A work group of any device has a thread for each slice of a run of whole groups.
    MOST_SLICES = 128

    def __init__(self, source: Value, group_size: int, epsilon: float, is_centred: bool) -> None:
        self.group_size, self.epsilon, self.is_centred = group_size, epsilon, is_centred
        pixels, uses = source.shape[1], [Use(source, repeats=2)]
        #: Of each part that has moments of its own.
        self.part_pixels = pixels
        if nominal(pixels) * self.slices_for(group_size, source.channels) > _MOST_IN_ONE_DISPATCH:
            self.part_pixels = lifted(max, -(-pixels // _MOST_PARTS), _LEAST_PART)
            uses = [Use(source), Use(ChannelMoments(source, self.part_pixels))]
        super().__init__(source.shape, uses=uses)

    @staticmethod
    def slices_for(group_size: int, channels: int) -> int:
        """The fewest whole slices that hold whole groups."""
        return min(math.lcm(group_size, 4) // 4, slices_of(int(channels)))

    def attributes(self) -> str:
        return f"groups of {self.group_size}, epsilon {self.epsilon:g}" + ", not centred" * (not self.is_centred)

    def footprints(self, box: Box) -> list[Box | None]:
        return [(box[0], *whole(value.shape[1:])) for value in self.inputs]
