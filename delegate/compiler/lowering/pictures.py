"""The internal ops with which pipelines sample pictures and draw on them."""

from ..ir.pictures import DrawMarks, MarkRun, PictureSize, Sample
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


@lowers("DrawMarks")
def _draw_marks(call: Call, picture: Value, marks: Value) -> Value:
    atlas = call.options["atlas"]
    run = MarkRun(marks.shape[0], atlas, marks.channels - 16 if atlas else 0)
    if not DrawMarks.can_draw([run]):
        most = DrawMarks.MOST_ITERATIONS // run._replace(rows=1).iterations
        kind = "texts of this form" if atlas else "segments"
        raise Unsupported(f"expected at most {most:,} {kind}, but got {run.rows:,}")
    return DrawMarks(picture, marks, [run])
