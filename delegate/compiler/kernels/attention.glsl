{#
A work group takes a tile of queries through all the keys, a chunk at a time. A vec4 of scores is a quad, which is four
queries, against one key. For each chunk a thread computes the scores of its quads against a few keys, and leaves their
exponentials in shared memory. It then adds the weighted values to its sums, for the same quads and a few output slices.

The keys of a chunk are divided into parts, each with its own threads and its own running maximum. So few threads have
to agree on a maximum, and the parts are merged only at the end. attention_tiling.py has the names of the sizes.

With pairs of float16s (halves.py), a score pairs neighbouring channels, and a sum pairs two keys of one thread.
-#}
% from "sums.glsl" import add_up
% set t, l = layout.tiling, layout
% set quads, own_keys, own_slices = range(t.thread_quads), range(t.thread_keys), range(l.thread_slices)
% set key_loads = l.key_loads if prefetches else 0
{# A part's weights in a chunk are scaled so that they add up to 1 at most, and then no sum of float16s can overflow. -#}
% set sum_headroom = l.part_keys|float
% set lanes, last_peak = [capacity(problem.queries), 4]|min, t.parts if t.parts > 1 else 0
const int THREADS = {{ l.threads }}, QUADS = {{ l.quads }}, CHUNK = {{ l.chunk }}, DEPTH = {{ problem.depth }}, SLICES = {{ problem.slices }};
// The queries lie at the start, as [channel][quad]. Keys and values lie as [key][slice], and weights as [key][quad].
const int KEYS_AT = {{ l.keys_at }}, VALUES_AT = {{ l.values_at }}, WEIGHTS_AT = {{ l.weights_at }};
shared vec4 scratch[{{ l.scratch }}];
// The maximum of each part for each query, and then that of all parts.
shared int peaks[{{ 4 * l.quads * (t.parts + 1) }}];
int set, first_quad, start;

// Among all the keys, of which this work group may have only a run. One past the end stands for the last.
int key_at(int key) { return min(start + key, {{ all_keys - 1 }}); }

// One slice of a row of values, in the chunk that begins with the key `first`.
vec4 value_row(int first, int row, int s) {
% if problem.in_pairs
    int key = first + row + quot(row, {{ t.slice_threads }}) * {{ t.slice_threads }};
    return zip_pairs({{ read_values }}(set, key_at(key), s), {{ read_values }}(set, key_at(key + {{ t.slice_threads }}), s));
% else
    return {{ read_values }}(set, key_at(first + row), s);
% endif
}

// Maps the bits of a float to an int that compares as the float does, and back. There is no atomicMax for floats.
int ordered(int bits) { return bits ^ ((bits >> 31) & 0x7fffffff); }

vec4 peak_of(int part, int quad) {
    int i = (part * QUADS + quad) * 4;
    return intBitsToFloat(ivec4(ordered(peaks[i]), ordered(peaks[i + 1]), ordered(peaks[i + 2]), ordered(peaks[i + 3])));
}

% for type, reads in operands
{{ type }} load_operand{{ loop.index0 }}(int quad, int key) {
    quad = min(first_quad + quad, {{ (problem.queries - 1) // 4 }}), key = key_at(key);
    return {{ type }}({{ reads|join(", ") }});
}

% endfor
vec4 logits(int key, vec4 score{% for type, _ in operands %}, {{ type }} operand{{ loop.index0 }}{% endfor %}) {
    bool exists = {{ "true" if divides(l.chunk, problem.keys) and divides(problem.keys, all_keys) else "key < min(%s, %s - start)"|format(problem.keys|number, all_keys|number) }};
% for step in value.steps
    {{ value.step_types[loop.index0] }} step{{ loop.index0 }} = {{ step }};
% endfor
    return exists ? step{{ value.steps|length - 1 }} : -infinity();
}

% macro fetch_keys(first)
% for i in range(key_loads)
        next_key{{ i }} = {{ read_keys }}(set, key_at({{ first }} + min(quot(THREAD + {{ i * l.threads }}, DEPTH), CHUNK - 1)), rem(THREAD + {{ i * l.threads }}, DEPTH));
% endfor
% endmacro
% macro fetch_for_scores(first)
% for i in range(l.value_loads)
        next_value{{ i }} = value_row({{ first }}, min(quot(THREAD + {{ i * l.threads }}, SLICES), {{ l.rows - 1 }}), rem(THREAD + {{ i * l.threads }}, SLICES));
% endfor
% for type, _ in operands
% set number = loop.index0
% for u in quads
% for j in own_keys
        {{ type }} operand{{ number }}_{{ u }}_{{ j }} = load_operand{{ number }}(m + {{ u * t.quad_threads }}, {{ first }} + first_key + n + {{ j * t.slice_threads }});
% endfor
% endfor
% endfor
% endmacro
void main() {
    int own_set = quot(GROUP, {{ l.tiles }});
    set = quot(own_set, {{ value.splits }});
    start = rem(own_set, {{ value.splits }}) * {{ problem.keys }};
    first_quad = rem(GROUP, {{ l.tiles }}) * QUADS;
    // Each four neighbouring threads make a square of two quads by two keys, so they share half of their loads.
% set pair = 2 - t.slice_threads % 2
    int m = rem(quot(THREAD, {{ pair }}), {{ t.quad_threads }});
    int column = rem(THREAD, {{ pair }}) + quot(THREAD, {{ pair * t.quad_threads }}) * {{ pair }};
    int n = rem(column, {{ t.slice_threads }}), part = quot(column, {{ t.slice_threads }});
    int first_key = part * {{ l.part_keys }}, first_row = part * {{ l.part_rows }}, i;
    vec4 q, v{% for i in range(key_loads) %}, next_key{{ i }}{% endfor %}{% for i in range(l.value_loads) %}, next_value{{ i }}{% endfor %};
{{ fetch_keys(0) -}}
{{ fetch_for_scores(0) if at_most(l.chunks, 1) -}}
    for (i = THREAD; i < QUADS * DEPTH; i += THREADS) {
        int s = rem(i, DEPTH), quad = min(first_quad + quot(i, DEPTH), {{ (problem.queries - 1) // 4 }});
        mat4 four = transpose(mat4({% for query in four %}{{ "%s(set, %s, s)"|format(read_queries, query) if loop.index0 < lanes else "vec4(0.0)" }}{{ "));" if loop.last else ", " }}{% endfor %}
% for c in range(4)
        scratch[(s * 4 + {{ c }}) * QUADS + quot(i, DEPTH)] = four[{{ c }}];
% endfor
    }
    // The lowest finite float, so that a chunk with only masked keys has weights of zero and not NaN.
    const int LOWEST = int(0xff7fffffu);
    for (i = THREAD; i < {{ 4 * l.quads * (t.parts + 1) }}; i += THREADS) peaks[i] = ordered(LOWEST);
% for u in quads
    vec4 peak{{ u }} = vec4(intBitsToFloat(LOWEST)), total{{ u }} = vec4(0.0);
    mat4 {% for w in own_slices %}sums{{ u }}_{{ w }} = mat4(0.0){{ ";" if loop.last else ", " }}{% endfor %}
% endfor

    for (int first = 0; first < {{ problem.keys }}; first += CHUNK) {
% for i in range(key_loads)
        i = THREAD + {{ i * l.threads }};
        if (i < CHUNK * DEPTH) scratch[KEYS_AT + quot(i, DEPTH) * {{ l.key_stride }} + rem(i, DEPTH)] = next_key{{ i }};
% else
        for (i = THREAD; i < CHUNK * DEPTH; i += THREADS)
            scratch[KEYS_AT + quot(i, DEPTH) * {{ l.key_stride }} + rem(i, DEPTH)] = {{ read_keys }}(set, key_at(first + quot(i, DEPTH)), rem(i, DEPTH));
% endfor
        BARRIER;
% if not at_most(l.chunks, 1)
        // These values and masks, and the next keys, are on their way into registers while the scores are computed.
{{ fetch_for_scores("first") -}}
        if (first + CHUNK < {{ problem.keys }}) {
{{ fetch_keys("first + CHUNK") }}        }
% endif

% for u in quads
        vec4 {% for j in own_keys %}score{{ u }}_{{ j }} = vec4(0.0){{ ";" if loop.last else ", " }}{% endfor %}
% for j in own_keys if problem.in_pairs
        PairSums score_pairs{{ u }}_{{ j }} = no_pairs();
% endfor
% endfor
        for (int s = 0; s < {{ bound("DEPTH") }}; s += {{ l.depth_unroll }}) {
            vec4 {% for j in own_keys %}key{{ j }}{{ ";" if loop.last else ", " }}{% endfor %}
% for d in range(l.depth_unroll)
% for j in own_keys
            key{{ j }} = scratch[KEYS_AT + (first_key + n) * {{ l.key_stride }} + s + {{ d + j * t.slice_threads * l.key_stride }}];
% endfor
% for c in range(4)
% for u in quads
            q = scratch[s * 4 * QUADS + m + {{ (4 * d + c) * l.quads + u * t.quad_threads }}];
% for j in own_keys if problem.in_pairs
            score_pairs{{ u }}_{{ j }} = add_pairs(score_pairs{{ u }}_{{ j }}, q, key{{ j }}[{{ c }}]);
% else
            {% for j in own_keys %}score{{ u }}_{{ j }} += q * key{{ j }}[{{ c }}]{{ ";" if loop.last else ", " }}{% endfor %}
% endfor
% endfor
% endfor
% endfor
        }
% for u in quads
        v = peak{{ u }};
% for j in own_keys
% if problem.in_pairs
        score{{ u }}_{{ j }} = total_of_pairs(score_pairs{{ u }}_{{ j }}) * {{ score_headroom|float }};
% endif
        score{{ u }}_{{ j }} = logits(first + first_key + n + {{ j * t.slice_threads }}, score{{ u }}_{{ j }}{% for _ in operands %}, operand{{ loop.index0 }}_{{ u }}_{{ j }}{% endfor %});
        v = max(v, score{{ u }}_{{ j }});
% endfor
% for c in range(lanes)
        if (v[{{ c }}] > peak{{ u }}[{{ c }}]) atomicMax(peaks[(part * QUADS + m) * 4 + {{ 4 * u * t.quad_threads + c }}], ordered(floatBitsToInt(v[{{ c }}])));
% endfor
% endfor
        BARRIER;

% for u in quads
        v = peak_of(part, m + {{ u * t.quad_threads }});
        q = exp(peak{{ u }} - v);
        peak{{ u }} = v;
        total{{ u }} *= q;
% for w in own_slices
        sums{{ u }}_{{ w }} = matrixCompMult(sums{{ u }}_{{ w }}, mat4(q.xxxx, q.yyyy, q.zzzz, q.wwww));
% endfor
% for j in own_keys
        score{{ u }}_{{ j }} = exp(score{{ u }}_{{ j }} - v);
        total{{ u }} += score{{ u }}_{{ j }};
% endfor
% for j in range(l.part_rows // t.slice_threads)
% if problem.in_pairs
        q = zip_pairs(score{{ u }}_{{ 2 * j }} / {{ sum_headroom }}, score{{ u }}_{{ 2 * j + 1 }} / {{ sum_headroom }});
% else
        q = score{{ u }}_{{ j }};
% endif
        scratch[WEIGHTS_AT + (first_row + n) * {{ l.weight_stride }} + m + {{ j * t.slice_threads * l.weight_stride + u * t.quad_threads }}] = q;
% endfor
% endfor
% for i in range(l.value_loads)
        if (THREAD < {{ l.rows }} * SLICES - {{ i * l.threads }}) scratch[VALUES_AT + THREAD + {{ i * l.threads }}] = next_value{{ i }};
% endfor
        BARRIER;

% for u in quads if problem.in_pairs
% for w in own_slices
        PairSums {% for c in range(lanes) %}pairs{{ u }}_{{ w }}_{{ c }} = no_pairs(){{ ";" if loop.last else ", " }}{% endfor %}
% endfor
% endfor
        for (int j = first_row; j < first_row + {{ bound(l.part_rows) }}; j += {{ l.key_unroll }}) {
% for d in range(l.key_unroll)
% for w in own_slices
% set s = "n + %d"|format(w * t.slice_threads)
% set s = "min(%s, SLICES - 1)"|format(s) if problem.slices % t.slice_threads else s
% if t.share_values
            vec4 value{{ d }}_{{ w }} = scratch[VALUES_AT + (j + {{ d }}) * SLICES + {{ s }}];
% else
            vec4 value{{ d }}_{{ w }} = value_row(first, j + {{ d }}, {{ s }});
% endif
% endfor
% for u in quads
            q = scratch[WEIGHTS_AT + j * {{ l.weight_stride }} + m + {{ d * l.weight_stride + u * t.quad_threads }}];
% for w in own_slices
% for c in range(lanes) if problem.in_pairs
            pairs{{ u }}_{{ w }}_{{ c }} = add_pairs(pairs{{ u }}_{{ w }}_{{ c }}, value{{ d }}_{{ w }}, q[{{ c }}]);
% else
            {% for c in range(lanes) %}sums{{ u }}_{{ w }}[{{ c }}] += value{{ d }}_{{ w }} * q[{{ c }}]{{ ";" if loop.last else ", " }}{% endfor %}
% endfor
% endfor
% endfor
% endfor
        }
% for u in quads if problem.in_pairs
% for w in own_slices
        {% for c in range(lanes) %}sums{{ u }}_{{ w }}[{{ c }}] += total_of_pairs(pairs{{ u }}_{{ w }}_{{ c }}) * {{ sum_headroom }}{{ ";" if loop.last else ", " }}{% endfor %}
% endfor
% endfor
        BARRIER;
    }

    // Each part adds up its totals, and the parts agree on the highest of their maxima.
    const int ROWS = {{ 4 * t.quad_threads }}, WIDTH = {{ l.thread_slices * t.slice_threads }}, TOTALS_AT = {{ t.parts }} * ROWS * WIDTH;
% for u in quads
    scratch[column * QUADS + m + {{ u * t.quad_threads }}] = total{{ u }};
% for c in range(lanes if t.parts > 1 else 0)
    if (n == 0) atomicMax(peaks[({{ t.parts }} * QUADS + m) * 4 + {{ 4 * u * t.quad_threads + c }}], ordered(floatBitsToInt(peak{{ u }}[{{ c }}])));
% endfor
% endfor
    BARRIER;
% for u in quads
    i = part * {{ t.slice_threads }} * QUADS + m + {{ u * t.quad_threads }};
{{ add_up("total%d"|format(u), "scratch[i + {} * QUADS]", t.slice_threads) -}}
% endfor

    // The parts are brought to that maximum and added up, for one of each thread's quads at a time.
% for u in quads
    BARRIER;
    q = exp(peak{{ u }} - peak_of({{ last_peak }}, m + {{ u * t.quad_threads }}));
% for c in range(lanes)
    if (n == 0) scratch[TOTALS_AT + part * ROWS + m * 4 + {{ c }}] = vec4(total{{ u }}[{{ c }}] * q[{{ c }}]);
% for w in own_slices
    scratch[(part * ROWS + m * 4 + {{ c }}) * WIDTH + n + {{ w * t.slice_threads }}] = sums{{ u }}_{{ w }}[{{ c }}] * q[{{ c }}];
% endfor
% endfor
    BARRIER;
    for (i = THREAD; i < ROWS * WIDTH; i += THREADS) {
        int row = quot(i, WIDTH), s = rem(i, WIDTH), query = (first_quad + {{ u * t.quad_threads }}) * 4 + row;
        if (query < {{ problem.queries }} && s < SLICES) {
            float total;
{{ add_up("sum", "scratch[i + {} * ROWS * WIDTH]", t.parts) -}}
{{ add_up("total", "scratch[TOTALS_AT + row + {} * ROWS].x", t.parts, "float") -}}
% if value.splits > 1
            finish(own_set, query, s, true);
            sum = vec4(intBitsToFloat(ordered(peaks[({{ last_peak }} * QUADS + {{ u * t.quad_threads }}) * 4 + row])), total, 0.0, 0.0);
            finish(own_set, query, SLICES, s == 0);
% else
            sum /= total;
            finish(own_set, query, s, true);
% endif
        }
    }
% endfor
}
