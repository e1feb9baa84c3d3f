{# A group makes a few strips by a block of output slices. winograd_tiling.py has the names of the sizes. -#}
% set t, l = tiling, layout
% set height, width = conv.shape[1:3]
% set input_slices, taps = conv.source.slices, conv.rows.size
const int THREADS = {{ l.threads }}, STRIPS = {{ t.strips }}, SLICES = {{ l.block_slices }}, CHUNK = {{ t.chunk }};
// Inputs lie in shared memory as [product][row][strip][slice], and later sums as [product][row][strip][n].
const int INPUT_ROW = STRIPS * {{ l.strip_stride }}, INPUT_PRODUCT = {{ l.input_rows }} * INPUT_ROW;
const int SUM_ROW = STRIPS * SLICES, SUM_PRODUCT = {{ l.rows_a_round }} * SUM_ROW;
shared vec4 scratch[{{ l.scratch }}];
int first_strip, first_slice;

// The batch, row and column where a strip begins. One past the end stands for the last.
ivec3 corner_of(int strip) {
    strip = min(first_strip + strip, {{ l.all_strips - 1 }});
    int band = quot(strip, {{ l.grid[2] }});
    return ivec3(quot(band, {{ l.grid[1] }}), rem(band, {{ l.grid[1] }}) * {{ t.rows }}, rem(strip, {{ l.grid[2] }}) * {{ l.width }});
}

vec4 input_at(int batch, ivec3 at) {
    ivec3 near = clamp(at, ivec3(0), ivec3({{ conv.source.shape[1] - 1 }}, {{ conv.source.shape[2] - 1 }}, {{ input_slices - 1 }}));
    return keep({{ source }}(batch, near.x, near.y, near.z), at.xy == near.xy);
}

void transform_inputs(int first) {
    for (int i = THREAD; i < {{ l.input_rows }} * STRIPS * CHUNK; i += THREADS) {
        int s = rem(i, CHUNK), strip = rem(quot(i, CHUNK), STRIPS), row = quot(i, CHUNK * STRIPS);
        ivec3 corner = corner_of(strip);
        ivec3 at = ivec3(corner.y + row - {{ conv.rows.pad }}, corner.z - {{ conv.columns.pad }}, first + s);
% for x in range(t.products)
        vec4 d{{ x }} = input_at(corner.x, at + ivec3(0, {{ x }}, 0));
% endfor
        int to = row * INPUT_ROW + strip * {{ l.strip_stride }} + s;
% for formula in to_inputs
        scratch[to + {{ loop.index0 }} * INPUT_PRODUCT] = {{ formula }};
% endfor
    }
}

void finish_rows(int first_row) {
    for (int i = THREAD; i < SUM_PRODUCT; i += THREADS) {
        int s = first_slice + rem(i, SLICES), strip = rem(quot(i, SLICES), STRIPS);
        ivec3 at = corner_of(strip) + ivec3(0, first_row + quot(i, SUM_ROW), 0);
        if (s >= {{ conv.slices }} || at.y >= {{ height }} || first_strip + strip >= {{ l.all_strips }}) continue;
% for product in range(t.products)
        vec4 p{{ product }} = scratch[i + {{ product }} * SUM_PRODUCT];
% endfor
% for formula in to_results
        sum = {{ formula }};
        finish(at.x, at.y, min(at.z + {{ loop.index0 }}, {{ width - 1 }}), s, at.z + {{ loop.index0 }} < {{ width }});
% endfor
    }
}

% macro load_weights(name, position)
% for j in range(t.thread_slices)
% for lane in range(4)
            {{ name }}{{ j }}_{{ lane }} = weight(block, {{ lane }}, {{ position }} + {{ j * t.slice_threads }});
% endfor
% endfor
% endmacro
void main() {
    first_strip = quot(GROUP, {{ l.blocks }}) * STRIPS;
    first_slice = rem(GROUP, {{ l.blocks }}) * SLICES;
    int n = rem(THREAD, {{ t.slice_threads }}), strip = rem(quot(THREAD, {{ t.slice_threads }}), STRIPS);
    int product = quot(THREAD, {{ t.slice_threads }} * STRIPS);
    int block = product * {{ l.blocks }} + rem(GROUP, {{ l.blocks }});
    int own = product * INPUT_PRODUCT + strip * {{ l.strip_stride }};
% for row in range(t.rows)
    vec4 {% for j in range(t.thread_slices) %}sum_{{ row }}_{{ j }} = vec4(0.0){{ ";" if loop.last else ", " }}{% endfor %}
% endfor
% if t.looks_ahead
{{ load_weights("vec4 next", "n") -}}
% endif

    for (int first = 0; first < {{ input_slices }}; first += CHUNK) {
        transform_inputs(first);
        MEET;
        for (int s = 0; s < min(CHUNK, {{ input_slices }} - first); s++) {
            int position = (first + s) * SLICES + n;
            vec4 a;
% for tap in range(taps)
% if t.looks_ahead
% for j in range(t.thread_slices)
            vec4 {% for lane in range(4) %}w{{ tap }}_{{ j }}_{{ lane }} = next{{ j }}_{{ lane }}{{ ";" if loop.last else ", " }}{% endfor %}
% endfor
{{ load_weights("next", "position + %d * SLICES"|format(1 if loop.last else (tap + 1) * input_slices)) -}}
% else
{{ load_weights("vec4 w%d_"|format(tap), "position + %d * SLICES"|format(tap * input_slices)) -}}
% endif
% for row in range(t.rows)
            a = scratch[own + s + {{ row + tap }} * INPUT_ROW];
% for j in range(t.thread_slices)
           {% for lane in range(4) %} sum_{{ row }}_{{ j }} += w{{ tap }}_{{ j }}_{{ lane }} * a[{{ lane }}];{% endfor %}
% endfor
% endfor
% endfor
        }
        MEET;
    }

    own = product * SUM_PRODUCT + strip * SLICES + n;
% for first_row in range(0, t.rows, l.rows_a_round)
% if first_row
    MEET;
% endif
% for row in range(l.rows_a_round)
% for j in range(t.thread_slices)
    scratch[own + {{ row }} * SUM_ROW + {{ j * t.slice_threads }}] = sum_{{ first_row + row }}_{{ j }};
% endfor
% endfor
    MEET;
    finish_rows({{ first_row }});
% endfor
}
