% set vector = value.vector_type
#define IDENTITY {{ value.literal(combiner.identity(value)) }}
% if split > 1
shared {{ vector }} parts[{{ split * results }}];
% endif

{{ vector }} combine({{ vector }} a, {{ vector }} b) { return {{ combiner.formula.on(value.type, "a", "b") }}; }

void main() {
    // Neighbouring threads read neighbouring memory.
% if across_channels
    const int APART = 1;
    int part = rem(THREAD, {{ split }}), result = GROUP * {{ results }} + quot(THREAD, {{ split }});
% else
    const int APART = {{ results }};
    int part = quot(THREAD, {{ results }}), result = GROUP * {{ results }} + rem(THREAD, {{ results }});
% endif
    bool wanted = result < {{ count }};
    result = min(result, {{ count - 1 }});

    total = IDENTITY;
% set together = [4, (nominal(value.terms) + split - 1) // split]|min
    for (int first = part; first < {{ value.terms }}; first += {{ together * split }}) {
% for i in range(together)
        {
            int term = min(first + {{ i * split }}, {{ value.terms - 1 }});
            bvec4 counts = bvec4(term == first + {{ i * split }});
% if across_channels and not value.source.has_whole_slices
            counts = lessThan(ivec4(0, 1, 2, 3), ivec4(counts) * ({{ value.source.channels }} - {{ read_slice }} * 4));
% endif
            total = combine(total, pick(counts, {{ read }}, IDENTITY));
        }
% endfor
    }
% if split > 1

    parts[THREAD] = total;
    for (int left = {{ split // 2 }}; left > 0; left >>= 1) {
        BARRIER;
        if (part < left) parts[THREAD] = total = combine(total, parts[THREAD + left * APART]);
    }
% endif
% if across_channels
    total = combine(total, total.zwxy);
    total = combine(total, total.yxwz);
% endif
    if (part == 0) finish({{ own|join(", ") }}, wanted);
}
