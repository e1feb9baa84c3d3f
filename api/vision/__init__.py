"""What lies between the models of a vision pipeline: decoding, suppression, regions, filters and drawing.

Each function works in a pipeline, alone on GpuTensors and textures, and on NumPy arrays. Coordinates are pixels, with
x before y. A box is (x0, y0, x1, y1), and a region is (centre x, centre y, width, height, angle).

The drawing functions give a new picture of the same shape and type, with soft-edged marks. `color`, `thickness` and
`radius` are for all or for each. `count` is how many entries of the first axis to draw, or a bool for all or for each.
A call draws up to 16,384 points or lines, and a box is four lines. A mark that is not finite, or lies beyond 1e9, is
left out. A colour outside 0 to 1 is clipped, but raises if it is known while tracing. An empty array or list of boxes
or points on the host is allowed.

`resize`, `pad`, `filter2d`, `dilate`, `erode`, `warp_perspective` and `remap` also take a batch and any number of
channels, and keep the type. Integers wider than 16 bits can only be padded, or resized with "nearest". A flow or a
matrix that leads to no finite place gives the border colour, or with "replicate" zero. `paste` and `map_points` raise
for a matrix whose last row is not (0, 0, 1).
"""

from .activations import sigmoid, softmax
from .bilateral import bilateral
from .compositing import blend, blur, paste
from .decoding import decode_ssd, decode_yolo, heatmap_peaks, ssd_anchors
from .drawing import draw_boxes, draw_lines, draw_points
from .filters import dilate, erode, filter2d, pad, resize
from .geometry import map_points, region_from_box, region_from_points
from .guided import guided_filter
from .resampling import size_of
from .sampling import as_picture, image_to_tensor
from .smoothing import OneEuro
from .statistics import histogram
from .suppression import Detections, box_iou, nms
from .text import draw_text
from .tiles import tiled
from .warping import remap, warp_perspective

__all__ = [
    "Detections",
    "OneEuro",
    "as_picture",
    "bilateral",
    "blend",
    "blur",
    "box_iou",
    "decode_ssd",
    "decode_yolo",
    "dilate",
    "draw_boxes",
    "draw_lines",
    "draw_points",
    "draw_text",
    "erode",
    "filter2d",
    "guided_filter",
    "heatmap_peaks",
    "histogram",
    "image_to_tensor",
    "map_points",
    "nms",
    "pad",
    "paste",
    "region_from_box",
    "region_from_points",
    "remap",
    "resize",
    "sigmoid",
    "size_of",
    "softmax",
    "ssd_anchors",
    "tiled",
    "warp_perspective",
]
