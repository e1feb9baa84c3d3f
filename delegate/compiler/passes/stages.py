"""Joins small fusion groups into one dispatch of one work group, which runs them as stages with barriers between.

The arithmetic between a pipeline's models is dozens of values with a few elements each. Fusion stores every one that
is read in several places, and each dispatch then costs far more than its work.
"""

from collections import defaultdict
from graphlib import TopologicalSorter

from ....core.plan import MOST_TEXTURES
from ....core.sizes import capacity
from ..codegen.dispatches import room_for_tensor
from ..ir.module import FusionGroup, Guard, Module
from ..ir.value import TextureInput, Value
from ..options import CompileOptions

#: A work group computes this many slices in about the time that one more dispatch would take.
_MOST_SLICES = 2048
#: These bound the barriers and the code of one shader, which keeps the driver's compiler quick.
_MOST_STAGES, _MOST_MEMBERS = 16, 240


def join_small_groups(module: Module, options: CompileOptions) -> None:
    makers = {result: group for group in module.groups for result in group.results}
    before = {group: [makers[value] for value in group.dependencies if value in makers] for group in module.groups}
    small = {group for group in module.groups if _is_small(group, module, options)}
    readers: dict[Value, list[FusionGroup | None]] = defaultdict(list)
    for value in (*module.storage, *module.pinned):
        readers[value].append(None)  # it has to be stored in any case
    # Depth rises along every edge that cannot lie inside a joined group. So no path between two groups of the same
    # depth and guard leaves their set, and joining them makes no cycle.
    depth: dict[FusionGroup, int] = {}
    for group in TopologicalSorter(before).static_order():
        steps = (depth[b] + (not ({b, group} <= small and b.guard == group.guard)) for b in before[group])
        depth[group] = max(steps, default=0)
        for value in group.dependencies:
            readers[value].append(group)

    sets: dict[tuple[int, Guard | None], list[FusionGroup]] = defaultdict(list)
    for group in module.groups:
        if group in small:
            sets[depth[group], group.guard].append(group)
    replacements: dict[FusionGroup, FusionGroup] = {}
    for left in sets.values():
        while left:
            tries = (
                _joined(left[:count], readers, module, options)
                for count in range(_MOST_STAGES, 1, -1)
                if count <= len(left)
            )
            joined = next(filter(None, tries), left[0])
            count = len(joined.stages) or 1
            replacements |= dict.fromkeys(left[:count], joined)
            del left[:count]
    module.groups = list(dict.fromkeys(replacements.get(group, group) for group in module.groups))


def _is_small(group: FusionGroup, module: Module, options: CompileOptions) -> bool:
    if group.main or group.result.nominal_slices > _MOST_SLICES or not all(map(module.may_optimise, group.members)):
        return False
    return all(16 * _slices(value) <= room_for_tensor(options.limits) for value in (group.result, *group.reads))


def _joined(
    stages: list[FusionGroup], readers: dict[Value, list[FusionGroup | None]], module: Module, options: CompileOptions
) -> FusionGroup | None:
    """None if they are too much for one shader. A stage reads earlier ones from shared memory."""
    made, needed = {stage.result for stage in stages}, set().union(*(stage.reads for stage in stages))
    results = [stage.result for stage in stages if any(reader not in stages for reader in readers[stage.result])]
    members = list(dict.fromkeys(member for stage in stages for member in stage.members))
    textures: set[Value] = {value for member in members for value in member.inputs if isinstance(value, TextureInput)}
    textures.update(result for result in results if result in module.storage and module.storage[result].texture)
    blocks = len(results) + len(needed - made) + 1  # the last is for private constants
    shared_bytes = 16 * sum(map(_slices, made & needed))
    limits = options.limits
    if blocks > limits.max_storage_blocks or shared_bytes > limits.max_shared_bytes or len(textures) > MOST_TEXTURES:
        return None
    joined = FusionGroup(results, members, reads=needed - made, guard=stages[0].guard, stages=stages)
    return joined if len(members) <= _MOST_MEMBERS else None


def _slices(value: Value) -> int:
    return capacity(value.pixels * value.slices)
