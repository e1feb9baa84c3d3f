{# What one stage of a chain is reached through. -#}
% set n, l, value = step.number, step.layout, step.value
ivec2 origin{{ n }};
% if step.stage.depth
// The weights of output slice `n`, for the k-th input slice under the taps.
mat4 weights{{ n }}(int k, int n) {
    k = min(k, {{ step.stage.depth - 1 }});
% if value.taps > 1
    ivec2 tap = row_and_column(quot(k, {{ value.source.slices }}), {{ value.columns.size }});
    k = rem(k, {{ value.source.slices }});
% else
    const ivec2 tap = ivec2(0);
% endif
    mat4 w;
% for lane in range(4)
% if value.source.has_whole_slices
    w[{{ lane }}] = {{ step.function }}(0, tap.x, tap.y, 4 * k + {{ lane }}, n);
% else
    w[{{ lane }}] = keep({{ step.function }}(0, tap.x, tap.y, min(4 * k + {{ lane }}, {{ value.source.channels - 1 }}), n), 4 * k + {{ lane }} < {{ value.source.channels }});
% endif
% endfor
    return w;
}

// The sum for the slice that the next stage is at, which has the same region.
vec4 total{{ n }}() {
    vec4 total = scratch[{{ step.offset }} + element];
    for (int part = 1; part < {{ l.k_threads }}; part++) total += scratch[{{ step.offset }} + part * {{ l.elements }} + element];
    return total;
}
% elif step.offset is not none
int index{{ n }}(ivec2 at) {
    return {{ step.offset }} + ((at.x - origin{{ n }}.x) * {{ l.width }} + at.y - origin{{ n }}.y) * {{ l.stride }};
}
% endif
