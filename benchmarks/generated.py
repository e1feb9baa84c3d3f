"""Models of random layer shapes, on which the cost model is fitted. No published model is among them."""

import numpy as np

from glinfer.interpreter.graph import Tensor
from tests.support.operands import f

from .models import Layers, transformer

_SIDES = 6, 7, 8, 10, 12, 14, 16, 17, 20, 24, 26, 28, 32, 33, 40, 48, 52, 56, 64, 65, 80, 96, 112, 128, 160, 192, 256
_CHANNELS = 8, 12, 16, 24, 32, 40, 48, 64, 80, 96, 112, 128, 160, 192, 256, 320, 384, 512
#: Each block comes this many times, so that one compilation tries several tilings of it.
_REPEATS = 6
#: Of a 1×1 convolution that keeps the channels. A poor tiling of a larger block would take long to time.
_MOST_PRODUCTS = 3e8


def random_transformer(rng: np.random.Generator, is_large: bool) -> bytes:
    lengths = [577, 1024, 1500, 4096] if is_large else [1, 1, 1, 4, 16, 49, 64, 77, 128, 197, 256, 384]
    tokens = int(rng.choice(lengths))
    width = int(rng.choice([w for w in (64, 128, 192, 256, 320, 384, 512, 576, 768) if tokens * w < 1e6]))
    depth = int(rng.choice([32, 64, 64, 128 if width % 128 == 0 else 64]))
    keys = tokens if 49 <= tokens <= 1500 and rng.random() < 0.8 else int(rng.choice([77, 256, 512, 1024]))
    return transformer(tokens, width, depth, keys, 32 if is_large else int(rng.choice([32, 32, 8, 4])), _REPEATS)


def random_cnn(rng: np.random.Generator, is_large: bool) -> bytes:
    """One kind of block on an image of one size. A large one has a batch, or the size of a video frame."""
    m = Layers()
    least, most = (4e5, 8e6) if is_large else (4e3, 4e5)
    while True:
        side, channels = int(rng.choice(_SIDES)), int(rng.choice(_CHANNELS))
        batch, height, width = 1, side, side * int(rng.choice([3, 3, 4])) // 3
        if is_large and rng.random() < 0.5:
            batch = int(rng.choice([4, 8, 16, 32]))
        elif is_large:
            height, width = 3 * height, 4 * width
        size = batch * height * width * channels
        if least <= size <= min(most, _MOST_PRODUCTS / channels) and (side > 40 or channels >= 24):
            break
    image = m.add(f(batch, height, width, 3))
    block = _BLOCKS[rng.integers(len(_BLOCKS))]
    choices = int(rng.choice([1, 1, 2])), int(rng.choice([3, 3, 5])), int(rng.choice([1, 2, 3, 4, 6]))
    x = m.conv(image, channels)
    # A model's outputs are stored a float at a time, which would not be typical of its layers.
    return m.build(*(m.op("MEAN", block(m, image, x, *choices), [1, 2]) for _ in range(_REPEATS)))


def random_chains(rng: np.random.Generator, is_large: bool) -> bytes:
    """Blocks one after another, as in a small network. A large one has a batch."""
    m, side, kind = Layers(), int(rng.choice(_SIDES)), _CHAINED_BLOCKS[rng.integers(len(_CHAINED_BLOCKS))]
    m.bits = int(rng.choice([32, 32, 16, 16, 8]))
    image = m.add(f(int(rng.choice([2, 8])) if is_large and side < 60 else 1, side, side, 3))
    widths = [count for count in _CHANNELS if count * side <= 3200 and (count <= 128 or kind is not _inverted_residual)]
    x = m.conv(image, int(rng.choice(widths)))
    for _ in range(_REPEATS):
        stride = int(rng.choice([1, 1, 1, 2])) if x.shape[1] > 4 and x.shape[3] < 128 else 1
        x = kind(m, image, x, stride, int(rng.choice([3, 3, 3, 3, 5, 5, 7])), int(rng.choice([2, 4, 6])))
        x = x if x.shape[3] >= 8 else m.conv(x, 16)
    return m.build(m.op("MEAN", x, [1, 2]))


