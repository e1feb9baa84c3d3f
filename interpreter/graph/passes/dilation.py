"""Turns SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND back into the dilated convolution they spell."""

from collections import Counter

import numpy as np

from ..nodes import Graph, Op, Options
from ..ops import infer_shapes
from ..specialise import needed_ops
from ..windows import SAME, VALID, slide
from .building import int_constant


def restore_dilations(original: Graph) -> Graph:
    if not any(op.kind == "BATCH_TO_SPACE_ND" for op in original.ops):
        return original
    graph = original.copy()
    uses = Counter([tensor for op in graph.ops for tensor in op.given_inputs] + graph.results)
    private_maker = {tensor: op for op in graph.ops for tensor in op.outputs if uses[tensor] == 1}
    maker = {tensor: op for op in graph.ops for tensor in op.outputs}
    ops = []
    for op in graph.ops:
        convolution = private_maker.get(op.given_inputs[0]) if op.kind == "BATCH_TO_SPACE_ND" else None
        scatter = maker.get(convolution.given_inputs[0]) if convolution and convolution.given_inputs else None
        ops += (scatter and convolution and _dilated(graph, scatter, convolution, op)) or [op]
    graph.ops = needed_ops(ops, graph.results)
    return graph


def _dilated(graph: Graph, scatter: Op, convolution: Op, collect: Op) -> list[Op] | None:
    if scatter.kind != "SPACE_TO_BATCH_ND" or convolution.kind not in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        return None
    options = convolution.options
    steps = [options.get(name, 1) for name in ("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor")]
    if steps != [1] * 4 or options["padding"] != VALID or not (_only_moves(scatter) and _only_moves(collect)):
        return None
    (block, pads), (other_block, crops) = (
        [np.asarray(t.data) for t in op.given_inputs[1:]] for op in (scatter, collect)
    )
    margins = pads - crops  # the padding beyond this only fed outputs that are cropped
    if (block != other_block).any() or (margins < 0).any():
        return None

    x, weights = scatter.given_inputs[0], convolution.given_inputs[1]
    windows = [slide(x.shape[i + 1], weights.shape[i + 1], 1, int(block[i]), SAME) for i in range(2)]
    is_same = margins.tolist() == [[window.pad, window.span - 1 - window.pad] for window in windows]
    ops = []
    if margins.any() and not is_same:
        amounts = int_constant(graph, np.pad(margins, [(1, 1), (0, 0)]))
        ops.append(Op("PAD", [x, amounts], [graph.add_tensor(x, data=None)], index=scatter.index))
        x = ops[0].outputs[0]
    ops.append(convolution.rewired([x, *convolution.inputs[1:]], collect.outputs))
    dilations = {"dilation_h_factor": int(block[0]), "dilation_w_factor": int(block[1])}
    ops[-1].options = Options(options, padding=SAME if is_same else VALID, **dilations)
    for op in ops:
        infer_shapes(op)
    return ops


def _only_moves(op: Op) -> bool:
    x, y = op.given_inputs[0], op.outputs[0]
    return not y.is_dynamic and x.quantization == y.quantization
