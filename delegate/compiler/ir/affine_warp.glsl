ivec2 last = ivec2({{ width - 1 }}, {{ height - 1 }});
vec4 across = {{ matrix }}(0, 0), down = {{ matrix }}(1, 0);
vec2 centre = vec2(i2, i1) + 0.5;
vec2 at = vec2(dot(across.xy, centre) + across.w, dot(down.xy, centre) + down.w) - 0.5;
vec4 v = vec4(0.0);
if (all(lessThanEqual(vec4(0.0, 0.0, at), vec4(at, last)))) {
    {# A driver may let a NaN pass the test above, so the coordinates are clamped too. -#}
    ivec2 low = clamp(ivec2(at), ivec2(0), last), high = min(low + 1, last);
    vec2 part = at - vec2(low);
    v = mix(mix({{ source }}(0, low.y, low.x, s), {{ source }}(0, low.y, high.x, s), part.x),
            mix({{ source }}(0, high.y, low.x, s), {{ source }}(0, high.y, high.x, s), part.x), part.y);
}
