"""Finds layer, RMS, group and instance norms by their arithmetic, however an exporter spells them.

A sum over some axes of a value x starts a search. Each map that follows is worked out as a polynomial in:

    x, its mean `m`, the mean of its squares `q`, and a root r = 1 / sqrt(variance + epsilon),

where the variance is q - m², or just q for an RMS norm. A value that comes to a (x - m) r + b is a norm. So
`(x - m) / sqrt(v + e) * a + b` and Keras's `x * (r * a) + (b - m * (r * a))` are found alike. If a and b are computed,
as from the style in style transfer, they are further unknowns.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ....interpreter.graph import Shape
from ..ir.constants import Constant
from ..ir.expressions import Expression, X, Y
from ..ir.maps import Map
from ..ir.module import Module
from ..ir.norms import GroupNorm, RowNorm
from ..ir.reductions import Reduce
from ..ir.value import Value
from ..ir.views import reshape, unreshaped
from ..lowering.elementwise import FORMULAS
from ..options import CompileOptions
from .polynomials import Monomial, Polynomial, are_close, monomial, times

_X, _M, _Q, _ONE = monomial(x=1), monomial(m=1), monomial(q=1), monomial()
#: No norm is spelled with more terms than this, or with larger constants.
_MOST_TERMS, _MOST_COEFFICIENTS = 6, 1 << 18
_MOST_AXES = 6


class _Statistics(NamedTuple):
    """A value and the axes that it is summed over."""

    x: Value
    #: The shape in which x is summed, and that of the sum.
    shape: Shape
    reduced: Shape

    @property
    def terms(self) -> int:
        return self.x.size // math.prod(self.reduced)


class _Root(NamedTuple):
    """The unknown r."""

    is_centred: bool
    epsilon: float


class _Computed(NamedTuple):
    """An unknown that is smaller than x, and no polynomial of it. Its elements are those of `shape`."""

    value: Value
    shape: Shape


class _Known(NamedTuple):
    """A value as a polynomial. Its elements are those of `shape`: x's shape, with 1 for the axes that it lacks."""

    statistics: _Statistics
    shape: Shape
    polynomial: Polynomial


def find_norms(module: Module, options: CompileOptions) -> None:
    known: dict[Value, _Known] = {}

    def visit(value: Value) -> Value | None:
        if isinstance(value, Reduce) and value.kind == "sum" and not value.is_int and len(value.shape) <= _MOST_AXES:
            known[value] = _sum(value, known)
        elif type(value) is Map and not value.is_int and (found := _map(value, known)):
            if norm := _as_norm(found, value.shape):
                return norm
            known[value] = found
        return None

    with np.errstate(all="ignore"):
        module.rewrite(visit)


def _runs(shape: Sequence[int], part: Sequence[int]) -> list[tuple[int, bool]]:
    """How `part` broadcasts to `shape`, in a form that no reshape changes: sizes, and whether `part` has them."""
    axes = [(size, own > 1) for size, own in zip(shape, part, strict=True) if size > 1]
    return [(math.prod(size for size, _ in run), has) for has, run in itertools.groupby(axes, lambda axis: axis[1])]


def _parts(shape: Shape, size: int) -> Iterator[Shape]:
    """The shapes of this size that broadcast to `shape`."""
    return (part for part in itertools.product(*({1, each} for each in shape)) if math.prod(part) == size)


def _operand(value: Value, statistics: _Statistics, known: dict[Value, _Known]) -> _Known | None:
    value = unreshaped(value)
    if value is statistics.x:
        return _Known(statistics, statistics.shape, Polynomial.of(1, _X))
    found = known.get(value)
    return found if found and found.statistics == statistics else None


def _sum(value: Reduce, known: dict[Value, _Known]) -> _Known:
    """It goes on with a search over the same axes if it can, or else starts one."""
    source, runs = unreshaped(value.source), _runs(value.source.shape, value.shape)
    earlier = known.get(source)
    if earlier and earlier.shape == earlier.statistics.shape:
        statistics, mean = earlier.statistics, _mean(earlier.polynomial)
        if mean is not None and _runs(statistics.shape, statistics.reduced) == runs:
            return _Known(statistics, statistics.reduced, mean * Polynomial.of(statistics.terms))
    base = _square_root_of(source)
    statistics = _Statistics(unreshaped(base or source), value.source.shape, value.shape)
    return _Known(statistics, value.shape, Polynomial.of(statistics.terms, _Q if base else _M))


