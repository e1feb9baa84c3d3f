// Defines `load(index)`: an element of the source, as a {{ value_type }}.
% set order, texture = source.order(), source.texture
% if texture
layout(binding = 0) uniform highp {{ texture.sampler }} source;
% else
layout(std430, binding = 0) readonly buffer Source { uint source[]; };
% endif

// The words of the source that this dispatch can see, and where they begin in its block.
#define FIRST_WORD uint(u[1].x)
#define WORD_COUNT uint(u[1].y)
#define SOURCE_SHIFT uint(u[1].z)

uint source_offset(uint index) {
    uint pixel = index / {{ order.channels }}u, channel = index % {{ order.channels }}u;
% if order.planes > 1
    uint plane = pixel / {{ order.pixels }}u * {{ order.planes }}u + channel / 4u;
    return (plane * {{ order.pixels }}u + pixel % {{ order.pixels }}u) * 4u + channel % 4u;
% else
    return pixel * {{ order.lanes }}u + channel;
% endif
}

% if texture
%   if texture.texel.is_srgb
%     include "srgb.glsl"
%   endif
{{ "float" if source.is_float else "int" }} stored(uint offset) {
    uint texel = offset / 4u, row = texel / {{ texture.width }}u;
    ivec3 at = ivec3(texel % {{ texture.width }}u, row % {{ texture.height }}u, row / {{ texture.height }}u);
%   if texture.is_external
    vec3 point = vec3((vec2(at.xy) + 0.5) / vec2({{ texture.width }}, {{ texture.height }}), 1.0);
    float lane = texture(source, point * mat2x3(intBitsToFloat(u[2].xyz), intBitsToFloat(u[3].xyz)))[offset % 4u];
%   elif texture.texel.is_integer
    return int(texelFetch(source, at{{ "" if texture.is_array else ".xy" }}, 0)[offset % 4u]);
%   elif texture.texel.is_srgb
    float lane = srgb_bytes(texelFetch(source, at{{ "" if texture.is_array else ".xy" }}, 0))[offset % 4u];
%   else
    float lane = texelFetch(source, at{{ "" if texture.is_array else ".xy" }}, 0)[offset % 4u];
%   endif
%   if not texture.texel.is_integer
    return {{ "int(lane * 255.0 + 0.5)" if texture.texel.is_normalised else "lane" }};
%   endif
}
% else
uint word_of(uint offset) { return offset / {{ 4 // source.item_bytes }}u - FIRST_WORD; }

{{ "float" if source.is_float else "int" }} stored(uint offset) {
    uint word = source[SOURCE_SHIFT + word_of(offset)];
%   if source.data_type.name == "FLOAT32"
    return uintBitsToFloat(word);
%   elif source.data_type.name == "FLOAT16"
    return unpackHalf2x16(word >> offset % 2u * 16u).x;
%   elif source.data_type.name == "UINT8"
    return int(word >> offset % 4u * 8u & 255u);
%   elif source.data_type.name == "INT8"
    return int(word << 24u - offset % 4u * 8u) >> 24;
%   else
    return int(word);
%   endif
}
% endif

{{ value_type }} load(uint index) {
% if source.is_float
    return stored(source_offset(index));
% elif value_type == "int"
    return stored(source_offset(index)) - ({{ source.zero_point }});
% else
    return float(stored(source_offset(index)) - ({{ source.zero_point }})) * {{ source.scale | float }};
% endif
}
