"""A size is a number or a symbol. A symbol is an int too, so shape rules and kernels need not tell them apart.

Whatever is computed from a symbol is one again, and a shader gets it as a uniform. Code that takes it for a plain
number is still right: its shader only serves fewer sizes.

A plan that is saved for pictures of any size is not compiled again, so there each symbol also has a formula.
"""

import functools
import inspect
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .errors import ArgumentError
from .size_formulas import USUAL_SAMPLES, Formula, Operator, applied, number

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


class PictureSymbol(Symbol):
    """A symbol that a saved plan computes from the sizes of its pictures."""

    formula: Formula

    def __hash__(self) -> int:
        """Differs from the number's, so that no cache gives one for the other."""
        return id(self.formula)

    def __bool__(self) -> bool:
        return _compared(operator.ne, self, 0)


_SYMBOLS = {Symbol, PictureSymbol}


def symbol(value: int, nominal: int, generic: int, formula: Formula | None = None) -> int:
    """A plain number if the three agree, as they do in `n // n`."""
    if value == nominal == generic and (formula is None or formula.is_constant):
        return value
    result = PictureSymbol(value) if formula else Symbol(value)
    result.nominal, result.generic = nominal, generic
    if formula and isinstance(result, PictureSymbol):
        result.formula = formula
    return result


def formula_of(size: Any) -> Formula | None:
    """None for a symbol that has none."""
    return size.formula if isinstance(size, PictureSymbol) else None if isinstance(size, Symbol) else number(int(size))


def variants(size: Any) -> tuple[Any, Any, Any]:
    return (int(size), size.nominal, size.generic) if isinstance(size, Symbol) else (size, size, size)


def lifted(function: Callable[..., int], *sizes: int) -> int:
    """A function of numbers, such as `min`, applied to sizes."""
    if not has_symbols(sizes):
        return function(*sizes)
    real, *others = zip(*map(variants, sizes), strict=True)
    value = function(*real)
    try:
        nominal, generic = (function(*each) for each in others)
    except (ArithmeticError, ValueError):  # only the real input has to make sense
        return value
    formula = None
    if PictureSymbol in map(type, sizes) and function in _OPERATORS and all(formulas := [*map(formula_of, sizes)]):
        formula = functools.reduce(functools.partial(applied, _OPERATORS[function]), filter(None, formulas))
    return symbol(value, nominal, generic, formula)


def _compared(function: Callable[[Any, Any], Any], a: int, b: Any) -> bool:
    """The user's code must not branch on a size, since a plan has only one of the branches."""
    frame = inspect.currentframe()
    for _ in range(2):
        frame = frame and frame.f_back
    package = frame and str(frame.f_globals.get("__name__")).partition(".")[0]
    if package not in ("glinfer", "numpy") and isinstance(b, int | float) and isinstance(a, PictureSymbol):
        gaps = a.formula.samples - (b.formula.samples if isinstance(b, PictureSymbol) else float(b))
        # No sample need hit the size at which two are equal. An order that changes at an unusual size narrows the plan.
        may_be_equal = function in (operator.eq, operator.ne) and gaps.any() and gaps.min() <= 0 <= gaps.max()
        if may_be_equal or len({*function(gaps[USUAL_SAMPLES], 0).tolist()}) > 1:
            raise ArgumentError(
                "a function that is saved for pictures of any size cannot branch on their shapes: "
                "use xp.where with vision.size_of(picture), or give glinfer.Picture a size"
            )
    return function(int(a), int(b) if isinstance(b, int) else b)  # type: ignore[no-any-return]


def _define(name: str) -> None:
    function = getattr(operator, name)

    def apply(a: Any, b: Any) -> Any:
        if isinstance(a, int) and isinstance(b, int):
            return lifted(function, a, b)
        is_plain = all(isinstance(each, int | float | np.generic | np.ndarray | list | tuple | str) for each in (a, b))
        return function(*(int(n) if isinstance(n, Symbol) else n for n in (a, b))) if is_plain else NotImplemented

    _OPERATORS[function] = Operator[name.upper()]
    setattr(Symbol, f"__{name}__", apply)
    setattr(Symbol, f"__r{name}__", lambda b, a: apply(a, b))


_OPERATORS: dict[object, Operator] = {min: Operator.MIN, max: Operator.MAX}
for _name in ("add", "sub", "mul", "floordiv", "mod"):
    _define(_name)
for _test in (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne):
    setattr(PictureSymbol, f"__{_test.__name__}__", lambda a, b, test=_test: _compared(test, a, b))


def has_symbols(sizes: Iterable[object]) -> bool:
    return not _SYMBOLS.isdisjoint(map(type, sizes))


def nominal(size: int) -> int:
    """For a choice that only affects speed, so that nearby sizes all get the same."""
    return max(size.nominal, 1) if isinstance(size, Symbol) else size


def planned(size: int) -> int:
    """For a choice of structure, which a saved plan makes once for all the sizes of its pictures."""
    return size.nominal if isinstance(size, PictureSymbol) else int(size)


def common_factor(size: int) -> int:
    """Of all that it may be."""
    samples = [int(np.gcd.reduce(size.formula.samples))] if isinstance(size, PictureSymbol) else []
    return math.gcd(*variants(size), *samples)


def holds_for_pictures(function: Callable[[Any, Any], Any], a: int, b: int) -> bool:
    """Whether a comparison holds here, and in a saved plan at all the sizes of its pictures."""
    if PictureSymbol not in (type(a), type(b)):
        return bool(function(a, b))
    first, second = formula_of(a), formula_of(b)
    return bool(first and second and function(first.samples, second.samples).all())


def capacity(size: int) -> int:
    """For what cannot be a uniform, such as the length of a shared array: enough for this size and those near it."""
    return max(REACH * size.nominal, int(size)) if isinstance(size, Symbol) else size


# The next three are for leaving out a test or a mask, which a shader for other sizes would need.


def same(a: int, b: int) -> bool:
    return holds_for_pictures(operator.eq, a, b) and variants(a) == variants(b)


def at_most(a: int, b: int) -> bool:
    return holds_for_pictures(operator.le, a, b) and all(map(operator.le, variants(a), variants(b)))


def divides(divisor: int, size: int) -> bool:
    return same(size % divisor, 0)