def _square_root_of(value: Value) -> Value | None:
    """The value that this one is the square of."""
    if type(value) is not Map or value.source.size != value.size:
        return None
    other = value.inputs[-1]
    is_power = value.formula == FORMULAS["POW"] and isinstance(other, Constant) and (other.data == 2).all()
    is_product = value.formula in (FORMULAS["MUL"], FORMULAS["SQUARE"]) and unreshaped(other) is unreshaped(
        value.source
    )
    return value.source if is_power or is_product else None


def _mean(polynomial: Polynomial) -> Polynomial | None:
    total = Polynomial()
    for term in polynomial:
        power, coefficient = dict(term).get("x", 0), polynomial.number(term)
        if power not in (0, 1, 2) or coefficient is None or not all(isinstance(unknown, str) for unknown, _ in term):
            return None
        total += Polynomial.of(coefficient, times(times(term, monomial(x=-power)), (_ONE, _M, _Q)[power]))
    return total


def _map(value: Map, known: dict[Value, _Known]) -> _Known | None:
    searches = (found.statistics for source in value.inputs if (found := known.get(unreshaped(source))))
    # A norm's x may be the mean of a larger tensor, as after a global pool. The search over the smaller x goes first.
    in_order = sorted(dict.fromkeys(searches), key=lambda each: each.x.size)
    for statistics in in_order if value.formula in _ARITHMETIC else ():
        for shape in _parts(statistics.shape, value.size):
            operands = [_broadcast(source, value, shape, statistics, known) for source in value.inputs]
            if None not in operands:
                result = _ARITHMETIC[value.formula](*operands)
                if result is not None and len(result) <= _MOST_TERMS:
                    return _Known(statistics, shape, result)
    return None


def _broadcast(
    source: Value, user: Value, shape: Shape, statistics: _Statistics, known: dict[Value, _Known]
) -> Polynomial | None:
    """An operand of a map whose elements are taken to be those of `shape`. None if it does not line up with them."""
    runs = _runs(user.shape, source.shape)
    own = next((part for part in _parts(shape, source.size) if _runs(shape, part) == runs), None)
    if isinstance(source, Constant):
        is_usable = own is not None and source.size <= _MOST_COEFFICIENTS and np.isfinite(source.data).all()
        return Polynomial.of(source.data.reshape(own if source.size > 1 else ())) if is_usable else None
    found = _operand(source, statistics, known)
    if not found and own is not None and source.size < statistics.x.size:
        return Polynomial.of(1, frozenset({(_Computed(source, own), 1)}))
    fits = found and all(own in (1, size) for own, size in zip(found.shape, shape, strict=True))
    return found.polynomial if found and fits and _runs(shape, found.shape) == runs else None


def _root(variance: Polynomial, power: int) -> Polynomial | None:
    """`variance` to the power of -power / 2, if it is k (q - m²) + e, or k q + e."""
    factor, mean_factor, epsilon = (variance.number(term) for term in (_Q, monomial(m=2), _ONE))
    if factor is None or mean_factor is None or epsilon is None or factor <= 0 or epsilon < 0:
        return None
    if variance.keys() - {_Q, monomial(m=2), _ONE} or (mean_factor and not are_close(factor, -mean_factor)):
        return None
    return Polynomial.of(factor ** (-power / 2), frozenset({(_Root(bool(mean_factor), epsilon / factor), power)}))


def _power(base: Polynomial, exponent: Polynomial) -> Polynomial | None:
    number = exponent.number() if exponent.keys() == {_ONE} else None
    return base * base if number == 2 else _root(base, int(-2 * number)) if number in (0.5, -0.5) else None


def _quotient(a: Polynomial, b: Polynomial) -> Polynomial | None:
    return None if (reciprocal := b.reciprocal()) is None else a * reciprocal


def _not_negative(a: Polynomial, b: Polynomial | None = None) -> Polynomial | None:
    """Flax clamps q - m² at zero, which changes nothing but its rounding errors."""
    return None if a and b else next((side for side in (a, b) if side and _root(side, 1)), None)


