% set each_slice = "for (int s = member; s < %d; s += %d)"|format(value.slices, team)
{# Every member of the team ends with the same result. #}
% macro pool(name, formula)
% if team > 1
    parts[THREAD] = {{ name }};
    for (int left = {{ team // 2 }}; left > 0; left >>= 1) {
        MEET;
        if (member < left) parts[THREAD] = {{ formula.format("parts[THREAD]", "parts[THREAD + left]") }};
    }
    MEET;
    {{ name }} = parts[THREAD - member];
    MEET;
% endif
% endmacro
% if team > 1
shared float parts[{{ team * rows }}];
% endif

void main() {
    int member = rem(THREAD, {{ team }}), row = GROUP * {{ rows }} + quot(THREAD, {{ team }});
    bool wanted = row < {{ value.pixels }};
    row = min(row, {{ value.pixels - 1 }});

    vec4 peaks = -infinity();
    {{ each_slice }} {
        vec4 x = {{ read }};
        peaks = max(peaks, pick(lessThan(ivec4(0, 1, 2, 3), ivec4({{ value.channels }} - s * 4)), x, x.xxxx));
    }
    peak = max(max(peaks.x, peaks.y), max(peaks.z, peaks.w));
{{ pool("peak", "max({}, {})") }}
    vec4 totals = vec4(0.0);
    {{ each_slice }} totals += trim(exp({{ read }} - peak), {{ value.channels }} - s * 4);
    total = totals.x + totals.y + totals.z + totals.w;
{{ pool("total", "{} + {}") }}
    {{ each_slice }} finish({{ at|join(", ") }}, wanted);
}
