"""What the compiler assumes about each family of GPU, beyond its `DeviceLimits`.

The desktop's rates are fitted to timings. No other GPU has been timed, so the others' follow from the throughputs that
their vendors state, and their bounds from the registers that Mesa's compilers need (`python -m benchmarks.mobile`).
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.limits import DeviceLimits
from .costs import Rates
from .rates import RATES

#: A warp that runs alone takes about this many times as long as its work.
_WAIT = 4
#: What is left of an Adreno's 192 registers beside a thread's coordinates.
_REGISTERS_FOR_LOADS = 172


class Family(NamedTuple):
    #: For each kernel that has tilings.
    rates: Mapping[str, Rates]
    #: Whether shared memory is on the chip. On Mali and VideoCore it is ordinary cached memory, so that staging data in
    #: it only adds copies.
    has_fast_shared_memory: bool
    #: Whether registers and memory bandwidth are scarce, and launches are not what takes the time. Kernels then keep
    #: few loads in flight, and every tensor is stored as narrow as it may be.
    is_mobile: bool = True
    #: A bound on `DeviceLimits.registers`.
    most_registers: int = 1 << 10
    #: VideoCore's compiler needs this many more for a register tile than Mali's.
    reserved_registers: int = 0
    #: The most rows that a thread reads for a strip of a window. With more than eight, VideoCore's compiler may spill.
    most_strip_rows: int = 1 << 10
    #: The instructions that widen one float16. Mesa takes a dozen on Adreno, where it uses integer arithmetic for that.
    widening: int = 1

    @property
    def unfused(self) -> frozenset[str]:
        """The fusion rules that do not pay. A fused window is computed more than once, and with no strips."""
        return frozenset({"windows_before", "windows_after", "winograd_pools"} if self.is_mobile else ())


def _rates(product: float, line: float, shared: float, barrier: float) -> dict[str, Rates]:
    """From the nanoseconds that a compute unit takes for 32 threads.

    Those are for a 4×4 multiplication each, for one cache line of a load or store, for an access to shared memory
    each, and for a barrier. A load's address takes about a quarter of the arithmetic of that multiplication.
    """
    address = product / 4
    costs = {
        "conv": {
            "start": 4 * product,
            "products": product,
            **dict.fromkeys(("weights", "inputs", "window_loads", "finish_loads", "epilogue_loads"), address + line),
            **dict.fromkeys(("weight_lines", "input_lines", "result_lines"), line),
            **dict.fromkeys(("shared_inputs", "shared_weights", "partial_sums", "gathered"), shared),
            **dict.fromkeys(("tap_inputs", "finished", "epilogue_results"), product),
            "barriers": 2 * barrier,
        },
        "dense": {
            "start": 4 * product,
            "products": product,
            **dict.fromkeys(("weights", "inputs", "loop_steps"), address),
            **dict.fromkeys(("weight_lines", "input_lines", "result_lines"), line),
            **dict.fromkeys(("shared_reads", "shared_writes", "partial_sums", "gathered", "norm_merges"), shared),
            **dict.fromkeys(("widened", "finished", "norm_loads"), product),
            "barriers": 2 * barrier,
        },
        "attention": {
            "start": 4 * product,
            **dict.fromkeys(("products", "scores", "rescaled", "maxima", "finished"), product),
            **dict.fromkeys(("staged", "own_values", "operand_loads"), address + 4 * line),
            **dict.fromkeys(("score_reads", "sum_reads", "merged_totals", "gathered"), shared),
            "barriers": 4 * barrier,
        },
    }
    # Each is paid for every warp of the busiest unit, and again for each round of work groups, which is a wait that
    # only more threads can hide.
    rates: dict[str, Rates] = {
        kernel: {name: (cost, 0, _WAIT * cost, 0) for name, cost in counts.items()} for kernel, counts in costs.items()
    }
    return {**rates, "winograd": RATES["winograd"]}


_FAMILIES = {
    "desktop": Family(RATES, has_fast_shared_memory=True, is_mobile=False),
    # A subslice of an Iris Xe or a work group processor of RDNA does 128 FMAs a cycle, and moves 64 bytes from its
    # cache or 128 from shared memory, at about 1.3 GHz. Intel's threads have 128 registers at their narrowest.
    "integrated": Family(
        _rates(product=3, line=1.5, shared=3, barrier=20),
        has_fast_shared_memory=True,
        is_mobile=False,
        most_registers=128,
    ),
    # A G57's core does 32 FMAs a cycle, and moves one 64-byte line a cycle, at about 0.8 GHz.
    "mali": Family(_rates(product=20, line=2.5, shared=10, barrier=40), has_fast_shared_memory=False),
    # Adreno has 32 KiB of local memory on the chip, and its buffers' loads are slow beside that.
    "adreno": Family(_rates(product=24, line=8, shared=6, barrier=30), has_fast_shared_memory=True, widening=12),
    # A Pi 4's eight QPUs do 32 multiplications and 32 additions a cycle at 0.5 GHz, and load through two texture units.
    "videocore": Family(
        _rates(product=32, line=16, shared=64, barrier=200),
        has_fast_shared_memory=False,
        reserved_registers=4,
        most_strip_rows=8,
    ),
}
# It has the costs of the commonest family, and the registers of the smallest.
_FAMILIES["portable"] = _FAMILIES["mali"]._replace(most_registers=56, reserved_registers=4, most_strip_rows=8)


def family_of(limits: DeviceLimits) -> Family:
    return _FAMILIES[limits.family]


def register_budget(limits: DeviceLimits) -> int:
    return min(limits.registers, family_of(limits).most_registers)


def most_loads_beside(sums: Any) -> Any:
    """The slices that a phone's thread may load in one run of straight code, while it keeps so many slices of sums.

    On the Adreno 630, Mesa loads each float of a slice by itself, and first computes two registers of address for each.
    """
    return (_REGISTERS_FOR_LOADS - 4 * sums) // 8


def within_registers(estimates: Array, allowed: Array, limits: DeviceLimits) -> Array:
    """Narrows the allowed tilings to those that would not spill, or else to those that need the fewest registers."""
    return np.asarray(allowed & (estimates <= max(register_budget(limits), estimates[allowed].min(initial=1 << 30))))
