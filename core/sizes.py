"""A size is a number or a symbol. A symbol is an int too, so shape rules and kernels need not tell them apart.

Whatever is computed from a symbol is one again, and a shader gets it as a uniform. Code that takes it for a plain
number is still right: its shader only serves fewer sizes.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

#: A size shares its tilings with those that are up to this many times as large or as small as the nominal one.
REACH = 4


class Symbol(int):
    """A size that varies between runs. Arithmetic on it is done for the real input and for two other variants."""

    #: What it would be at the input size that tilings and other choices of speed are made for.
    nominal: int
    #: What it would be if each open size were a prime of its own. Symbols that agree in this stand for the same thing.
    generic: int

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy would take any subclass of int for an int64, and widen the result."""
        return getattr(ufunc, method)(*(int(each) if isinstance(each, Symbol) else each for each in inputs), **options)

    def __neg__(self) -> int:
        return 0 - self

    def __abs__(self) -> int:
        return -self if self < 0 else self


def symbol(value: int, nominal: int, generic: int) -> int:
    """A plain number if the three agree, as they do in `n // n`."""
    if value == nominal == generic:
        return value
    result = Symbol(value)
    result.nominal, result.generic = nominal, generic
    return result


def variants(size: Any) -> tuple[Any, Any, Any]:
    return (int(size), size.nominal, size.generic) if isinstance(size, Symbol) else (size, size, size)


def lifted(function: Callable[..., int], *sizes: int) -> int:
    """A function of numbers, such as `min`, applied to sizes."""
    if not has_symbols(sizes):
        return function(*sizes)
    real, *others = zip(*map(variants, sizes), strict=True)
    value = function(*real)
    try:
        return symbol(value, *(function(*each) for each in others))
    except (ArithmeticError, ValueError):  # only the real input has to make sense
        return value


def _define(name: str) -> None:
    function = getattr(operator, name)
    setattr(Symbol, f"__{name}__", lambda a, b: lifted(function, a, b) if isinstance(b, int) else function(int(a), b))
    setattr(Symbol, f"__r{name}__", lambda b, a: lifted(function, a, b) if isinstance(a, int) else function(a, int(b)))


for _name in ("add", "sub", "mul", "floordiv", "mod"):
    _define(_name)


def has_symbols(sizes: Iterable[object]) -> bool:
    return Symbol in map(type, sizes)


def nominal(size: int) -> int:
    """For a choice that only affects speed, so that nearby sizes all get the same."""
    return max(size.nominal, 1) if isinstance(size, Symbol) else size


def capacity(size: int) -> int:
    """For what cannot be a uniform, such as the length of a shared array: enough for this size and those near it."""
    return max(REACH * size.nominal, int(size)) if isinstance(size, Symbol) else size


# The next three are for leaving out a test or a mask, which a shader for other sizes would need.


def same(a: int, b: int) -> bool:
    return a == b and variants(a) == variants(b)


def at_most(a: int, b: int) -> bool:
    return a <= b and all(map(operator.le, variants(a), variants(b)))


def divides(divisor: int, size: int) -> bool:
    return same(size % divisor, 0)
