"""Decides which values are stored. Each stored value is one fusion group, which is one dispatch as a rule.

A value that is not stored is computed inline, by the shader that reads it. Take the end of a residual block:

    a = conv(x, w);  b = a + bias;  c = b + x;  d = relu(c);  e = pad(d)

The pass works back from the outputs, so that all the call sites of a value are known when its turn comes.

- `e` is an output, so it opens a group.
- `d` has one call site, in that group, but `pad` reads it at shifted coordinates. It could be the epilogue of the
  convolution, which has to be finished at its own coordinates. So `d` is stored, and opens a second group.
- `c` and `b` are read at the index of `d`, so they join its group. So does `a`, as the group's main value.
- `x` is an input. Both `a` and `c` load it, which takes one storage block.

A group has at most one primitive or window, unless one of fusion_rules.py allows another. A dense product may also take
norms with it, as its kernel works on whole rows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..codegen.shader import OWN_BLOCK_BYTES
from ..ir.assertions import Assert
from ..ir.attention import Attention
from ..ir.constants import Constant
from ..ir.dense import Dense
from ..ir.maps import Map
from ..ir.module import FusionGroup, Module, Producer
from ..ir.norms import RowNorm
from ..ir.pictures import Sample
from ..ir.repeats import Repeat
from ..ir.value import Input, MultiOutput, Output, Parameter, Primitive, TextureInput, Value
from ..ir.views import View
from ..ir.windows import Bilinear, Sliding
from ..kernels.window import strip_length
from ..options import CompileOptions
from .constants import SMALL_BYTES
from .dataflow import MOST_MEMBERS, TINY, Dataflow, norm_behind
from .fusion_rules import FUSION_RULES, FusionRule

#: A map, a view or a small window is stored if each of its elements would be computed more often than this.
_MOST_REPEATS = 4
#: The same for a ReLU of a stored value, which costs less than the load before it.
_MOST_CLAMP_REPEATS = 25
#: The same for a value that a rule computes inside a primitive.
_MOST_REPEATS_IN_PRIMITIVE = 2
#: However often that is, so few slices for each compute unit take less time than a dispatch.
_CHEAP_SLICES_A_UNIT = 128
#: A value is stored if the driver would inline it into one shader more often than this. Views of views multiply.
_MOST_COPIES = 48
#: A window of up to 3×3 may be computed inline by a group of maps and views.
_SMALL_WINDOW_TAPS = 9
#: Each producer adds barriers, and llvmpipe's compile time grows steeply with their number.
_MOST_PRODUCERS = 10
#: A map is a line of code, and a group with no kernel of its own runs each line once, so it may have more of them.
_MOST_MAPS = 4 * MOST_MEMBERS


@dataclass(eq=False)
class _CallSite:
    """A place in a group's shader where a value is needed. Maps that feed each other share one."""

    group: FusionGroup
    #: True if the value is needed at the index of `kept`, or else of the group's result, so it can be in an epilogue.
    same_index: bool = True
    #: A value that a rule keeps in shared memory, if the site lies on the way to one; and that rule's name.
    kept: Value | None = None
    rule: str = ""
    #: How often each element is needed here.
    repeats: float = 1
    #: The nearest primitive or window on the way to the result.
    consumer: Value | None = None
    #: True if each pixel of the value is needed only for the same pixel of the group's result.
    same_row: bool = True
    #: How often the driver inlines the value here, and whether for one element and not for a slice.
    copies: int = 1
    is_element: bool = False


def fuse(module: Module, options: CompileOptions) -> None:
    chains = {layer.result: chain for chain in module.chains for layer in chain.layers}
    groups = (chains.get(group.result, group) for group in fusion_groups(module, options))
    module.groups = list(dict.fromkeys(reversed([*groups])))[::-1]  # a chain takes the place of its last layer
    readers = Counter(value for group in module.groups for value in {v for m in group.members for v in m.inputs})
    for value, count in readers.items():  # a view that is inlined twice reads its table from two dispatches
        if isinstance(value, Constant) and count > 1 and value.data.nbytes >= SMALL_BYTES:
            value.is_shared |= "constants" not in options.disabled


