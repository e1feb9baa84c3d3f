import itertools

import numpy as np
import pytest
from OpenGL import GL

import glinfer
from glinfer import DeviceLimits, GlinferError, GpuTensor, OpenGlBuffer, OpenGlTexture, convert
from glinfer.delegate.runtime.gl.runner import Runner
from glinfer.delegate.runtime.tensors.running import conversion_plan, run_with
from support.gl_egl import EXTERNAL, external_view
from support.gl_layouts import BHWC, BHWC4, DHWC4, HOST, TEXTURE, Holder, define, random_values
from support.gl_objects import make_buffer, make_texture, read_texture, texel_type

DTYPES = ["float32", "float16", "uint8", "int8", "int32"]
LAYOUTS = [BHWC, BHWC4, DHWC4]
FORMATS = [
    letters + suffix for suffix in ("8", "16F", "32F", "8UI", "8I", "32I") for letters in ("R", "RG", "RGB", "RGBA")
]


def check_round_trip(values, kind, layout, **options):
    """Each direction is checked against the formulas, so that two errors cannot cancel."""
    np.testing.assert_array_equal(Holder(values, kind, layout, **options).tensor().numpy(), values, strict=True)
    target = Holder.empty(values.dtype, values.shape, kind, layout, **options)
    convert(Holder(values, "host").tensor(), target.tensor())
    target.assert_holds(values)


@pytest.mark.parametrize(("dtype", "layout"), list(itertools.product(DTYPES, LAYOUTS)))
def test_every_type_in_every_layout(gl, dtype, layout):
    check_round_trip(random_values(dtype, (3, 3, 5, 7)), "ssbo", layout, offset=12)


@pytest.mark.parametrize("shape", [(), (5,), (3, 6), (2, 3, 9), (1, 2, 3, 4), (2, 3, 1, 2, 13), (0, 3)], ids=str)
def test_every_rank(es, shape):
    check_round_trip(random_values("float16", shape), "ssbo", DHWC4)


@pytest.mark.parametrize("offset", [4, 16, 252, 256, 260])
def test_any_offset_that_is_a_multiple_of_four(es, offset):
    check_round_trip(random_values("uint8", (1, 3, 3, 3)), "ssbo", BHWC4, offset=offset)


@pytest.mark.parametrize("format", FORMATS)
def test_every_texture_format(gl, format):
    channels, dtype = texel_type(format)
    check_round_trip(random_values(dtype, (1, 3, 5, channels)), format, BHWC4)


@pytest.mark.parametrize("mutable", [False, True])
@pytest.mark.parametrize(
    ("format", "shape", "layout"),
    [
        ("RGBA8", (1, 3, 5, 3), BHWC4),
        ("RGBA32F", (2, 3, 5, 9), BHWC4),
        ("RGBA16F", (1, 3, 5, 6), DHWC4),
        ("RGB8", (3, 3, 5, 2), BHWC4),
        ("RGBA32F", (2, 3, 5, 3), BHWC),
        ("RGBA8", (7, 3), BHWC),
    ],
)
def test_arrays_and_dense_textures(gl, format, shape, layout, mutable):
    check_round_trip(random_values(texel_type(format)[1], shape), format, layout, mutable=mutable)


def test_a_texture_whose_format_names_no_size(gl):
    pixels = random_values("uint8", (3, 5, 4))
    texture = make_texture("RGBA8", pixels, mutable=True, internal_format=GL.GL_RGBA)
    tensor = GpuTensor(texture, define("uint8", BHWC4, TEXTURE), (1, 3, 5, 4))
    np.testing.assert_array_equal(tensor.numpy()[0], pixels)
    convert(Holder(255 - pixels[None]).tensor(), tensor)
    np.testing.assert_array_equal(read_texture(texture, "RGBA8"), 255 - pixels)


@pytest.mark.parametrize(("format", "srgb"), [("RGB8", GL.GL_SRGB8), ("RGBA8", GL.GL_SRGB8_ALPHA8)])
def test_an_srgb_texture_is_read_and_written_as_its_bytes(gl, format, srgb):
    channels = texel_type(format)[0]
    pixels = np.stack([np.roll(np.arange(256, dtype=np.uint8), 50 * c).reshape(8, 32) for c in range(channels)], -1)
    texture = make_texture(format, pixels, internal_format=srgb)
    tensor = GpuTensor(texture, define("uint8", BHWC4, TEXTURE), (1, *pixels.shape))
    np.testing.assert_array_equal(tensor.numpy()[0], pixels)
    convert(Holder(255 - pixels[None]).tensor(), tensor)
    np.testing.assert_array_equal(tensor.numpy()[0], 255 - pixels)
    with pytest.raises(GlinferError, match="not sRGB"):
        glinfer.draw(tensor, texture=texture)


