{#
A work group computes a tile of rows by output slices, and takes the sum a chunk at a time. A chunk's inputs pass
through shared memory. Its weights are loaded as the file packs them, a word (a uvec4) at a time. If several threads
need a weight, it is widened once into shared memory. Otherwise each thread loads and widens its own.
dense_tiling.py has the names of the sizes.
-#}
% from "sums.glsl" import add_up
% set t, l, per = layout.tiling, layout, problem.word_slices
% set columns = 4 * t.thread_slices
const int THREADS = {{ l.threads }}, ROWS = {{ l.rows }}, SLICES = {{ l.slices }}, CHUNK = {{ l.chunk }}, WORDS = {{ l.chunk_words }};

vec4 input_at(int i, int first) {
    int row = min(first_row + min(quot(i, CHUNK), ROWS - 1), {{ dense.pixels - 1 }}), s = first + rem(i, CHUNK);
% if problem.depth % l.chunk
    return keep({{ source }}(row, min(s, {{ problem.depth - 1 }})), s < {{ problem.depth }});
% else
    return {{ source }}(row, s);
% endif
}

// Where the i-th input of a chunk waits. Threads with neighbouring words of weights read neighbouring inputs.
int input_place(int i) {
    int s = rem(i, CHUNK);
    return quot(i, CHUNK) * {{ l.stride }} + {{ "s" if t.share_weights else "rem(s, %d) * WORDS + quot(s, %d)"|format(per, per) }};
}

% for outputs, array, start, scale in matrices
void load{{ loop.index0 }}(int column, int word, out uvec4 bits, out float scale) {
    bool exists = {{ "word < %d"|format(l.words) if l.words % l.chunk_words else "true" }};
    column = min(column, {{ outputs - 1 }});
    word = {{ "min(word, %d)"|format(l.words - 1) if l.words % l.chunk_words else "word" }};
    bits = {{ array }}[column * {{ l.words }} + word + {{ start }}];
    bits = exists ? bits : uvec4(0u);
    scale = {{ scale or "1.0" }};
}

% endfor
% macro fetch_weights(first)
% for matrix in matrices
% set number = loop.index0
        {{ "else " if number }}{{ "if (block < %d) "|format(l.block_ends[number]) if not loop.last }}{
% for i in range(l.weight_loads)
% if t.share_weights
            i = min(THREAD + {{ i * l.threads }}, 4 * SLICES * WORDS - 1);
            load{{ number }}(first_column + rem(quot(i, WORDS), SLICES) * 4 + quot(i, WORDS * SLICES), {{ first }} / {{ per }} + rem(i, WORDS), next_word{{ i }}, next_scale{{ i }});
% else
            load{{ number }}(first_column + n * 4 + {{ i % columns // 4 * 4 * t.slice_threads + i % 4 }}, {{ first }} / {{ per }} + own_k + {{ i // columns * t.k_threads }}, next_word{{ i }}, next_scale{{ i }});
% endif
% endfor
        }
% endfor
% endmacro
% macro fetch_inputs(first)
% for i in range(l.input_loads)
        next_input{{ i }} = input_at(THREAD + {{ i * l.threads }}, {{ first }});
% endfor
% endmacro
% macro weight(prefix, i, part)
{{ widened(prefix + "word%d"|format(i), part) }}{{ " * %sscale%d"|format(prefix, i) if problem.is_blockwise }}
{%- endmacro %}
{# Each `w` has four outputs for each lane of an input slice. #}
% macro multiply(place)
% for i in range(t.thread_rows)
            a = scratch[at + k + own_input + {{ place }} + {{ i * t.row_threads * l.stride }}];
% for j in range(t.thread_slices)
% if problem.in_pairs
            pairs{{ i }}_{{ j }} = add_pairs(pairs{{ i }}_{{ j }}, transpose(w{{ j }}), a);
% else
            sum{{ i }}_{{ j }} = sum{{ i }}_{{ j }} + w{{ j }}[0] * a.x + w{{ j }}[1] * a.y + w{{ j }}[2] * a.z + w{{ j }}[3] * a.w;
% endif
% endfor
% endfor
% endmacro
{{ result.vector_type }} completed(int row, int s, vec4 total) {
    sum = total;
    return result_at(min(row, {{ dense.pixels - 1 }}), min(s, {{ dense.slices - 1 }}));
}

void main() {
    int block = rem(GROUP, {{ l.blocks }}), i;
    first_row = quot(GROUP, {{ l.blocks }}) * ROWS;
    // A tile lies within one matrix. Its columns count from the start of that, and its slices from that of the result.
    int first_column = block * SLICES * 4, first_slice = block * SLICES, end_slice = {{ problem.slices[0] }};
% for slices in problem.slices[1:]
    if (block >= {{ l.block_ends[loop.index0] }}) {
        first_column = (block - {{ l.block_ends[loop.index0] }}) * SLICES * 4;
        first_slice = end_slice + first_column / 4;
        end_slice += {{ slices }};
    }
% endfor
% if t.share_weights
    // Each four neighbouring threads make a square of two rows by two slices, so they share half of their loads.
% set pair = 2 - t.slice_threads % 2
    int m = rem(quot(THREAD, {{ pair }}), {{ t.row_threads }}), own_k = quot(THREAD, {{ t.row_threads * t.slice_threads }});
    int n = rem(THREAD, {{ pair }}) + rem(quot(THREAD, {{ pair * t.row_threads }}), {{ t.slice_threads // pair }}) * {{ pair }};
% else
    int own_k = rem(THREAD, {{ t.k_threads }}), n = rem(quot(THREAD, {{ t.k_threads }}), {{ t.slice_threads }});
    int m = quot(THREAD, {{ t.k_threads * t.slice_threads }});
% endif
    int own_input = m * {{ l.stride }} + own_k, own_weight = (ROWS + n) * {{ l.stride }} + own_k;
    mat4 w0{{ ", w1" if t.thread_slices > 1 }};
    vec4 a{% for i in range(l.input_loads) %}, next_input{{ i }}{% endfor %};
% for i in range(l.weight_loads)
    uvec4 next_word{{ i }};
    float next_scale{{ i }};
% endfor
% if prefetches
    {
{{ fetch_weights(0) }}{{ fetch_inputs(0) if not is_normalised }}    }
% endif
% for prologue in prologues
{{ prologue }}
% endfor
% if is_normalised and prefetches
    {
{{ fetch_inputs(0) }}    }
% endif
% for i in range(t.thread_rows)
    vec4 {% for j in range(t.thread_slices) %}sum{{ i }}_{{ j }} = vec4(0.0){{ ";" if loop.last else ", " }}{% endfor %}
% endfor
% for place in places if operands
    i = min(THREAD + {{ place }}, ROWS * SLICES - 1);
% for type, read in operands
    {{ type }} operand{{ loop.index0 }}_{{ place }} = {{ read }}(min(first_row + quot(i, SLICES), {{ dense.pixels - 1 }}), min(first_slice + rem(i, SLICES), {{ dense.slices - 1 }}));
% endfor
% endfor

    for (int first = 0, at = 0; first < {{ bound(problem.depth) if l.chunks > 1 else problem.depth }}; first += {{ "ROLLED(CHUNK)" if stays_rolled else "CHUNK" }}{{ ", at = %d - at"|format(l.buffer) if t.buffers > 1 }}) {
% if not prefetches
{{ fetch_weights("first") }}{{ fetch_inputs("first") -}}
% endif
% for i in range(l.input_loads)
        if (THREAD < ROWS * CHUNK - {{ i * l.threads }}) scratch[at + input_place(THREAD + {{ i * l.threads }})] = next_input{{ i }};
% endfor
% for i in range(l.weight_loads)
% if t.share_weights
        i = THREAD + {{ i * l.threads }};
        if (i < 4 * SLICES * WORDS) {
% for part in range(per)
            scratch[at + (ROWS + quot(i, WORDS)) * {{ l.stride }} + rem(i, WORDS) * {{ per }} + {{ part }}] = {{ weight("next_", i, part) }};
% endfor
        }
% else
        uvec4 word{{ i }} = next_word{{ i }};
        float scale{{ i }} = next_scale{{ i }};
% endif
% endfor
        BARRIER;
% if l.chunks > 1 and prefetches
        // The next chunk is on its way into registers while this one is multiplied.
        if (first + CHUNK < {{ problem.depth }}) {
{{ fetch_weights("(first + CHUNK)") }}{{ fetch_inputs("first + CHUNK") }}        }
% endif
% for i in range(t.thread_rows) if problem.in_pairs
        PairSums {% for j in range(t.thread_slices) %}pairs{{ i }}_{{ j }} = no_pairs(){{ ";" if loop.last else ", " }}{% endfor %}
% endfor
        for (int k = 0; k < {{ bound("CHUNK") if t.unroll < t.thread_k else "CHUNK" }}; k += {{ t.unroll * t.k_threads }}) {
% for u in range(t.unroll)
% for j in range(t.thread_slices)
% if t.share_weights
            w{{ j }} = transpose(mat4({% for c in range(4) %}scratch[at + k + own_weight + {{ (c * l.slices + j * t.slice_threads) * l.stride + u * t.k_threads }}]{{ "));" if loop.last else ", " }}{% endfor %}
% else
            w{{ j }} = transpose(mat4({% for c in range(4) %}{{ weight("", u // per * columns + j * 4 + c, u % per) }}{{ "));" if loop.last else ", " }}{% endfor %}
% endif
% endfor
{{ multiply(u * t.k_threads if t.share_weights else u % per * l.chunk_words + u // per * t.k_threads) -}}
% endfor
        }
% for i in range(t.thread_rows) if problem.in_pairs
        {% for j in range(t.thread_slices) %}sum{{ i }}_{{ j }} += total_of_pairs(pairs{{ i }}_{{ j }}){{ ";" if loop.last else ", " }}{% endfor %}
% endfor
% if l.chunks > 1 and t.buffers == 1
        BARRIER;
% endif
    }

% if t.k_threads > 1
% if l.chunks == 1 or t.buffers > 1
    BARRIER;
% endif
% for i in range(t.thread_rows)
% for j in range(t.thread_slices)
    scratch[own_k * {{ l.part_stride }} + m * SLICES + n + {{ i * t.row_threads * l.slices + j * t.slice_threads }}] = sum{{ i }}_{{ j }};
% endfor
% endfor
    BARRIER;
    if (THREAD >= ROWS * SLICES) return;
% for place in places
    i = min(THREAD + {{ place }}, ROWS * SLICES - 1);
{{ add_up("a", "scratch[i + {} * %d]"|format(l.part_stride), t.k_threads) -}}
% for _ in operands
    operand{{ loop.index0 }} = operand{{ loop.index0 }}_{{ place }};
% endfor
    {{ result.vector_type }} v{{ place }} = completed(first_row + quot(i, SLICES), first_slice + rem(i, SLICES), a);
% endfor
% for place in places
    i = THREAD + {{ place }};
    m = first_row + quot(i, SLICES), n = first_slice + rem(i, SLICES);
    store(m, n, v{{ place }}, i < ROWS * SLICES && m < {{ dense.pixels }} && n < end_slice);
% endfor
% else
    m += first_row, n += first_slice;
% for j in range(t.thread_slices)
% for i in range(t.thread_rows)
    {{ result.vector_type }} v{{ i }}_{{ j }} = completed(m + {{ i * t.row_threads }}, n + {{ j * t.slice_threads }}, sum{{ i }}_{{ j }});
% endfor
% for i in range(t.thread_rows)
    store(m + {{ i * t.row_threads }}, n + {{ j * t.slice_threads }}, v{{ i }}_{{ j }}, m + {{ i * t.row_threads }} < {{ dense.pixels }} && n + {{ j * t.slice_threads }} < end_slice);
% endfor
% endfor
% endif
}
