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
KEYS_A_THREAD = 8


class RowSort(MultiOutput):
    """Its outputs are keys and their indices, as [rows, runs × run]. Each run is sorted, with padding at its end."""

    def __init__(self, inputs: list[Value], runs: int, run: int) -> None:
        self.runs, self.run = runs, run
        super().__init__([((inputs[0].shape[0], runs * run), INT)] * 2, [Use(value) for value in inputs])

    def attributes(self) -> str:
        return f"{self.runs} runs of {self.run}"

    def footprints(self, box: Box) -> list[Box | None]:
        return [(box[0], *whole(value.shape[1:])) for value in self.inputs]


class SegmentSort(RowSort):
    """Sorts each `segment` keys of a row, and keeps the first `run`. The inputs are keys, and perhaps their indices.

    If it `is_sparse`, the highest int is no key. It becomes padding, which takes little time.
    """

    def __init__(self, inputs: list[Value], segment: int, run: int, is_sparse: bool) -> None:
        self.segment, self.is_sparse = segment, is_sparse
        super().__init__(inputs, -(-inputs[0].channels // segment), run)


class Merge(RowSort):
    """Merges pairs of runs, and keeps the first `run` of each."""

    def __init__(self, before: RowSort, run: int) -> None:
        self.input_run = before.run
        super().__init__([*before.outputs], -(-before.runs // 2), run)


def sort_keys(value: Value, *, descending: bool) -> Value:
    """Keys in the order of the values. NaN comes last either way."""
    if value.is_int:
        return Map(fn.BIT_NOT(X) if descending else X, value)
    return Map(fn.sort_key(-X if descending else X), value)


def longest_segment(limits: DeviceLimits) -> int:
    """The most keys that one work group sorts. In shared memory each has an index, and each thread's keys a gap."""
    threads = min(limits.max_shared_bytes // (8 * (KEYS_A_THREAD + 1) + 1), limits.max_invocations)
    return min(KEYS_A_THREAD << threads.bit_length() - 1, _LONGEST_SEGMENT)


def lowest_keys(keys: Value, count: int, limits: DeviceLimits, *, is_sparse: bool = False) -> tuple[Value, Value]:
    """The `count` lowest keys of each row in their order, and their indices.

    With `is_sparse`, keys that are the highest int get that for their index too.
    """
    kept, inputs = aligned(count, 4), [reshape(keys, (-1, keys.channels))]
    while True:
        segment = min(max(1 << (inputs[0].channels - 1).bit_length(), KEYS_A_THREAD), longest_segment(limits))
        result: RowSort = SegmentSort(inputs, segment, min(kept, segment), is_sparse)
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
