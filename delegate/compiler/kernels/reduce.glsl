% set vector = value.vector_type
#define IDENTITY {{ value.literal(combiner.identity(value)) }}
% if split > 1
shared {{ vector }} parts[{{ split * results }}];
% endif

{{ vector }} combine({{ vector }} a, {{ vector }} b) { return {{ combiner.formula.on(value.type, "a", "b") }}; }

void main() {
% include "reduce_threads.glsl"

    total = IDENTITY;
    for (int first = part; first < {{ value.terms }}; first += {{ together * split }}) {
% for i in range(together)
        {
            int term = min(first + {{ i * split }}, {{ value.terms - 1 }});
            bvec4 counts = bvec4(term == first + {{ i * split }});
% if across_channels and not value.source.has_whole_slices
            counts = lessThan(ivec4(0, 1, 2, 3), ivec4(counts) * ({{ value.source.channels }} - {{ read_slice }} * 4));
% endif
            total = combine(total, pick(counts, {{ reads[0] }}, IDENTITY));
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
