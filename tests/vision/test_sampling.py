"""`image_to_tensor` beyond one texture and a region on the host, which tests/converters covers."""

import math

import av
import numpy as np
import pytest
from OpenGL import GL
from PIL import Image

import glinfer
from glinfer import GlinferError, GpuTensor, image_to_tensor
from glinfer.converters.texture_formats import TEXELS
from support.gl_host import external_view
from support.gl_layouts import Holder
from support.gl_objects import make_picture, make_texture
from support.results import check, downloaded, on_gpu

RANDOM = np.random.default_rng(0)
BYTES = RANDOM.integers(0, 256, (12, 18, 4), np.uint8)
RGB = BYTES[..., :3] / 255
#: Rotated; partly outside; outside; empty; negative; not finite.
REGIONS = np.array(
    [
        [9, 6, 8, 5, 0.6],
        [16.2, 1.1, 9, 7, -2],
        [-90, 6, 5, 5, 0],
        [9, 6, 0, 4, 0],
        [9, 6, 4, -4, 0],
        [9, np.nan, 4, 4, 0],
    ]
)
NOWHERE = np.diag([0, 0, 1.0])


def matrix_of(region, height, width):
    x, y, across, down, angle = region
    turn = np.array([[math.cos(angle), -math.sin(angle), x], [math.sin(angle), math.cos(angle), y], [0, 0, 1]])
    return turn @ [[across / width, 0, -across / 2], [0, down / height, -down / 2], [0, 0, 1]]


def warped(colours, matrix, height, width, border=0.0):
    """By Pillow. With no border, the picture is first padded with its edges."""
    if border is None:
        colours, matrix = (
            np.pad(colours, [(99, 99), (99, 99), (0, 0)], "edge"),
            matrix + np.outer([99, 99, 0], [0, 0, 1]),
        )
    how = (width, height), Image.AFFINE, matrix[:2].ravel().tolist(), Image.BILINEAR
    planes = [
        Image.fromarray(np.float32(p)).transform(*how, fillcolor=border or 0) for p in np.moveaxis(colours, -1, 0)
    ]
    return np.stack(planes, axis=-1)


def cropped(border):
    matrices = [matrix_of(region, 5, 7) for region in REGIONS[:3]]
    pictures = [warped(RGB, matrix, 5, 7, border) for matrix in matrices] + [np.full((5, 7, 3), border or 0)] * 3
    return np.array(pictures), np.array(matrices + [NOWHERE] * 3)


LUMA, CHROMA = RANDOM.integers(64, 941, (5, 7), np.uint16), RANDOM.integers(400, 600, (3, 4, 2), np.uint16)


def from_bt2020():
    """From 10-bit video levels, by the standard's factors."""
    y, (u, v) = (LUMA - 64.0) / 876, np.moveaxis((warped(CHROMA, np.diag([0.5, 0.5, 1]), 5, 7) - 512) / 896, -1, 0)
    return np.stack([y + 1.4746 * v, y - 0.16455 * u - 0.57135 * v, y + 1.8814 * u], axis=-1).clip(0, 1)[None]


def tensor_of(*arguments, **options):
    return image_to_tensor(*arguments, **options)[0]


