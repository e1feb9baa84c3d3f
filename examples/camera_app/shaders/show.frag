#version 310 es
// A texture as it is, on a surface whose row 0 is its bottom.
precision highp float;
layout(binding = 0) uniform mediump sampler2D picture;
in vec2 point;
out vec4 colour;

void main() {
    colour = texture(picture, vec2(point.x, 1.0 - point.y));
}
