{# A thread walks the window's columns. In each it loads a row once, for all the results of its strip that read it. -#}
% set rows, columns, height = window.rows, window.columns, window.shape[1]
// A tap outside the image is read at the nearest pixel, which changes no maximum. For a sum it is dropped.
vec4 tap_at(int batch, int y, int x, int s) {
% if is_lean
    ivec2 near = ivec2(clamp(y, 0, {{ window.source.shape[1] - 1 }}), x);
% else
    ivec2 near = clamp(ivec2(y, x), ivec2(0), ivec2({{ window.source.shape[1] - 1 }}, {{ window.source.shape[2] - 1 }}));
% endif
    vec4 tap = {{ source }}(batch, near.x, near.y, s);
    return {{ "keep(tap, y == near.x && x == near.y)" if weights else "tap" }};
}

void main() {
    int element = GROUP * {{ threads }} + THREAD;
    if (element >= {{ count }}) return;
    int batch = {{ at[0] }}, y = {{ at[1] }} * {{ length }}, x = {{ at[2] }}, s = {{ at[3] }};
    int top = y * {{ rows.stride }} - {{ rows.pad }}, left = x * {{ columns.stride }} - {{ columns.pad }};
    vec4 tap{% for i in range(length) %}, sum{{ i }} = vec4({{ window.padding_value|float }}){% endfor %};
    for (int column = 0; column < {{ bound(columns.size) }}; column++) {
% if is_lean
        // A column outside the image is skipped, so that its taps need no tests of their own.
        int tap_x = left + column * {{ columns.dilation }};
        if (uint(tap_x) >= uint({{ window.source.shape[2] }})) continue;
% endif
% for row in range(rows.size) if weights
        vec4 weight{{ row }} = {{ weights }}({{ row }}, column, s);
% endfor
% for offset, uses in readers
% if is_lean
        tap = {{ source if offset in inside else "tap_at" }}(batch, top + {{ offset }}, tap_x, s);
% else
        tap = tap_at(batch, top + {{ offset }}, left + column * {{ columns.dilation }}, s);
% endif
% for i, row in uses
        sum{{ i }} = {{ "sum%d + tap * weight%d"|format(i, row) if weights else "max(sum%d, tap)"|format(i) }};
% endfor
% endfor
    }
% for i in range(length)
    sum = sum{{ i }};
    {{ result.vector_type }} v{{ i }} = result_at(batch, min(y + {{ i }}, {{ height - 1 }}), x, s);
% endfor
% for i in range(length)
    store(batch, y + {{ i }}, x, s, v{{ i }}, y + {{ i }} < {{ height }});
% endfor
}
