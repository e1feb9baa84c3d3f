import itertools

import numpy as np
import pytest
from OpenGL import GL
from PIL import Image

from glinfer import DeviceLimits, GlinferError, GpuTensor, ObjectType, OpenGlBuffer, image_to_tensor
from glinfer.converters.formats import Format, make_format
from glinfer.converters.texture_formats import TEXELS, TextureFormat
from glinfer.delegate.runtime.gl.programs import program_cache
from glinfer.delegate.runtime.tensors.running import converters_of
from glinfer.vision.pixels import PixelOptions
from glinfer.vision.textures import of_any_size, sampling_plan
from support.gl_host import external_view
from support.gl_layouts import BHWC4, DHWC4, Holder, define, random_values
from support.gl_objects import make_buffer, make_texture, read_buffer

PIXELS = random_values("uint8", (30, 50, 4))
COLOURS = PIXELS / 255
#: A tenth of a byte's step. Only the float32 coordinates cost anything.
CLOSE = 0.1 / 255


def sampled(image, shape, dtype="float32", quantization=None, **options):
    into = Holder.empty(dtype, shape).tensor(quantization=quantization)
    matrix = image_to_tensor(image, into, **options)
    return read_buffer(into.object, dtype, shape)[0], matrix


def warped(colours, matrix, width, height, border=0.0):
    """Pillow's bilinear sampling, one float channel at a time."""
    coefficients = np.ravel(matrix[:2]).tolist()
    planes = [
        Image.fromarray(np.float32(plane)).transform(
            (width, height), Image.AFFINE, coefficients, Image.BILINEAR, fillcolor=border
        )
        for plane in np.moveaxis(colours, -1, 0)
    ]
    return np.stack(planes, axis=-1)


@pytest.mark.parametrize(("height", "width"), [(30, 50), (7, 11), (64, 33)])
def test_resizing_a_texture_that_asks_for_mipmaps_it_lacks(gl, height, width):
    got, matrix = sampled(make_texture("RGBA8", PIXELS, mutable=True), (1, height, width, 3))
    np.testing.assert_allclose(matrix, np.diag([50 / width, 30 / height, 1]), atol=1e-12)
    np.testing.assert_allclose(got, warped(COLOURS[..., :3], matrix, width, height), atol=CLOSE)


def test_an_srgb_picture_gives_its_bytes_and_not_linear_light(gl):
    got, matrix = sampled(make_texture("RGBA8", PIXELS, internal_format=GL.GL_SRGB8_ALPHA8), (1, 7, 11, 4))
    np.testing.assert_allclose(got, warped(COLOURS, matrix, 11, 7), atol=CLOSE)


def test_a_rotated_region_that_leaves_the_picture(gl):
    got, matrix = sampled(make_texture("RGBA8", PIXELS), (1, 12, 16, 3), region=(40.2, 9.1, 32, 18, 0.6), border=0.25)
    np.testing.assert_allclose(matrix @ (8, 6, 1), (40.2, 9.1, 1))
    np.testing.assert_allclose(matrix @ (16, 0, 0), (32 * np.cos(0.6), 32 * np.sin(0.6), 0))
    np.testing.assert_allclose(matrix @ (0, 12, 0), (-18 * np.sin(0.6), 18 * np.cos(0.6), 0))
    assert 20 < (got == 0.25).all(axis=-1).sum() < 100
    np.testing.assert_allclose(got, warped(COLOURS[..., :3], matrix, 16, 12, 0.25), atol=CLOSE)


def test_a_quarter_turn_and_a_crop_are_exact(es):
    texture = make_texture("RGBA8", PIXELS)
    turned, _ = sampled(texture, (1, 50, 30, 4), "uint8", region=(25, 15, 30, 50, np.pi / 2))
    np.testing.assert_array_equal(turned, np.rot90(PIXELS))
    np.testing.assert_array_equal(sampled(texture, (1, 4, 6, 4), "uint8", region=(13, 7, 6, 4))[0], PIXELS[5:9, 10:16])


@pytest.mark.parametrize(("flip", "mirror"), list(itertools.product([False, True], repeat=2)))
def test_letterbox_flip_and_mirror(es, flip, mirror):
    options = {"region": (25, 15, 40, 20), "letterbox": True, "border": (1, 0, 0.2), "flip": flip, "mirror": mirror}
    got, matrix = sampled(make_texture("RGBA8", PIXELS), (1, 40, 40, 3), "uint8", **options)
    want = np.full((40, 40, 3), (255, 0, 51))
    want[10:30] = PIXELS[5:25, 5:45, :3]
    np.testing.assert_array_equal(got, want[:: -1 if flip else 1, :: -1 if mirror else 1])
    np.testing.assert_allclose(matrix @ (0, 10, 1), (45 if mirror else 5, 25 if flip else 5, 1))


MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
VALUES = {
    "bgr": ({"channels": "bgr"}, COLOURS[..., 2::-1]),
    "selection": ({"channels": "ag"}, COLOURS[..., [3, 1]]),
    "luma": ({}, COLOURS[..., :3] @ [[0.299], [0.587], [0.114]]),
    "range": ({"value_range": (-1, 1)}, 2 * COLOURS - 1),
    "mean and std": ({"mean": MEAN, "std": np.array(STD)}, (COLOURS[..., :3] - MEAN) / STD),
    "mean in bytes": ({"value_range": (0, 255), "mean": 127.5, "std": 127.5}, 2 * COLOURS - 1),
    "channels first": ({"channels_first": True, "mean": MEAN}, np.moveaxis(COLOURS[..., :3] - MEAN, -1, 0)),
}


@pytest.mark.parametrize(("options", "want"), VALUES.values(), ids=VALUES)
def test_channels_and_values(es, options, want):
    got, _ = sampled(make_texture("RGBA8", PIXELS), (1, *want.shape), **options)
    np.testing.assert_allclose(got, want, atol=CLOSE)


def test_integer_tensors_get_bytes_unless_a_range_says_otherwise(es):
    texture, shape = make_texture("RGBA8", PIXELS), (1, 30, 50, 4)
    np.testing.assert_array_equal(sampled(texture, shape, "int8", (0.02, -14))[0], PIXELS.astype(int) - 128)
    real, _ = sampled(texture, shape, "uint8", (0.01, 110), value_range=(-1, 1))
    np.testing.assert_array_equal(real, np.round((2 * COLOURS - 1) / 0.01) + 110)


@pytest.mark.parametrize(
    ("kind", "layout", "dtype"),
    [
        ("ssbo", BHWC4, "float32"),
        ("ssbo", DHWC4, "float16"),
        ("RGBA16F", BHWC4, "float16"),
        ("RGB32F", BHWC4, "float32"),
    ],
)
def test_any_kind_of_target(gl, kind, layout, dtype):
    target = Holder.empty(dtype, (1, 30, 50, 3), kind, layout, offset=4)
    image_to_tensor(make_texture("RGB32F", COLOURS[..., :3]), target.tensor())
    target.assert_holds(COLOURS[None, ..., :3], tolerance=CLOSE + 2**-12 * (dtype == "float16"))


def test_a_float16_texture_gets_the_nearest_values(es):
    values = np.float32(COLOURS[:4, :8] - 0.5) * np.float32([1, 1e-4, 1e-6, 1e5])
    into = GpuTensor.empty((1, 4, 8, 4), np.float16, layout=BHWC4, object_type=ObjectType.OPENGL_TEXTURE)
    image_to_tensor(make_texture("RGBA32F", values), into)
    np.testing.assert_array_equal(into.numpy()[0], values.astype(np.float16))


def test_a_grey_picture_fills_all_three_channels(es):
    got, _ = sampled(make_texture("R8", PIXELS[..., :1]), (1, 30, 50, 3), "uint8")
    np.testing.assert_array_equal(got, PIXELS[..., [0, 0, 0]])


def test_a_batch_is_filled_item_by_item(es):
    batch, texture = make_buffer(2 * 4 * 15), make_texture("RGBA8", PIXELS)
    for item in range(2):
        into = GpuTensor(OpenGlBuffer(batch.id, offset=60 * item), define(), (1, 3, 5, 1))
        image_to_tensor(texture, into, region=(2.5 + 5 * item, 1.5, 5, 3), channels="r")
    want = [COLOURS[:3, :5, 0], COLOURS[:3, 5:10, 0]]
    np.testing.assert_allclose(read_buffer(batch, np.float32, (2, 3, 5)), want, atol=CLOSE)


#: The published factors: V to red, U and V to green, U to blue.
YUV = {
    ("bt601", True): (1.402, 0.344136, 0.714136, 1.772),
    ("bt601", False): (1.596027, 0.391762, 0.812968, 2.017232),
    ("bt709", True): (1.5748, 0.187324, 0.468124, 1.8556),
    ("bt709", False): (1.792741, 0.213249, 0.532909, 2.112402),
}


@pytest.mark.parametrize(("color_space", "full_range"), YUV)
@pytest.mark.parametrize("form", ["NV12", "NV21", "I420"])
def test_planes(es, form, color_space, full_range):
    luma, chroma = random_values("uint8", (9, 13, 1), 1), random_values("uint8", (5, 7, 2), 2)
    others = {"NV12": [chroma], "NV21": [chroma[..., ::-1]], "I420": [chroma[..., :1], chroma[..., 1:]]}[form]
    planes = [make_texture("RG"[: plane.shape[-1]] + "8", plane) for plane in (luma, *others)]
    got, _ = sampled(planes, (1, 9, 13, 3), color_space=color_space, full_range=full_range, swap_chroma=form == "NV21")
    u, v = np.moveaxis(warped(chroma, np.diag([0.5, 0.5, 1]), 13, 9) - 128, -1, 0)
    y = luma[..., 0] if full_range else (luma[..., 0] - 16.0) * 255 / 219
    red, green_u, green_v, blue = YUV[color_space, full_range]
    want = np.stack([y + red * v, y - green_u * u - green_v * v, y + blue * u], axis=-1)
    np.testing.assert_allclose(got, want.clip(0, 255) / 255, atol=CLOSE)