INPUTS = {
    "two": np.array([[3.5, 2.5, 7, 5], [0, 0, 0, 0]]),
    "bytes": BYTES,
    "rgb": RGB,
    "regions": REGIONS,
    "luma": LUMA,
    "chroma": CHROMA,
    "p010": (LUMA << 6, CHROMA << 6),
}
CASES = {
    "antialias": (
        lambda x: tensor_of(x.bytes, (4, 3), antialias=True),
        RGB.reshape(1, 4, 3, 3, 6, 3).mean(axis=(2, 4)),
    ),
    "a letterbox": (
        lambda x: image_to_tensor(x.rgb, (1, 18, 18, 3), letterbox=True, border=1, flip=True, value_range=(-1, 1)),
        (
            np.pad(2 * RGB[None, ::-1] - 1, [(0, 0), (3, 3), (0, 0), (0, 0)], constant_values=1),
            [[1, 0, 0], [0, -1, 15], [0, 0, 1]],
        ),
    ),
    "replicated bars": (
        lambda x: tensor_of(x.rgb, (18, 18), letterbox=True, border="replicate"),
        np.pad(RGB[None], [(0, 0), (3, 3), (0, 0), (0, 0)], "edge"),
    ),
    "BGRA, channels first": (
        lambda x: tensor_of(x.bytes, (1, 4, 12, 18), bgra=True, channels_first=True, mean=(0, 0.1, 0.2, 0.3), std=0.5),
        np.moveaxis((BYTES[None, ..., [2, 1, 0, 3]] / 255 - (0, 0.1, 0.2, 0.3)) * 2, 3, 1),
    ),
    "16-bit grey": (lambda x: tensor_of(x.p010[0], (5, 7)), np.repeat(LUMA[None, ..., None] * 64.0 / 65535, 3, 3)),
    "P010": (lambda x: tensor_of(x.p010, (5, 7), color_space="bt2020"), from_bt2020()),
    "10-bit YV12": (
        lambda x: tensor_of(
            (x.luma, x.chroma[..., 1], x.chroma[..., 0]),
            (5, 7),
            region=x.two,
            border=(1, 0, 0.5),
            color_space="bt2020",
            bits=10,
            swap_chroma=True,
        ),
        np.concatenate([from_bt2020(), np.full((1, 5, 7, 3), (1, 0, 0.5))]),
    ),
    "regions": (
        lambda x: image_to_tensor(x.bytes, (5, 7), region=x.regions[:5], border=0.25),
        tuple(a[:5] for a in cropped(0.25)),
    ),
    "replicate": (lambda x: tensor_of(x.rgb, (5, 7), region=x.regions[:5], border="replicate"), cropped(None)[0][:5]),
}


@pytest.mark.parametrize("name", CASES)
def test_against_the_reference(results, name):
    check(results[name], *CASES[name][1:])


def test_regions_on_the_gpu_fill_a_batch(es):
    into = Holder.empty("float32", (6, 5, 7, 3)).tensor()
    matrices = image_to_tensor(make_texture("RGBA8", BYTES), into, region=on_gpu(REGIONS), border=0.25)
    assert isinstance(matrices, GpuTensor)
    check(downloaded((into, matrices)), cropped(0.25))


def test_more_regions_than_fit_in_parameters(es):
    got, _ = image_to_tensor(on_gpu(BYTES), (5, 7), region=np.tile(REGIONS[:3], (100, 1)))
    check(np.asarray(got), np.tile(cropped(0)[0][:3], (100, 1, 1, 1)))


def test_a_region_on_the_host_gives_its_matrix_with_no_download(es, monkeypatch):
    into = Holder.empty("uint8", (1, 5, 7, 3)).tensor()
    with monkeypatch.context() as patch:
        patch.setattr(GpuTensor, "numpy", None)
        matrix = image_to_tensor(make_texture("RGBA8UI", BYTES), into, mirror=True)
    check(matrix, [[-18 / 7, 0, 18], [0, 12 / 5, 0], [0, 0, 1]])
    check(into.numpy(), warped(RGB, matrix, 5, 7)[None] * 255, 0.501)


def test_textures_in_a_pipeline_agree_with_the_one_dispatch(es):
    plain, flip = make_texture("RGBA8", BYTES), [1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 0, 0, 1, 0, 1]
    luma, u, v = (make_texture("R8", plane) for plane in (BYTES[..., :1], BYTES[:6, :9, 1:2], BYTES[:6, :9, 2:3]))
    pictures = {
        "srgb": make_texture("RGBA8", BYTES, internal_format=GL.GL_SRGB8_ALPHA8),
        "external": external_view(plain, (18, 12), flip),
        "bgra": make_picture(TEXELS["BGRA8"], BYTES),
        "rgb10": make_picture(TEXELS["RGB10_A2"], BYTES.view(np.uint32)),
        "nv12": (luma, make_texture("RG8", BYTES[:6, :9, 1:3])),
        "i420": (luma, u, v),
        "p010": (make_picture(TEXELS["R16"], LUMA << 6), make_picture(TEXELS["RG16"], CHROMA << 6)),
    }
    options = {"letterbox": True, "mirror": True, "border": (1, 0, 0.5), "channels": "blar", "color_space": "bt709"}
    region, into = (6.1, 4.2, 11.0, 6.0, 0.4), Holder.empty("float32", (1, 6, 7, 4)).tensor()

    @glinfer.pipeline(limits=glinfer.DeviceLimits())
    def crop(region, **given):
        return {name: image_to_tensor(picture, (6, 7), region=region, **options) for name, picture in given.items()}

    with crop:
        for name, got in crop(region, **pictures).items():
            matrix = image_to_tensor(pictures[name], into, region=region, **options)
            # The one dispatch leaves an external texture to the driver's filter, which has 8-bit weights.
            check(downloaded(got), (into.numpy(), matrix), 2 / 255 if name == "external" else 1e-4)


