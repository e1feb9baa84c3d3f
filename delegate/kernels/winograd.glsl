{# A group makes a few strips by a block of output slices. winograd.py has the names of the sizes. -#}
% set height, width = conv.shape[1:3]
% set input_slices = conv.source.slices
% set padded_slices = (input_slices + t.chunk - 1) // t.chunk * t.chunk
const int THREADS = {{ t.threads }}, STRIPS = {{ t.strips }}, SLICES = {{ t.block_slices }}, CHUNK = {{ t.chunk }};
// Inputs lie in shared memory as [product][row][strip][slice], and later sums as [product][row][strip][n].
const int INPUT_ROW = STRIPS * {{ t.strip_stride }}, INPUT_PRODUCT = {{ t.rows + 2 }} * INPUT_ROW;
const int SUM_ROW = STRIPS * SLICES, SUM_PRODUCT = {{ t.rows_a_round }} * SUM_ROW;
shared vec4 scratch[{{ t.scratch }}];
int first_strip, first_slice;

// The batch, row and column where a strip begins. One past the end stands for the last.
ivec3 corner_of(int strip) {
    strip = min(first_strip + strip, {{ grid[0] * grid[1] * grid[2] - 1 }});
    int band = quot(strip, {{ grid[2] }});
    return ivec3(quot(band, {{ grid[1] }}), rem(band, {{ grid[1] }}) * {{ t.rows }}, rem(strip, {{ grid[2] }}) * {{ t.width }});
}

vec4 input_at(int batch, ivec3 at) {
    ivec3 near = clamp(at, ivec3(0), ivec3({{ conv.source.shape[1] - 1 }}, {{ conv.source.shape[2] - 1 }}, {{ input_slices - 1 }}));
    return keep({{ source }}(batch, near.x, near.y, near.z), at == near);
}

void transform_inputs(int first) {
    for (int i = THREAD; i < {{ t.rows + 2 }} * STRIPS * CHUNK; i += THREADS) {
        int s = rem(i, CHUNK), strip = rem(quot(i, CHUNK), STRIPS), row = quot(i, CHUNK * STRIPS);
        ivec3 corner = corner_of(strip);
        ivec3 at = ivec3(corner.y + row - {{ conv.rows.pad }}, corner.z - {{ conv.columns.pad }}, first + s);
% for x in range(t.products)
        vec4 d{{ x }} = input_at(corner.x, at + ivec3(0, {{ x }}, 0));
% endfor
        int to = row * INPUT_ROW + strip * {{ t.strip_stride }} + s;
% for formula in to_inputs
        scratch[to + {{ loop.index0 }} * INPUT_PRODUCT] = {{ formula }};
% endfor
    }
}

void finish_rows(int first_row) {
    for (int i = THREAD; i < SUM_PRODUCT; i += THREADS) {
        int s = first_slice + rem(i, SLICES), strip = rem(quot(i, SLICES), STRIPS);
        ivec3 at = corner_of(strip) + ivec3(0, first_row + quot(i, SUM_ROW), 0);
        if (s >= {{ conv.slices }} || at.y >= {{ height }} || first_strip + strip >= {{ grid[0] * grid[1] * grid[2] }}) continue;
% for product in range(t.products)
        vec4 p{{ product }} = scratch[i + {{ product }} * SUM_PRODUCT];
% endfor
% for formula in to_results
        sum = {{ formula }};
        finish(at.x, at.y, min(at.z + {{ loop.index0 }}, {{ width - 1 }}), s, at.z + {{ loop.index0 }} < {{ width }});
% endfor
    }
}

% macro multiply(tap)
            {
% for j in range(t.thread_slices)
% for lane in range(4)
                vec4 w{{ j }}_{{ lane }} = weight(block, (first + s) * 3 + {{ tap }}, {{ lane }}, n + {{ j * t.slice_threads }});
% endfor
% endfor
                vec4 a;
% for row in range(t.rows)
                a = scratch[own + s + ({{ row }} + {{ tap }}) * INPUT_ROW];
% for j in range(t.thread_slices)
               {% for lane in range(4) %} sum_{{ row }}_{{ j }} += w{{ j }}_{{ lane }} * a[{{ lane }}];{% endfor %}
% endfor
% endfor
            }
% endmacro
void main() {
    first_strip = quot(GROUP, {{ blocks }}) * STRIPS;
    first_slice = rem(GROUP, {{ blocks }}) * SLICES;
    int n = rem(THREAD, {{ t.slice_threads }}), strip = rem(quot(THREAD, {{ t.slice_threads }}), STRIPS);
    int product = quot(THREAD, {{ t.slice_threads }} * STRIPS);
    int block = rem(GROUP, {{ blocks }}) * {{ t.products }} + product;
    int own = product * INPUT_PRODUCT + strip * {{ t.strip_stride }};
% for row in range(t.rows)
    vec4 {% for j in range(t.thread_slices) %}sum_{{ row }}_{{ j }} = vec4(0.0){{ ";" if loop.last else ", " }}{% endfor %}
% endfor

    for (int first = 0; first < {{ input_slices }}; first += CHUNK) {
        transform_inputs(first);
        MEET;
        for (int s = 0; s < {{ "CHUNK" if padded_slices == input_slices else "min(CHUNK, %d - first)"|format(input_slices) }}; s++) {
% if t.unrolls_taps
{{ multiply(0) }}{{ multiply(1) }}{{ multiply(2) -}}
% else
            for (int tap = 0; tap < 3; tap++)
{{ multiply("tap") -}}
% endif
        }
        MEET;
    }

    own = product * SUM_PRODUCT + strip * SLICES + n;
% for first_row in range(0, t.rows, t.rows_a_round)
% if first_row
    MEET;
% endif
% for row in range(t.rows_a_round)
% for j in range(t.thread_slices)
    scratch[own + {{ row }} * SUM_ROW + {{ j * t.slice_threads }}] = sum_{{ first_row + row }}_{{ j }};
% endfor
% endfor
    MEET;
    finish_rows({{ first_row }});
% endfor
}
