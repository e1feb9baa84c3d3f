"""Finds the runs of small layers that take less time as one dispatch than as several.

A dispatch and its barrier take longer than a small layer does. In a chain the layers wait for a barrier within the work
group instead, and pay for that by computing their halos several times over.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ....core.sizes import nominal
from ..codegen.dispatches import room_for_tensor
from ..ir.module import FusionGroup, Module
from ..ir.products import Product
from ..ir.value import TextureInput, Value
from ..ir.windows import window_loads
from ..kernels.chain_stages import Layer, chain_of
from ..kernels.chain_tiling import REGISTERS, best_tilings, problem_of
from ..kernels.kernel import with_sizes
from ..options import CompileOptions
from .fusion import fusion_groups
from .schedule import depth_first

#: These bound the barriers and the code of one shader, which keeps the driver's compiler quick.
_MOST_LAYERS, _MOST_MEMBERS = 8, 96
#: Nanoseconds from one dispatch to the next that the kernels' rates leave out.
_GAP = 1500
#: Nanoseconds of a layer with a dispatch of its own: the least, and the part of that which is no work of the layer's.
_LEAST, _LAUNCH = 3300, 2700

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
    is_free = [layer.can_be_chained and _is_free(layer.group, module, options) for layer in layers]
    #: For the first layers, however many: the least time for them, and the chains that give it.
    best: list[tuple[float, list[FusionGroup]]] = [(0, [])]
    for end in range(1, len(layers) + 1):
        ways = [(best[start][0] + time, best[start][1]) for start, time in _unchained(layers, end, readers, options)]
        for start in reversed(range(max(end - _MOST_LAYERS, 0), end)):
            if not is_free[start]:
                break
            if start < end - 1:
                group = _joined([layer.group for layer in layers[start:end]], readers)
                time = _chained(layers[start:end], group, options)
                ways.append((best[start][0] + time, [*best[start][1], group]))
        best.append(min(ways, key=lambda way: way[0]))
    module.chains = best[-1][1]


def _is_free(group: FusionGroup, module: Module, options: CompileOptions) -> bool:
    """Whether nothing but the layer's own form decides if it may be in a chain."""
    tensors = group.result, *group.reads
    has_textures = any(isinstance(source, TextureInput) for value in group.members for source in value.inputs)
    has_textures |= any(value in module.storage and module.storage[value].texture for value in tensors)
    is_small = all(16 * value.pixels * value.slices <= room_for_tensor(options.limits) for value in tensors)
    return is_small and not has_textures and all(map(module.may_optimise, group.members))


def _joined(layers: Sequence[FusionGroup], readers: Readers) -> FusionGroup:
    made = [layer.result for layer in reversed(layers)]
    results = [made[0], *(value for value in made[1:] if any(reader not in layers for reader in readers[value]))]
    members = list(dict.fromkeys(member for layer in layers for member in layer.members))
    reads = {value for layer in layers for value in layer.reads} - {*made}
    return FusionGroup(results, members, made[0], reads=reads, guard=layers[0].guard, layers=[*layers])


def _chained(layers: Sequence[Layer], group: FusionGroup, options: CompileOptions) -> float:
    """The nanoseconds of these layers as one dispatch, which are infinite if they cannot be one."""
    blocks = len(group.results) + len(group.reads) + 1  # the last is for private constants
    fits = blocks <= options.limits.max_storage_blocks and len(group.members) <= _MOST_MEMBERS
    if not (
        fits
        and all(each.guard == group.guard for each in group.layers)
        and (chain := chain_of(layers, {*group.results}))
    ):
        return float("inf")
    problem = with_sizes(problem_of(chain), nominal)
    return _GAP + best_tilings(problem, options.limits)[1]


def _unchained(
    layers: Sequence[Layer], end: int, readers: Readers, options: CompileOptions
) -> Iterator[tuple[int, float]]:
    """The first layer and the nanoseconds of each dispatch that fusion could end here without chains."""
    last = layers[end - 1]
    yield end - 1, _alone(last, options)
    if end > 1 and readers[(before := layers[end - 2]).result] == [last.group] and bool(before.conv) != bool(last.conv):
        is_fused = last.conv.taps == 1 if last.conv else any(map(window_loads, last.group.members))
        if is_fused:
            yield end - 2, _alone(before, options) + _alone(last, options) - _LAUNCH - 400


def _alone(layer: Layer, options: CompileOptions) -> float:
    """A rough fit to timings of the other kernels. Their own cost model would take too long for every layer."""
    group, units = layer.group, options.limits.compute_units
    products = sum(nominal(value.products) for value in group.members) / units
    moved = sum(value.nominal_slices for value in (group.result, *group.reads)) / units
    return float(_LEAST + 0.53 * products**0.72 + 0.7 * moved)
