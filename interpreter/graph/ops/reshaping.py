"""Ops that rearrange one tensor: new shapes, other orders of axes, repeats, and moves between space and depth."""

import math

import numpy as np

from ....core.arrays import Array
from ..nodes import Op, Shape, Tensor
from .registry import define
from .rules import axis_of, broadcast, expect, expect_shape, ints, same_shape


def _reshape_shape(op: Op, x: Tensor, shape: Tensor | None) -> Shape:
    if shape and len(shape.shape) == 1:
        wanted = ints(shape)
    else:
        wanted = op.options["new_shape"] or ()
        wanted = () if wanted == (0,) else wanted  # how early converters wrote a scalar
    known = math.prod(size for size in wanted if size != -1)
    sizes = tuple(size if size != -1 else x.size // known if known else _open_size(x, wanted) for size in wanted)
    expect(wanted.count(-1) <= 1 and math.prod(sizes) == x.size, f"a shape for {list(x.shape)}", wanted)
    return sizes


def _open_size(x: Tensor, wanted: Shape) -> int:
    """What -1 stands for beside a 0: TFLite leaves empty axes out of the count."""
    return math.prod(size for size in x.shape if size) // math.prod(size for size in wanted if size > 0)


def _squeeze_shape(op: Op, x: Tensor) -> Shape:
    ones = {axis for axis, size in enumerate(x.shape) if size == 1}
    axes = {axis_of(axis, len(x.shape)) for axis in op.options["squeeze_dims"] or ones}
    expect(axes <= ones, f"size 1 on axes {sorted(axes)}", x.shape)
    return tuple(size for axis, size in enumerate(x.shape) if axis not in axes)


def _expand_shape(op: Op, x: Tensor, axis: Tensor) -> Shape:
    at = axis_of(ints(axis, 1)[0], len(x.shape) + 1)
    return (*x.shape[:at], 1, *x.shape[at:])


@define("RESHAPE", "any index? -> any", _reshape_shape, stored=True)
@define("SQUEEZE", "any -> any", _squeeze_shape, stored=True)
@define("EXPAND_DIMS", "any index -> any", _expand_shape, stored=True)
@define("DENSIFY", "any -> any", same_shape, stored=True)  # the reader has done the work
def reshape(op: Op, x: Array, *_: Array | None) -> Array:
    return x.reshape(op.outputs[0].shape)


def _bitcast_shape(op: Op, x: Tensor) -> Shape:
    before, after = x.dtype.itemsize, op.outputs[0].dtype.itemsize
    if before >= after:
        return x.shape if before == after else (*x.shape, before // after)
    expect(x.shape[-1:] == (after // before,), f"a last axis of {after // before}", x.shape)
    return x.shape[:-1]


@define("BITCAST", "plain -> plain", _bitcast_shape, stored=True)
def bitcast(op: Op, x: Array) -> Array:
    return x.flatten().view(op.outputs[0].dtype).reshape(op.outputs[0].shape)


def permutation(op: Op) -> Shape:
    """The order of a TRANSPOSE, with no negative axes."""
    x, order = op.given_inputs
    rank = len(x.shape)
    axes = tuple(axis_of(axis, rank) for axis in ints(order, rank))
    expect(len(set(axes)) == rank, "each axis once", axes)
    return axes


@define("TRANSPOSE", "any index:1 -> any", lambda op, x, _: tuple(x.shape[a] for a in permutation(op)), stored=True)
def transpose(op: Op, x: Array, order: Array) -> Array:
    return x.transpose(order).copy()


def _reverse_shape(op: Op, x: Tensor, axes: Tensor) -> Shape:
    listed = [axis_of(axis, len(x.shape)) for axis in ints(axes)]
    expect(len(set(listed)) == len(listed), "each axis at most once", listed)
    return x.shape


@define("REVERSE_V2", "any index -> any", _reverse_shape, stored=True)
def reverse(op: Op, x: Array, axes: Array) -> Array:
    return np.flip(x, tuple(axes.reshape(-1).tolist()))


def _reverse_sequence_shape(op: Op, x: Tensor, lengths: Tensor) -> Shape:
    axes = op.options["batch_dim"], op.options["seq_dim"]
    expect(0 <= min(axes) < max(axes) < len(x.shape), f"two different axes of {list(x.shape)}", axes)
    expect_shape(lengths, x.shape[axes[0]])
    return x.shape


@define("REVERSE_SEQUENCE", "any index:1 -> any", _reverse_sequence_shape, stored=True)
def reverse_sequence(op: Op, x: Array, lengths: Array) -> Array:
    axes = op.options["batch_dim"], op.options["seq_dim"]
    rows = np.moveaxis(x, axes, (0, 1))
    steps, ends = np.arange(rows.shape[1]), lengths.astype(np.int64)[:, None]
    expect(((ends >= 0) & (ends <= steps.size)).all(), f"lengths from 0 to {steps.size}", lengths)
    sources = np.where(steps < ends, ends - 1 - steps, steps)
    return np.moveaxis(rows[np.arange(len(rows))[:, None], sources], (0, 1), axes)


def _tile_shape(op: Op, x: Tensor, repeats: Tensor) -> Shape:
    expect(min(counts := ints(repeats, len(x.shape)), default=0) >= 0, "repeats of 0 or more", counts)
    return tuple(size * count for size, count in zip(x.shape, counts, strict=True))


@define("TILE", "any index -> any", _tile_shape, stored=True)
def tile(op: Op, x: Array, repeats: Array) -> Array:
    return np.tile(x, repeats.reshape(-1).tolist())


def _broadcast_to_shape(op: Op, x: Tensor, shape: Tensor) -> Shape:
    wanted = ints(shape)
    expect(broadcast([x.shape, wanted]) == wanted, f"a shape that {list(x.shape)} broadcasts to", wanted)
    return wanted


@define("BROADCAST_TO", "any index:1 -> any", _broadcast_to_shape, stored=True)
def broadcast_to(op: Op, x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, op.outputs[0].shape)


def _depth_to_space_shape(op: Op, x: Tensor) -> Shape:
    (batch, height, width, channels), block = x.shape, op.options["block_size"]
    expect(block > 0 and channels % block**2 == 0, f"a block size whose square divides {channels}", block)
    return (batch, height * block, width * block, channels // block**2)


@define("DEPTH_TO_SPACE", "any:4 -> any", _depth_to_space_shape, stored=True)
def depth_to_space(op: Op, x: Array) -> Array:
    block, shape = op.options["block_size"], op.outputs[0].shape
    return x.reshape(*x.shape[:3], block, block, shape[3]).swapaxes(2, 3).reshape(shape)


def _space_to_depth_shape(op: Op, x: Tensor) -> Shape:
    (batch, height, width, channels), block = x.shape, op.options["block_size"]
    expect(block > 0 and height % block == width % block == 0, f"a block size that divides {height} and {width}", block)
    return (batch, height // block, width // block, channels * block**2)


@define("SPACE_TO_DEPTH", "any:4 -> any", _space_to_depth_shape, stored=True)
def space_to_depth(op: Op, x: Array) -> Array:
    block, shape = op.options["block_size"], op.outputs[0].shape
    return x.reshape(*shape[:2], block, shape[2], block, x.shape[3]).swapaxes(2, 3).reshape(shape)
