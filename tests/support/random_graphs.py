"""Seeded random graphs of a dozen float ops, to find what goes wrong only when ops meet."""

import numpy as np

from .cases import Case
from .models import SAME, VALID
from .operands import f, flags, i32, w

_MOST_VALUES = 20_000


def random_case(seed, steps=12):
    """A case for `check`. Every op in it is one that a delegate should take."""
    return Case(f"random graph {seed}", lambda m: _Grower(m, np.random.default_rng(seed)).grow(steps), scale=1)


class _Grower:
    """Each move adds an op or a few to a tensor of rank 4, and gives another. Values stay near 1 and well behaved."""

    def __init__(self, m, rng):
        self.m, self.rng = m, rng
        self.made = []

    def grow(self, steps):
        moves = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        self.made = [self.m.add(f(self.pick(1, 1, 2), self.size(3, 12), self.size(3, 12), self.channels()))]
        while len(self.made) <= steps:
            x = self.made[-1] if self.rng.random() < 0.75 else self.pick(*self.made)
            y = self.pick(*moves)(x)
            self.made.append(y if y.size <= _MOST_VALUES else self.m.op("MEAN", y, [1, 2], keep_dims=True))
        read = {tensor for op in self.m.graph.ops for tensor in op.inputs}
        return [y for y in self.made[1:] if y not in read or self.rng.random() < 0.1]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def size(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def channels(self):
        return self.pick(1, 2, 3, 4, 8, 13, 24)

    def activation(self):
        return self.pick("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")

    def filters(self, *shape, terms):
        return w(*shape).within(-((3 / terms) ** 0.5), (3 / terms) ** 0.5)

    def window(self, x):
        """A window's size, and options for it that leave some output."""
        size = self.size(1, 3), self.size(1, 3)
        fits = size[0] <= x.shape[1] and size[1] <= x.shape[2]
        padding = self.pick(SAME, VALID) if fits else SAME
        return size, {"stride": self.pick(1, 1, 2), "padding": padding, "activation": self.activation()}

    def partner(self, x):
        """An earlier tensor, a new input or a constant that broadcasts to x."""
        shape = [size if self.rng.random() < 0.6 else 1 for size in x.shape][self.size(0, 4) :]
        fitting = [y for y in self.made if all(a in (1, b) for a, b in zip(y.shape, x.shape, strict=True))]
        return self.pick(self.pick(x, *fitting), self.pick(x, *fitting), f(*shape), w(*shape))

    def add_convolution(self, x):
        (size, options), channels = self.window(x), self.channels()
        filters = self.filters(channels, *size, x.shape[3], terms=size[0] * size[1] * x.shape[3])
        return self.m.op("CONV_2D", x, filters, w(channels), **options)

    def add_depthwise(self, x):
        (size, options), channels = self.window(x), x.shape[3] * self.pick(1, 1, 2)
        filters = self.filters(1, *size, channels, terms=size[0] * size[1])
        return self.m.op("DEPTHWISE_CONV_2D", x, filters, w(channels), **options)

    def add_transposed_convolution(self, x):
        shape, size = [x.shape[0], 2 * x.shape[1], 2 * x.shape[2], self.channels()], self.size(2, 3)
        filters = self.filters(shape[3], size, size, x.shape[3], terms=2 * x.shape[3])
        return self.m.op("TRANSPOSE_CONV", shape, filters, x, w(shape[3]), stride=2)

    def add_residual_block(self, x):
        filters = self.filters(x.shape[3], 1, 1, x.shape[3], terms=x.shape[3])
        y = self.m.op("CONV_2D", x, filters, w(x.shape[3]), activation=self.activation())
        return self.m.op("ADD", *self.pick((x, y), (y, x)), activation=self.activation())

    def add_fully_connected(self, x):
        units = self.channels()
        filters = self.filters(units, x.shape[3], terms=x.shape[3])
        return self.m.op("FULLY_CONNECTED", x, filters, w(units), keep_num_dims=True)

    def add_pool(self, x):
        size, options = self.window(x)
        return self.m.op(self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), x, window=size, **options)

    def add_resize(self, x):
        kind, size = self.pick("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), [self.size(1, 12), self.size(1, 12)]
        return self.m.op(kind, x, size, **self.pick({}, {"align_corners": True}, {"half_pixel_centers": True}))

    def add_unary(self, x):
        return self.m.op(self.pick("ABS", "NEG", "RELU", "TANH", "LOGISTIC", "HARD_SWISH", "SIN", "SOFTMAX"), x)

    def add_binary(self, x):
        pair = x, self.partner(x)
        return self.m.op(self.pick("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM"), *self.pick(pair, pair[::-1]))

    def add_bounds(self, x):
        """Single numbers become literals, which a driver's compiler folds."""
        for _ in range(self.size(1, 3)):
            kind = self.pick("MAXIMUM", "MINIMUM", "MAXIMUM", "MINIMUM", "ADD", "MUL")
            x = self.m.op(kind, x, self.pick(-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0))
        return x

    def add_prelu(self, x):
        return self.m.op("PRELU", x, w(1, 1, x.shape[3]))

    def add_reduction(self, x):
        axes = self.rng.choice(4, self.size(1, 2), replace=False).tolist()
        kind, keep = self.pick("MEAN", "REDUCE_MAX", "REDUCE_MIN"), self.pick(True, False)
        y = self.m.op(kind, x, axes, keep_dims=keep)
        return y if keep else self.m.op("RESHAPE", y, [1] * len(axes) + list(y.shape))

    def add_pad(self, x):
        kind = self.pick("PAD", "PAD", "MIRROR_PAD")
        amounts = [[self.size(0, min(2, size - (kind != "PAD"))) for _ in "ab"] for size in x.shape]
        amounts[0] = amounts[self.pick(0, 3)] = [0, 0]
        return self.m.op(kind, x, amounts)

    def add_slice(self, x):
        begin = [self.size(0, size // 3) for size in x.shape]
        if self.pick(True, False):
            return self.m.op("SLICE", x, begin, [self.pick(-1, 1 + size // 2) if size > 2 else -1 for size in x.shape])
        return self.m.op("STRIDED_SLICE", x, begin, [0] * 4, [self.pick(1, 1, 2, -1) for _ in begin], end_mask=0b1111)

    def add_concatenation(self, x):
        axis = self.pick(1, 2, 3, 3)
        fitting = [y for y in self.made if np.array_equal(np.delete(y.shape, axis), np.delete(x.shape, axis))]
        parts = [x, *(self.pick(w(*x.shape), *fitting) for _ in range(self.size(1, 2)))]
        return self.m.op("CONCATENATION", *self.pick(parts, parts[::-1]), axis=axis)

    def add_split(self, x):
        axis = int(np.argmax(x.shape))
        if x.shape[axis] % 2:
            return self.m.op("REVERSE_V2", x, [axis])
        return self.m.op("SUB", *self.m.op("SPLIT", axis, x, num_splits=2))

    def add_select(self, x):
        return self.m.op("SELECT_V2", flags(*x.shape[self.size(0, 3) :]), x, self.partner(x))

    def add_gather(self, x):
        axis = self.size(0, 3)
        indices = i32(self.size(1, 5)).within(0, x.shape[axis] - 1)
        return self.m.op("GATHER", x, self.pick(indices, indices.const), axis=axis)

    def add_running_mean(self, x):
        axis, options = self.size(0, 3), {"exclusive": self.pick(True, False), "reverse": self.pick(True, False)}
        return self.m.op("MUL", self.m.op("CUMSUM", x, axis, **options), 1 / x.shape[axis])

    def add_rearrangement(self, x):
        if x.shape[3] % 4 == 0:
            return self.m.op("DEPTH_TO_SPACE", x, block_size=2)
        if x.shape[1] % 2 == x.shape[2] % 2 == 0:
            return self.m.op("SPACE_TO_DEPTH", x, block_size=2)
        return self.m.op("TILE", x, [1, self.size(1, 2), 1, self.size(1, 3)])

    def add_attention(self, x):
        scores = self.m.op("MUL", self.m.op("BATCH_MATMUL", x, x, adj_y=True), 1 / x.shape[3])
        return self.m.op("BATCH_MATMUL", self.m.op("SOFTMAX", scores), x)

    def add_reshape(self, x):
        return self.m.op("RESHAPE", x, self.rng.permutation(x.shape).tolist())

    def add_transpose(self, x):
        return self.m.op("TRANSPOSE", x, self.pick([0, 3, 1, 2], [0, 2, 3, 1], self.rng.permutation(4).tolist()))

    def add_channels_first_block(self, x):
        y = self.m.op("TRANSPOSE", x, [0, 3, 1, 2])
        for _ in range(self.size(1, 3)):
            moves = self.add_binary, self.add_concatenation, self.add_pad, self.add_reduction, self.add_slice
            y = self.pick(self.add_unary, self.add_split, *moves)(y)
        return self.m.op("TRANSPOSE", y, [0, 2, 3, 1])
