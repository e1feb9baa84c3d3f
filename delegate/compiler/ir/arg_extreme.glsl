% set source, beats = value.source, ">" if value.kind == "max" else "<"
ivec4 v = ivec4(0);
{{ source.vector_type }} best = {{ source.vector_type }}(0);
for (int first = 0; first < {{ value.iterations }}; first += {{ together }}) {
% for i in range(together)
    {
        int k = min(first + {{ i }}, {{ value.iterations - 1 }});  // an element that comes again cannot win
        {{ source.vector_type }} next = {{ read }};
% if value.across_channels
        if (k == 0) best = next;
% for lane in range(source.lanes)
        if (next[{{ lane }}] {{ beats }} best.x && k * 4 + {{ lane }} < {{ source.channels }}) {
            best.x = next[{{ lane }}];
            v.x = k * 4 + {{ lane }};
        }
% endfor
% else
        bvec4 wins = k == 0 ? bvec4(true) : {{ "greaterThan" if value.kind == "max" else "lessThan" }}(next, best);
        best = pick(wins, next, best);
        v = pick(wins, ivec4(k), v);
% endif
    }
% endfor
}
