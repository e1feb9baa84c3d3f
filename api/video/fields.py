"""Interlaced frames. PyAV neither tells nor sets which field comes first, so FFmpeg's filters do.

A field order is "tff" or "bff", for the top or the bottom field first, or None for a progressive frame.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
from av.filter import Graph

#: By FFmpeg's AVFieldOrder. Its muxers and demuxers use 4 and 5 as they do 2 and 3.
FIELD_ORDERS = {2: "tff", 3: "bff", 4: "tff", 5: "bff"}


def field_order_of(frame: av.VideoFrame) -> str | None:
    if not frame.interlaced_frame:
        return None
    return "tff" if list(_filtered([frame], "select", "eq(interlace_type,TOPFIRST)")) else "bff"


def marked(frame: av.VideoFrame, order: str) -> av.VideoFrame:
    (result,) = _filtered([frame], "setfield", order)
    result.time_base = frame.time_base
    return result


def deinterlaced(frames: Iterable[av.VideoFrame], order: str) -> Iterator[av.VideoFrame]:
    """One frame for each, a frame later. They have one format, and the caller has to give them their times again."""
    return _filtered(frames, "bwdif", f"mode=send_frame:parity={order}")


def _filtered(frames: Iterable[av.VideoFrame], name: str, arguments: str) -> Iterator[av.VideoFrame]:
    graph = Graph()
    graph.threads = 1
    for frame in frames:
        if not graph.configured:
            source = graph.add_buffer(None, frame.width, frame.height, frame.format, time_base=Fraction(1))
            graph.link_nodes(source, graph.add(name, arguments), graph.add("buffersink")).configure()
        yield from _answers(graph, frame)
    yield from _answers(graph, None)


def _answers(graph: Graph, frame: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
    graph.vpush(frame)
    while True:
        try:
            yield graph.vpull()
        except (BlockingIOError, EOFError):
            return
