{# Defines what api/pipelines/kernel_source.py has declared ahead of the user's code. -#}
% for argument, read, shape in accessors
{{ argument.type }} user_{{ argument.name }}(int y, int x, int s) { return {{ read }}; }
{{ argument.type }} user_{{ argument.name }}(int y, int x) { return user_{{ argument.name }}(y, x, 0); }
{{ argument.type }} user_{{ argument.name }}(int i) { return user_{{ argument.name }}(0, i, 0); }
vec4 user_{{ argument.name }}(vec2 point) {
    vec2 at = clamp(point, vec2(0.0), vec2({{ shape[2] }}, {{ shape[1] }})) - 0.5, before = floor(at), weight = at - before;
    int y = int(before.y), x = int(before.x);
    return mix(mix(vec4(user_{{ argument.name }}(y, x, 0)), vec4(user_{{ argument.name }}(y, x + 1, 0)), weight.x),
               mix(vec4(user_{{ argument.name }}(y + 1, x, 0)), vec4(user_{{ argument.name }}(y + 1, x + 1, 0)), weight.x), weight.y);
}
% endfor
{{ value.vector_type }} computed() {
% for argument, elements in variables
    user_{{ argument.name }} = {{ argument.type }}({{ elements }});
% endfor
% for argument, _, shape in accessors
    user_{{ argument.name }}_size = ivec2({{ shape[2] }}, {{ shape[1] }});
% endfor
    return user_compute(here.y, here.x{{ ", slice" if value.code.takes_slice }});
}