def test_a_video_frame_is_read_by_its_own_colour_space(es):
    frame = av.VideoFrame.from_ndarray(
        np.repeat(np.uint8([120, 90, 170]), [64, 16, 16]).reshape(12, 8), format="yuv420p"
    )
    frame.colorspace = 1  # BT.709
    y, u, v = (120 - 16) / 219, (90 - 128) / 224, (170 - 128) / 224
    want = np.full((1, 2, 2, 3), (y + 1.5748 * v, y - 0.187324 * u - 0.468124 * v, y + 1.8556 * u))
    with glinfer.pipeline(lambda picture: tensor_of(picture, (2, 2))) as resize:
        # FFmpeg converts it, in integers.
        check((tensor_of(frame, (2, 2)), np.asarray(resize(frame))), (want, want), 2 / 255)


@pytest.mark.parametrize("offset", [(-0.5, 0), (0, 0.5)])
def test_chroma_is_read_where_it_lies(es, offset):
    places = 2 * np.indices((4, 4))[::-1].transpose(1, 2, 0) + 1 + offset
    planes = np.full((8, 8), 0.5, np.float32), np.float32(0.4 + places / 40)
    u, v = 0.4 + (np.indices((8, 8))[::-1] + 0.5) / 40 - 128 / 255
    with glinfer.pipeline(lambda *given: tensor_of(given, (8, 8), full_range=True, chroma_offset=offset)) as convert:
        for got in (convert(*planes), tensor_of(planes, (8, 8), full_range=True, chroma_offset=offset)):
            want = np.stack([0.5 + 1.402 * v, 0.5 + 1.772 * u], axis=-1)
            check(np.asarray(got)[0, 1:-1, 1:-1, ::2], want[1:-1, 1:-1], 1e-4)


MISTAKES = {
    "multiples of 0.5": ((LUMA, CHROMA), {"chroma_offset": (0.3, 0)}),
    "'replicate', but got 'wrap'": (RGB, {"border": "wrap"}),
    "one colour": (RGB, {"border": np.zeros((2, 3))}),
    "letters such as": (RGB, {"channels": 3}),
    "picture's 8, but got 10": (BYTES, {"bits": 10}),
    "but got 2 planes": ((LUMA, CHROMA), {"bgra": True}),
    "chroma planes": ((LUMA, CHROMA[1:]), {}),
    "4 or 5 finite": (RGB, {"region": (1, 2, 3)}),
    "regions of one length": (RGB, {"region": [(1, 2, 3, 4), (1, 2, 3, 4, 5)]}),
    "other than 0": (RGB, {"std": 0}),
    "mean to be .* finite": (RGB, {"mean": np.nan}),
    "but got str": ("photo.png", {}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    picture, options = MISTAKES[message]
    with pytest.raises(GlinferError, match=message):
        image_to_tensor(picture, (4, 4), **options)


@pytest.mark.parametrize(("shape", "message"), [((4, 4, 3), r"reshape\(\)"), ((2, 4, 4, 3), "each of the 2 pictures")])
def test_a_wrong_tensor_is_named(es, shape, message):
    with pytest.raises(GlinferError, match=message):
        image_to_tensor(RGB, Holder.empty("float32", shape).tensor())


def test_the_shape_may_be_that_of_an_inputs_details():
    tensor, _ = glinfer.image_to_tensor(np.zeros((4, 6, 3), np.uint8), np.int32([1, 2, 3, 3]))
    assert tensor.shape == (1, 2, 3, 3)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_a_texture_of_bytes_as_the_tensor_gets_the_pictures_bytes(es, dtype):
    form = {"layout": glinfer.DataLayout.BHWC4, "object_type": glinfer.ObjectType.OPENGL_TEXTURE}
    into = glinfer.GpuTensor.empty((1, 2, 2, 4), dtype, **form)
    glinfer.image_to_tensor(np.full((2, 2, 4), 100, np.uint8), into)
    assert (into.numpy() == (100 if dtype == np.uint8 else -28)).all()
