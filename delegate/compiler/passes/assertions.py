"""Gives a module with assertions its status word, and each assertion the number of its message."""

from ....core.plan import Buffer
from ..ir.assertions import Assert
from ..ir.expressions import X, Y
from ..ir.maps import Map
from ..ir.module import Module, attribute_to
from ..ir.storage import Storage, StorageType
from ..ir.value import StatusWord
from ..options import CompileOptions
from .guards import conditions_of


def connect_assertions(module: Module, options: CompileOptions) -> None:
    values = module.values()
    if not (assertions := [value for value in values if isinstance(value, Assert)]):
        return
    messages, status = tuple(dict.fromkeys(assertion.message for assertion in assertions)), StatusWord()
    conditions = conditions_of(module, values)
    for assertion in assertions:
        failed = assertion.inputs[1]
        # The side of a branch that is not taken may be computed all the same, and must not report.
        for flag, truth in conditions[assertion]:
            failed = Map(X * (Y ^ int(not truth)), failed, flag)
        attribute_to(assertion.op, [failed])
        assertion.connect(failed, status, messages.index(assertion.message) + 1)
    module.storage[status] = Storage(status, StorageType.SCALARS, Buffer(4, messages=messages))