def test_a_float_texel_keeps_all_its_bits(gl):
    check_round_trip(np.float32([[[[1.0001234, 70000, -3e38, 1e-30]]]]), "RGBA32F", BHWC4)


def test_a_normalised_texture_means_what_its_def_says(es):
    pixels = np.arange(256, dtype=np.uint8).reshape(1, 8, 8, 4)
    meanings = {"float32": pixels / np.float32(255), "uint8": pixels, "int8": (pixels.astype(int) - 128).astype("i1")}
    for dtype, values in meanings.items():
        np.testing.assert_allclose(Holder(pixels, "RGBA8", BHWC4, dtype=dtype).tensor().numpy(), values, rtol=2e-7)
        target = Holder.empty("uint8", pixels.shape, "RGBA8", BHWC4, dtype=dtype)
        convert(Holder(values).tensor(), target.tensor())
        target.assert_holds(pixels)


def converted(values, dtype, source_scaling=None, target_scaling=None):
    target = Holder.empty(dtype, values.shape, "host")
    convert(Holder(values).tensor(quantization=source_scaling), target.tensor(quantization=target_scaling))
    return target.object


def test_halves_round_away_from_zero_and_the_rest_saturates(gl):
    values = np.float32([2.5, -2.5, 0.5, -0.5, 0.49999997, 1e9, -np.inf, np.nan])
    assert converted(values, "int8").tolist() == [3, -3, 1, -1, 0, 127, -128, 0]
    assert converted(values, "uint8", None, (0.5, 10)).tolist() == [15, 5, 11, 9, 11, 255, 0, 10]
    assert converted(np.int32([-5, 7, 300, 2**31 - 1]), "uint8").tolist() == [0, 7, 255, 255]


def test_requantising_goes_through_real_values(es):
    assert converted(np.uint8([0, 100, 255]), "int8", (0.5, 100), (1.0, -3)).tolist() == [-53, -3, 75]
    assert converted(np.int8([-128, 0, 127]), "float32", (0.25, -128)).tolist() == [0, 32, 63.75]


def test_float16_is_rounded_as_numpy_rounds_it(gl):
    edges = [65504, 65519.9, 65520, -1e9, np.inf, np.nan, 6e-5, 3e-8, 2.9e-8, 0, 1 + 2**-11, 1 + 3 * 2**-11]
    values = np.float32([*edges, *random_values("float32", 500) * 10.0 ** np.linspace(-8, 5, 500)])
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(converted(values, "float16"), values.astype(np.float16))


def test_one_buffer_as_source_and_target(es):
    values = random_values("float32", (1, 20, 30, 8))
    buffer = Holder(values, layout=DHWC4).object
    target = GpuTensor(buffer, define(), values.shape)
    convert(GpuTensor(buffer, define(layout=DHWC4), values.shape), target)
    np.testing.assert_array_equal(target.numpy(), values)


def test_one_texture_as_source_and_target(es):
    values = random_values("float32", (1, 20, 30, 4))
    holder = Holder(values, "RGBA32F", BHWC4)
    convert(
        *(GpuTensor(holder.object, define(layout=layout, kind=TEXTURE), (1, 20, 30, 3)) for layout in (BHWC, BHWC4))
    )
    holder.assert_holds(values.reshape(-1)[:1800].reshape(1, 20, 30, 3))


def test_an_external_texture_and_its_transform(es):
    pixels = random_values("uint8", (3, 5, 4))
    flip = np.float32([[1, 0, 0, 0], [0, -1, 0, 1], [0, 0, 1, 0], [0, 0, 0, 1]])
    for transform, want in ((None, pixels), (flip, pixels[::-1]), (flip.T.reshape(-1), pixels[::-1])):
        camera = external_view(make_texture("RGBA8", pixels), (5, 3), transform)
        tensor = GpuTensor(camera, define("uint8", BHWC4, TEXTURE), (1, 3, 5, 3))
        np.testing.assert_array_equal(tensor.numpy()[0], want[..., :3])
    with pytest.raises(GlinferError, match="external"):
        convert(Holder(pixels[None, ..., :3]).tensor(), tensor)


SPLIT_ENDS = [
    ("ssbo", BHWC, "uint8"),
    ("ssbo", BHWC4, "float16"),
    ("ssbo", DHWC4, "float32"),
    ("RGBA32F", BHWC4, "float32"),
]


@pytest.mark.parametrize(("old", "new"), list(itertools.permutations(SPLIT_ENDS, 2)), ids=str)
@pytest.mark.parametrize(
    "limits", [DeviceLimits(max_block_bytes=1024), DeviceLimits(max_groups=1)], ids=["blocks", "groups"]
)
def test_work_beyond_the_limits_is_split(es, old, new, limits):
    values = random_values("uint8", (2, 9, 11, 7))
    source = Holder(values.astype(old[2]), *old[:2], offset=4)
    target = Holder.empty(new[2], values.shape, *new[:2], offset=8)
    plan, ends = conversion_plan(limits, *(holder.tensor().format_in(es, "tensor") for holder in (source, target)))
    plan.drop_needless_barriers()
    dispatches = [step for step in plan.steps if step.program]
    assert len(dispatches) > 1
    assert all(step.arguments[0].value <= limits.max_groups for step in dispatches)
    assert all(part.size + 256 <= limits.max_block_bytes for step in dispatches for part in step.ranges)
    run_with(Runner(es, plan), zip(ends, (source.object, target.object), strict=True))
    target.assert_holds(values)


