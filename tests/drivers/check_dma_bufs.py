"""YUV dma-bufs on every path that reads an external texture: `make test-dma-buf`."""

import contextlib
import os

import numpy as np
import pytest

import glinfer
from glinfer import GpuTensor, OpenGlTexture
from support.c_library import CModel, ffi
from support.commands import make, result_of, save
from support.gl_layouts import BHWC4, TEXTURE, define
from support.gl_models import doubler, get_output, load
from support.gl_objects import make_texture, read_texture
from support.models import single_op
from support.operands import f
from support.videos import QUARTERS, quarters, yuv_of

WIDTH, HEIGHT = 64, 16


@contextlib.contextmanager
def yuyv(color_space="bt601", full_range=False):
    """The only plane of a frame of `quarters`, as (fd, offset, pitch)."""
    y, u, v = np.moveaxis(yuv_of(quarters(HEIGHT, WIDTH), color_space, full_range), 2, 0)
    with open(os.memfd_create("frame"), "wb", buffering=0) as file:
        file.write(np.stack([y[:, ::2], u[:, ::2], y[:, 1::2], v[:, ::2]], axis=-1).tobytes())
        yield file.fileno(), 0, 2 * WIDTH


def camera(**colours):
    with yuyv(**colours) as plane:
        return OpenGlTexture.from_dma_buf([plane], (WIDTH, HEIGHT), "YUYV", **colours)


def check(levels):
    np.testing.assert_allclose(np.squeeze(levels)[[0, -1]][:, [0, -1], :3], QUARTERS, atol=2)


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("color_space", ["bt601", "bt709", "bt2020"])
def test_image_to_tensor(es, color_space, full_range):
    frame = camera(color_space=color_space, full_range=full_range)
    tensor, _ = glinfer.image_to_tensor(frame, (8, 8), value_range=(0, 255))
    check(tensor.numpy())
    glinfer.image_to_tensor(frame, tensor, value_range=(0, 510))
    check(tensor.numpy() / 2)


def test_converting_and_drawing(es):
    tensor = GpuTensor(camera(), define("uint8", BHWC4, TEXTURE), (1, HEIGHT, WIDTH, 3))
    check(tensor.numpy())
    glinfer.draw(tensor, texture=(canvas := make_texture("RGBA8", np.zeros((8, 8, 4), np.uint8))))
    check(read_texture(canvas, "RGBA8"))


def test_a_bound_input(es):
    gpu, net = load(doubler(1, HEIGHT, WIDTH, 3), es)
    with gpu:
        gpu.set_input_object(0, camera())
        net.invoke()
        check((get_output(net) - 1) / 2 * 255)


def test_a_pipeline_and_saved_plans_in_c(es, tmp_path):
    with glinfer.pipeline(lambda frame: 255 * frame[..., :3]) as levels:
        check(levels(camera()).numpy())
        levels.save(tmp_path / "pipeline.glplan", camera())
    model = save(tmp_path / "model.tflite", single_op("ABS", f(1, HEIGHT, WIDTH, 3)))
    result_of("compile", model, "-o", tmp_path / "model.glplan", "--picture", "external", "--value-range", 0, 255)
    make(tmp_path, "lib", "CFLAGS=-O0 -Werror")
    lib = ffi.dlopen(str(tmp_path / "libglinfer.so"))
    for name in ("pipeline.glplan", "model.glplan"):
        with CModel(lib, tmp_path / name) as plan, yuyv() as plane:
            image = {"type": lib.GLINFER_DMA_BUF, "width": WIDTH, "height": HEIGHT, "planes": [plane], "plane_count": 1}
            image["fourcc"] = int.from_bytes(b"YUYV", "little")
            plan.call("set_input_image", lib.glinfer_input(plan.handle, 0), ffi.new("glinfer_image *", image))
            plan.run([], [result := np.zeros((1, HEIGHT, WIDTH, 3), np.float32)])
            check(result)
