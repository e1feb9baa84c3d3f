"""A frame in a texture goes through a segmentation model, and the mask is drawn over it. Nothing visits the host.

python examples/camera_texture.py selfie_segmentation.tflite portrait.jpg result.png
"""

import sys

import numpy as np
from OpenGL import GL
from PIL import Image
from saving import save_picture

import glinfer
from glinfer import DataLayout, DataType, ObjectDef, ObjectType, OpenGlTexture

model_path, picture_path, result_path = sys.argv[1:]
pixels = np.array(Image.open(picture_path).convert("RGBA"))
height, width, _ = pixels.shape

with glinfer.Context.headless():
    # The application's part: a frame, which a camera would deliver, in a framebuffer.
    frame = GL.glGenTextures(1)
    GL.glBindTexture(GL.GL_TEXTURE_2D, frame)
    GL.glTexImage2D(GL.GL_TEXTURE_2D, 0, GL.GL_RGBA8, width, height, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, pixels)
    screen = GL.glGenFramebuffers(1)
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, screen)
    GL.glFramebufferTexture2D(GL.GL_FRAMEBUFFER, GL.GL_COLOR_ATTACHMENT0, GL.GL_TEXTURE_2D, frame, 0)

    # Once: load the model, and leave both of its ends on the GPU.
    gpu = glinfer.GpuDelegate()
    net = glinfer.Interpreter(model_path, experimental_delegates=[gpu])
    on_gpu = ObjectDef(DataType.FLOAT32, DataLayout.BHWC, ObjectType.OPENGL_SSBO, user_provided=False)
    gpu.set_input_object(0, None, on_gpu)
    gpu.set_output_object(0, None, on_gpu)
    net.allocate_tensors()
    image, mask = gpu.get_input_object(0), gpu.get_output_object(0)

    # Each frame: green where the mask is 0, and clear where it is 1.
    glinfer.image_to_tensor(OpenGlTexture(frame), image)
    net.invoke()
    glinfer.draw(mask, framebuffer=screen, colormap=[(0, 1, 0, 1), (0, 1, 0, 0)], alpha=1, smooth=True)

    print(gpu.report())
    GL.glReadPixels(0, 0, width, height, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, pixels)
    save_picture(Image.fromarray(pixels[..., :3]), result_path, model_path, picture_path)
