"""Saves a function for pictures of any size.

It is traced with sizes that carry formulas. Python code can still take a size for a plain number, as in `h / 2` or
`np.arange(h)`. So the function is compiled at a usual, a small and a large size, and the three plans have to be the
same. The small and the large size are then the ends of the range that the plan takes.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..core.errors import ArgumentError, GlinferError, OpError
from ..core.plan import AT_LINE, Buffer, OpenPicture, Plan, Step
from ..core.plan_format import to_bytes
from ..core.size_formulas import LEAST_SIDE, MOST_SIDE, Operator, side
from ..core.sizes import symbol
from ..delegate.runtime.settings import Settings

#: The height and the width of each picture.
Sizes = Sequence[tuple[int, int]]
_Compile = Callable[[Settings], Plan]

#: The size that tilings are chosen for, and the primes that stand for any height and width.
_NOMINAL, _GENERIC = (1080, 1920), (1151, 1667)
#: No function is likely to name this size itself.
_USUAL = 744, 1336
#: The shortest and the longest sides that are tried, in turn.
_LEAST, _MOST = (LEAST_SIDE, 16, 64, 256), (MOST_SIDE, 4096, 2048)


class AnySize:
    def __init__(self, trace: Callable[[Sizes, Settings], _Compile], count: int, settings: Settings) -> None:
        """`count` pictures have no size of their own. Those that the function combines pixel by pixel get one size."""
        self._trace, self._settings = trace, _unbounded(settings)
        self._numbers = [*range(count)]
        try:
            self._usual = self._traced(*_USUAL)
        except GlinferError:
            self._numbers = [0] * count
            self._usual = self._traced_alike(count)
        reference = self._usual(self._settings)
        self._least, self._small = self._first_alike(reference, [(side, side + 1, side) for side in _LEAST])
        self._most, self._large = self._first_alike(reference, [(side, side, side - 1) for side in _MOST])

    def compile_for(self, settings: Settings) -> Plan:
        plan, *others = (each(_unbounded(settings)) for each in (self._usual, self._small, self._large))
        for other in others:
            _check_alike(plan, other)
        plan.pictures = [OpenPicture(each.slot, self._least, self._most) for each in plan.pictures]
        return plan

    def _traced(self, height: int, width: int) -> _Compile:
        """Further pictures are a little nearer to the usual size, so that no two are alike by chance."""

        def size(operator: Operator, axis: int, real: int, number: int) -> int:
            real += 2 * number * (1 if real < _USUAL[0] else -1)
            return symbol(real, _NOMINAL[axis], _GENERIC[axis] + 2 * number, side(operator, number))

        sizes = [(size(Operator.HEIGHT, 0, height, n), size(Operator.WIDTH, 1, width, n)) for n in self._numbers]
        return self._trace(sizes, self._settings)

    def _traced_alike(self, count: int) -> _Compile:
        try:
            return self._traced(*_USUAL)
        except OpError as error:  # as when an axis that follows the picture meets one of a NumPy table
            self._trace([_USUAL] * count, self._settings)
            raise _refusal("") from error

    def _first_alike(self, reference: Plan, candidates: list[tuple[int, int, int]]) -> tuple[int, _Compile]:
        """Each candidate is an end of the range, and the height and the width to try it with."""

        def tried(end: int, height: int, width: int) -> tuple[int, _Compile]:
            compile_for = self._traced(height, width)
            _check_alike(reference, compile_for(self._settings))
            return end, compile_for

        for candidate in candidates[:-1]:
            with contextlib.suppress(GlinferError, AssertionError, ArithmeticError, LookupError, ValueError):
                return tried(*candidate)
        return tried(*candidates[-1])


def _unbounded(settings: Settings) -> Settings:
    """No tensor is bound in parts. The executor checks each against the device's own limit, at each size."""
    return replace(settings, limits=replace(settings.limits, max_block_bytes=1 << 40), cache_dir=None)


def _check_alike(plan: Plan, other: Plan) -> None:
    """The name of a buffer of constants is a digest, so their data need not be compared."""
    if to_bytes(plan, with_data=False) == to_bytes(other, with_data=False):
        return
    pairs = zip(plan.steps, other.steps, strict=False)
    differing = (
        a for a, b in pairs if to_bytes(_alone(plan, a), with_data=False) != to_bytes(_alone(other, b), with_data=False)
    )
    line = next((step.label.partition(AT_LINE)[2] for step in differing if AT_LINE in step.label), "")
    raise _refusal(line and f" near {line}")


def _refusal(where: str) -> ArgumentError:
    return ArgumentError(
        f"expected a function that works alike for pictures of any size, but it depends on their size{where}: "
        "use a shape only in + - * // for other shapes, and vision.size_of(picture) for coordinates; "
        "or give glinfer.Picture a size"
    )


def _alone(plan: Plan, step: Step) -> Plan:
    """Without the arena's size, which all the steps share."""
    weights = tuple(part for part in step.ranges if isinstance(part.owner, Buffer) and part.owner.is_constant)
    return Plan(plan.slots, steps=[replace(step, ranges=weights, indirect=None)])
