"""Shortens a sort of which only the first results are read, as in `sort(x)[:5]`."""

from ....core.sizes import has_symbols
from ..ir.assertions import Assert
from ..ir.index import Box, union, whole
from ..ir.maps import Map
from ..ir.module import Module
from ..ir.sorting import RowSort, SegmentSort, lowest_keys
from ..ir.value import Output, Value
from ..ir.views import View, pad
from ..options import CompileOptions


def shorten_sorts(module: Module, options: CompileOptions) -> None:
    if not any(isinstance(value, RowSort) for value in module.values()):
        return
    needed = _needed_boxes(module)
    shortened: dict[Value, tuple[Value, Value]] = {}

    def shorter(value: Value) -> Value | None:
        if not (isinstance(value, Output) and isinstance(sort := value.source, RowSort) and sort.runs == 1):
            return None
        count = 1 + max((needed[output][-1][1] for output in sort.outputs if output in needed), default=0)
        if 2 * count > sort.run:
            return None
        if sort not in shortened:
            first: Value = sort
            while len(first.inputs) > 1:
                first = first.source.source
            assert isinstance(first, SegmentSort)
            shortened[sort] = lowest_keys(first.source, count, options.limits, is_sparse=first.is_sparse)
        return pad(shortened[sort][value.number], [(0, 0), (0, value.channels - count)])

    module.rewrite(shorter)


def _needed_boxes(module: Module) -> dict[Value, Box]:
    """The part of each value that matters. Outside it, maps and views may be given other numbers with no harm."""
    needed = {value: whole(value.shape) for value in (*module.outputs.values(), *module.pinned, *module.storage)}
    for value in reversed(module.values()):
        is_plain = isinstance(value, Map | View) and not isinstance(value, Assert)
        if is_plain and value in needed and not any(has_symbols(each.shape) for each in (value, *value.inputs)):
            boxes = value.footprints(value.in_whole_slices(needed[value]))
        else:
            boxes = [whole(source.shape) for source in value.inputs]
        for source, box in zip(value.inputs, boxes, strict=True):
            if box:
                needed[source] = union(box, needed.get(source))
    return needed