_ARITHMETIC: dict[Expression, Callable[..., Polynomial | None]] = {
    FORMULAS["ADD"]: Polynomial.__add__,
    FORMULAS["SUB"]: Polynomial.__sub__,
    FORMULAS["MUL"]: Polynomial.__mul__,
    FORMULAS["NEG"]: Polynomial.__neg__,
    FORMULAS["DIV"]: _quotient,
    X / Y: _quotient,
    FORMULAS["SQUARE"]: lambda a: a * a,
    FORMULAS["SQUARED_DIFFERENCE"]: lambda a, b: (a - b) * (a - b),
    FORMULAS["RSQRT"]: lambda a: _root(a, 1),
    FORMULAS["SQRT"]: lambda a: _root(a, -1),
    FORMULAS["POW"]: _power,
    FORMULAS["MAXIMUM"]: _not_negative,
    FORMULAS["RELU"]: _not_negative,
}


def _as_norm(found: _Known, shape: Shape) -> Value | None:
    statistics, polynomial = found.statistics, found.polynomial
    root = next((unknown for term in polynomial for unknown, _ in term if isinstance(unknown, _Root)), None)
    if not root:
        return None
    scaled = next((term for term in polynomial if term >= {("x", 1), (root, 1)}), _ONE)
    factor, centring = scaled - {("x", 1), (root, 1)}, scaled - _X | _M
    shifts = polynomial.keys() - {scaled, *[centring] * root.is_centred}
    if not scaled or not all(map(_is_computed_or_one, (factor, *shifts))):
        return None
    scale = polynomial[scaled]
    if root.is_centred and not are_close(scale, -polynomial.get(centring, np.zeros(()))):
        return None
    if not (norm := _norm(statistics, root)):
        return None
    if factor or not are_close(scale, 1.0):
        norm = _with_term(FORMULAS["MUL"], norm, factor, scale, statistics.shape, shape)
    for term in (term for term in polynomial if term in shifts):
        norm = _with_term(FORMULAS["ADD"], norm, term, polynomial[term], statistics.shape, shape)
    return reshape(norm, shape)


def _is_computed_or_one(term: Monomial) -> bool:
    return len(term) <= 1 and all(isinstance(unknown, _Computed) and power == 1 for unknown, power in term)


def _norm(statistics: _Statistics, root: _Root) -> Value | None:
    x, runs = statistics.x, _runs(statistics.shape, statistics.reduced)
    batch = runs.pop(0)[0] if runs[0][1] else 1
    pixels, *channels = (size for size, _ in runs)
    if not channels and pixels <= RowNorm.LONGEST_ROW:
        return RowNorm(x if x.channels == pixels else reshape(x, (batch, pixels)), root.epsilon, root.is_centred)
    if not channels:  # a long row is one group, of any number of channels that divides it
        width = x.channels if pixels % x.channels == 0 and x.slices <= 16 else math.gcd(pixels, 16)
        pixels, channels = pixels // width, [1, width]
    group_size = math.prod(channels[1:])
    if len(channels) > 2 or GroupNorm.slices_for(group_size, math.prod(channels)) > GroupNorm.MOST_SLICES:
        return None
    return GroupNorm(reshape(x, (batch, pixels, -1)), group_size, root.epsilon, root.is_centred)


def _with_term(
    formula: Expression, norm: Value, term: Monomial, coefficient: Array, summed_shape: Shape, last_shape: Shape
) -> Value:
    """In the norm's own shape if the term broadcasts to that, so that the map can be its epilogue."""
    own = coefficient.shape or (1,) * len(summed_shape)
    operand: Value = Constant(coefficient.astype(np.float32).reshape(own))
    for unknown, _ in term:
        assert isinstance(unknown, _Computed)
        computed = reshape(unknown.value, unknown.shape)
        operand = computed if are_close(coefficient, 1.0) else Map(FORMULAS["MUL"], computed, operand)
    runs = _runs(summed_shape, operand.shape)
    shape, own = next(
        (shape, part)
        for shape in (norm.shape, last_shape, summed_shape)
        for part in _parts(shape, operand.size)
        if _runs(shape, part) == runs
    )
    return Map(formula, reshape(norm, shape), reshape(operand, own))
