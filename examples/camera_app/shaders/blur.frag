#version 310 es
// One axis of a Gaussian blur. It is weighted by alpha, so that the person's colours leave no halo.
precision highp float;
layout(binding = 0) uniform mediump sampler2D picture;
uniform vec2 stride;
in vec2 point;
out vec4 colour;

void main() {
    vec4 sum = vec4(0.0);
    float total = 0.0;
    for (float i = -5.0; i <= 5.0; i++) {
        vec2 at = point + i * stride;
        if (at != clamp(at, 0.0, 1.0)) continue;  // repeating the edge would leave it sharp
        vec4 tap = textureLod(picture, at, 0.0);
        float weight = exp(-i * i / 12.0);
        sum += weight * max(tap.a, 0.004) * vec4(tap.rgb, 1.0);
        total += weight;
    }
    colour = vec4(sum.rgb / sum.a, sum.a / total);
}
