"""Makes each constant as small as it can be, and finds those that have to be stored only once.

A constant that repeats along an axis, such as a folded BROADCAST_TO, keeps one copy. Constants with equal contents
become one value. One that then has several users is marked as shared. So is one that follows the input's size, which
leaves the buffers of the weights the same at every size.
"""

from collections import defaultdict

import numpy as np

from ....core.arrays import Array
from ....core.sizes import has_symbols
from ..ir.constants import Constant
from ..ir.maps import Map
from ..ir.module import Module, replace_inputs, users_of
from ..ir.value import Use, Value
from ..ir.views import View, broadcast
from ..options import CompileOptions

#: A smaller constant is copied into each dispatch that reads it. That takes less than binding it apart would.
SMALL_BYTES = 1024


def share_constants(module: Module, options: CompileOptions) -> None:
    _drop_repetition(module)
    module.replace(_duplicates(large_constants(module)))
    users = users_of(module.values())
    for constant in large_constants(module):
        constant.is_shared = options.shares_weights or len(set(users[constant])) > 1 or has_symbols(constant.shape)


def large_constants(module: Module) -> list[Constant]:
    constants = (value for value in module.values() if isinstance(value, Constant))
    return [each for each in constants if each.data.nbytes >= SMALL_BYTES or has_symbols(each.shape)]


def _drop_repetition(module: Module) -> None:
    """Only for maps and views. A kernel packs its weights whole."""
    users = users_of(module.values())
    for constant in large_constants(module):
        readers = [user for user in users[constant] if isinstance(user, Map | View)]
        if not readers or (core := constant.with_data(_without_repetition(constant.data))).size == constant.size:
            continue
        core.shape = tuple(size if kept > 1 else 1 for size, kept in zip(constant.shape, core.shape, strict=True))
        for reader in readers:
            if isinstance(reader, Map):  # it broadcasts its operands itself
                narrow = Use(core, repeats=reader.nominal_size / core.nominal_size)
                reader.set_uses([narrow if use.value is constant else use for use in reader.uses])
            else:
                expanded = broadcast(core, constant.shape)
                expanded.op = reader.op
                replace_inputs(reader, {constant: expanded})


def _bits(data: Array) -> Array:
    """For comparisons in which NaNs are equal, and the two zeros are not."""
    return data.view(f"u{data.itemsize}")


def _without_repetition(data: Array) -> Array:
    bits = _bits(data)
    for axis in range(data.ndim):
        first, last = (bits[(slice(None),) * axis + (end,)] for end in (slice(1), slice(-1, None)))
        if bits.shape[axis] > 1 and np.array_equal(first, last) and (bits == first).all():
            bits = first
    return bits.view(data.dtype)


def _duplicates(constants: list[Constant]) -> dict[Value, Value]:
    """For each constant that equals an earlier one, that one. A few elements rule out nearly all others."""
    originals: dict[object, list[Constant]] = defaultdict(list)
    replacements: dict[Value, Value] = {}
    for constant in constants:
        data = constant.data
        sample = data.flat[:: max(data.size // 16, 1)].tobytes()
        alike = originals[data.shape, constant.storage_type, constant.type, sample]
        if original := next((other for other in alike if _are_equal(other.data, data)), None):
            replacements[constant] = original
        else:
            alike.append(constant)
    return replacements


def _are_equal(a: Array, b: Array) -> bool:
    is_same_memory = (a.ctypes.data, a.strides) == (b.ctypes.data, b.strides)
    return is_same_memory or np.array_equal(_bits(a), _bits(b))
