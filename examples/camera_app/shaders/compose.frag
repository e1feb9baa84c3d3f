#version 310 es
// The person over a background, on a surface whose row 0 is its bottom.
precision highp float;
layout(binding = 0) uniform mediump sampler2D picture;
layout(binding = 1) uniform mediump sampler2D mask;
layout(binding = 2) uniform mediump sampler2D background;
in vec2 point;
out vec4 colour;

void main() {
    vec2 at = vec2(point.x, 1.0 - point.y);
    float person = smoothstep(0.25, 0.75, texture(mask, at).r);
    colour = vec4(mix(texture(background, at).rgb, texture(picture, at).rgb, person), 1.0);
}