def fusion_groups(module: Module, options: CompileOptions) -> list[FusionGroup]:
    return _Fusion(module, options).run()


class _Fusion:
    def __init__(self, module: Module, options: CompileOptions) -> None:
        self._module = module
        self._options = options
        chained = (v for chain in module.chains for layer in chain.layers for v in (*layer.reads, layer.result))
        stored = *module.storage, *module.pinned, *(value for value in chained if not isinstance(value, Constant))
        self._stored = {value: None for value in stored if not isinstance(value, Input)}
        self._dataflow = Dataflow(self._stored, options.disabled)
        self._sites: dict[Value, dict[_CallSite, None]] = defaultdict(dict)
        #: The values that are computed at the index of their group's result.
        self._at_result_index: set[Value] = set()
        self._groups: list[FusionGroup] = []
        self.reserved: dict[FusionGroup, set[Value]] = defaultdict(set)

    def run(self) -> list[FusionGroup]:
        """Gives the groups in an order in which they can run."""
        for value in self._users_first():
            sites = list(self._sites.pop(value, ()))
            if not isinstance(value, Output):  # its primitive stores it
                inline_at = None if value in self._stored else self._inline_sites(value, sites)
                self._add(value, inline_at or [self._open_group(value)])
        for group in self._groups:
            group.members.reverse()
            group.guard = self._module.guards.get(group.members[-1])
            group.main = group.main or next(filter(self._gains_from_strips, group.members), None)
        return self._groups[::-1]

    def _gains_from_strips(self, value: Value) -> bool:
        is_free = value in self._at_result_index and self._module.may_optimise(value)
        return is_free and isinstance(value, Sliding) and strip_length(value, self._options) > 1

    def _users_first(self) -> Iterator[Value]:
        """Last to first, but a map or view outside any epilogue comes right after its only user, short branches first.

        Otherwise a long sum of small terms would use up a group's storage blocks before any term had its turn.
        """
        epilogue_of, users = self._dataflow.epilogue_of, self._dataflow.users
        left = {value: position for position, value in enumerate(self._dataflow.values)}
        while left:
            pending = [left.popitem()[0]]
            while pending:
                yield (value := pending.pop())
                light = (v for v in value.inputs if v in left and isinstance(v, Map | View) and v not in epilogue_of)
                pending += sorted((v for v in light if len(users[v]) == 1), key=left.pop, reverse=True)

    def _open_group(self, value: Value) -> _CallSite:
        results: list[Value] = [*value.outputs] if isinstance(value, MultiOutput) else [value]
        self._groups.append(FusionGroup(results, main=value if _must_be_main(value) else None))
        self._reserve_maps(self._groups[-1])
        return _CallSite(self._groups[-1], same_index=not isinstance(value, MultiOutput))

    def _reserve_maps(self, group: FusionGroup) -> None:
        """Makes room for all the maps that lead only to the group's result, if what they read in the end fits.

        Taken one at a time, a wide web of maps would seem to need a storage block for each value on its edge.
        """
        maps = self._dataflow.maps_only_for(group.result, _MOST_MAPS - MOST_MEMBERS)
        most_blocks = self._options.limits.max_storage_blocks
        if len(maps) <= most_blocks or "fusion" in self._options.disabled:
            return
        members = maps | self._dataflow.views_only_for(maps)
        reads = {source for value in members for source in _reads_with(FusionGroup([]), value)} - members
        if len(reads) + 2 <= most_blocks and len(members) <= _MOST_MAPS:
            group.reads, self.reserved[group] = reads, members

    def _add(self, value: Value, sites: list[_CallSite]) -> None:
        """Makes the value a member of the sites' groups, and records the call sites of its inputs."""
        for group in dict.fromkeys(site.group for site in sites):
            group.members.append(value)
            group.reads = _reads_with(group, value) - self.reserved[group]
        for site in sites:
            if site.same_index and not site.kept:
                self._at_result_index.add(value)
            if isinstance(value, Assert):
                # Threads past the end of a result run its epilogue on sums that mean nothing, and must not report.
                site.same_index = site.same_row = False
            site.is_element &= isinstance(value, View)  # any other value computes a whole slice for an element
            consumer = site.consumer if isinstance(value, Map | View) else value
            for use in value.uses:
                inner = site
                if not (isinstance(value, Map) and use.same_index):
                    same_index, repeats = site.same_index and use.same_index, site.repeats * use.repeats
                    same_row = site.same_row and (use.same_index or isinstance(value, Dense))
                    inner = _CallSite(site.group, same_index, site.kept, site.rule, repeats, consumer, same_row)
                    splits = isinstance(value, View) and not (site.is_element or value.keeps_slices)
                    inner.copies = site.copies * (value.lanes if splits else use.calls)
                    inner.is_element = isinstance(value, View) and (splits or site.is_element)
                self._sites[use.value][inner] = None

    def _inline_sites(self, value: Value, sites: list[_CallSite]) -> list[_CallSite] | None:
        """The sites at which the value is computed, or None if it is to be stored."""
        if "fusion" in self._options.disabled or isinstance(value, MultiOutput):
            return None
        if any(isinstance(site.group.main, Repeat) for site in sites):  # its body reads the value from memory
            return None
        if all(value in self.reserved[site.group] for site in sites):
            return sites
        if not all(self._has_room(site.group, value) for site in sites):
            return None
        if max(Counter(site.group for site in sites for _ in range(site.copies)).values(), default=0) > _MOST_COPIES:
            return None
        if isinstance(value, View):
            return sites if self._may_inline_view(value, sites) else None
        if self._joins_products(value, sites):
            return sites
        if value in self._dataflow.tiny_maps and all(site.group.result.nominal_size <= TINY for site in sites):
            return sites if len(sites) <= _MOST_REPEATS else None
        if len(sites) > 1:
            return None
        site, producer = sites[0], self._dataflow.epilogue_of.get(value)
        if producer and (rule := self._rule_that_keeps(value, producer, site)):
            site = replace(site, same_index=True, kept=value, rule=rule.name, repeats=1, consumer=None)
        if _must_be_main(value):
            fits = site.same_index and self._claim_kernel(value, site)
        elif producer:
            fits = site.same_index or self._may_inline_window(producer, site)
        else:
            is_clamp = isinstance(value, Map) and value.is_clamp and self._is_loaded(value.source)
            fits = site.repeats <= (_MOST_CLAMP_REPEATS if is_clamp else _MOST_REPEATS)
        return [site] if fits else None

    def _is_loaded(self, value: Value) -> bool:
        """Whether it is likely to be stored in any case, for its other readers."""
        return isinstance(value, Input) or len(self._dataflow.users[value]) > 1

    def _joins_products(self, value: Value, sites: list[_CallSite]) -> bool:
        """Whether the value is a norm, or its scale or shift, that dense products compute for the rows of their tiles.

        That may be their input, or a residual in their epilogue. One other group may have the norm as its main value.
        """
        if not norm_behind(value) or "joined_norms" in self._options.disabled or not self._module.may_optimise(value):
            return False
        others = [site for site in sites if not (site.same_row and isinstance(site.group.main, Dense))]
        if not others or len(others) == len(sites):
            return not others
        is_free = len(others) == 1 and others[0].same_index and not others[0].kept
        return is_free and isinstance(value, RowNorm) and self._claim_kernel(value, others[0])

    def _has_room(self, group: FusionGroup, value: Value) -> bool:
        """Whether the group stays within the limits on storage blocks and members if the value joins it.

        A group that already needs too many blocks still accepts a value that lowers their number. For example, a sum of
        four views of one tensor needs a block for each view, but only one block once all four have joined it.
        It also accepts the views that broadcast an attention mask. They add no block, and are as large as the scores.
        """
        reads = len(_reads_with(group, value))
        blocks = len(group.results) + reads + 1  # the last is for private constants
        fits = blocks <= self._options.limits.max_storage_blocks or reads < len(group.reads)
        fits |= reads == len(group.reads) and isinstance(group.main, Attention) and value in group.main.operand_views
        if group.main or _must_be_main(value):
            return fits and len(group.members) < MOST_MEMBERS
        others = sum(not isinstance(member, Map) for member in group.members)
        return fits and others < MOST_MEMBERS and len(group.members) < _MOST_MAPS

    def _may_inline_view(self, view: View, sites: list[_CallSite]) -> bool:
        is_one_load = view.keeps_slices or view.channels == 1 or all(isinstance(v, Constant) for v in view.inputs)
        is_cheap = is_one_load or sum(site.repeats for site in sites) <= _MOST_REPEATS
        return is_cheap and view in self._dataflow.inlinable_views and len(sites) <= MOST_MEMBERS

    def _may_inline_window(self, window: Value, site: _CallSite) -> bool:
        if _must_be_main(window):
            return False
        if site.consumer is None:
            is_small = isinstance(window, Sliding | Bilinear) and window.taps <= _SMALL_WINDOW_TAPS
            return (is_small or isinstance(window, Sample)) and site.repeats <= _MOST_REPEATS
        has_rule = any(not rule.kernel for rule in self._rules_for(window, site.consumer))
        is_tiny = window.nominal_slices * site.repeats <= _CHEAP_SLICES_A_UNIT * self._options.limits.compute_units
        return has_rule and not site.kept and (site.repeats <= _MOST_REPEATS_IN_PRIMITIVE or is_tiny)

    def _rule_that_keeps(self, value: Value, producer: Value, site: _CallSite) -> FusionRule | None:
        """A rule by which `value`, the end of the producer's epilogue, is kept in shared memory for its consumer."""
        group, consumer = site.group, site.consumer
        if consumer is None or consumer.source is not value or value.shape != producer.shape:
            return None
        if len(group.producers) == _MOST_PRODUCERS:
            return None
        first = group.first_primitive
        if not (consumer is first or (first is None and consumer in self._at_result_index)):
            return None
        return next((r for r in self._rules_for(producer, consumer) if r.kernel and group.rule in ("", r.name)), None)

    def _rules_for(self, producer: Value, consumer: Value) -> list[FusionRule]:
        if not (self._module.may_optimise(producer) and self._module.may_optimise(consumer)):
            return []
        unwanted = self._options.disabled | self._options.family.unfused
        enabled = (rule for rule in FUSION_RULES if rule.name not in unwanted)
        return [rule for rule in enabled if rule.allows(producer, consumer, self._dataflow)]

    def _claim_kernel(self, value: Value, site: _CallSite) -> bool:
        """Makes the value its group's main one or one of its producers, unless another has got there first."""
        group = site.group
        if site.kept is None:
            group.main = group.main or value
            return group.main is value
        consumer = next(member for member in group.members if site.kept in member.inputs)
        if self._dataflow.epilogue_of[site.kept] is not value or group.first_primitive not in (None, consumer):
            return False
        group.main, group.rule = group.main or consumer, site.rule
        group.producers.insert(0, Producer(value, site.kept))
        return True


def _must_be_main(value: Value) -> bool:
    """A loop is kept out of other kernels' loops, so that its iterations stay within the device's limit."""
    return isinstance(value, Primitive) or value.iterations > 0


def _reads_with(group: FusionGroup, value: Value) -> set[Value]:
    """What the group would read from storage blocks of their own if the value joined it."""

    def has_own_block(constant: Constant) -> bool:
        return constant.nominal_size * constant.data.itemsize >= OWN_BLOCK_BYTES and (
            constant.is_shared or isinstance(value, View)
        )

    inputs = (v for v in value.inputs if not isinstance(v, TextureInput | Parameter))
    return group.reads - {value} | {v for v in inputs if not isinstance(v, Constant) or has_own_block(v)}
