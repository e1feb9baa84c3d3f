"""Times a camera loop at 1080p, waiting for each frame: texture to model to picture, with and without the host.

python benchmarks/camera_loop.py selfie_segmentation.tflite

The copying loops resize and draw on the GPU as well, so the difference is the copies alone.
"""

# ruff: noqa: E402
import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np
import OpenGL

OpenGL.ERROR_CHECKING = False  # or it puts the driver into synchronous debug output

from OpenGL import GL

import glinfer
from glinfer import DataLayout, DataType, GpuTensor, ObjectDef, ObjectType, OpenGlTexture

WIDTH, HEIGHT = 1920, 1080
ON_GPU = ObjectDef(DataType.FLOAT32, DataLayout.BHWC, ObjectType.OPENGL_SSBO, user_provided=False)
ON_HOST = ObjectDef(DataType.FLOAT32, DataLayout.BHWC, ObjectType.CPU_MEMORY)
RGBA_BYTES = GL.GL_RGBA, GL.GL_UNSIGNED_BYTE


class Surface:
    """A 1080p texture, and a framebuffer that has it."""

    def __init__(self) -> None:
        self.texture, self.framebuffer = OpenGlTexture(GL.glGenTextures(1)), GL.glGenFramebuffers(1)
        GL.glBindTexture(GL.GL_TEXTURE_2D, self.texture.id)
        GL.glTexStorage2D(GL.GL_TEXTURE_2D, 1, GL.GL_RGBA8, WIDTH, HEIGHT)
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, self.framebuffer)
        GL.glFramebufferTexture2D(GL.GL_FRAMEBUFFER, GL.GL_COLOR_ATTACHMENT0, GL.GL_TEXTURE_2D, self.texture.id, 0)
        self._pixels = np.empty((HEIGHT, WIDTH, 4), np.uint8)

    def write(self, pixels: np.ndarray) -> None:
        GL.glBindTexture(GL.GL_TEXTURE_2D, self.texture.id)
        GL.glTexSubImage2D(GL.GL_TEXTURE_2D, 0, 0, 0, WIDTH, HEIGHT, *RGBA_BYTES, pixels)

    def read(self) -> np.ndarray:
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, self.framebuffer)
        GL.glReadPixels(0, 0, WIDTH, HEIGHT, *RGBA_BYTES, self._pixels)
        return self._pixels


def load(model: str, precision: str) -> tuple[glinfer.GpuDelegate, glinfer.Interpreter]:
    gpu = glinfer.GpuDelegate(precision=precision)
    net = glinfer.Interpreter(model, experimental_delegates=[gpu])
    net.allocate_tensors()
    return gpu, net


def make_loops(model: str, precision: str, camera: Surface, screen: Surface) -> dict[str, Callable[[], None]]:
    gpu, net = load(model, precision)
    gpu.set_input_object(0, None, ON_GPU)
    gpu.set_output_object(0, None, ON_GPU)
    image, mask = gpu.get_input_object(0), gpu.get_output_object(0)
    _, host_net = load(model, precision)
    input_index, output_index = host_net.get_input_details()[0]["index"], host_net.get_output_details()[0]["index"]
    copy = Surface()

    def zero_copy(**target: object) -> None:
        glinfer.image_to_tensor(camera.texture, image)
        net.invoke()
        glinfer.draw(mask, smooth=True, **target)

    def copying(source: Surface) -> None:
        glinfer.image_to_tensor(source.texture, image)
        host_net.set_tensor(input_index, image.numpy())
        host_net.invoke()
        result = GpuTensor(host_net.get_tensor(output_index), ON_HOST, mask.shape)
        glinfer.draw(result, smooth=True, texture=screen.texture)

    def copying_the_frame() -> None:
        copy.write(camera.read())
        copying(copy)

    return {
        "zero copy, into a texture": lambda: zero_copy(texture=screen.texture),
        "zero copy, into a framebuffer": lambda: zero_copy(framebuffer=screen.framebuffer),
        "tensors through the host": lambda: copying(camera),
        "the frame through the host too": copying_the_frame,
        "(the model alone)": net.invoke,
    }


def median_milliseconds(loop: Callable[[], None], seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds or len(times) < 3:
        start = time.perf_counter()
        loop()
        GL.glFinish()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a float model from an image to a mask")
    parser.add_argument("--precision", default="float32", choices=["float32", "float16"])
    parser.add_argument("--seconds", type=float, default=1, help="for each loop")
    arguments = parser.parse_args()

    with glinfer.Context.headless() as context:
        print(context.renderer + " (software)" * context.is_software)
        camera, screen = Surface(), Surface()
        blocks = np.random.default_rng(0).integers(0, 256, (9, 16, 4), np.uint8)
        camera.write(blocks.repeat(120, 0).repeat(120, 1))
        expected = None
        for name, loop in make_loops(arguments.model, arguments.precision, camera, screen).items():
            if not name.startswith("("):
                screen.write(np.zeros((HEIGHT, WIDTH, 4), np.uint8))
                loop()
                picture = screen.read().astype(np.int16)
                expected = picture if expected is None else expected
                if np.abs(picture - expected).max() > 2 or picture[..., 3].min() < 255:
                    raise SystemExit(f"{name}: the picture is wrong")
            print(f"{name:<32}{median_milliseconds(loop, arguments.seconds):9.3f} ms")


if __name__ == "__main__":
    main()
