"""An off switch for each optimisation: `GLINFER_DISABLE=winograd,fusion`. docs/performance.md lists them."""

import os

#: Those of the interpreter's graph rewrites. The compiler lists its own.
GRAPH_SWITCHES = frozenset(
    {"transposes", "dilation", "unrolling", "tensor_lists", "bounds", "repeats", "spectra", "packed_weights"}
)
RUNTIME_SWITCHES = frozenset({"context_thread", "dynamic_sizes", "staged_tensors"})


def read_switches() -> frozenset[str]:
    """The names that are off. They are read when a context, a delegate or an interpreter is made, and passed on."""
    return frozenset(os.environ.get("GLINFER_DISABLE", "").replace(",", " ").split())
