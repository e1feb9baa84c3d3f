"""Your own compute shader fills the buffer that an RGB model reads. The model writes to another buffer of yours.

python examples/compute_shader.py selfie_segmentation.tflite
"""

import sys

from OpenGL import GL

import glinfer
from glinfer import DataLayout, DataType, ObjectDef, ObjectType, OpenGlBuffer

# A vec4 for each pixel is the layout BHWC4. The model ignores the fourth lane.
GRADIENT = """#version 310 es
layout(local_size_x = 1) in;
layout(std430, binding = 0) writeonly buffer Pixels { vec4 pixels[]; };
void main() {
    uvec2 at = gl_WorkGroupID.xy, size = gl_NumWorkGroups.xy;
    pixels[at.y * size.x + at.x] = vec4(vec2(at) / vec2(size), 0.5, 0.0);
}"""


def new_buffer(size):
    name = GL.glGenBuffers(1)
    GL.glBindBuffer(GL.GL_SHADER_STORAGE_BUFFER, name)
    GL.glBufferData(GL.GL_SHADER_STORAGE_BUFFER, int(size), None, GL.GL_DYNAMIC_COPY)
    return name


with glinfer.Context.headless():
    gpu = glinfer.GpuDelegate()
    net = glinfer.Interpreter(sys.argv[1], experimental_delegates=[gpu])
    net.allocate_tensors()
    _, height, width, _ = net.get_input_details()[0]["shape"]
    pixels, results = new_buffer(16 * height * width), new_buffer(4 * net.get_output_details()[0]["shape"].prod())
    gpu.set_input_object(0, OpenGlBuffer(pixels), ObjectDef(DataType.FLOAT32, DataLayout.BHWC4, ObjectType.OPENGL_SSBO))
    gpu.set_output_object(0, OpenGlBuffer(results))

    shader, program = GL.glCreateShader(GL.GL_COMPUTE_SHADER), GL.glCreateProgram()
    GL.glShaderSource(shader, GRADIENT)
    GL.glCompileShader(shader)
    GL.glAttachShader(program, shader)
    GL.glLinkProgram(program)

    GL.glUseProgram(program)
    GL.glBindBufferBase(GL.GL_SHADER_STORAGE_BUFFER, 0, pixels)
    GL.glDispatchCompute(width, height, 1)
    net.invoke()  # issues the barriers on both sides

    print(f"mean output: {gpu.get_output_object(0).numpy().mean():.6f}")
