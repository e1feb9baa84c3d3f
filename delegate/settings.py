"""What the compiler is told besides the ops."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..core.limits import DeviceLimits
from ..core.plan import Step

Ranked = Callable[[], Sequence[tuple[int, ...]]]

_HALVED_A_UNIT = 4096


class Tuner(Protocol):
    def choose(self, problem: Hashable, label: str, ranked: Ranked) -> tuple[int, ...]:
        """One of the ways to tile `problem`, which `ranked` lists from the most promising, for the step `label`."""

    def train(self, compile_steps: Callable[[], list[Step]]) -> None:
        """Comes before the compilation that counts, and may compile the same ops as often as it likes."""


@dataclass(frozen=True)
class Settings:
    limits: DeviceLimits
    #: Keep large weights and activations in float16.
    half: bool = False
    tuner: Tuner | None = None
    #: Where compiled steps are kept.
    cache_dir: Path | None = None

    def halves(self, elements: int) -> bool:
        """Whether to store so many floats as float16. A small tensor is read no faster, and would lose accuracy."""
        return self.half and elements >= _HALVED_A_UNIT * self.limits.compute_units

    def choose(self, problem: Hashable, label: str, ranked: Ranked) -> tuple[int, ...]:
        return self.tuner.choose(problem, label, ranked) if self.tuner else ranked()[0]


class Unsupported(Exception):
    """The GPU cannot take an op. The message says why."""
