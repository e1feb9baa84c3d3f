// Defines `main`, which fills the target from `load(index)`. An invocation writes four stored elements, so that
// none shares a word or a texel with another.
layout(local_size_x = {{ group }}) in;
% if image
layout({{ image.texel.name | lower }}, binding = {{ image_unit }}) writeonly uniform highp image2D{{ "Array" * image.is_array }} target;
% else
layout(std430, binding = {{ block }}) {{ "" if in_passes else "writeonly " }}buffer Target { uint target[]; };
% endif

#define FIRST_QUAD uint(u[0].x)
#define QUAD_COUNT uint(u[0].y)
#define TARGET_SHIFT uint(u[0].z)
#define IS_LATER_PASS (u[0].w != 0)

// The bits of one stored element.
uint encode({{ value_type }} value) {
% if target.data_type.name == "FLOAT32"
    return floatBitsToUint(value);
% elif target.data_type.name == "FLOAT16"
    // Rounds to nearest here, because packHalf2x16 may cut instead.
    uint bits = floatBitsToUint(value), size = bits & 0x7FFFFFFFu, sign_bit = bits >> 16 & 0x8000u;
    if (size >= 0x47800000u) return sign_bit | (size > 0x7F800000u ? 0x7E00u : 0x7C00u);
    if (size < 0x38800000u) return sign_bit | uint(roundEven(abs(value) * 16777216.0));
    return sign_bit | (size - 0x38000000u + 0xFFFu + (size >> 13 & 1u)) >> 13;
% else
%   set low, high = bounds[0] - target.zero_point, bounds[1] - target.zero_point
%   if value_type == "float"
    float steps = isnan(value) ? 0.0 : clamp(value / {{ target.scale | float }}, {{ low | float }}, {{ high | float }});
    steps = trunc(steps) + trunc(2.0 * (steps - trunc(steps))); // halves go away from zero, as in TFLite
%   elif target.item_bytes == 1
    int steps = clamp(value, {{ low }}, {{ high }});
%   else
    int steps = value;
%   endif
    return uint(int(steps) + ({{ target.zero_point }})){{ " & 255u" if target.item_bytes == 1 }};
% endif
}

uint element(uint offset) {
    uint pixel = offset / {{ order.lanes }}u, channel = offset % {{ order.lanes }}u;
% if order.planes > 1
    uint plane = pixel / {{ order.pixels }}u;
    channel += plane % {{ order.planes }}u * 4u;
    pixel = plane / {{ order.planes }}u * {{ order.pixels }}u + pixel % {{ order.pixels }}u;
% endif
    uint index = pixel * {{ order.channels }}u + channel;
    if (channel >= {{ order.channels }}u || index >= {{ target.size }}u) return 0u;
% if in_passes
    if (word_of(source_offset(index)) >= WORD_COUNT) return 0u; // another pass brings it
% endif
    return encode(load(index));
}

% if not image
void store(uint word, uint bits) {
%   if in_passes
    if (IS_LATER_PASS) bits |= target[TARGET_SHIFT + word];
%   endif
    target[TARGET_SHIFT + word] = bits;
}
% endif

void main() {
    uint local = gl_GlobalInvocationID.x, quad = FIRST_QUAD + local, offset = 4u * quad;
    if (local >= QUAD_COUNT) return;
    uvec4 bits = uvec4(element(offset), element(offset + 1u), element(offset + 2u), element(offset + 3u));
% if image
    uint row = quad / {{ image.width }}u;
    ivec3 at = ivec3(quad % {{ image.width }}u, row % {{ image.height }}u, row / {{ image.height }}u);
%   if target.item_bytes == 1
    vec4 texel = vec4(bits) / 255.0;
%   elif target.item_bytes == 2
    vec4 texel = vec4(unpackHalf2x16(bits.x | bits.y << 16), unpackHalf2x16(bits.z | bits.w << 16));
%   else
    vec4 texel = uintBitsToFloat(bits);
%   endif
    imageStore(target, at{{ "" if image.is_array else ".xy" }}, texel);
% elif target.item_bytes == 1
    store(local, bits.x | bits.y << 8 | bits.z << 16 | bits.w << 24);
% elif target.item_bytes == 2
    store(2u * local, bits.x | bits.y << 16);
    if (offset + 2u < {{ count }}u) store(2u * local + 1u, bits.z | bits.w << 16);
% else
%   for lane in range(4)
    if (offset + {{ lane }}u < {{ count }}u) store(4u * local + {{ lane }}u, bits[{{ lane }}]);
%   endfor
% endif
}
