% set is_external = planes[0].is_external
{{ "#extension GL_OES_EGL_image_external_essl3 : require" if is_external }}
// Samples a picture for each pixel of a tensor.
layout(location = 0) uniform ivec4 u[{{ vectors }}];
% for plane in planes
layout(binding = {{ loop.index0 }}) uniform highp {{ plane.sampler }} plane{{ loop.index0 }};
% endfor

// From the tensor's pixels to the picture, whose corners are 0 and 1.
#define TO_PICTURE mat2x3(intBitsToFloat(u[1].xyz), intBitsToFloat(u[2].xyz))
// The tensor's pixels between the bars of a letterbox.
#define INNER intBitsToFloat(u[3])
#define GAIN intBitsToFloat(u[4])
#define BIAS intBitsToFloat(u[5])
#define BORDER intBitsToFloat(u[6])

% if is_external
vec4 picture(vec2 point) {
    return texture(plane0, vec3(point, 1.0) * mat2x3(intBitsToFloat(u[7].xyz), intBitsToFloat(u[8].xyz)));
}
% else
%   if planes[0].texel.is_srgb
%     include "srgb.glsl"
#define FETCH(at) srgb_bytes(texelFetch(plane, at, 0))
%   else
#define FETCH(at) texelFetch(plane, at, 0)
%   endif

// By hand: a sampler's weights have only 8 bits, and ES need not filter float textures at all.
vec4 bilinear(highp sampler2D plane, vec2 texel) {
    vec2 before = floor(texel - 0.5), weight = texel - 0.5 - before;
    ivec2 last = textureSize(plane, 0) - 1;
    ivec2 a = clamp(ivec2(before), ivec2(0), last), b = clamp(ivec2(before) + 1, ivec2(0), last);
    return mix(mix(FETCH(a), FETCH(ivec2(b.x, a.y)), weight.x),
               mix(FETCH(ivec2(a.x, b.y)), FETCH(b), weight.x), weight.y);
}

vec4 picture(vec2 point) {
    vec2 texel = point * vec2(textureSize(plane0, 0));
    vec4 first = bilinear(plane0, texel);
%   if planes | length == 1
    return first{{ ".rrra" if planes[0].texel.channels == 1 }};
%   else
%     if planes | length == 2
    vec2 chroma = bilinear(plane1, texel / 2.0).rg;
%     else
    vec2 chroma = vec2(bilinear(plane1, texel / 2.0).r, bilinear(plane2, texel / 2.0).r);
%     endif
    vec4 yuv = vec4(first.r, chroma{{ ".yx" if swap_chroma }}, 1.0);
    return vec4(clamp(yuv * mat3x4({{ yuv_to_rgb | map("float") | join(", ") }}), 0.0, 1.0), 1.0);
%   endif
}
% endif

// Neighbouring elements mostly belong to one pixel.
uint known_pixel = 0xFFFFFFFFu;
vec4 known_values;

float load(uint index) {
% if channels_first
    uint pixel = index % {{ width * height }}u, channel = index / {{ width * height }}u;
% else
    uint pixel = index / {{ channels | length }}u, channel = index % {{ channels | length }}u;
% endif
    if (pixel != known_pixel) {
        vec2 centre = vec2(pixel % {{ width }}u, pixel / {{ width }}u) + 0.5, point = vec3(centre, 1.0) * TO_PICTURE;
        bool inside = all(greaterThanEqual(vec4(centre, point), vec4(INNER.xy, 0.0, 0.0))) &&
                      all(lessThanEqual(vec4(centre, point), vec4(INNER.zw, 1.0, 1.0)));
        vec4 colour = inside ? picture(point) : BORDER;
        float r = colour.r, g = colour.g, b = colour.b, a = colour.a, l = dot(colour.rgb, vec3(0.299, 0.587, 0.114));
        known_values = vec4({{ channels.ljust(4, "0") | join(", ") }}) * GAIN + BIAS;
        known_pixel = pixel;
    }
    return known_values[channel];
}

% include "writer.glsl"
