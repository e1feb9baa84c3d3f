#version 310 es
// Shrinks the picture for blurring. Alpha says how much of a pixel compose.frag takes for background.
precision highp float;
layout(binding = 0) uniform mediump sampler2D picture;
layout(binding = 1) uniform mediump sampler2D mask;
uniform vec2 pixel;
in vec2 point;
out vec4 colour;

void main() {
    vec3 sum = vec3(0.0);
    for (int i = 0; i < 4; i++) sum += texture(picture, point + pixel * (0.5 * vec2(i & 1, i >> 1) - 0.25)).rgb;
    colour = vec4(sum / 4.0, 1.0 - smoothstep(0.25, 0.75, texture(mask, point).r));
}
