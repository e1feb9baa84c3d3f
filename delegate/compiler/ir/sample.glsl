{# Bilinear by hand: a sampler's weights have only 8 bits, and ES need not filter float textures at all. -#}
% set chroma_point = "(point - vec2(" ~ sampling.chroma_offset|map("float")|join(", ") ~ "))" if sampling.chroma_offset|select|list else "point"
% macro bilinear(number)
% set read, size, _ = planes[number]
    vec4 plane{{ number }};
    {
        vec2 at = {{ chroma_point ~ " * 0.5" if number else "point" }} - 0.5, before = floor(at), weight = at - before;
        ivec2 last = {{ size }} - 1;
        ivec2 a = clamp(ivec2(before), ivec2(0), last), b = clamp(ivec2(before) + 1, ivec2(0), last);
        plane{{ number }} = mix(mix(vec4({{ read }}(0, a.y, a.x, 0)), vec4({{ read }}(0, a.y, b.x, 0)), weight.x),
                     mix(vec4({{ read }}(0, b.y, a.x, 0)), vec4({{ read }}(0, b.y, b.x, 0)), weight.x), weight.y);
    }
% endmacro
% macro add_point()
% if filtered
    vec4 plane0 = {{ filtered }};
% else
%   for number in range(planes|length)
{{ bilinear(number) -}}
%   endfor
% endif
    raw += {{ ["plane0", "vec4(plane0.x, plane1.xy, 0.0)", "vec4(plane0.x, plane1.x, plane2.x, 0.0)"][planes|length - 1] }};
% endmacro
% macro add_tap()
    vec2 point = clamp(middle + mat2(map) * ((vec2(tap) + 0.5) / vec2(taps) - 0.5), vec2(0.0), size);
{{ add_point() }}    tap = tap.x + 1 < taps.x ? ivec2(tap.x + 1, tap.y) : ivec2(0, tap.y + 1);
% endmacro
vec4 across = {{ maps }}(i0, 0), down = {{ maps }}(i0, 1), inner = {{ maps }}(i0, 2);
vec2 size = vec2({{ planes[0][1] }}), centre = vec2(i2, i1) + 0.5;
% if sampling.normalised_maps
across *= size.x;
down *= size.y;
% endif
% if sampling.normalised_result
across.xy /= vec2({{ shape[2] }}, {{ shape[1] }});
down.xy /= vec2({{ shape[2] }}, {{ shape[1] }});
% endif
mat3x2 map = mat3x2(across.x, down.x, across.y, down.y, across.z, down.z);
% if sampling.replicates
vec2 middle = map * vec3(min(max(centre, inner.xy), inner.zw), 1.0);
bool is_inside = inner.z > 0.0;
% else
vec2 middle = map * vec3(centre, 1.0);
bool is_inside = all(lessThanEqual(vec4(inner.xy, centre), vec4(centre, inner.zw))) &&
                 all(lessThanEqual(vec4(0.0, 0.0, middle), vec4(middle, size)));
% endif
vec4 raw = vec4(0.0);
% if sampling.antialias
ivec2 taps = ivec2(clamp(ceil(vec2(length(map[0]), length(map[1])) - 0.001), 1.0, {{ sampling.most_taps|float }}));
ivec2 tap = ivec2(0);
int left = is_inside ? taps.x * taps.y : 0;
%   if together > 1
// A result has few pixels for the many that it reads, so a thread has to keep many loads in flight.
for (; left >= {{ together }}; left -= {{ together }}) {
%     for _ in range(together)
  {
{{ add_tap() }}  }
%     endfor
}
%   endif
for (; left > 0; left--) {
{{ add_tap() }}}
raw /= float(max(taps.x * taps.y, 1));
% else
if (is_inside) {
    vec2 point = clamp(middle, vec2(0.0), size);
{{ add_point() }}}
% endif
vec4 colour = raw * mat4({{ sampling.to_rgba|map("float")|join(", ") }}) + vec4({{ sampling.offset|map("float")|join(", ") }});
% if planes[1:]
colour = clamp(colour, 0.0, 1.0);
% endif
float r = colour.r, g = colour.g, b = colour.b, a = colour.a, l = dot(colour.rgb, vec3(0.299, 0.587, 0.114));
vec4 v = is_inside ? vec4({{ sampling.channels.ljust(4, "0")|join(", ") }}) : {{ border }};
