{{ "#extension GL_OES_EGL_image_external_essl3 : require" if source.texture and source.texture.is_external }}
// Colours a tensor, stretched over a viewport of an image.
layout(local_size_x = {{ group[0] }}, local_size_y = {{ group[1] }}) in;
layout(location = 0) uniform ivec4 u[6];
layout({{ image.name | lower }}, binding = {{ 1 if source.texture else 0 }}) writeonly uniform highp image2D target;
% if colours
layout(std430, binding = {{ 0 if source.texture else 1 }}) readonly buffer Table { vec4 table[{{ colours }}]; };
% endif

// The pixels that this dispatch writes, and the viewport: x, y, width and height.
#define PART u[0]
#define VIEWPORT u[4]
#define GAIN intBitsToFloat(u[5].x)
#define BIAS intBitsToFloat(u[5].y)
#define OPACITY intBitsToFloat(u[5].z)

% include "reader.glsl"

float element(ivec2 at, int channel) {
% if style.channels_first
    return load(uint((({{ style.batch * channels }} + channel) * {{ height }} + at.y) * {{ width }} + at.x));
% else
    return load(uint((({{ style.batch * height }} + at.y) * {{ width }} + at.x) * {{ channels }} + channel));
% endif
}

float level(ivec2 at, int channel) {
    float value = element(at, channel);
    return isnan(value) ? 0.0 : clamp(value * GAIN + BIAS, 0.0, 1.0);
}

vec4 colour(ivec2 at) {
% set only = style.channel or 0
% if style.is_palette and shown == 1
    int label = int(round(element(at, {{ only }})));
    return label < 0 ? vec4(0.0) : table[label % {{ colours }}];
% elif style.is_palette
    int label = 0;
    float best = element(at, 0);
    for (int channel = 1; channel < {{ channels }}; channel++) {
        float score = element(at, channel);
        if (score > best) best = score, label = channel;
    }
    return table[label % {{ colours }}];
% elif colours
    float position = level(at, {{ only }}) * {{ (colours - 1) | float }};
    int below = int(position);
    return mix(table[below], table[min(below + 1, {{ colours - 1 }})], position - float(below));
% elif shown == 1
    return vec4(vec3(level(at, {{ only }})), 1.0);
% else
    return vec4(level(at, 0), level(at, 1), level(at, 2), {{ "level(at, 3)" if shown == 4 else "1.0" }});
% endif
}

void main() {
    ivec2 local = ivec2(gl_GlobalInvocationID.xy), pixel = PART.xy + local, size = ivec2({{ width }}, {{ height }});
    if (any(greaterThanEqual(local, PART.zw))) return;
    ivec2 at = pixel - VIEWPORT.xy;
% if style.mirror
    at.x = VIEWPORT.z - 1 - at.x;
% endif
% if style.flip
    at.y = VIEWPORT.w - 1 - at.y;
% endif
% if style.smooth
    vec2 position = (vec2(at) + 0.5) * vec2(size) / vec2(VIEWPORT.zw) - 0.5, weight = position - floor(position);
    ivec2 a = clamp(ivec2(floor(position)), ivec2(0), size - 1), b = min(ivec2(floor(position)) + 1, size - 1);
    vec4 result = mix(mix(colour(a), colour(ivec2(b.x, a.y)), weight.x),
                      mix(colour(ivec2(a.x, b.y)), colour(b), weight.x), weight.y);
% else
    vec4 result = colour(ivec2(uvec2(2 * at + 1) * uvec2(size) / uvec2(2 * VIEWPORT.zw)));
% endif
    imageStore(target, pixel, vec4(result.rgb, result.a * OPACITY));
}
