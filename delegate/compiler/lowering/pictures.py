"""The internal ops with which pipelines sample pictures and draw on them."""

from ..ir.pictures import DrawSegments, PictureSize, Sample
from ..ir.value import TextureInput, Value
from ..ir.views import broadcast, reshape
from ..options import Unsupported
from .registry import Call, lowers


@lowers("PictureSize")
def _picture_size(call: Call, picture: Value) -> Value:
    return PictureSize(picture)


@lowers("SamplePicture")
def _sample_picture(call: Call, maps: Value, border: Value, *planes: Value) -> Value:
    sampling = call.options["sampling"]
    # Beside two planes in buffers, the smallest device has no storage block for a colour.
    if planes[1:] and border.pixels == 1 and not all(isinstance(plane, TextureInput) for plane in planes):
        colour = broadcast(reshape(border, (1, -1)), (maps.shape[0], len(sampling.channels)))
        return Sample(sampling, call.concat([maps, colour], 1), None, list(planes))
    return Sample(sampling, maps, border, list(planes))


@lowers("DrawSegments")
def _draw_segments(call: Call, picture: Value, segments: Value) -> Value:
    if segments.shape[0] > DrawSegments.MOST:
        raise Unsupported(f"expected at most {DrawSegments.MOST:,} segments, but got {segments.shape[0]:,}")
    return DrawSegments(picture, segments)
