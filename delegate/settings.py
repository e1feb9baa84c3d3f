"""What the compiler is told besides the ops."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from ..core.limits import DeviceLimits

Choice = TypeVar("Choice", bound=tuple[int, ...])


class Tuner(Protocol):
    def choose(self, problem: Hashable, label: str, ranked: Callable[[], Sequence[Choice]]) -> tuple[int, ...]:
        """One of the ways to tile `problem`, which `ranked` lists from the most promising, for the step `label`."""


@dataclass(frozen=True)
class Settings:
    limits: DeviceLimits
    #: Keep weights and large activations in float16.
    half: bool = False
    tuner: Tuner | None = None

    def choose(self, problem: Hashable, label: str, ranked: Callable[[], Sequence[Choice]]) -> tuple[int, ...]:
        return self.tuner.choose(problem, label, ranked) if self.tuner else ranked()[0]


class Unsupported(Exception):
    """The GPU cannot take an op. The message says why."""
