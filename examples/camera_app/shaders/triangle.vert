#version 310 es
// One triangle that covers the viewport, over which `point` runs from 0 to 1.
out vec2 point;

void main() {
    point = 2.0 * vec2(gl_VertexID & 1, gl_VertexID >> 1);
    gl_Position = vec4(2.0 * point - 1.0, 0.0, 1.0);
}
