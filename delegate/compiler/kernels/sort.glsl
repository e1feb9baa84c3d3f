{# An entry is a key and its index. Padding has the highest of both, so it sorts last. -#}
const int SIZE = {{ size|int }}, SEGMENT = {{ value.segment|int }}, RUN = {{ value.run|int }}, RUNS = {{ value.runs|int }};
const int SEGMENTS = {{ value.shape[0]|int }} * RUNS, THREADS = {{ threads|int }};
shared ivec2 entries[SIZE];

void main() {
    int first_segment = GROUP * (SIZE / SEGMENT);
    for (int i = 4 * THREAD; i < SIZE; i += 4 * THREADS) {
        int segment = min(first_segment + quot(i, SEGMENT), SEGMENTS - 1), row = quot(segment, RUNS);
        ivec4 at = rem(segment, RUNS) * SEGMENT + rem(i, SEGMENT) + ivec4(0, 1, 2, 3);
        int s = min(at.x >> 2, {{ value.source.slices - 1 }});
        bvec4 exists = lessThan(at, ivec4({{ value.source.channels }}));
        ivec4 keys = pick(exists, {{ reads[0] }}(row, s), ivec4(0x7fffffff));
        ivec4 indices = pick(exists, {{ reads[1] ~ "(row, s)" if reads[1:] else "at" }}, ivec4(0x7fffffff));
% for lane in range(4)
        entries[i + {{ lane }}] = ivec2(keys[{{ lane }}], indices[{{ lane }}]);
% endfor
    }

    // Each round doubles the sorted length. Its first pass compares mirrored pairs, so that all runs ascend.
    for (int sorted = 1; sorted < SEGMENT; sorted <<= 1) {
        for (int gap = sorted; gap > 0; gap >>= 1) {
            BARRIER;
            for (int i = THREAD; i < SIZE / 2; i += THREADS) {
                int low = 2 * i - (i & (gap - 1)), high = low ^ (gap == sorted ? 2 * gap - 1 : gap);
                ivec2 a = entries[low], b = entries[high];
                if (comes_before(b, a)) {
                    entries[low] = b;
                    entries[high] = a;
                }
            }
        }
    }
    BARRIER;

    for (int i = 4 * THREAD; i < SIZE / SEGMENT * RUN; i += 4 * THREADS) {
        int segment = first_segment + quot(i, RUN), from = quot(i, RUN) * SEGMENT + rem(i, RUN);
        int row = quot(segment, RUNS), s = (rem(segment, RUNS) * RUN + rem(i, RUN)) >> 2;
        ivec2 a = entries[from], b = entries[from + 1], c = entries[from + 2], d = entries[from + 3];
        store_keys(row, s, ivec4(a.x, b.x, c.x, d.x), segment < SEGMENTS);
        store_indices(row, s, ivec4(a.y, b.y, c.y, d.y), segment < SEGMENTS);
    }
}
