"""Finds the runs of small layers that take less time as one dispatch than as several.

A dispatch and its barrier take longer than a small layer does. In a chain the layers wait for a barrier within the work
group instead, and pay for that by computing their halos several times over.
"""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ....core.sizes import has_symbols, nominal
from ..codegen.dispatches import room_for_tensor
from ..ir.module import FusionGroup, Module, Splits
from ..ir.products import Product
from ..ir.value import TextureInput, Value
from ..ir.windows import Sliding, window_loads
from ..kernels import excite
from ..kernels.chain_stages import Layer, chain_of
from ..kernels.chain_tiling import REGISTERS, best_tilings, problem_of
from ..kernels.kernel import with_sizes
from ..options import CompileOptions
from .fusion import fusion_groups
from .schedule import depth_first

#: These bound the barriers and the code of one shader, which keeps the driver's compiler quick.
_MOST_LAYERS, _MOST_MEMBERS = 8, 96
#: Nanoseconds from one dispatch to the next, if it does no work. The rates of the chain kernel leave them out.
GAP = 2900
#: The nanoseconds that the smallest layer adds to that.
_LEAST = 320
#: A layer that takes longer is bound by its arithmetic, at which the other kernels are better.
_MOST = 4 * GAP
#: Every work group reads all the weights of its chain. So a last convolution with this many slices of weights is also
#: tried in each of these numbers of blocks.
_LEAST_BLOCKED, _BLOCKS = 4096, (2, 4)

Readers = Mapping[Value, list[FusionGroup | None]]


def find_chains(module: Module, options: CompileOptions) -> None:
    if "chain" not in options.family.rates or options.limits.registers < REGISTERS or "fusion" in options.disabled:
        return
    if sum(isinstance(value, Product) or window_loads(value) > 0 for value in module.values()) < 2:
        return
    unfused = replace(options, disabled=options.disabled | {"windows_before", "windows_after"})
    layers = [Layer(group) for group in depth_first(fusion_groups(module, unfused))]
    readers: dict[Value, list[FusionGroup | None]] = defaultdict(
        list, {v: [None] for v in (*module.storage, *module.pinned)}
    )
    for layer in layers:
        for value in layer.group.dependencies:
            readers[value].append(layer.group)
    alone = [_alone(layer, options) for layer in layers]
    is_free = [time < _MOST and _is_free(layer, module, options) for layer, time in zip(layers, alone, strict=True)]
    #: For the first layers, however many: the least time for them, and the chains that give it.
    best: list[tuple[float, list[FusionGroup]]] = [(0, [])]
    for end in range(1, len(layers) + 1):
        ways = [(best[-1][0] + alone[end - 1], best[-1][1])]
        if end > 1 and _are_fused(layers[end - 2], layers[end - 1], readers):
            ways.append((best[-2][0] + sum(alone[end - 2 : end]) - GAP - _LEAST, best[-2][1]))
        shortest = 1 if layers[end - 1].large_window else 2
        for start in range(end - shortest, max(end - _MOST_LAYERS, 0) - 1, -1):
            if not (is_free[start] and is_free[end - 1]):
                break
            time, group = _best_chain(layers[start:end], readers, options)
            ways.append((best[start][0] + time, [*best[start][1], group]))
            if end - start > 1 and ways[-1][0] > min(each for each, _ in ways[:-1]) + GAP:
                break  # a longer one would only be worse
        best.append(min(ways, key=lambda way: way[0]))
    module.chains = best[-1][1]


def _is_free(layer: Layer, module: Module, options: CompileOptions) -> bool:
    """Whether it may be in a chain."""
    group = layer.group
    tensors = group.result, *group.reads
    has_textures = any(isinstance(source, TextureInput) for value in group.members for source in value.inputs)
    has_textures |= any(value in module.storage and module.storage[value].texture for value in tensors)
    is_small = all(16 * value.pixels * value.slices <= room_for_tensor(options.limits) for value in tensors)
    return layer.can_be_chained and is_small and not has_textures and all(map(module.may_optimise, group.members))


def _joined(layers: Sequence[FusionGroup], readers: Readers) -> FusionGroup:
    made = [layer.result for layer in reversed(layers)]
    results = [made[0], *(value for value in made[1:] if any(reader not in layers for reader in readers[value]))]
    members = list(dict.fromkeys(member for layer in layers for member in layer.members))
    reads = {value for layer in layers for value in layer.reads} - {*made}
    return FusionGroup(results, members, made[0], reads=reads, guard=layers[0].guard, layers=[*layers])


def _best_chain(layers: Sequence[Layer], readers: Readers, options: CompileOptions) -> tuple[float, FusionGroup]:
    """Its nanoseconds, and the chain. A layer alone is one only so that threads share the taps of its window."""
    group = _joined([layer.group for layer in layers], readers)
    windows = [True] if len(layers) == 1 else [False, True] if any(each.large_window for each in layers) else [False]
    conv, blocks = layers[-1].conv, [1]
    if conv and conv.weights.nominal_slices >= _LEAST_BLOCKED and conv.shape == group.result.shape:
        blocks += (count for count in _BLOCKS if conv.slices % count == 0)
    choices = itertools.starmap(Splits, itertools.product(windows, blocks))
    time, group.splits = min((_chained(layers, group, each, options), each) for each in choices)
    return time, group


def _chained(layers: Sequence[Layer], group: FusionGroup, splits: Splits, options: CompileOptions) -> float:
    """The nanoseconds of these layers as one dispatch, which are infinite if they cannot be one."""
    blocks = len(group.results) + len(group.reads) + 1  # the last is for private constants
    fits = blocks <= options.limits.max_storage_blocks and len(group.members) <= _MOST_MEMBERS
    if not (
        fits
        and all(each.guard == group.guard for each in group.layers)
        and (chain := chain_of(layers, {*group.results}, splits))
    ):
        return float("inf")
    problem = problem_of(chain)
    is_resizable = any(has_symbols(value.shape) for value in (*group.reads, group.result))
    return GAP + best_tilings(with_sizes(problem, nominal) if is_resizable else problem, options.limits)[1]


def _are_fused(first: Layer, second: Layer, readers: Readers) -> bool:
    """Whether fusion is likely to give a window and a convolution one dispatch, if they are in no chain."""
    if readers[first.result] != [second.group] or bool(first.conv) == bool(second.conv) or first.is_excite:
        return False
    return second.conv.taps == 1 if second.conv else any(map(window_loads, second.group.members))


def _alone(layer: Layer, options: CompileOptions) -> float:
    """A rough fit to timings of the other kernels. Their own cost model would take too long for every layer."""
    if layer.is_excite:
        return GAP + 450 * len(excite.layers_of(layer.group)) + 0.14 * excite.total_reads(layer.group)
    group, windows = layer.group, [value for value in layer.group.members if isinstance(value, Sliding)]
    products = nominal(layer.conv.products if layer.conv else 0) + sum(nominal(each.products) for each in windows) / 2
    moved = sum(value.nominal_slices for value in (group.result, *group.reads))
    weights = layer.conv.weights.nominal_slices if layer.conv else 0
    work = (0.015 * products + 0.24 * moved + 1.6 * weights) / options.limits.compute_units
    return GAP + _LEAST + 58 * max((each.taps for each in windows), default=0) + work
