{# What one stage of a chain is reached through. -#}
% from "sums.glsl" import add_up
% set n, l = step.number, step.layout
ivec2 origin{{ n }};
% if step.stage.is_sum
// The sum for the slice that the next stage is at, which has the same region.
vec4 total{{ n }}() {
    vec4 total;
{{ add_up("total", "scratch[element + {} * %d + %d]"|format(l.elements, step.offset), l.k_threads) -}}
    return total;
}
% elif step.offset is not none
int index{{ n }}(ivec2 at) {
    return {{ step.offset }} + ((at.x - origin{{ n }}.x) * {{ l.width }} + at.y - origin{{ n }}.y) * {{ l.stride }};
}
% endif
