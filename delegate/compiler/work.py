"""The work of a module in its order: a dispatch for each fusion group, with the branches and loops around them."""

import functools
import operator
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...core.limits import DeviceLimits
from ...core.plan import Buffer, Range, Slot, Step, StepKind, Uniform
from ...core.sizes import PictureSymbol
from .codegen.dispatches import Dispatch, KernelWriter
from .ir.constants import Constant
from .ir.expressions import Operand
from .ir.maps import Map, copy
from .ir.module import FusionGroup, Guard, Module
from .ir.repeats import Repeat, is_tiled
from .ir.storage import Storage, StorageType
from .ir.value import Input, Value
from .kernels import chain, pointwise, stages
from .kernels.table import KERNELS
from .options import CompileOptions, Unsupported, first_tiling
from .passes.fusion_rules import FUSION_RULES


class _Loop(NamedTuple):
    """The work of a `Repeat`. The dispatches before and after its body move the carries in and out."""

    group: FusionGroup
    before: list["Work"]
    body: list["Work"]
    after: list["Work"]
    #: The two buffers of the carries, each with the other.
    swap: dict[Buffer | Slot, Buffer | Slot]


class _Guarded(NamedTuple):
    dispatch: Dispatch
    #: Where its steps find their work groups, if it may be skipped.
    indirect: Iterator[Range] | None = None


Work = _Guarded | _Loop


@dataclass
class Planner:
    """Makes the dispatches of one module."""

    module: Module
    #: With that of the modules around it.
    storage: ChainMap[Value, Storage]
    options: CompileOptions
    reasons: dict[FusionGroup, str]
    #: Those of the loops around it.
    guards: tuple[Guard, ...] = ()

    def work(self, groups: Sequence[FusionGroup]) -> list[Work]:
        """Before the first dispatch of each guard comes one that writes the work groups of them all, or zeros."""
        made = {group: self._dispatch(group) for group in groups if not isinstance(group.main, Repeat)}
        places: dict[tuple[Guard, ...], Iterator[Range]] = {}
        work: list[Work] = []
        for group in groups:
            if group not in made:
                work.append(self._loop(group))
            elif (dispatch := made[group]) and dispatch.follows_pictures:
                work.append(_Guarded(dispatch))  # it is never skipped, and a branch then ignores its result
            elif dispatch:
                if (guards := self._guards_of(group)) and guards not in places:
                    alike = (
                        each
                        for other, each in made.items()
                        if each and other.guard == group.guard and not each.follows_pictures
                    )
                    writer, places[guards] = self._work_groups(guards, [n for each in alike for n in each.group_counts])
                    work.append(_Guarded(writer))
                work.append(_Guarded(dispatch, places.get(guards)))
        return work

    def _guards_of(self, group: FusionGroup) -> tuple[Guard, ...]:
        return (*self.guards, group.guard) if group.guard else self.guards

    def _dispatch(self, group: FusionGroup) -> Dispatch | None:
        is_retried = self.options.rejected and not all(map(self.module.may_optimise, group.members))
        try:
            return Dispatch(
                group, _kernel_for(group), self.storage, _plainest(self.options) if is_retried else self.options
            )
        except Unsupported as reason:
            self.reasons[group] = str(reason)
            return None

    def _work_groups(self, guards: tuple[Guard, ...], counts: list[int]) -> tuple[Dispatch, Iterator[Range]]:
        """Also gives the places of those numbers, in their order."""
        truths = (Operand(number) ^ int(not guard.truth) for number, guard in enumerate(guards))
        flags, table = [guard.flag for guard in guards], np.array([(count, 1, 1, 0) for count in counts], np.int32)
        groups = Map(functools.reduce(operator.mul, [*truths, Operand(len(guards))]), *flags, Constant(table))
        buffer = Buffer(16 * len(counts))
        self.storage[groups] = Storage(groups, StorageType.VECTORS, buffer)
        group = FusionGroup([groups], [groups], reads={*flags}, label="work groups of a branch")
        places = iter([Range(buffer, offset, 12) for offset in range(0, buffer.size, 16)])
        return Dispatch(group, pointwise.write, self.storage, self.options), places

    def _loop(self, group: FusionGroup) -> _Loop:
        loop = group.main
        assert isinstance(loop, Repeat)
        body, places = loop.body, loop.body.places
        inner = Planner(body, self.storage.new_child(body.storage), self.options, self.reasons, self._guards_of(group))

        def move(source: Value, place: Storage) -> FusionGroup:
            moved = copy(source)
            moved.op, inner.storage[moved] = loop.op, replace(place, value=moved)
            return FusionGroup([moved], [moved], reads={source} & inner.storage.keys(), label=group.label)

        starts, ends = (
            [places[slot] for slot in body.inputs][: loop.carries],
            [places[slot] for slot in loop.slots[: loop.carries]],
        )
        before, after = [*map(move, loop.inputs, starts)], []
        for output in (output for output in loop.outputs if not is_tiled(output)):
            last = Input(output.shape, output.type)
            inner.storage[last] = replace(ends[output.number], value=last)
            after.append(move(last, self.storage[output]))
        pairs = [(start.owner, end.owner) for start, end in zip(starts[:1], ends, strict=False)]
        swap: dict[Any, Any] = dict([*pairs, *(pair[::-1] for pair in pairs)])
        return _Loop(group, inner.work(before), inner.work(body.groups), inner.work(after), swap)


def dispatches_in(work: list[Work]) -> Iterator[Dispatch]:
    for each in work:
        yield from dispatches_in(each.before + each.body + each.after) if isinstance(each, _Loop) else [each.dispatch]


def steps_of(work: list[Work], steps: Mapping[Dispatch, list[Step]]) -> Iterator[Step]:
    for each in work:
        if isinstance(each, _Guarded):
            yield from (
                replace(step, indirect=next(each.indirect) if each.indirect else None) for step in steps[each.dispatch]
            )
            continue
        loop = each.group.main
        assert isinstance(loop, Repeat)
        body = [*steps_of(each.body, steps)]
        before, is_open = [*steps_of(each.before, steps)], isinstance(loop.count, PictureSymbol)
        swapped = [step.moved_to(each.swap) for step in body] if loop.carries and loop.count > 1 else []
        yield from before if is_open or loop.count % 2 else ()
        yield from (step.moved_to(each.swap) for step in before if is_open or loop.count % 2 == 0)
        arguments = Uniform(loop.count), Uniform(len(body)), Uniform(1 + bool(swapped))
        yield from (Step(StepKind.REPEAT, each.group.label, arguments=arguments), *swapped, *body)
        yield from steps_of(each.after, steps)


def _plainest(options: CompileOptions) -> CompileOptions:
    """For the smallest work groups and the fewest registers."""
    threads = min(options.limits.max_invocations, DeviceLimits().max_invocations)
    limits = replace(options.limits, family="portable", registers=1, max_invocations=threads)
    return replace(options, limits=limits, disabled=options.disabled | {"mediump"}, choose_tiling=first_tiling)


def _kernel_for(group: FusionGroup) -> KernelWriter:
    if group.layers:
        return chain.write
    if not group.main:
        return stages.write if group.stages else pointwise.write
    by_rule = next((rule.kernel for rule in FUSION_RULES if rule.name == group.rule), None)
    return by_rule or KERNELS.get(type(group.main), pointwise.write)
