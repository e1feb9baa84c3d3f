"""A model in memory, the definitions of its ops with their NumPy kernels, and the passes that rewrite it."""

from .nodes import (
    ACTIVATIONS,
    CLAMPS,
    CarriedState,
    Graph,
    ModelFile,
    Op,
    Options,
    Shape,
    Signature,
    Tensor,
    Variable,
    printable,
    reachable_ops,
)

__all__ = [
    "ACTIVATIONS",
    "CLAMPS",
    "CarriedState",
    "Graph",
    "ModelFile",
    "Op",
    "Options",
    "Shape",
    "Signature",
    "Tensor",
    "Variable",
    "printable",
    "reachable_ops",
]
