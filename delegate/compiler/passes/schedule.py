"""Orders the fusion groups, and names them. Independent ones run side by side while that costs little memory.

Eight calls of a model on tiles are independent throughout, but side by side they would need eight times the memory.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from ....core.plan import AT_LINE
from ....core.sizes import planned
from ..ir.module import FusionGroup, Module
from ..ir.value import Value
from ..options import CompileOptions

#: Running side by side may add this share of what one group after another needs, or else this many bytes.
_SPARE_SHARE, _SPARE_BYTES = 0.125, 8 << 20

Sources = Mapping[FusionGroup, list[FusionGroup]]


def schedule(module: Module, options: CompileOptions) -> None:
    sources = _sources(module.groups)
    makers = [result for group in module.groups for result in group.results]
    sizes = {value: 0 if value in module.storage else 16 * planned(value.pixels * value.slices) for value in makers}
    order = depth_first(module.groups)
    least = _assign_levels(order, sources, sizes, budget=-1)
    if "schedule" not in options.disabled:
        _assign_levels(order, sources, sizes, budget=least + max(_SPARE_SHARE * least, _SPARE_BYTES))
    module.groups.sort(key=lambda group: group.level)
    for number, group in enumerate(module.groups):
        kinds = "+".join(dict.fromkeys(value.op.kind for value in group.members if value.op))
        group.label = f"{number}: {kinds or 'copy'} {[*map(planned, group.result.shape)]}"
        if origin := next((v.op.origin for v in (group.main, *group.members[::-1]) if v and v.op and v.op.origin), ""):
            group.label += f"{AT_LINE}{origin}"


def _sources(groups: list[FusionGroup]) -> Sources:
    makers = {result: group for group in groups for result in group.results}
    position = {group: number for number, group in enumerate(groups)}
    return {
        group: sorted({makers[value] for value in group.dependencies if value in makers}, key=position.__getitem__)
        for group in groups
    }


def depth_first(groups: list[FusionGroup]) -> list[FusionGroup]:
    """Each branch of groups is finished before the next begins, which keeps the fewest tensors alive."""
    sources = _sources(groups)
    read = {source for each in sources.values() for source in each}
    pending, ordered = [group for group in sources if group not in read][::-1], dict[FusionGroup, None]()
    while pending:
        if source := next((each for each in sources[pending[-1]] if each not in ordered), None):
            pending.append(source)
        else:
            ordered[pending.pop()] = None
    return list(ordered)


def _assign_levels(order: list[FusionGroup], sources: Sources, sizes: Mapping[Value, int], budget: float) -> int:
    """Gives each group the first level from which its results fit the budget, or else a new one. Returns the peak."""
    readers = Counter(value for group in order for value in group.dependencies)
    last_read: dict[Value, int] = {}
    # The bytes that are alive at each level. A tensor counts as alive to the end until all its readers have a level.
    alive, levels = np.zeros(len(order) + 1, np.int64), 0
    for group in order:
        size = sum(sizes[result] for result in group.results)
        ready = max((source.level + 1 for source in sources[group]), default=0)
        too_full = np.flatnonzero(alive[ready:levels] + size > budget)
        group.level = ready + (int(too_full[-1]) + 1 if too_full.size else 0)
        levels = max(levels, group.level + 1)
        alive[group.level :] += size
        for value in {*group.dependencies, *group.results} & sizes.keys():
            last_read[value] = max(last_read.get(value, 0), group.level)
            readers[value] -= value in group.dependencies
            if not readers[value]:
                alive[last_read[value] + 1 :] -= sizes[value]
    return int(alive.max())
