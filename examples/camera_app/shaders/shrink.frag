#version 310 es
// Shrinks the picture for blurring. Alpha says how much of a pixel compose.frag takes for background.
precision highp float;
layout(binding = 0) uniform mediump sampler2D picture;
layout(binding = 1) uniform mediump sampler2D mask;
uniform vec2 spread;
in vec2 point;
out vec4 colour;

void main() {
    vec4 sum = vec4(0.0);
    for (int i = 0; i < 4; i++) {
        vec2 at = point + spread * (2.0 * vec2(i & 1, i >> 1) - 1.0);
        float weight = 1.0 - smoothstep(0.25, 0.75, texture(mask, at).r);
        sum += max(weight, 0.004) * vec4(texture(picture, at).rgb, 1.0);
    }
    colour = vec4(sum.rgb / sum.a, sum.a / 4.0);
}
