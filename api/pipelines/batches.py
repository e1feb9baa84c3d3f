"""Whether a model that was made for one item gives each item its own result when it is resized to a batch."""

from collections.abc import Callable

import numpy as np

from ..interpreter.graph import Graph, Op, Tensor
from ..interpreter.graph.ops import definition_of
from ..interpreter.graph.ops.elementwise import ELEMENTWISE
from ..interpreter.graph.ops.indexing import gather_axes
from ..interpreter.graph.ops.reduction import reduced_axes
from ..interpreter.graph.ops.reshaping import permutation
from ..interpreter.graph.ops.slicing import strided_spans


def scales_to_batch(one: Graph, many: Graph, batch: int) -> bool:
    """`one` and `many` are a model's graphs for one item and for the batch. An op that no rule covers says no."""
    if [op.kind for op in one.ops] != [op.kind for op in many.ops] or many.counts:
        return False
    pairs = [*zip(one.ops, many.ops, strict=True)]
    made = [pair for a, b in pairs for pair in zip(a.outputs, b.outputs, strict=True)]
    if not all(_gains_batch(*pair, batch) for pair in (*made, *zip(one.outputs, many.outputs, strict=True))):
        return False
    return all(_has_same_constants(a, b) and _RULES.get(b.kind, lambda op: False)(b) for a, b in pairs)


def _gains_batch(one: Tensor, many: Tensor, batch: int) -> bool:
    return not many.is_dynamic and one.shape[:1] == (1,) and many.shape == (batch, *one.shape[1:])


def _has_same_constants(one: Op, many: Op) -> bool:
    """A constant that follows from a shape may differ, as the divisor of a mean does. Sizes and axes are free to."""
    roles = (role for role, _ in definition_of(many).operands.roles(many))
    for role, a, b in zip(roles, one.given_inputs, many.given_inputs, strict=False):
        is_setting = role.types == "index" and not many.kind.startswith(("GATHER", "EMBEDDING"))
        if a.data is None or b.data is None or a.data is b.data or is_setting:
            continue
        if a.shape not in (b.shape, (1, *b.shape[1:])) or not np.array_equal(np.broadcast_to(a.data, b.shape), b.data):
            return False
    return True


def _computed(op: Op) -> list[bool]:
    return [tensor.data is None for tensor in op.given_inputs]


def _reads_only(position: int) -> Callable[[Op], bool]:
    """For an op that works on each item of one input alone, if its other inputs are constants."""
    return lambda op: [i for i, is_computed in enumerate(_computed(op)) if is_computed] == [position]


def _broadcasts_by_item(op: Op) -> bool:
    """Broadcasting would line the batch of an operand with fewer axes up with another axis."""
    return all(tensor.data is not None or len(tensor.shape) == len(op.outputs[0].shape) for tensor in op.given_inputs)


def _along_last_axis(op: Op) -> bool:
    return _reads_only(0)(op) and len(op.given_inputs[0].shape) > 1


def _along_given_axes(op: Op) -> bool:
    x, axes = op.given_inputs
    return axes.data is not None and bool((axes.data % len(x.shape)).all())


def _slices_by_item(op: Op) -> bool:
    return _reads_only(0)(op) and strided_spans(op)[0][0].range == range(op.outputs[0].shape[0])


def _multiplies_by_item(op: Op) -> bool:
    has_matrices = len(op.outputs[0].shape) > 2
    return _broadcasts_by_item(op) and (has_matrices or (_reads_only(0)(op) and not op.options["adj_x"]))


def _gathers_by_item(op: Op) -> bool:
    axis, shared = gather_axes(op)
    return shared > 0 or _computed(op) == ([True, False] if axis else [False, True])


_RULES: dict[str, Callable[[Op], bool]] = {
    **dict.fromkeys(ELEMENTWISE - {"SELECT"}, _broadcasts_by_item),
    **dict.fromkeys(
        (
            "CONV_2D",
            "CONV_3D",
            "DEPTHWISE_CONV_2D",
            "Convolution2DTransposeBias",
            "FULLY_CONNECTED",
            "EMBEDDING_LOOKUP",
        ),
        _reads_only(0),
    ),
    **dict.fromkeys(
        ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH"), _reads_only(0)
    ),
    **dict.fromkeys(
        ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "RESHAPE", "SQUEEZE", "EXPAND_DIMS"), _reads_only(0)
    ),
    # These would change the size of the first axis if they worked along it.
    **dict.fromkeys(("PAD", "PADV2", "MIRROR_PAD", "SLICE", "SPLIT_V", "TILE"), _reads_only(0)),
    **dict.fromkeys(("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION", "TOPK_V2"), _along_last_axis),
    **dict.fromkeys(("ARG_MAX", "ARG_MIN", "CUMSUM", "REVERSE_V2"), _along_given_axes),
    **dict.fromkeys(
        ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL"),
        lambda op: 0 not in reduced_axes(op),
    ),
    **dict.fromkeys(("CONCATENATION", "PACK"), lambda op: op.options["axis"] % len(op.outputs[0].shape) > 0),
    "BATCH_MATMUL": _multiplies_by_item,
    "GATHER": _gathers_by_item,
    "SPLIT": _reads_only(1),
    "STRIDED_SLICE": _slices_by_item,
    "TRANSPOSE": lambda op: permutation(op)[0] == 0,
    "TRANSPOSE_CONV": _reads_only(2),
    "UNPACK": lambda op: op.options["axis"] % len(op.given_inputs[0].shape) > 0,
}
