"""Which of a model's subgraphs a delegate for LiteRT may take."""

from collections import Counter

from ...core.errors import GlinferError
from ...interpreter.delegation import SupportCheck
from ...interpreter.graph import ModelFile, printable, reachable_ops
from ...interpreter.partition import make_schedule
from ...interpreter.subgraph import Subgraph


def entries_of(model: ModelFile) -> list[int]:
    """The subgraphs that an application can run. The others are called by ops, and are compiled into their callers."""
    return sorted({0, *(signature.subgraph for signature in model.signatures.values())})


def tied_by_variables(model: ModelFile, taken: set[int]) -> set[int]:
    """Those of `taken` that use resource variables while a subgraph left to LiteRT does too.

    LiteRT and glinfer would each keep a copy of the variables, and neither would see the other's writes.
    """
    users = {
        index
        for index in entries_of(model)
        if model.subgraphs[index].unsupported_reason  # its ops are unknown
        or any(op.kind.endswith("_VARIABLE") for op in reachable_ops(model.subgraphs[index]))
    }
    return users & taken if users - taken else set()


def why_declined(index: int, subgraph: Subgraph, check: SupportCheck) -> str | None:
    """LiteRT's CPU kernels are much faster than NumPy's, so a subgraph is taken only if all of it runs on the GPU."""
    try:
        graph = subgraph.prepare([tensor.shape for tensor in subgraph.graph.inputs], for_delegate=True)
    except GlinferError as error:
        return str(error)
    if graph is None:  # nothing can be checked until the open sizes are given
        return None
    reasons = Counter((printable(op.kind), why) for op, why in make_schedule(index, graph, check).reasons.items())
    listed = "; ".join(f"{count} {kind}: {why}" for (kind, why), count in reasons.items())
    return f"these ops need the CPU: {listed}" if reasons else None
