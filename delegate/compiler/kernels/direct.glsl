{#
A thread keeps the sums of a strip of pixels by a few output slices in its registers, and loads its own inputs and
weights. Its neighbours load the same ones, so the cache does what shared memory does in conv.glsl.
direct_tiling.py has the names of the sizes.
-#}
% set t, l = layout.tiling, layout
% set pixels, slices = range(t.thread_pixels), range(t.thread_slices)
% set precision = "mediump " if problem.in_float16 else ""
% set overlap = 0 if problem.is_resizable else -problem.length % t.thread_pixels
% set lanes = range(conv.source.lanes)
{# A sum of one step stays a loop, or Mesa mixes its loads with those of the epilogue, and spills on Mali-G52. -#}
% set is_one_step = conv.taps == 1 and at_most(problem.extent[2], 1)
// {{ t }}
const int STRIP = {{ t.thread_pixels }}, SLICES = {{ l.slices }};
const ivec3 ALONG = ivec3({{ (axis == 0)|int }}, {{ (axis == 1)|int }}, {{ (axis == 2)|int }});

% macro pixel(i)
{{ "min(%s, last)"|format(i) if problem.is_resizable else i }}
{%- endmacro %}
{# Whether the strip's pixel is this thread's to store. -#}
% macro is_own(i)
{{ "%s <= last"|format(i) if problem.is_resizable else "%s >= repeated"|format(i) if overlap else "true" }}
{%- endmacro %}
{# A word is loaded for the first half of a step, and keeps its other slice packed until that is used. -#}
% macro load_input(i, half)
% set is_inside = "at[%d] == near[%d]"|format(axis, axis) if i in overhanging else "true"
% if half == 0
            near = at = tap + ALONG * {{ pixel(i) }} * {{ stride }};
% if i in overhanging
            near[{{ axis }}] = clamp(at[{{ axis }}], 0, {{ conv.source.shape[axis] - 1 }});
% endif
% if problem.in_words
            uvec4 word{{ i }} = {{ source }}(near.x, near.y, near.z, s);
% if i in overhanging
            word{{ i }} = {{ is_inside }} ? word{{ i }} : uvec4(0u);
% endif
% else
            {{ precision }}vec4 a{{ i }}_0 = keep({{ source }}(near.x, near.y, near.z, s), {{ is_inside }});
% endif
% endif
% if problem.in_words
            {{ precision }}vec4 a{{ i }}_{{ half }} = from_halves(word{{ i }}.{{ "zw" if half else "xy" }});
% endif
% endmacro
% macro load_weight(j, half, lane)
            {{ precision }}vec4 w{{ j }}_{{ half }}_{{ lane }} = weight(set, {{ lane }}, position + {{ half * l.padded_slices + j * t.slice_threads }});
% endmacro
% macro multiply(i, j, halves, lanes)
% set products
{% for half in halves %}{{ " + " if not loop.first }}{% for lane in lanes %}w{{ j }}_{{ half }}_{{ lane }} * a{{ i }}_{{ half }}.{{ "xyzw"[lane] }}{{ " + " if not loop.last }}{% endfor %}{% endfor -%}
% endset
% if problem.in_float16
            mediump vec4 part{{ i }}_{{ j }}_{{ halves[0] }} = {{ products }};
            sum{{ i }}_{{ j }} += part{{ i }}_{{ j }}_{{ halves[0] }};
% else
            sum{{ i }}_{{ j }} = sum{{ i }}_{{ j }} + {{ products }};
% endif
% endmacro
% macro walk(name, number)
% set count, is_split = problem.extent[number], t.k_threads > 1 and number == l.split_axis
% if at_most(count, 1) and not is_split and not (number == 2 and is_one_step)
    { const int {{ name }} = 0;
% else
    for (int {{ name }} = {{ "own_k" if is_split else 0 }}; {{ name }} < {{ bound(count) }}; {{ name }} += {{ t.k_threads if is_split else 1 }}) {
% endif
% endmacro
void main() {
    int block = rem(GROUP, {{ l.blocks }}), tile = quot(GROUP, {{ l.blocks }});
    int n = rem(THREAD, {{ t.slice_threads }}), own_k = rem(quot(THREAD, {{ t.slice_threads }}), {{ t.k_threads }});
    int first_slice = block * SLICES + n, set = {{ "quot(tile, %s)"|format(l.tiles|number) if conv.sets > 1 else 0 }};
    int strip = (tile - set * {{ l.tiles }}) * {{ t.pixel_threads }} + quot(THREAD, {{ t.slice_threads * t.k_threads }});
% if t.k_threads > 1
    bool exists = strip < {{ l.strips }};
    strip = min(strip, {{ l.strips - 1 }});
% else
    if (strip >= {{ l.strips }} || first_slice >= {{ conv.slices }}) return;
% endif
    ivec3 first = ivec3({{ strip_at|join(", ") }}), at, near;
    first[{{ axis }}] *= STRIP;
% if problem.is_resizable
    int last = {{ problem.length - 1 }} - first[{{ axis }}];
% elif overlap
    // The last strip of a line moves back to end with it, so that no load needs a test of its own.
    first[{{ axis }}] = min(first[{{ axis }}], {{ problem.length }} - STRIP);
% endif
    first.x += set * {{ conv.shape[0] // conv.sets }};
% for i in pixels
    vec4 {% for j in slices %}sum{{ i }}_{{ j }} = vec4(0.0){{ ";" if loop.last else ", " }}{% endfor %}
% endfor

{{ walk("row", 0) -}}
{{ walk("column", 1) -}}
        ivec3 tap = first * ivec3(1, {{ conv.rows.stride }}, {{ conv.columns.stride }}) - ivec3(0, {{ conv.rows.pad }}, {{ conv.columns.pad }});
        tap += ivec3(0, row * {{ conv.rows.dilation }}, column * {{ conv.columns.dilation }});
        if (true{% for each in tested_axes %} && uint(tap[{{ each }}]) < uint({{ conv.source.shape[each] }}){% endfor %})
    {{ walk("s", 2) -}}
            int position = ((row * {{ conv.columns.size }} + column) * {{ problem.extent[2] }} + s) * {{ 1 + problem.in_words }} * {{ l.padded_slices }} + first_slice;
% for halves in range(1 + problem.in_words)|batch(2 if l.holds_weights and problem.has_narrow_registers else 1)
% if l.holds_weights
% for half in halves
% for lane in lanes
{{ load_weight(0, half, lane) -}}
% endfor
% endfor
% for i in pixels
% for half in halves
{{ load_input(i, half) -}}
% endfor
{{ multiply(i, 0, halves, lanes) -}}
% endfor
% else
% for i in pixels
{{ load_input(i, halves[0]) -}}
% endfor
% for j in slices
% for together in lanes|batch(4 if problem.in_float16 else 1)
% for lane in together
{{ load_weight(j, halves[0], lane) -}}
% endfor
% for i in pixels
{{ multiply(i, j, halves, together) -}}
% endfor
% endfor
% endfor
% endif
% endfor
        }
    }
    }

% if overlap
    int repeated = first[{{ axis }}] == {{ "(set + 1) * " if axis == 0 }}{{ problem.length }} - STRIP ? {{ overlap }} : 0;
% endif
% if t.k_threads > 1
    // The threads that shared the sums add them up, and take turns to finish one.
% for i in pixels
% for j in slices
    scratch[THREAD + {{ (i * t.thread_slices + j) * l.threads }}] = sum{{ i }}_{{ j }};
% endfor
% endfor
    BARRIER;
    for (int own = own_k; own < STRIP * {{ t.thread_slices }}; own += {{ t.k_threads }}) {
        int i = quot(own, {{ t.thread_slices }}), s = first_slice + rem(own, {{ t.thread_slices }}) * {{ t.slice_threads }};
        sum = vec4(0.0);
        for (int part = 0; part < {{ bound(t.k_threads) if t.k_threads > 4 else t.k_threads }}; part++)
            sum += scratch[own * {{ l.threads }} + THREAD + (part - own_k) * {{ t.slice_threads }}];
        at = first + ALONG * {{ pixel("i") }};
        finish(at.x, at.y, at.z, min(s, {{ conv.slices - 1 }}), exists && {{ is_own("i") }} && s < {{ conv.slices }});
    }
% else
% for j in slices
% set s = "first_slice + %d"|format(j * t.slice_threads)
% set is_sure = j == 0 or divides(l.slices, conv.slices)
% for i in pixels
    sum = sum{{ i }}_{{ j }};
    at = first + ALONG * {{ pixel(i) }};
    finish(at.x, at.y, at.z, {{ s if is_sure else "min(%s, %s)"|format(s, (conv.slices - 1)|number) }}, {{ is_own(i) }}{{ "" if is_sure else " && %s < %s"|format(s, conv.slices|number) }});
% endfor
% endfor
% endif
}
