"""Giving objects to a loaded plan, and keeping the converters' plans loaded between frames."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar

import numpy as np

from ....converters.conversion import conversion_steps
from ....converters.endpoints import Endpoint, add_slot
from ....converters.formats import Format
from ....core.limits import DeviceLimits
from ....core.plan import Plan, Slot
from ..gl.context import Context
from ..gl.runner import Runner
from .handles import Object, OpenGlBuffer

T = TypeVar("T")

#: A context keeps this many converters loaded.
_KEPT = 64


def bind(runner: Runner, end: Endpoint, obj: Object) -> None:
    slot = end.owner
    assert isinstance(slot, Slot)
    if isinstance(obj, np.ndarray):
        runner.bind_host(slot, obj)
    elif isinstance(obj, OpenGlBuffer):
        runner.bind_buffer(slot, obj.id, obj.offset, obj.size)
    else:
        runner.bind_texture(slot, obj.id)
        if end.transform:
            runner.set_parameters(end.transform[0].index, obj.packed_transform)


def run_with(runner: Runner, objects: Iterable[tuple[Endpoint, Object]]) -> None:
    """One run of a runner that is kept for later, and that must not keep the caller's arrays with it."""
    try:
        for end, obj in objects:
            bind(runner, end, obj)
        runner.run()
    finally:
        runner.forget_host_arrays()


class Recent(Generic[T]):
    """The values that were last asked for."""

    def __init__(self, capacity: int, drop: Callable[[T], None]) -> None:
        self.values: dict[Hashable, T] = {}
        self._capacity = capacity
        self._drop = drop

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        value = self.values[key] = self.values.pop(key, None) or make()
        if len(self.values) > self._capacity:
            self._drop(self.values.pop(next(iter(self.values))))
        return value

    def clear(self) -> None:
        while self.values:
            self._drop(self.values.popitem()[1])


def converters_of(context: Context) -> Recent[tuple[Runner, Any]]:
    return context.cached(Recent, lambda: Recent(_KEPT, lambda entry: entry[0].close()))


def loaded(context: Context, build: Callable[..., tuple[Plan, T]], *arguments: Hashable) -> tuple[Runner, T]:
    """The result of `build(limits, *arguments)`, with a runner in place of its plan. The context is entered."""

    def load() -> tuple[Runner, T]:
        plan, handles = build(context.limits, *arguments)
        plan.drop_needless_barriers()
        return Runner(context, plan), handles

    return converters_of(context).get((build, *arguments), load)


def convert_object(context: Context, old: Format, source: Object, new: Format, into: Object) -> None:
    runner, ends = loaded(context, conversion_plan, old, new)
    run_with(runner, zip(ends, (source, into), strict=True))


def conversion_plan(limits: DeviceLimits, old: Format, new: Format) -> tuple[Plan, tuple[Endpoint, Endpoint]]:
    plan = Plan()
    ends = add_slot(plan, "source", old, is_output=False), add_slot(plan, "into", new, is_output=True)
    plan.steps = conversion_steps("convert", *ends, limits)
    return plan, ends
