% if is_flow
vec2 place = vec2(i2, i1) + {{ field }}(i0, i1, i2, 0).xy;
% else
vec3 mapped = vec3(vec2(i2, i1) + 0.5, 1.0) * mat3({{ field }}(i0, 0, 0).xyz, {{ field }}(i0, 1, 0).xyz, {{ field }}(i0, 2, 0).xyz);
vec2 place = mapped.xy / mapped.z - 0.5;
% endif
vec4 v = {{ colour ~ "(s)" if colour else "vec4(0.0)" }};
if (all(lessThanEqual(magnitude_bits(place.xyxy), uvec4(floatBitsToUint({{ farthest|float }}))))) {
    vec2 before = floor(place), weight = place - before;
    ivec4 at = ivec2(before).xyxy + ivec4(0, 0, 1, 1), near = clamp(at, ivec4(0), ({{ size }} - 1).xyxy);
% for y in "yw"
%   for x in "xz"
    vec4 tap_{{ x }}{{ y }} = {{ source }}(i0, near.{{ y }}, near.{{ x }}, s);
%     if colour
    if (at.{{ x }} != near.{{ x }} || at.{{ y }} != near.{{ y }}) tap_{{ x }}{{ y }} = v;
%     endif
%   endfor
% endfor
    v = mix(mix(tap_xy, tap_zy, weight.x), mix(tap_xw, tap_zw, weight.x), weight.y);
}
