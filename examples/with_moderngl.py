"""Inside a moderngl program: its texture goes in, and its own shader uses the mask to grey out the background.

python examples/with_moderngl.py selfie_segmentation.tflite portrait.jpg result.png
"""

import sys

import moderngl
from PIL import Image
from saving import save_picture

import glinfer
from glinfer import DataLayout, DataType, ObjectDef, ObjectType, OpenGlTexture

VERTEX = """#version 430
out vec2 point;
void main() {
    point = 2.0 * vec2(gl_VertexID & 1, gl_VertexID >> 1);
    gl_Position = vec4(2.0 * point - 1.0, 0.0, 1.0);
}"""
FRAGMENT = """#version 430
layout(binding = 0) uniform sampler2D frame;
layout(binding = 1) uniform sampler2D mask;
in vec2 point;
out vec4 colour;
void main() {
    vec4 seen = texture(frame, point);
    colour = mix(seen.ggga, seen, texture(mask, point).r);
}"""

model_path, picture_path, result_path = sys.argv[1:]
picture = Image.open(picture_path).convert("RGB")
gl = moderngl.create_context(430, standalone=True, backend="egl", libegl="libEGL.so.1", libgl="libGL.so.1")
frame = gl.texture(picture.size, 3, picture.tobytes())
screen = gl.simple_framebuffer(picture.size)

gpu = glinfer.GpuDelegate()  # borrows moderngl's context
net = glinfer.Interpreter(model_path, experimental_delegates=[gpu])
net.allocate_tensors()
_, height, width, _ = net.get_output_details()[0]["shape"]
mask = gl.texture((width, height), 1, dtype="f2")
mask.repeat_x = mask.repeat_y = False
gpu.set_input_object(0, None, ObjectDef(DataType.FLOAT32, DataLayout.BHWC, ObjectType.OPENGL_SSBO, user_provided=False))
gpu.set_output_object(0, OpenGlTexture(mask))

screen.use()
frame.use(0)
mask.use(1)
glinfer.image_to_tensor(OpenGlTexture(frame), gpu.get_input_object(0))
net.invoke()  # all that was bound above is still bound
gl.vertex_array(gl.program(VERTEX, FRAGMENT), []).render(vertices=3)

save_picture(Image.frombytes("RGB", picture.size, screen.read()), result_path, model_path, picture_path)
