"""Replaces the background of a portrait. The model reads one SSBO and writes another, with no copy through the host."""

import argparse
import statistics
import time
from pathlib import Path

import assets
import numpy as np
from OpenGL import GL
from PIL import Image, ImageOps
from saving import save_picture

import glinfer


def make_buffer(array):
    """An SSBO of the application's own, which glinfer only borrows."""
    name = int(GL.glGenBuffers(1))
    GL.glBindBuffer(GL.GL_SHADER_STORAGE_BUFFER, name)
    GL.glBufferData(GL.GL_SHADER_STORAGE_BUFFER, array.nbytes, array, GL.GL_DYNAMIC_COPY)
    return glinfer.OpenGlBuffer(name)


def frame_milliseconds(net, gpu):
    start = time.perf_counter()
    net.invoke()  # only queues the work
    gpu.fence().wait()
    return 1e3 * (time.perf_counter() - start)


def segment(model, photo):
    """A mask that is white where the person is."""
    with glinfer.Context.headless(), glinfer.GpuDelegate() as gpu:
        net = glinfer.Interpreter(model, experimental_delegates=[gpu])
        net.allocate_tensors()
        _, height, width, _ = net.get_input_details()[0]["shape"]
        pixels = np.asarray(photo.resize((width, height), Image.Resampling.BILINEAR), np.float32) / 255
        gpu.set_input_object(0, make_buffer(pixels))
        gpu.set_output_object(0, make_buffer(np.zeros((height, width), np.float32)))

        times = [frame_milliseconds(net, gpu) for _ in range(25)]
        print(gpu.report())
        print(f"{'A frame':<12}{statistics.median(times):.2f} ms, SSBO to SSBO (the median of {len(times)})")
        mask = gpu.get_output_object(0).numpy().reshape(height, width)
    return Image.fromarray(np.round(255 * mask).astype(np.uint8)).resize(photo.size, Image.Resampling.BILINEAR)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path, help="(default: NASA's portrait of Eileen Collins)")
    parser.add_argument("-o", "--output", type=Path, default=Path("demo.png"))
    parser.add_argument("--model", type=Path, help="(default: MediaPipe's selfie segmentation)")
    options = parser.parse_args()
    try:
        photo = ImageOps.exif_transpose(Image.open(options.photo or assets.portrait())).convert("RGB")
        mask = segment(options.model or assets.model("selfie_segmentation"), photo)
        dusk = ImageOps.colorize(Image.linear_gradient("L").resize(photo.size), "#102a63", "#f2a65a")
        options.output.parent.mkdir(parents=True, exist_ok=True)
        save_picture(Image.composite(photo, dusk, mask), options.output, options.photo, options.model)
    except (glinfer.GlinferError, assets.AssetError, OSError) as error:
        raise SystemExit(f"demo: {error}") from None
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
