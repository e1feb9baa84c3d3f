% include "merge_runs.glsl"

const int SEGMENT = {{ value.segment|int }}, RUNS = {{ value.runs|int }}, SEGMENTS = {{ value.shape[0]|int }} * RUNS;
// No merge has to make more entries than this.
const int KEPT = {{ kept }};
% if packs
shared int packed_count;
% endif

void put_in_order(inout ivec2 a, inout ivec2 b) {
    bool swaps = comes_before(b, a);
    ivec2 first = swaps ? b : a;
    b = swaps ? a : b;
    a = first;
}

% macro share_own(first)
{% for i in range(each) %}ENTRY({{ first }} + {{ i }}) = own[{{ i }}];{{ " " if not loop.last }}{% endfor %}
%- endmacro

void main() {
    int first = THREAD * EACH, start = rem(first, SEGMENT), segment = GROUP * (SIZE / SEGMENT) + quot(first, SEGMENT);
    int row = quot(min(segment, SEGMENTS - 1), RUNS), run = rem(min(segment, SEGMENTS - 1), RUNS);
% for offset in range(0, each, 4)
    {
        ivec4 at = run * SEGMENT + start + {{ offset }} + ivec4(0, 1, 2, 3);
        int s = min(at.x >> 2, {{ value.source.slices - 1 }});
        bvec4 exists = lessThan(at, ivec4({{ value.source.channels }}));
        ivec4 keys = pick(exists, {{ reads[0] }}(row, s), ivec4(HIGHEST));
% if value.is_sparse
        exists = notEqual(keys, ivec4(HIGHEST));
% endif
        ivec4 indices = pick(exists, {{ reads[1] ~ "(row, s)" if reads[1:] else "at" }}, ivec4(HIGHEST));
% for lane in range(4)
        own[{{ offset + lane }}] = ivec2(keys[{{ lane }}], indices[{{ lane }}]);
% endfor
    }
% endfor

% if packs
    // The entries that count move to the front, in any order, since their indices settle ties.
    if (THREAD == 0) packed_count = 0;
    BARRIER;
    int count = {% for i in range(each) %}int(own[{{ i }}].x != HIGHEST){{ ";" if loop.last else " + " }}{% endfor %}
    int place = 0;
    if (count > 0) place = atomicAdd(packed_count, count);
% for i in range(each)
    if (own[{{ i }}].x != HIGHEST) ENTRY(place) = own[{{ i }}];
    place += int(own[{{ i }}].x != HIGHEST);
% endfor
    BARRIER;
    int used = packed_count;
% for i in range(each)
    own[{{ i }}] = entry_before(used, first + {{ i }});
% endfor
% else
    int used = min({{ value.source.channels }}, SEGMENT);
% endif

    // From `used` on, a segment holds only padding.
    if (start < used) {
% for a, b in network
        put_in_order(own[{{ a }}], own[{{ b }}]);
% endfor
    }
    {{ share_own("first") }}
    BARRIER;

    // Each round merges pairs of runs that lie `apart`. The threads that still have work are neighbours.
    for (int apart = EACH; apart < used; apart *= 2) {
        int had = min(apart, KEPT), made = min(2 * apart, KEPT);
        int before = first & (made - 1), left = (first >> findLSB(made)) * 2 * apart;
        bool has_work = left < SIZE && rem(left, SEGMENT) + before < used;
        if (has_work) merge_runs(left, left + had, left + apart, left + apart + had, before);
        BARRIER;
        if (has_work) {
            {{ share_own("left + before") }}
        }
        BARRIER;
    }

% for i in range(each)
    own[{{ i }}] = ENTRY(first + {{ i }});
% endfor
    store_own(row, run, start, segment < SEGMENTS);
}
