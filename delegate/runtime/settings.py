"""A delegate's settings, and what the environment's variables add to them for the compiler."""

import sys
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ...core.debug import debug_words
from ...core.errors import ArgumentError
from ...core.limits import DeviceLimits
from ...core.plan import Program, Step
from ...core.switches import GRAPH_SWITCHES, RUNTIME_SWITCHES, read_switches
from ..compiler.ir.module import Module
from ..compiler.ir.printing import format_module
from ..compiler.options import CompileOptions, RankedTilings, first_tiling
from ..compiler.passes import PASSES, SWITCHES

_STAGES = ("lowering", *(entry.name for entry in PASSES))


class Tuner(Protocol):
    def choose(self, problem: Hashable, label: str, ranked: RankedTilings) -> tuple[int, ...]:
        """One of the ways to tile `problem`, for the dispatch with this label."""

    def train(self, compile_steps: Callable[[], list[Step]]) -> None:
        """Comes before the compilation that counts, and may compile the same ops as often as it likes."""


@dataclass(frozen=True)
class Settings:
    limits: DeviceLimits
    half: bool = False
    tuner: Tuner | None = None
    #: Where compiled plans and program binaries are kept.
    cache_dir: Path | None = None
    shares_weights: bool = False
    rejected: frozenset[Program] = frozenset()
    keeps_packings: bool = False
    #: The switches that are off.
    disabled: frozenset[str] = field(default_factory=lambda: _known_switches())

    @property
    def has_open_sizes(self) -> bool:
        """A tuner wants the fastest shaders for each size."""
        return not self.tuner and "dynamic_sizes" not in self.disabled

    def compile_options(self, *, tuned: bool = True) -> CompileOptions:
        choose = self.tuner.choose if self.tuner and tuned else first_tiling
        return CompileOptions(
            self.limits, self.half, self.disabled, self.shares_weights, self.rejected, choose, self.keeps_packings
        )


def is_half(precision: object) -> bool:
    if precision not in ("float32", "float16"):
        raise ArgumentError(f"expected precision to be 'float32' or 'float16', but got {precision!r}")
    return precision == "float16"


def _known_switches() -> frozenset[str]:
    off, known = read_switches(), GRAPH_SWITCHES | SWITCHES | RUNTIME_SWITCHES
    if unknown := off - known:
        warnings.warn(
            f"expected GLINFER_DISABLE to name some of {', '.join(sorted(known))}, but got {sorted(unknown)}, "
            "which is ignored",
            stacklevel=1,
        )
    return off & known


def stages_to_print() -> list[str]:
    words = debug_words()
    if unknown := words - {"0", "1", "2", "passes", *_STAGES}:
        raise ArgumentError(
            f"expected GLINFER_DEBUG to name some of 1, 2, passes, {', '.join(_STAGES)}, but got {sorted(unknown)}"
        )
    return [stage for stage in _STAGES if words & {stage, "passes"}]


def print_if_asked(stage: str, module: Module) -> None:
    if stage in stages_to_print():
        print(f"glinfer: after {stage}\n{format_module(module)}", file=sys.stderr)
