% set y, x = axes
ivec2 divisor = ivec2({{ y[2] }}, {{ x[2] }});
ivec2 scaled = max(ivec2(i1 * {{ y[0] }} + {{ y[1] }}, i2 * {{ x[0] }} + {{ x[1] }}), 0);
ivec2 low = ivec2(quot(scaled.x, divisor.x), quot(scaled.y, divisor.y));
ivec2 high = min(low + 1, ivec2({{ last[0] }}, {{ last[1] }}));
vec2 part = vec2(scaled - low * divisor) / vec2(divisor);
% if overshoots
low = min(low, high);
% endif
vec4 v = mix(mix({{ source }}(i0, low.x, low.y, s), {{ source }}(i0, low.x, high.y, s), part.y),
             mix({{ source }}(i0, high.x, low.y, s), {{ source }}(i0, high.x, high.y, s), part.y), part.x);
