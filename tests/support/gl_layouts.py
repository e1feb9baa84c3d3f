"""The layouts' formulas, written out one element at a time, and tensors in every kind of object."""

import math

import numpy as np

from glinfer import DataLayout, DataType, GpuTensor, ObjectDef, ObjectType

from .gl_objects import make_buffer, make_texture, read_buffer, read_texture, texel_type

BHWC, BHWC4, DHWC4 = DataLayout
SSBO, TEXTURE, HOST = ObjectType


def define(dtype="float32", layout=BHWC, kind=SSBO, **options):
    return ObjectDef(DataType[np.dtype(dtype).name.upper()], layout, kind, **options)


def as_bhwc(shape):
    short = {
        0: lambda: (1, 1, 1, 1),
        1: lambda c: (1, 1, 1, c),
        2: lambda b, c: (b, 1, 1, c),
        3: lambda b, w, c: (b, 1, w, c),
    }
    return short[len(shape)](*shape) if len(shape) < 4 else (math.prod(shape[:-3]), *shape[-3:])


def pack(array, layout, padding=0):
    """The flat stored form of `array`."""
    batch, height, width, channels = as_bhwc(array.shape)
    b, y, x, c = np.indices((batch, height, width, channels)).reshape(4, -1)
    depth = math.ceil(channels / 4)
    offsets = {
        BHWC: ((b * height + y) * width + x) * channels + c,
        BHWC4: ((b * height + y) * width + x) * 4 * depth + c,
        DHWC4: (((b * depth + c // 4) * height + y) * width + x) * 4 + c % 4,
    }[layout]
    stored = np.full(array.size if layout == BHWC else batch * height * width * 4 * depth, padding, array.dtype)
    stored[offsets] = array.reshape(-1)
    return stored


def pack_texels(array, layout, lanes=4, padding=0):
    """As `make_texture` takes them: dense, five texels wide with a row to spare, or else an image."""
    if layout == BHWC:
        rows = math.ceil(array.size / 20) + 1
        return np.pad(array.reshape(-1), (0, 20 * rows - array.size), constant_values=padding).reshape(rows, 5, 4)
    _, height, width, _ = as_bhwc(array.shape)
    layers = pack(array, DHWC4, padding).reshape(-1, height, width, 4)[..., :lanes]
    return layers[0] if len(layers) == 1 else layers


def random_values(dtype, shape, seed=0):
    """Floats of -1 to 1, or any integers."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return np.asarray(rng.uniform(-1, 1, shape), dtype)
    return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))


class Holder:
    """`values` in an object, with junk in the padding. `kind` is "ssbo", "host", or a texture format such as "RG8"."""

    def __init__(self, values, kind="ssbo", layout=BHWC, *, offset=0, mutable=False, dtype=None):
        self._kind, self._layout, self._shape = kind, layout, values.shape
        junk = np.nan if values.dtype.kind == "f" else 99
        if kind in ("ssbo", "host"):
            stored = pack(values, layout, junk)
            self.object = make_buffer(stored, offset) if kind == "ssbo" else stored
            self._stored = stored.dtype, stored.shape
        else:
            self.object = make_texture(kind, pack_texels(values, layout, texel_type(kind)[0], junk), mutable=mutable)
        self.object_def = define(dtype or values.dtype, layout, {"ssbo": SSBO, "host": HOST}.get(kind, TEXTURE))

    @classmethod
    def empty(cls, stored_type, shape, *arguments, **options):
        return cls(np.full(shape, 55, stored_type), *arguments, **options)

    def tensor(self, **options):
        return GpuTensor(self.object, self.object_def, self._shape, **options)

    def assert_holds(self, values, tolerance=0):
        """And zeros in the padding."""
        if self._kind in ("ssbo", "host"):
            got = read_buffer(self.object, *self._stored) if self._kind == "ssbo" else self.object
            want = pack(values, self._layout)
        else:
            got = read_texture(self.object, self._kind)
            want = pack_texels(values, self._layout, texel_type(self._kind)[0])
        assert got.shape == want.shape
        np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=0, atol=tolerance)
