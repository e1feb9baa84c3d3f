"""What the pipeline examples share: the application's part, with a photo in place of a camera."""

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
from glinfer.core.files import check_outputs


def make_texture(pixels):
    """An RGBA8 texture with immutable storage, which a compute shader can write to."""
    height, width, _ = pixels.shape
    name = GL.glGenTextures(1)
    GL.glBindTexture(GL.GL_TEXTURE_2D, name)
    GL.glTexStorage2D(GL.GL_TEXTURE_2D, 1, GL.GL_RGBA8, width, height)
    GL.glTexSubImage2D(GL.GL_TEXTURE_2D, 0, 0, 0, width, height, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, pixels)
    return glinfer.OpenGlTexture(name, size=(width, height))


def read_texture(texture):
    width, height = texture.size
    pixels = np.empty((height, width, 4), np.uint8)
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, GL.glGenFramebuffers(1))
    GL.glFramebufferTexture2D(GL.GL_FRAMEBUFFER, GL.GL_COLOR_ATTACHMENT0, GL.GL_TEXTURE_2D, texture.id, 0)
    GL.glReadPixels(0, 0, width, height, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, pixels)
    return pixels


def frame_milliseconds(pipeline, frame, screen):
    start = time.perf_counter()
    pipeline(frame, out=screen)  # only queues the work
    GL.glFinish()
    return 1e3 * (time.perf_counter() - start)


def main(description, make_pipeline, *needed_files):
    """`make_pipeline` takes the files that the command line names, and its pipeline's first result is a picture."""
    parser = argparse.ArgumentParser(description=description)
    for name in needed_files:
        parser.add_argument(name, type=Path)
    parser.add_argument("photo", nargs="?", type=Path, help="(default: NASA's portrait of Eileen Collins)")
    parser.add_argument("-o", "--output", type=Path, default=Path("result.png"))
    parser.add_argument("--save", type=Path, metavar="PLAN", help="also write the pipeline as a plan for C")
    options = parser.parse_args()
    try:
        pixels = np.asarray(ImageOps.exif_transpose(Image.open(options.photo or assets.portrait())).convert("RGBA"))
        files = [vars(options)[name] for name in needed_files]
        if options.save:
            check_outputs([options.save], [options.photo, *files], "--save")
            if options.save.resolve() == options.output.resolve():
                parser.error(f"expected -o and --save to name two files, but both are {options.save}")
        with glinfer.Context.headless(), make_pipeline(*files) as pipeline:
            frame, screen = make_texture(pixels), make_texture(pixels)
            times = [frame_milliseconds(pipeline, frame, screen) for _ in range(5)]
            print(f"{pipeline.report()}\n{'A frame':<12}{statistics.median(times):.2f} ms")
            save_picture(Image.fromarray(read_texture(screen)[..., :3]), options.output, options.photo, *files)
            if options.save:
                pipeline.save(options.save, frame, out=screen)
    except (glinfer.GlinferError, assets.AssetError, OSError) as error:
        raise SystemExit(f"{parser.prog}: {error}") from None
