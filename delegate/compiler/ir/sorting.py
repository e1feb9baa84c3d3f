"""Stable sorting along the channels, and binary search in what is sorted.

Sorting works on int keys, from the lowest to the highest. Of equal keys, the lower index comes first.
"""

from pathlib import Path

from ....core.limits import DeviceLimits
from ....core.plan import aligned
from ....core.shaders import render
from .expressions import INT, X, fn
from .index import Box, variable, whole
from .maps import Map
from .value import Accessors, MultiOutput, Use, Value
from .views import narrow, reshape

#: A longer segment would leave too much of the sort to too few work groups.
_LONGEST_SEGMENT = 4096


class _RowSort(MultiOutput):
    """Its outputs are keys and their indices, as [rows, runs × run]. Each run is sorted, with padding at its end."""

    def __init__(self, inputs: list[Value], runs: int, run: int) -> None:
        self.runs, self.run = runs, run
        super().__init__([((inputs[0].shape[0], runs * run), INT)] * 2, [Use(value) for value in inputs])

    def attributes(self) -> str:
        return f"{self.runs} runs of {self.run}"

    def footprints(self, box: Box) -> list[Box | None]:
        return [(box[0], *whole(value.shape[1:])) for value in self.inputs]


class SegmentSort(_RowSort):
    """Sorts each `segment` keys of a row, and keeps the first `run`. The inputs are keys, and perhaps their indices."""

    def __init__(self, inputs: list[Value], segment: int, run: int) -> None:
        self.segment = segment
        super().__init__(inputs, -(-inputs[0].channels // segment), run)


class Merge(_RowSort):
    """Merges pairs of runs, and keeps the first `run` of each."""

    def __init__(self, before: _RowSort, run: int) -> None:
        self.input_run = before.run
        super().__init__([*before.outputs], -(-before.runs // 2), run)


def sort_keys(value: Value, *, descending: bool) -> Value:
    """Keys in the order of the values. NaN comes last either way."""
    if value.is_int:
        return Map(fn.BIT_NOT(X) if descending else X, value)
    return Map(fn.sort_key(-X if descending else X), value)


def lowest_keys(keys: Value, count: int, limits: DeviceLimits) -> tuple[Value, Value]:
    """The `count` lowest keys of each row in their order, and their indices."""
    longest = min(1 << (limits.max_shared_bytes // 8).bit_length() - 1, _LONGEST_SEGMENT)
    kept, inputs = aligned(count, 4), [reshape(keys, (-1, keys.channels))]
    while True:
        segment = min(1 << (aligned(inputs[0].channels, 4) - 1).bit_length(), longest)
        result: _RowSort = SegmentSort(inputs, segment, min(kept, segment))
        if result.runs == 1 or 4 * kept > segment:  # otherwise so few are left that sorting them again beats merging
            break
        inputs = [*result.outputs]
    while result.runs > 1:
        result = Merge(result, min(2 * result.run, kept))
    found, indices = (reshape(narrow(each, 1, range(count)), (*keys.shape[:-1], count)) for each in result.outputs)
    return found, indices


class SearchSorted(Value):
    """For each query, how many elements of a sorted vector are less than it, or with `right`, not greater."""

    def __init__(self, vector: Value, queries: Value, *, right: bool) -> None:
        self.right = right
        super().__init__(queries.shape, INT, [Use(vector, repeats=queries.size), Use(queries)])

    @property
    def iterations(self) -> int:
        return self.source.size.bit_length()

    def attributes(self) -> str:
        return "right" if self.right else "left"

    def vector_code(self, shader: Accessors) -> str:
        vector, queries = self.inputs
        return render(
            Path(__file__).with_name("search_sorted.glsl"),
            value=self,
            queries=shader.vector(queries, [*self.position, "s"]),
            probes=[shader.scalar(vector, [variable(f"probe[{lane}]", vector.size)]) for lane in range(4)],
        )

    def footprints(self, box: Box) -> list[Box | None]:
        return [whole(self.source.shape), box]
