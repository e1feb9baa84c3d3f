"""The ten models that the benchmarks time: six of MediaPipe's, and four well-known networks with random weights."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from examples import assets
from glinfer.core.quantization import Quantization
from glinfer.interpreter.graph import Tensor
from tests.support.models import SAME, ModelBuilder
from tests.support.operands import f, given

FOLDER = Path(__file__).parents[1] / "build" / "models"
MEDIAPIPE = [
    "face_detection_short_range",
    "face_landmark",
    "selfie_segmentation",
    "hand_landmark_full",
    "palm_detection_full",
    "pose_landmark_full",
]


class Layers(ModelBuilder):
    """Weights are scaled so that activations keep their size from layer to layer."""

    #: Of the weights of convolutions and dense layers.
    bits = 32

    def normal(self, deviation: float, *shape: int) -> Tensor:
        return self.add(given(self.rng.standard_normal(shape, np.float32) * np.float32(deviation)).const)

    def weights(self, deviation: float, *shape: int) -> Tensor:
        if self.bits == 32:
            return self.normal(deviation, *shape)
        if self.bits == 16:
            return self.op("DEQUANTIZE", self.add(given(self.rng.normal(0, deviation, shape).astype(np.float16)).const))
        largest = (1 << self.bits - 1) - 1
        weights = self.add(given(self.rng.integers(-largest, largest + 1, shape, np.int8)).const)
        weights.quantization = Quantization((deviation / largest,), (0,))
        return weights

    def conv(self, x: Tensor, outputs: int, size: int = 1, stride: int = 1, activation: str = "RELU") -> Tensor:
        variance = (0.3 if activation == "NONE" else 2) / (size * size * x.shape[3])
        weights = self.weights(variance**0.5, outputs, size, size, x.shape[3])
        return self.op("CONV_2D", x, weights, self.normal(0.05, outputs), stride=stride, activation=activation)

    def depthwise(self, x: Tensor, stride: int, size: int = 3) -> Tensor:
        weights, bias = self.normal(0.6, 1, size, size, x.shape[3]), self.normal(0.05, x.shape[3])
        return self.op("DEPTHWISE_CONV_2D", x, weights, bias, stride=stride, activation="RELU6")

    def dense(self, x: Tensor, outputs: int) -> Tensor:
        weights = self.weights(x.shape[-1] ** -0.5, outputs, x.shape[-1])
        return self.op("FULLY_CONNECTED", x, weights, self.normal(0.05, outputs))

    def layer_norm(self, x: Tensor) -> Tensor:
        centred = self.op("SUB", x, self.op("MEAN", x, [-1], keep_dims=True))
        variance = self.op("MEAN", self.op("SQUARE", centred), [-1], keep_dims=True)
        return self.op("MUL", centred, self.op("RSQRT", self.op("ADD", variance, 1e-5)))

    def halved(self, x: Tensor, window: int) -> Tensor:
        return self.op("MAX_POOL_2D", x, window=window, stride=2, padding=SAME)

    def classifier(self, x: Tensor) -> bytes:
        weights = self.normal(x.shape[3] ** -0.5, 1000, x.shape[3])
        return self.build(self.op("FULLY_CONNECTED", self.op("MEAN", x, [1, 2]), weights, self.normal(0.05, 1000)))


def mobilenet_v2(batch: int = 1, height: int = 224, width: int = 224, *, any_size: bool = False) -> bytes:
    m = Layers()
    x = m.conv(m.add(f(batch, height, width, 3), open_axes=[1, 2] * any_size), 32, 3, 2, "RELU6")
    x = m.conv(m.depthwise(x, 1), 16, activation="NONE")
    for number, channels in enumerate([24] * 2 + [32] * 3 + [64] * 4 + [96] * 3 + [160] * 3 + [320]):
        expanded = m.conv(x, 6 * x.shape[3], activation="RELU6")
        block = m.conv(m.depthwise(expanded, 2 if number in (0, 2, 5, 12) else 1), channels, activation="NONE")
        x = m.op("ADD", x, block) if block.shape == x.shape else block
    return m.classifier(m.conv(x, 1280, activation="RELU6"))


def resnet50() -> bytes:
    m = Layers()
    x = m.halved(m.conv(m.add(f(1, 224, 224, 3)), 64, 7, 2), 3)
    for channels in [64] * 3 + [128] * 4 + [256] * 6 + [512] * 3:
        widens = x.shape[3] != 4 * channels
        stride = 2 if widens and channels > 64 else 1
        block = m.conv(m.conv(m.conv(x, channels), channels, 3, stride), 4 * channels, activation="NONE")
        x = m.op("ADD", m.conv(x, 4 * channels, 1, stride, "NONE") if widens else x, block, activation="RELU")
    return m.classifier(x)


def denoiser(height: int = 720, width: int = 1280, *, any_size: bool = False) -> bytes:
    """A U-Net as wide as Open Image Denoise's. With `any_size` it works out the sizes that it upsamples to."""
    m = Layers()

    def below(x: Tensor, levels: list[tuple[int, int, int]]) -> Tensor:
        """Halves the image, goes through the lower levels, and comes back up."""
        lower = m.halved(m.conv(x, levels[0][0], 3), 2)
        if len(levels) == 1:
            lower = m.conv(m.conv(lower, 96, 3), 96, 3)
        else:
            lower = merged(below(lower, levels[1:]), lower, *levels[1][1:])
        size = m.op("SLICE", m.op("SHAPE", x), [1], [2]) if any_size else list(x.shape[1:3])
        return m.op("RESIZE_NEAREST_NEIGHBOR", lower, size, shape=(*x.shape[:3], lower.shape[3]))

    def merged(upper: Tensor, skipped: Tensor, first: int, second: int) -> Tensor:
        return m.conv(m.conv(m.op("CONCATENATION", upper, skipped, axis=3), first, 3), second, 3)

    image = m.add(f(1, height, width, 3), open_axes=[1, 2] * any_size)
    upper = below(m.conv(image, 32, 3), [(32, 64, 32), (48, 64, 64), (64, 96, 96), (80, 112, 112)])
    return m.build(m.conv(merged(upper, image, 64, 32), 3, 3, activation="NONE"))


