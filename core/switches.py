"""An off switch for each optimisation: `GLINFER_DISABLE=winograd,fusion`. docs/performance.md lists them."""

import os

#: Those of the interpreter's graph rewrites. The compiler lists its own.
GRAPH_SWITCHES = frozenset(
    {"transposes", "dilation", "unrolling", "tensor_lists", "bounds", "spectra", "packed_weights"}
)
RUNTIME_SWITCHES = frozenset({"context_thread", "dynamic_sizes", "staged_tensors"})


def disabled() -> frozenset[str]:
    return frozenset(os.environ.get("GLINFER_DISABLE", "").replace(",", " ").split())


def enabled(name: str) -> bool:
    return name not in disabled()