def test_an_external_texture(es):
    flip = [1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 0, 0, 1, 0, 1]
    got, matrix = sampled(external_view(make_texture("RGBA8", PIXELS), (50, 30), flip), (1, 11, 17, 3))
    # The driver does the filtering here, with 8-bit weights.
    np.testing.assert_allclose(got, warped(COLOURS[::-1, :, :3], matrix, 17, 11), atol=2 / 255)


def test_a_moving_region_and_another_camera_need_no_new_program(es):
    into = Holder.empty("float32", (1, 6, 6, 3)).tensor()
    image_to_tensor(make_texture("RGBA8", PIXELS), into)
    runner, _ = list(converters_of(es).values.values())[-1]
    assert len(runner.labels) == 1
    compilations = program_cache(es).compilations
    for x in range(3, 9):
        image_to_tensor(make_texture("RGBA8", PIXELS[:20, : 20 + x]), into, region=(x, 3, 6, 6))
        got = read_buffer(into.object, np.float32, (6, 6, 3))
        np.testing.assert_allclose(got, COLOURS[:6, x - 3 : x + 3, :3], atol=CLOSE)
    assert program_cache(es).compilations == compilations


def test_ranges_borders_and_flips_need_no_new_plan(es):
    texture, shape = make_texture("RGBA8", PIXELS), (1, 30, 50, 3)
    sampled(texture, shape)
    plans = set(converters_of(es).values)
    got, _ = sampled(texture, shape, flip=True, letterbox=True, border=(1, 0, 0), value_range=(0, 255), std=(1, 2, 4))
    np.testing.assert_allclose(got, PIXELS[::-1, :, :3] / (1, 2, 4), atol=255 * CLOSE)
    assert set(converters_of(es).values) == plans


@pytest.mark.parametrize("planes", [["RGBA8"], ["R8", "RG8"], ["R8", "R8", "R8"]], ids=["RGBA", "NV12", "I420"])
@pytest.mark.parametrize("target", ["buffer", "padded", "channels first", "floats", "bytes"])
def test_it_is_one_dispatch_on_the_smallest_device(planes, target):
    shape = (1, 3, 224, 224) if target == "channels first" else (1, 224, 224, 3)
    format = Format(shape, layout=BHWC4) if target == "padded" else Format(shape)
    if texel := TEXELS.get({"floats": "RGBA16F", "bytes": "RGBA8"}.get(target)):
        format = make_format("", shape, texel.data_type, BHWC4, TextureFormat(texel, 224, 224, is_storable=True))
    sources = of_any_size(tuple(TextureFormat(TEXELS[name], 1, 1) for name in planes))
    plan, _ = sampling_plan(DeviceLimits(), sources, format, PixelOptions(channels_first=target == "channels first"))
    assert len(plan.steps) == 1


def test_a_dense_texture_with_the_pictures_size_stays_dense(es):
    into = GpuTensor.empty((1, 2, 2, 3), object_type=ObjectType.OPENGL_TEXTURE)
    image_to_tensor(make_texture("RGBA8", PIXELS[:2, :2]), into)
    np.testing.assert_allclose(into.numpy()[0], COLOURS[:2, :2, :3], atol=CLOSE)


MISTAKES = {
    "at most 4 channels": ((1, 3, 8, 8), {}),
    "expected one picture": ((2, 8, 8, 3), {}),
    r"reshape\(\)": ((8, 8, 3), {}),
    "3 of the letters": ((1, 8, 8, 3), {"channels": "r;b"}),
    "above 0": ((1, 8, 8, 3), {"region": (1, 1, 0, 5)}),
    "4 or 5 finite numbers": ((1, 8, 8, 3), {"region": (1, 1, np.nan, 5)}),
    "each of 3 channels": ((1, 8, 8, 3), {"mean": (1, 2)}),
    "but got '123'": ((1, 8, 8, 3), {"mean": "123"}),
    "other than 0": ((1, 8, 8, 3), {"std": 0}),
    "bt709": ((1, 8, 8, 3), {"color_space": "srgb"}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_wrong_option_is_named(es, message):
    shape, options = MISTAKES[message]
    with pytest.raises(GlinferError, match=message):
        sampled(make_texture("RGBA8", PIXELS), shape, **options)


def test_a_wrong_picture_is_named(es):
    luma = make_texture("R8", (8, 8))
    mistakes = {
        r"shape \(4, 4, 2\), but got float32 \(8, 8, 2\)": [luma, make_texture("RG8", (8, 8))],
        r"shape \(4, 4, 2\), but got float32 \(4, 4, 1\)": [luma, make_texture("R8", (4, 4))],
        "uint8 or uint16, but got int8": make_texture("RGBA8I", (8, 8)),
        "an OpenGlTexture": make_buffer(64),
    }
    for message, image in mistakes.items():
        with pytest.raises(GlinferError, match=message):
            sampled(image, (1, 8, 8, 3))