def test_names_and_sizes_may_come_from_numpy():
    assert OpenGlTexture(np.array(3, np.uint32), size=np.array([5, 3])) == OpenGlTexture(3, size=(5, 3))


def test_reshape_is_a_view(es):
    values = random_values("float32", (1, 4, 6))
    np.testing.assert_array_equal(Holder(values).tensor().reshape(1, -1, 6, 1).numpy(), values[..., None])
    padded = Holder(values, layout=BHWC4).tensor()
    np.testing.assert_array_equal(padded.reshape((2, 2, 6)).numpy(), values.reshape(2, 2, 6))
    with pytest.raises(GlinferError, match="different places"):
        padded.reshape(1, 4, 6, 1)
    with pytest.raises(GlinferError, match="as many elements"):
        padded.reshape(5, 6)


def image(texture, shape=(1, 3, 5, 3), dtype="float32", layout=BHWC4):
    return GpuTensor(texture, define(dtype, layout, TEXTURE), shape).numpy()


def with_base_level():
    texture = make_texture("RGBA8", (3, 5), mutable=True)
    GL.glBindTexture(GL.GL_TEXTURE_2D, texture.id)
    GL.glTexParameteri(GL.GL_TEXTURE_2D, GL.GL_TEXTURE_BASE_LEVEL, 1)
    GL.glBindTexture(GL.GL_TEXTURE_2D, 0)
    return texture


MISTAKES = {
    r"5 × 3 with at least 3 channels, but got 3 × 5 RGBA8": lambda: image(make_texture("RGBA8", (5, 3))),
    r"at least 3 channels, but got 5 × 3 RG8": lambda: image(make_texture("RG8", (3, 5))),
    r"in 2 layers": lambda: image(make_texture("RGBA8", (3, 5)), (1, 3, 5, 6)),
    r"at least 12 RGBA texels": lambda: image(make_texture("RGBA8", (2, 5)), layout=BHWC),
    r"needs DataType.FLOAT16, but got DataType.INT32": lambda: image(make_texture("RGBA16F", (3, 5)), dtype="int32"),
    r"format 0x8d62": lambda: image(make_texture("RGB8", (3, 5), internal_format=GL.GL_RGB565)),
    r"has another": lambda: image(OpenGlTexture(make_texture("RGBA8", (1, 3, 5)).id)),
    r"base level": lambda: image(with_base_level()),
    r"said to have the size": lambda: image(OpenGlTexture(make_texture("RGBA8", (3, 5)).id, size=(3, 5))),
    r"not one in this context": lambda: image(OpenGlTexture(987654)),
    r"needs 24 bytes, but buffer \d+ has 20": lambda: GpuTensor(make_buffer(20), define(), (2, 3)).numpy(),
    r"needs 6 elements of float32": lambda: GpuTensor(np.zeros(6), define(kind=HOST), (2, 3)).numpy(),
    r"contiguous": lambda: GpuTensor(np.zeros(12, "f4")[::2], define(kind=HOST), (2, 3)).numpy(),
    r"ObjectType.OPENGL_SSBO": lambda: GpuTensor(OpenGlBuffer(1), define(kind=TEXTURE), (1,)),
    r"source's shape": lambda: convert(*(Holder.empty("f4", shape).tensor() for shape in ((4, 6), (6, 4)))),
    r"multiple of 4": lambda: OpenGlBuffer(1, offset=2),
    r"integer from 1": lambda: OpenGlBuffer("3"),
    r"external texture needs": lambda: OpenGlTexture(1, target=EXTERNAL),
    r"only with an external": lambda: OpenGlTexture(1, transform=np.eye(4)),
    r"transform of 16": lambda: OpenGlTexture(1, target=EXTERNAL, size=(1, 1), transform="none"),
    r"sizes that are integers": lambda: GpuTensor(OpenGlBuffer(1), define(), (1,)).reshape(None),
    r"expected quantization": lambda: GpuTensor(OpenGlBuffer(1), define("uint8"), (1,), quantization=("a", "b")),
    r"to be a DataType": lambda: glinfer.ObjectDef(BHWC, BHWC, HOST),
    r"scale, zero_point": lambda: GpuTensor(OpenGlBuffer(1), define("uint8"), (1,), quantization=0.5),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(es, message):
    with pytest.raises(GlinferError, match=message):
        MISTAKES[message]()
