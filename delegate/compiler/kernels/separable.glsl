% set taps, reach = value.taps, value.taps|length // 2
% set last_row, last_column = value.shape[1] - 1, value.shape[2] - 1
shared vec4 tile[{{ rows * threads }}];
% if not unrolled
const float TAPS[{{ taps|length }}] = float[]({{ taps|map("float")|join(", ") }});
% endif

void main() {
    int picture = {{ at[0] }}, top = ({{ at[1] }}) * {{ rows }}, x = ({{ at[2] }}) * {{ columns }} + THREAD, s = {{ at[3] }};

    // A thread loads each pixel of its column once, for all the rows whose taps reach it.
    int column = clamp(x - {{ reach }}, 0, {{ last_column }});
    vec4 pixel{% for row in range(rows) %}, sum{{ row }} = vec4(0.0){% endfor %};
% if unrolled
%   for step in range(rows + 2 * reach)
    pixel = {{ source }}(picture, clamp(top + ({{ step - reach }}), 0, {{ last_row }}), column, s);
%     for row in range(rows) if 0 <= step - row < taps|length
    sum{{ row }} += pixel * {{ taps[step - row]|float }};
%     endfor
%   endfor
% else
    for (int step = 0; step < {{ bound(rows + 2 * reach) }}; step++) {
        pixel = {{ source }}(picture, clamp(top + step - {{ reach }}, 0, {{ last_row }}), column, s);
%   for row in range(rows)
        if (uint(step - {{ row }}) < {{ taps|length }}u) sum{{ row }} += pixel * TAPS[clamp(step - {{ row }}, 0, {{ 2 * reach }})];
%   endfor
    }
% endif
% for row in range(rows)
    tile[{{ row * threads }} + THREAD] = sum{{ row }};
% endfor
    BARRIER;

    if (THREAD >= {{ columns }} || x > {{ last_column }}) return;
    for (int row = 0; row < min({{ rows }}, {{ last_row }} + 1 - top); row++) {
        int first = row * {{ threads }} + THREAD;
        filtered = vec4(0.0);
% if unrolled
%   for tap in taps
        filtered += tile[first + {{ loop.index0 }}] * {{ tap|float }};
%   endfor
% else
        for (int tap = 0; tap < {{ bound(taps|length) }}; tap++) filtered += tile[first + tap] * TAPS[tap];
% endif
        finish(picture, top + row, x, s, true);
    }
}
