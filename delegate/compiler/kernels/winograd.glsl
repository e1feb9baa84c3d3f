{# A group makes a few strips by a block of output slices. winograd_tiling.py has the names of the sizes. -#}
% set t, l = tiling, layout
% set height, width = conv.shape[1:3]
% set input_slices, taps = problem.input_slices, conv.rows.size
const int STRIPS = {{ t.strips }}, SLICES = {{ t.slices }}, CHUNK = {{ t.chunk }};
// Inputs lie in shared memory as [product][row][strip][slice], and later sums as [product][row][strip][n].
const int INPUT_ROW = STRIPS * {{ l.strip_stride }}, INPUT_PRODUCT = {{ l.input_rows }} * INPUT_ROW;
const int SUM_ROW = STRIPS * SLICES, SUM_PRODUCT = {{ l.rows_a_round }} * SUM_ROW;
shared vec4 scratch[{{ l.scratch }}];
int first_strip;

// The batch, row and column where a strip begins. One past the end stands for the last.
ivec3 corner_of(int strip) {
    strip = min(first_strip + strip, {{ l.all_strips - 1 }});
    int band = quot(strip, {{ l.grid[2] }});
    return ivec3(quot(band, {{ l.grid[1] }}), rem(band, {{ l.grid[1] }}) * {{ t.rows }}, rem(strip, {{ l.grid[2] }}) * {{ l.width }});
}

vec4 input_at(int batch, ivec3 at) {
    ivec3 near = clamp(at, ivec3(0), ivec3({{ conv.source.shape[1] - 1 }}, {{ conv.source.shape[2] - 1 }}, {{ conv.source.slices - 1 }}));
    return keep({{ source }}(batch, near.x, near.y, near.z), {{ "at == near" if problem.in_pairs else "at.xy == near.xy" }});
}

void transform_run(int first) {
    int s = rem(THREAD, CHUNK), strip = rem(quot(THREAD, CHUNK), STRIPS), row = quot(THREAD, CHUNK * STRIPS);
    ivec3 corner = corner_of(strip);
    ivec3 at = ivec3(corner.y + row - {{ conv.rows.pad }}, corner.z - {{ conv.columns.pad }}, (first + s) * {{ 1 + problem.in_pairs }});
% for x in range(t.products)
    vec4 d{{ x }} = input_at(corner.x, at + ivec3(0, {{ x }}, 0));
% endfor
% for formula in to_inputs if problem.in_pairs
    uvec2 low{{ loop.index0 }} = to_halves({{ formula }});
% endfor
% for x in range(t.products) if problem.in_pairs
    d{{ x }} = input_at(corner.x, at + ivec3(0, {{ x }}, 1));
% endfor
    int to = row * INPUT_ROW + strip * {{ l.strip_stride }} + s;
% for formula in to_inputs
    scratch[to + {{ loop.index0 }} * INPUT_PRODUCT] = {{ "to_pairs(low%d, to_halves(%s))"|format(loop.index0, formula) if problem.in_pairs else formula }};
% endfor
}

% macro load_products(row)
% for product in range(t.products)
    p{{ product }} = scratch[first + {{ row }} * SUM_ROW + {{ product }} * SUM_PRODUCT];
% endfor
{%- endmacro %}
% set sums, result_width = (maxima, pool.shape[2]) if pool else (to_results, width)
// The sums of the row lie in shared memory from `first` on.
void finish_run(int strip, int row, int s, int first) {
    ivec3 at = corner_of(strip) + ivec3(0, row, 0);
    if (s >= {{ conv.slices }} || at.y >= {{ height }} || first_strip + strip >= {{ l.all_strips }}) return;
    vec4 {% for product in range(t.products) %}p{{ product }}{{ ";" if loop.last else ", " }}{% endfor %}
% if pool
    // The row and the next are pooled. A pixel outside the image is left out of the maximum.
    vec4 pixel{% for x in range(l.width // 2) %}, most{{ x }}{% endfor %};
% for below in range(2)
{{ load_products(below) }}
% for formula in to_results
% set x = loop.index0
    sum = {{ formula }};
    pixel = {{ pool_input }}(at.x, min(at.y + {{ below }}, {{ height - 1 }}), min(at.z + {{ x }}, {{ width - 1 }}), s);
% if below or x % 2
    if (at.y + {{ below }} < {{ height }} && at.z + {{ x }} < {{ width }}) most{{ x // 2 }} = max(most{{ x // 2 }}, pixel);
% else
    most{{ x // 2 }} = max(vec4({{ pool.padding_value|float }}), pixel);
% endif
% endfor
% endfor
    at.yz >>= 1;
% else
{{ load_products(0) }}
% endif
% for formula in sums
    sum = {{ formula }};
    {{ result.vector_type }} v{{ loop.index0 }} = result_at(at.x, at.y, min(at.z + {{ loop.index0 }}, {{ result_width - 1 }}), s);
% endfor
% for x in range(sums|length)
    store(at.x, at.y, at.z + {{ x }}, s, v{{ x }}, at.z + {{ x }} < {{ result_width }});
% endfor
}

% macro weights(position)
mat4({% for lane in range(4) %}weight(block, {{ lane }}, {{ position }}){{ ")" if loop.last else ", " }}{% endfor %}
{%- endmacro %}
void main() {
    first_strip = quot(GROUP, {{ l.blocks }}) * STRIPS;
    int n = rem(THREAD, SLICES), strip = rem(quot(THREAD, SLICES), STRIPS), product = quot(THREAD, SLICES * STRIPS);
    int block = product * {{ l.blocks }} + rem(GROUP, {{ l.blocks }});
    int own = product * INPUT_PRODUCT + strip * {{ l.strip_stride }};
    vec4 a{% for row in range(t.rows) %}, sum{{ row }} = vec4(0.0){% endfor %};
    mat4 w{{ ", next = " + weights("n") if t.looks_ahead }};

    for (int first = 0; first < {{ input_slices }}; first += CHUNK) {
        if (THREAD < {{ l.runs }}) transform_run(first);
        BARRIER;
% for row in range(t.rows) if problem.in_pairs
        PairSums pairs{{ row }} = no_pairs();
% endfor
        for (int s = 0; s < min(CHUNK, {{ input_slices }} - first); s++) {
            int position = (first + s) * SLICES + n;
% for tap in range(taps)
% if t.looks_ahead
            w = next;
            next = {{ weights("position + %d * SLICES"|format(1 if loop.last else (tap + 1) * input_slices)) }};
% else
            w = {{ weights("position + %d * SLICES"|format(tap * input_slices)) }};
% endif
% for row in range(t.rows)
            a = scratch[own + s + {{ row + tap }} * INPUT_ROW];
% if problem.in_pairs
            pairs{{ row }} = add_pairs(pairs{{ row }}, w, a);
% else
            sum{{ row }} = sum{{ row }} + w[0] * a.x + w[1] * a.y + w[2] * a.z + w[3] * a.w;
% endif
% endfor
% endfor
        }
% for row in range(t.rows) if problem.in_pairs
        sum{{ row }} += total_of_pairs(pairs{{ row }});
% endfor
        BARRIER;
    }

    // The thread of product i now finishes row i of each round, or with a pool the i-th pair of rows.
    own = product * SUM_PRODUCT + strip * SLICES + n;
% for first_row in range(0, t.rows, l.rows_a_round)
% set rows = [l.rows_a_round, t.rows - first_row]|min
% if first_row
    BARRIER;
% endif
% for row in range(rows)
    scratch[own + {{ row }} * SUM_ROW] = sum{{ first_row + row }};
% endfor
    BARRIER;
    if (product < {{ rows // problem.pooled }})
        finish_run(strip, {{ first_row }} + product * {{ problem.pooled }}, rem(GROUP, {{ l.blocks }}) * SLICES + n, THREAD + product * {{ problem.pooled - 1 }} * SUM_ROW);
% endfor
}