def _inverted_residual(m: Layers, image: Tensor, x: Tensor, stride: int, size: int, factor: int) -> Tensor:
    wide = m.depthwise(m.conv(x, max(factor, 2) * x.shape[3], activation="RELU6"), stride, size)
    return _plus(m, x, m.conv(wide, x.shape[3] * (1 + stride) // 2, activation="NONE"))


def _separable(m: Layers, image: Tensor, x: Tensor, stride: int, size: int, factor: int) -> Tensor:
    y = m.op("ADD", x, m.conv(x, x.shape[3]))
    return _plus(m, y, m.conv(m.depthwise(y, stride, size), x.shape[3] * stride, activation="NONE"))


def _bottleneck(m: Layers, image: Tensor, x: Tensor, stride: int, size: int, factor: int) -> Tensor:
    narrow = max(x.shape[3] // factor // 4 * 4, 4)
    return _plus(m, x, m.conv(m.conv(m.conv(x, narrow), narrow, 3, stride), x.shape[3], activation="NONE"))


def _plain(m: Layers, image: Tensor, x: Tensor, stride: int, size: int, factor: int) -> Tensor:
    return m.conv(m.conv(x, x.shape[3], 3), max(x.shape[3] * (factor + 2) // 16, 1) * 4, 2 + stride % 2)


def _joined(m: Layers, image: Tensor, x: Tensor, stride: int, size: int, factor: int) -> Tensor:
    def swish(x: Tensor, outputs: int, size: int = 1) -> Tensor:
        y = m.conv(x, outputs, size, activation="NONE")
        return m.op("MUL", y, m.op("LOGISTIC", y))

    half = swish(x, max(x.shape[3] // 8 * 4, 4))
    branch = _plus(m, half, swish(swish(half, half.shape[3], 1 + factor // 6 * 2), half.shape[3], 3))
    return swish(m.op("CONCATENATION", half, branch, axis=3), x.shape[3])


def _blaze(m: Layers, image: Tensor, x: Tensor, stride: int, size: int, factor: int) -> Tensor:
    shortcut = m.halved(x, 2) if stride > 1 else x
    return m.op("ADD", shortcut, m.conv(m.depthwise(x, stride, size), x.shape[3], activation="NONE"), activation="RELU")


def _excited(m: Layers, image: Tensor, x: Tensor, stride: int, size: int, factor: int) -> Tensor:
    wide = m.depthwise(m.conv(x, min(factor * x.shape[3], 256)), stride, size)
    squeezed = m.conv(m.op("MEAN", wide, [1, 2], keep_dims=True), max(wide.shape[3] // 16 * 4, 4))
    gate = m.op("LOGISTIC", m.conv(squeezed, wide.shape[3], activation="NONE"))
    return _plus(m, x, m.conv(m.op("MUL", wide, gate), x.shape[3], activation="NONE"))


def _stem_and_head(m: Layers, image: Tensor, x: Tensor, stride: int, size: int, factor: int) -> Tensor:
    stem = m.conv(image, min(x.shape[3], 64), size, stride)
    return m.conv(m.conv(stem, stem.shape[3], 3), factor, size - 2, activation="NONE")


def _plus(m: Layers, x: Tensor, y: Tensor) -> Tensor:
    return m.op("ADD", x, y) if x.shape == y.shape else y


_BLOCKS = _inverted_residual, _inverted_residual, _separable, _separable, _bottleneck, _plain, _stem_and_head
_CHAINED_BLOCKS = *_BLOCKS[:3], _blaze, _bottleneck, _plain, _joined, _excited
GENERATORS = {"cnns": random_cnn, "chains": random_chains, "transformers": random_transformer}
