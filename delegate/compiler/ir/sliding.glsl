{# A tap outside the image is read at the nearest pixel and then dropped: loads that need no branch overlap. -#}
% macro tap(row, column)
{
% if tile
    vec4 tap = scratch[{{ tile.start }} + ({{ row }} * {{ rows.dilation }} * {{ tile.row }} + {{ column }} * {{ columns.dilation }} * {{ tile.column }})];
% set tests = []
% else
    ivec2 at = corner + ivec2({{ row }} * {{ rows.dilation }}, {{ column }} * {{ columns.dilation }});
    ivec2 near = clamp(at, ivec2(0), ivec2({{ last[0] }}, {{ last[1] }}));
{# SwiftShader may find equal constant vectors unequal, so `at` and `near` are compared by component. -#}
% set tests = ["at.x == near.x"] * (row not in inside[0]) + ["at.y == near.y"] * (column not in inside[1])
    vec4 tap = {{ source }}(i0, {{ "at" if row in inside[0] else "near" }}.x, {{ "at" if column in inside[1] else "near" }}.y, s);
% endif
% set term = "keep(tap, %s)"|format(tests|join(" && ")) if tests else "tap"
% if kind == "max"
    v = max(v, tap);
% elif kind == "mean"
    v += {{ term }};
    count += float({{ tests|join(" && ") or "true" }});
% else
    v += {{ term }} * {{ weights }}({{ row }}, {{ column }}, s);
% endif
}
% endmacro
ivec2 corner = ivec2(i1 * {{ rows.stride }} - {{ rows.pad }}, i2 * {{ columns.stride }} - {{ columns.pad }});
vec4 v = vec4({{ padding_value|float }});
% if kind == "mean"
float count = 0.0;
% endif
% if unrolled
% for row in range(rows.size)
% for column in range(columns.size)
{{ tap(row, column) -}}
% endfor
% endfor
% elif by_rows
for (int row = 0; row < {{ bound(rows.size) }}; row++) {
% for column in range(columns.size)
{{ tap("row", column) -}}
% endfor
}
% else
for (int row = 0; row < {{ bound(rows.size) }}; row++)
for (int column = 0; column < {{ bound(columns.size) }}; column++)
{{ tap("row", "column") -}}
% endif
% if kind == "mean"
v /= count;
% endif
