"""Finds the values that only one side of a branch needs, so that their dispatches can be skipped.

Both sides of an IF are lowered, and a `Branch` chooses between their results. For `branch(c, conv(x), y)`, the
convolution gets the guard "c is true". Its dispatch becomes an indirect one, which has no work groups when c is false.
Its result is then stale, but the branch does not choose it.
"""

import functools
import operator

from ..ir.expressions import Operand
from ..ir.maps import Branch, Map
from ..ir.module import Guard, Module
from ..ir.value import Primitive, Value
from ..options import CompileOptions


def find_guards(module: Module, options: CompileOptions) -> None:
    values = module.values()
    if not any(isinstance(value, Branch) for value in values):
        return
    needed_if = conditions_of(module, values)
    # A guard costs a dispatch, so it is not worth having for maps and views alone.
    worthwhile = dict.fromkeys(
        needed_if[value] for value in values if isinstance(value, Primitive) and needed_if[value]
    )
    guards = {each: _all_of(each) for each in worthwhile}
    module.guards = {value: guards[needed_if[value]] for value in values if needed_if[value] in guards}
    module.pinned += [guard.flag for guard in guards.values() if guard.flag.inputs]


def conditions_of(module: Module, values: list[Value]) -> dict[Value, tuple[Guard, ...]]:
    """For each of the module's values, the conditions that all have to hold for anything to need it."""
    needed_if = dict.fromkeys((*module.outputs.values(), *module.storage), frozenset[Guard]())
    for value in reversed(values):
        own = needed_if.setdefault(value, frozenset())
        for position, source in enumerate(value.inputs):
            here = own | {Guard(value.condition, position == 1)} if isinstance(value, Branch) and position else own
            needed_if[source] = needed_if.get(source, here) & here
    rank = {value: position for position, value in enumerate(values)}
    return {value: tuple(sorted(needed_if[value], key=lambda each: (rank[each.flag], each.truth))) for value in values}


def _all_of(guards: tuple[Guard, ...]) -> Guard:
    if len(guards) == 1:
        return guards[0]
    terms = (Operand(number) ^ int(not guard.truth) for number, guard in enumerate(guards))
    return Guard(Map(functools.reduce(operator.and_, terms), *(guard.flag for guard in guards)), True)
