% set each_slice = "for (int s = part; s < %s; s += %d)"|format(value.slices|number, split)
{# Every thread of the reduction group ends with the same result. #}
% macro combine(name, formula)
% if split > 1
    parts[THREAD] = {{ name }};
    for (int left = {{ split // 2 }}; left > 0; left >>= 1) {
        BARRIER;
        if (part < left) parts[THREAD] = {{ formula.format("parts[THREAD]", "parts[THREAD + left]") }};
    }
    BARRIER;
    {{ name }} = parts[THREAD - part];
    BARRIER;
% endif
% endmacro
% if split > 1
shared float parts[{{ split * rows }}];
% endif

void main() {
    int part = rem(THREAD, {{ split }}), row = GROUP * {{ rows }} + quot(THREAD, {{ split }});
    bool wanted = row < {{ value.pixels }};
    row = min(row, {{ value.pixels - 1 }});

    vec4 peaks = -infinity();
    {{ each_slice }} {
        vec4 x = {{ read }};
        peaks = max(peaks, pick(lessThan(ivec4(0, 1, 2, 3), ivec4({{ value.channels }} - s * 4)), x, x.xxxx));
    }
    peak = max(max(peaks.x, peaks.y), max(peaks.z, peaks.w));
{{ combine("peak", "max({}, {})") }}
    vec4 totals = vec4(0.0);
    {{ each_slice }} totals += trim(exp({{ read }} - peak), {{ value.channels }} - s * 4);
    total = totals.x + totals.y + totals.z + totals.w;
{{ combine("total", "{} + {}") }}
    {{ each_slice }} finish({{ at|join(", ") }}, wanted);
}
