"""Removes the complex tensors between an RFFT2D and a COMPLEX_ABS, REAL or IMAG, since a delegate has no complex type.

RFFT2D, RESHAPE, COMPLEX_ABS becomes RealSpectrum, RESHAPE: the ops in between only move elements, so they can move the
real results instead.
"""

from collections.abc import Mapping

from ..nodes import Graph, Op, Options, Tensor
from ..ops.spectra import PARTS
from ..specialise import needed_ops

#: Each element of the result is an element of the first input.
_MOVES = ("EXPAND_DIMS", "RESHAPE", "SLICE", "SQUEEZE", "STRIDED_SLICE", "TRANSPOSE")


def make_spectra_real(original: Graph) -> Graph:
    if not any(op.kind == "RFFT2D" for op in original.ops):
        return original
    graph = original.copy()
    maker = {tensor: op for op in graph.ops for tensor in op.outputs}
    ops = []
    for op in graph.ops:
        chain = _chain_to(op, maker) if op.kind in PARTS else []
        ops += _real_ops(graph, chain, op) if chain else [op]
    graph.ops = needed_ops(ops, graph.results)
    return graph


def _chain_to(part: Op, maker: Mapping[Tensor, Op]) -> list[Op]:
    """The RFFT2D behind `part` and the ops between the two, in their order. Empty if they cannot be rewritten."""
    chain, op = [], part
    while op.kind != "RFFT2D":
        source = op.given_inputs[0]
        if source not in maker or source.is_dynamic or maker[source].kind not in (*_MOVES, "RFFT2D"):
            return []
        chain.append(op := maker[source])
    return [] if part.outputs[0].quantization else chain[::-1]


def _real_ops(graph: Graph, chain: list[Op], part: Op) -> list[Op]:
    transform, *moves = chain
    (result,) = part.outputs
    tensors = [*(graph.add_tensor(op.outputs[0], dtype=result.dtype) for op in chain[:-1]), result]
    ops = [Op("RealSpectrum", transform.inputs, [tensors[0]], Options(part=part.kind), index=transform.index)]
    for move, source, target in zip(moves, tensors, tensors[1:], strict=False):
        ops.append(move.rewired([source, *move.inputs[1:]], [target]))
    return ops