def transformer(tokens: int, width: int, depth: int, keys: int, bits: int, layers: int = 8) -> bytes:
    """Blocks that attend to `keys` entries of a cache, with heads of `depth` channels and weights of `bits` bits."""
    m, heads = Layers(), width // depth
    m.bits = bits
    x, mask = m.add(f(tokens, width)), m.add(f(tokens, keys))
    cached_keys, cached_values = m.add(f(heads, keys, depth)), m.add(f(heads, keys, depth))
    for _ in range(layers):
        normalised = m.layer_norm(x)
        own = [m.op("RESHAPE", m.dense(normalised, width), [tokens, heads, depth]) for _ in range(3)]
        query, key, value = (m.op("TRANSPOSE", each, [1, 0, 2]) for each in own)
        if keys != tokens:
            query, key, value = m.op("ADD", query, m.op("ADD", key, value)), cached_keys, cached_values
        scores = m.op("BATCH_MATMUL", query, key, adj_y=True)
        weights = m.op("SOFTMAX", scores if width % 128 else m.op("ADD", scores, mask))
        mixed = m.op("RESHAPE", m.op("TRANSPOSE", m.op("BATCH_MATMUL", weights, value), [1, 0, 2]), [tokens, width])
        x = m.op("ADD", x, m.dense(mixed, width))
        x = m.op("ADD", x, m.dense(m.op("GELU", m.dense(m.layer_norm(x), 4 * width)), width))
    return m.build(x)


MADE: dict[str, Callable[[], bytes]] = {
    "mobilenet_v2": mobilenet_v2,
    "resnet50": resnet50,
    "mobilenet_v2_batch32": lambda: mobilenet_v2(32),
    "denoiser_720p": denoiser,
}
TEN = [*MEDIAPIPE, *MADE]


def path_of(model: str) -> Path:
    """One of the ten by name, or any file."""
    if model not in MADE:
        return assets.model(model) if model in MEDIAPIPE else Path(model)
    path = FOLDER / f"{model}.tflite"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        path.write_bytes(MADE[model]())
    return path
