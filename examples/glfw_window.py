"""Inside a glfw window: the model follows a region that sways over a picture, and its mask is shown beside it.

python examples/glfw_window.py selfie_segmentation.tflite portrait.jpg
"""

import argparse
import itertools
import math

import glfw
import numpy as np
from OpenGL import GL
from PIL import Image
from saving import save_picture

import glinfer
from glinfer import DataLayout, DataType, ObjectDef, ObjectType, OpenGlTexture

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("picture")
parser.add_argument("--egl", action="store_true", help="OpenGL ES through EGL, in place of desktop GL through GLX")
parser.add_argument("--screenshot", help="save the first frame here, and stop")
arguments = parser.parse_args()

glfw.init()
glfw.window_hint(glfw.CLIENT_API, glfw.OPENGL_ES_API if arguments.egl else glfw.OPENGL_API)
glfw.window_hint(glfw.CONTEXT_CREATION_API, glfw.EGL_CONTEXT_API if arguments.egl else glfw.NATIVE_CONTEXT_API)
glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3 if arguments.egl else 4)
glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 1 if arguments.egl else 3)
window = glfw.create_window(640, 240, "glinfer", None, None)
if not window:
    raise SystemExit("glfw could not open a window with OpenGL ES 3.1 or OpenGL 4.3")
glfw.make_context_current(window)

pixels = np.array(Image.open(arguments.picture).convert("RGBA"))
rows, columns, _ = pixels.shape
picture = GL.glGenTextures(1)
GL.glBindTexture(GL.GL_TEXTURE_2D, picture)
GL.glTexImage2D(GL.GL_TEXTURE_2D, 0, GL.GL_RGBA8, columns, rows, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, pixels)

with glinfer.GpuDelegate() as gpu:  # borrows the window's context
    net = glinfer.Interpreter(arguments.model, experimental_delegates=[gpu])
    on_gpu = ObjectDef(DataType.FLOAT32, DataLayout.BHWC, ObjectType.OPENGL_SSBO, user_provided=False)
    gpu.set_input_object(0, None, on_gpu)
    gpu.set_output_object(0, None, on_gpu)
    net.allocate_tensors()
    image, mask = gpu.get_input_object(0), gpu.get_output_object(0)

    for frame in itertools.count():
        region = columns / 2, rows / 2, columns, rows, 0.3 * math.sin(frame / 60)
        glinfer.image_to_tensor(OpenGlTexture(picture), image, region=region)
        net.invoke()
        # A picture's row 0 is its top, and a window's is its bottom.
        width, height = glfw.get_framebuffer_size(window)
        glinfer.draw(image, viewport=(0, 0, width // 2, height), flip=True)
        glinfer.draw(mask, viewport=(width // 2, 0, width // 2, height), flip=True)

        if arguments.screenshot:
            shown = GL.glReadPixels(0, 0, width, height, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE)
            upright = Image.frombytes("RGBA", (width, height), shown).transpose(Image.FLIP_TOP_BOTTOM)
            save_picture(upright, arguments.screenshot, arguments.model, arguments.picture)
        glfw.swap_buffers(window)
        glfw.poll_events()
        if arguments.screenshot or glfw.window_should_close(window):
            break
glfw.terminate()
