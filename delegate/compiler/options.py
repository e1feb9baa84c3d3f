"""What the compiler is told besides the ops."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from ...core.limits import DeviceLimits
from ...core.plan import Program
from .devices.costs import Ranking
from .devices.families import Family, family_of

#: Ranks the tilings of a problem.
RankedTilings = Callable[[], Ranking]


def first_tiling(problem: Hashable, label: str, ranked: RankedTilings) -> tuple[int, ...]:
    return ranked()[0]


@dataclass(frozen=True)
class CompileOptions:
    limits: DeviceLimits
    #: Store large weights and activations as float16.
    half: bool = False
    #: The names of the passes, patterns and fusion rules that are switched off.
    disabled: frozenset[str] = frozenset()
    #: Other plans, such as a model's other signatures, may read the same weights, so their layout must not depend on
    #: the tiling.
    shares_weights: bool = False
    #: Shaders that the driver would not compile. Their ops fall back to plainer forms.
    rejected: frozenset[Program] = frozenset()
    #: Picks a tiling for the dispatch with this label. A tuner puts its own choice here.
    choose_tiling: Callable[[Hashable, str, RankedTilings], tuple[int, ...]] = first_tiling
    #: Each buffer of constants also says how it was packed, for a plan file that keeps the weights once.
    keeps_packings: bool = False

    @property
    def family(self) -> Family:
        return family_of(self.limits)


class Unsupported(Exception):
    """The device cannot run an op or a fusion group. The message is the reason."""
