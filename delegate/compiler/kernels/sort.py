"""A merge sort: of segments in shared memory, and then of the sorted runs, a tile at a time."""

from ..codegen.shader import Kernel, Shader
from ..ir.index import Box, whole
from ..ir.module import FusionGroup
from ..ir.sorting import KEYS_A_THREAD, Merge, SegmentSort, longest_segment
from ..ir.value import Value
from ..options import CompileOptions
from .kernel import ceil_div, render_kernel

#: A work group sorts at least so many keys: several segments, if they are short.
_LEAST_KEYS = 512
_LONGEST_TILE = 2048
_PROBES = 32


def write_segment_sort(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, SegmentSort)
    size = max(value.segment, _LEAST_KEYS)
    threads, segments = size // KEYS_A_THREAD, size // value.segment
    reads = [shader.function(source) for source in value.inputs]
    _define_stores(value, shader)
    main = render_kernel(
        "sort",
        value=value,
        threads=threads,
        each=KEYS_A_THREAD,
        reads=reads,
        kept=max(1 << (value.run - 1).bit_length(), KEYS_A_THREAD),
        packs=value.is_sparse and segments == 1,
        network=_sorting_network(KEYS_A_THREAD),
    )
    groups = ceil_div(value.shape[0] * value.runs, segments)
    return Kernel(main, threads, groups, lambda first, last: _rows(value, first, last, segments, value.runs))


def write_merge(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, Merge)
    tile = min(longest_segment(options.limits), _LONGEST_TILE)
    threads, tiles, first_stride = tile // KEYS_A_THREAD, ceil_div(int(value.run), tile), 1
    while first_stride * _PROBES < value.input_run:
        first_stride *= _PROBES
    keys, indices = map(shader.function, value.inputs)
    _define_stores(value, shader)
    main = render_kernel(
        "merge",
        value=value,
        threads=threads,
        each=KEYS_A_THREAD,
        tiles=tiles,
        probes=_PROBES,
        first_stride=first_stride,
        keys=keys,
        indices=indices,
    )
    in_a_row = value.runs * tiles
    return Kernel(main, threads, value.shape[0] * in_a_row, lambda first, last: _rows(value, first, last, 1, in_a_row))


def _sorting_network(count: int) -> list[tuple[int, int]]:
    """The pairs that a bitonic sort compares. Each round starts with mirrored pairs, so that all runs ascend."""
    masks = []
    for bits in range(1, count.bit_length()):
        masks += [(1 << bits) - 1, *(1 << bit for bit in reversed(range(bits - 1)))]
    return [(low, low ^ mask) for mask in masks for low in range(count) if low < low ^ mask]


def _define_stores(value: SegmentSort | Merge, shader: Shader) -> None:
    for name, output in zip(("store_keys", "store_indices"), value.outputs, strict=True):
        shader.define_store(name, output)


def _rows(value: Value, first_group: int, last_group: int, in_a_group: int, in_a_row: int) -> Box:
    """The rows of these work groups, given how many pieces of work a group takes and a row has."""
    last = min(((last_group + 1) * in_a_group - 1) // in_a_row, value.shape[0] - 1)
    return (first_group * in_a_group // in_a_row, last), *whole(value.shape[1:])
