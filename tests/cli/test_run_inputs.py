"""What a model gets from `glinfer run`, seen through a model that gives its input back."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from support.commands import glinfer_command, refusal_of, result_of, save
from support.metadata import with_metadata
from support.models import ModelBuilder
from support.operands import F32, I32, Q8, Q16, U8, Type, of, quantised

RGB = np.random.default_rng(2).integers(0, 256, (6, 8, 3), np.uint8)
GREY = np.repeat(RGB[..., :1], 3, axis=-1)


def echo(*shape, type=F32, open_axes=()):
    m = ModelBuilder()
    x = m.add(of(type, *(shape or (1, 6, 8, 3))), "x", open_axes)
    return m.build(m.op("MAXIMUM", x, x))


def seen(content, source, *options):
    """`source` is an image, an array or a path."""
    if not isinstance(source, str):
        source.save("in put é.png") if isinstance(source, Image.Image) else np.save("in put é.npy", source)
        source = "in put é." + ("png" if isinstance(source, Image.Image) else "npy")
    result_of("run", save(Path("echo.tflite").absolute(), content), source, "--cpu", "-o", "seen.npy", *options)
    return np.load("seen.npy")


def paletted():
    image = Image.fromarray(np.arange(48, dtype=np.uint8).reshape(6, 8))
    image.putpalette(RGB.tobytes())
    return image


def rotated():
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    return Image.fromarray(np.rot90(RGB)), {"exif": exif}


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ALPHA = np.uint8(np.arange(48).reshape(6, 8, 1) * 5)
OVER_WHITE = RGB * (ALPHA / 255) + 255 - ALPHA
IMAGES = {
    "rgb.png": (Image.fromarray(RGB), {}, RGB),
    "rgb.bmp": (Image.fromarray(RGB), {}, RGB),
    "grey.png": (Image.fromarray(GREY[..., 0]), {}, GREY),
    "bits.png": (Image.fromarray(GREY[..., 0] > 127), {}, (GREY > 127) * 255),
    "paletted.png": (paletted(), {}, RGB),
    "paletted.gif": (paletted(), {"transparency": 0}, np.where(ALPHA == 0, 255, RGB)),
    "cmyk.tiff": (Image.fromarray(RGB).convert("CMYK"), {}, RGB),
    "cmyk with an rgb profile.tiff": (Image.fromarray(RGB).convert("CMYK"), {"icc_profile": SRGB}, RGB),
    "32 bits.tiff": (Image.fromarray(np.int32(GREY[..., 0])), {}, GREY),
    "32 bits of 65535.tiff": (Image.fromarray(GREY[..., 0] * np.int32(257)), {}, GREY),
    "dark 16 bits.pgm": (Image.fromarray(np.uint16(GREY[..., 0])), {}, GREY / 257),
    "16 bits.png": (Image.fromarray(GREY[..., 0] * np.uint16(256)), {}, GREY * (256 / 257)),
    "16 bits.pgm": (Image.fromarray(GREY[..., 0] * np.uint16(257)), {}, GREY),
    "float.tiff": (Image.fromarray(GREY[..., 0] / np.float32(255)), {}, GREY),
    "alpha.png": (Image.fromarray(np.dstack([RGB, ALPHA])), {}, OVER_WHITE),
    "rotated.png": (*rotated(), RGB),
}


@pytest.mark.parametrize("name", IMAGES)
def test_kinds_of_image(name):
    image, options, expected = IMAGES[name]
    image.save(name, **options)
    np.testing.assert_allclose(255 * seen(echo(), name)[0], expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("profile", [None, SRGB], ids=["no profile", "rgb profile"])
def test_a_cmyk_jpeg_is_not_inverted(profile):
    Image.new("RGB", (8, 6), (200, 100, 20)).convert("CMYK").save("print.jpg", quality=100, icc_profile=profile)
    np.testing.assert_allclose(255 * seen(echo(), "print.jpg")[0, 0, 0], [200, 100, 20], rtol=0, atol=2)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.int32([[0, 200]]), "no fixed white: 255 is taken"),
        (np.int32([[0, 4095]]), "no fixed white: 65535 is taken"),
        (np.uint16([[0, 200]]), "nearly black: it has 16 bits, but its values reach only 200 of 65535"),
        (np.int32([[-5, 200]]), "expected values from 0 to 65535, but got -5"),
    ],
)
def test_doubt_about_the_white_of_an_image_is_named(values, message):
    Image.fromarray(values).save("deep.tiff")
    assert message in glinfer_command("run", "model.tflite", "deep.tiff", "--cpu").err


@pytest.mark.parametrize("profile", [SRGB[:40], SRGB.replace(b"RGB ", b"CMYK", 1)], ids=["cut short", "no tables"])
def test_a_damaged_colour_profile_is_refused(profile):
    Image.new("CMYK", (8, 6)).save("print.jpg", icc_profile=profile)
    assert "colour profile" in refusal_of("run", "model.tflite", "print.jpg", "--cpu")


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((1, 3, 6, 8), RGB.transpose(2, 0, 1)),
        ((6, 8, 3), RGB),
        ((1, 6, 8, 4), np.dstack([RGB, np.full_like(ALPHA, 255)])),
        ((1, 6, 8, 1), RGB @ [0.299, 0.587, 0.114]),
        ((1, 6, 8), RGB @ [0.299, 0.587, 0.114]),
    ],
)
def test_shapes_of_input(shape, expected):
    np.testing.assert_allclose(255 * seen(echo(*shape), Image.fromarray(RGB)), expected.reshape(shape), atol=1e-3)


def test_an_image_is_resized_unless_the_sizes_are_open():
    halves = np.zeros((60, 200, 3), np.uint8)
    halves[:, 100:] = 255
    np.testing.assert_allclose(
        seen(echo(), Image.fromarray(halves))[0, 0, :, 0], [0, 0, 0, 0.125, 0.875, 1, 1, 1], atol=1e-3
    )
    any_size = echo(1, 1, 1, 3, open_axes=(0, 1, 2))
    assert seen(any_size, Image.fromarray(halves)).shape == (1, 60, 200, 3)
    assert seen(any_size, Image.fromarray(halves), "--shape", "x=1x4x5x3").shape == (1, 4, 5, 3)


def test_normalisation_comes_from_options_or_else_metadata():
    content, image = with_metadata(echo(), [10, 20, 30], [2]), Image.fromarray(RGB)
    np.testing.assert_allclose(seen(content, image)[0], (RGB - [10, 20, 30]) / 2, atol=1e-4)
    np.testing.assert_allclose(seen(content, image, "--value-range", -1, 1)[0], RGB / 127.5 - 1, atol=1e-6)
    expected = (RGB[..., ::-1] / 255 - [0.1, 0.2, 0.3]) / 0.5
    np.testing.assert_allclose(
        seen(content, image, "--mean", ".1,.2,.3", "--std", 0.5, "--bgr")[0], expected, atol=1e-6
    )


def test_a_guess_at_normalisation_is_announced():
    assert "from 0 to 1" in glinfer_command("run", "model.tflite", "photo.png", "--cpu").err
    assert not glinfer_command("run", "model.tflite", "photo.png", "--cpu", "--value-range", 0, 1).err


@pytest.mark.parametrize("metadata", [None, ([127.5], [127.5]), ([0], [1])])
@pytest.mark.parametrize("type", [quantised("uint8", 1 / 128, 128), quantised("int8", 1 / 128), Type("uint8")])
def test_a_tensor_of_bytes_gets_the_pixels(type, metadata):
    content = with_metadata(echo(type=type), *metadata) if metadata else echo(type=type)
    np.testing.assert_array_equal(
        seen(content, Image.fromarray(RGB))[0], RGB.astype(int) - 128 * (type.dtype == "int8")
    )


def test_a_quantised_tensor_is_normalised_by_channel():
    mean, std = np.array([124, 116, 104]), np.array([58, 57, 57])
    stored = seen(with_metadata(echo(type=quantised("int8", 0.0187, -14)), mean, std), Image.fromarray(RGB))[0]
    np.testing.assert_allclose(0.0187 * (stored + 14.0), (RGB - mean) / std, rtol=0, atol=0.0187)


def test_arrays():
    values = np.asfortranarray(np.arange(6).reshape(2, 3))
    assert seen(echo(1, 2, 3), values.astype(">f8")).tolist() == [values.tolist()]
    assert seen(echo(2, 3, type=I32), values).tolist() == values.tolist()
    assert seen(echo(2, 3, type=Q8), values / 120).tolist() == (values - 3).tolist()
    assert seen(echo(1, 3, open_axes=[0]), values / 1).shape == (2, 3)


@pytest.mark.parametrize("pixels", [[0, 5, 127], [0, 128, 255]], ids=["dark", "bright"])
def test_the_meaning_of_integers_does_not_depend_on_their_values(pixels):
    signed = [value - 128 for value in pixels]
    for type in (Q8, Type("int8")):
        assert seen(echo(3, type=type), np.uint8(pixels)).tolist() == signed
        assert "128 is subtracted" in glinfer_command("run", "echo.tflite", "in put é.npy", "--cpu").err
        assert seen(echo(3, type=type), np.int8(signed)).tolist() == signed
    for array in (np.int8(signed), np.uint8(pixels), np.int64(pixels)):
        assert seen(echo(3, type=U8), array).tolist() == pixels
    assert seen(echo(3, type=Q16), np.int64(pixels)).tolist() == pixels
    assert seen(echo(3, type=I32), np.uint8(pixels)).tolist() == pixels
    for type, dtype in [(Q8, "int64"), (Q8, "uint16"), (Q16, "uint8"), (Q16, "uint16")]:
        np.save("a.npy", np.array(pixels, dtype))
        message = refusal_of("run", save(Path("m.tflite"), echo(3, type=type)), "a.npy", "--cpu")
        assert f"has {dtype}, which could be pixels or stored values" in message


@pytest.mark.parametrize(
    ("content", "array", "message"),
    [
        (echo(2, 3), np.zeros((3, 2)), "expected the shape [2, 3] for x, but 'a.npy' has [3, 2]"),
        (echo(2), np.zeros(2, np.uint8), "expected values of float32 for x, but 'a.npy' has uint8"),
        (echo(2, type=I32), np.array([0, 1 << 40]), "expected values of int32"),
        (echo(2), np.array([None, 1]), "could not read the array in 'a.npy'"),
    ],
    ids=["shape", "type", "range", "pickle"],
)
def test_arrays_that_do_not_fit(content, array, message):
    np.save("a.npy", array)
    assert message in refusal_of("run", save(Path("m.tflite"), content), "a.npy", "--cpu")


def test_files_that_are_no_input():
    for content, message in [
        (b"", "it is empty"),
        (b"<html>", "it begins with b'<html>'"),
        (Path("photo.png").read_bytes()[:300], "could not decode the image"),
        (b"\x93NUMPY\x01\x00\x76", "could not read the array"),
    ]:
        assert message in refusal_of("run", "model.tflite", save(Path("bad"), content), "--cpu")
    assert "'missing.png': No such file" in refusal_of("run", "model.tflite", "missing.png")
    assert "each of 1 inputs (image), but got 0" in refusal_of("run", "model.tflite")
    assert "not that of one picture" in refusal_of("run", save(Path("m.tflite"), echo(1, 9)), "photo.png")
    assert "std other than 0" in refusal_of("run", "model.tflite", "photo.png", "--std", 0)
    assert "each of 3 channels" in refusal_of("run", "model.tflite", "photo.png", "--mean", "1,2")


def test_frames_that_are_left_out_are_announced():
    Image.fromarray(RGB).save("moving.gif", save_all=True, append_images=[Image.fromarray(GREY)])
    assert "only the first is used" in glinfer_command("run", "model.tflite", "moving.gif", "--cpu").err
    assert "only the first" not in glinfer_command("run", "model.tflite", "photo.png", "--cpu").err


def test_a_plan_does_not_ask_for_the_array_that_it_refuses():
    result_of("compile", "model.tflite", "-o", "model.glplan")
    np.save("x.npy", RGB)
    assert "to be an image or a video, but" in refusal_of("run", "model.glplan", "x.npy")
