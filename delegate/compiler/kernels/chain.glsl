{#
A work group takes one tile through all the stages of a chain. Each stage leaves its region in shared memory.
A pixel outside the image is computed as the nearest one, which keeps all reads in bounds, and is made zero for a window.
Most instructions take longer to fetch than to run, so each of those steps is left out where it is not needed.
chain_stages.py lists the stages, and chain_tiling.py has the names of the sizes.
-#}
% macro convolve(step)
% set conv, l, slices, source = step.value, step.layout, step.stage.slices, steps[step.source]
    if (THREAD < {{ slices * l.k_threads * l.pixel_threads }}) {
        int n = rem(THREAD, {{ slices }}), own_k = rem(quot(THREAD, {{ slices }}), {{ l.k_threads }}), m = quot(THREAD, {{ slices * l.k_threads }});
% for i in range(l.thread_pixels)
% set first, may_pass_end = i * l.pixel_threads, (i + 1) * l.pixel_threads > l.pixels
% set pixel = "min(m + %d, %d)"|format(first, l.pixels - 1) if may_pass_end else "m + %d"|format(first)
% if conv.is_pointwise and source.stage.region == step.stage.region
% if may_pass_end
        int input{{ i }} = {{ pixel }} * {{ source.layout.stride }} + {{ source.offset }};
% else
        int input{{ i }} = m * {{ source.layout.stride }} + {{ first * source.layout.stride + source.offset }};
% endif
% else
        at = row_and_column({{ pixel }}, {{ l.width }}) + origin{{ step.number }};
        int input{{ i }} = index{{ source.number }}(at * {{ pair(conv.rows.stride, conv.columns.stride) }} - {{ pair(conv.rows.pad, conv.columns.pad) }});
% endif
        vec4 sum{{ i }} = vec4(0.0);
% endfor
% if l.chunks > 1
        for (int first = own_k; first < {{ step.stage.depth }}; first += ROLLED({{ l.chunk * l.k_threads }})) {
% else
        { int first = own_k;
% endif
% for u in range(l.chunk)
% for lane in range(conv.source.lanes)
            vec4 w{{ u }}_{{ lane }} = {{ step.weights }}({{ "block" if step.number == steps|length - 2 else 0 }}, {{ lane }}, (first + {{ u * l.k_threads }}) * {{ slices }} + n);
% endfor
% endfor
% for u in range(l.chunk)
            k = first + {{ u * l.k_threads }};
% if u and ((l.chunks - 1) * l.chunk + u + 1) * l.k_threads > step.stage.depth
            if (k < {{ step.stage.depth }})
% endif
            {
% if conv.taps > 1
                int tap = quot(k, {{ source.stage.slices }});
                at = row_and_column(tap, {{ conv.columns.size }}) * {{ pair(conv.rows.dilation, conv.columns.dilation) }};
                k += (at.x * {{ source.layout.width }} + at.y) * {{ source.layout.stride }} - tap * {{ source.stage.slices }};
% endif
% for i in range(l.thread_pixels)
                v = scratch[input{{ i }} + k];
                sum{{ i }} = sum{{ i }}{% for lane in range(conv.source.lanes) %} + w{{ u }}_{{ lane }} * v.{{ "xyzw"[lane] }}{% endfor %};
% endfor
            }
% endfor
        }
        int own = {{ step.offset }} + own_k * {{ l.elements }} + m * {{ slices }} + n;
% for i in range(l.thread_pixels)
% if (i + 1) * l.pixel_threads > l.pixels
        if (m < {{ l.pixels - i * l.pixel_threads }})
% endif
        scratch[own + {{ i * l.pixel_threads * slices }}] = sum{{ i }};
% endfor
    }
% endmacro

% macro for_each_element(count)
% if count > threads
    for (element = THREAD; element < {{ count }}; element += ROLLED({{ threads }}))
{%- else %}
    element = THREAD;
    if (element < {{ count }})
{%- endif %}
{%- endmacro %}

{# A last strip that would pass the end of the region overlaps the one before it, which writes the shared rows. -#}
% macro sum_columns(step)
% set window, l, slices = step.value, step.layout, step.stage.slices
% set length, rows, row = l.thread_pixels, window.rows, l.width * slices
{{ for_each_element(l.items) }} {
        int place = rem(element, {{ row }}), s = rem(place, {{ slices }}), column = rem(quot(element, {{ row }}), {{ l.k_threads }});
        int strip = {{ "quot(element, %d)"|format(row * l.k_threads) if l.strips > 1 else 0 }}, top = min(strip * {{ length }}, {{ l.height - length }});
        at = (origin{{ step.number }} + ivec2(top, quot(place, {{ slices }}))) * {{ pair(rows.stride, window.columns.stride) }} - {{ pair(rows.pad, window.columns.pad) }};
        int x = clamp(at.y + column, 0, {{ window.source.shape[2] - 1 }}), y;
% for tap in range(rows.size)
        vec4 weight{{ tap }} = {{ step.weights }}({{ tap }}, column, s);
% endfor
% for offset in range((length - 1) * rows.stride + rows.size)
        y = clamp(at.x + {{ offset }}, 0, {{ window.source.shape[1] - 1 }});
        vec4 tap{{ offset }} = keep({{ step.function }}(batch, y, x, s), y == at.x + {{ offset }} && x == at.y + column);
% endfor
        place += column * {{ l.elements }} + top * {{ row }};
% for i in range(length)
% if i < l.strips * length - l.height
        if (strip < {{ l.strips - 1 }})
% endif
        scratch[place + {{ step.offset + i * row }}] = {% for tap in range(rows.size) %}tap{{ i * rows.stride + tap }} * weight{{ tap }}{{ ";" if loop.last else " + " }}{% endfor %}
% endfor
    }
% endmacro

% macro compute(step)
% set l, slices = step.layout, step.stage.slices
{{ for_each_element(l.elements) }} {
        int pixel = quot(element, {{ slices }}), s = rem(element, {{ slices }});
% if step.number == steps|length - 1
        s += block * {{ slices }};
% endif
        at = origin{{ step.number }} + row_and_column(pixel, {{ l.width }});
        ivec2 last = {{ pair(step.value.shape[1] - 1, step.value.shape[2] - 1) }};
        ivec2 near = {{ "clamp(at, ivec2(0), last)" if step.overhangs and step.stage.needs_clamp else "at" }};
        bool is_inside = {{ "uint(at.x) <= uint(last.x) && uint(at.y) <= uint(last.y)" if step.overhangs else "true" }};
        v = {{ step.function }}(batch, near.x, near.y, s);
% if step.offset is not none
        scratch[{{ step.offset }} + pixel * {{ l.stride }} + s] = {{ "keep(v, is_inside)" if step.is_padded else "v" }};
% endif
% if blocks > 1 and step.number < steps|length - 1
        is_inside = is_inside && block == 0;  // the others compute the same
% endif
% if step.stage.is_stored and step.stage.region.has_halo
        ivec2 size = {{ pair(tiling.height * step.stage.region.rows.scale, tiling.width * step.stage.region.columns.scale) }};
        store{{ step.number }}(batch, at.x, at.y, s, v, is_inside && all(lessThan(uvec2(at - tile * size), uvec2(size))));
% elif step.stage.is_stored
        store{{ step.number }}(batch, at.x, at.y, s, v, is_inside);
% endif
    }
% endmacro

% macro pair(row, column)
ivec2({{ row }}, {{ column }})
{%- endmacro %}

void main() {
    int block = rem(GROUP, {{ blocks }}), tile_number = quot(GROUP, {{ blocks }});
% if at_most(steps[-1].value.shape[0], 1)
    const int batch = 0;
% else
    int batch = quot(tile_number, {{ tiles }});
% endif
    ivec2 tile = row_and_column(tile_number - batch * {{ tiles }}, {{ tiles_across }});
% for step in steps
% set region = step.stage.region
    origin{{ step.number }} = tile * {{ pair(tiling.height * region.rows.scale, tiling.width * region.columns.scale) }} - {{ pair(region.rows.before, region.columns.before) }};
% endfor
    ivec2 at;
    vec4 v;
    int k;
    // The small constants of the later stages are on their way to shared memory while the first stage runs.
% for first in range(0, staged, threads)
    vec4 staged{{ first }} = {{ table }}(min(THREAD + {{ first }}, {{ staged - 1 }}), 0);
% endfor
% for step in steps
% if step.stage.excite_layers
    excite(batch);
% else
{{ (convolve if step.stage.depth else sum_columns if step.stage.tap_columns else compute)(step) -}}
% endif
% for first in range(0, staged, threads) if step.number == 0
    if (THREAD < {{ staged - first }}) scratch[THREAD + {{ first }}] = staged{{ first }};
% endfor
% if not loop.last
    BARRIER;
% endif
% endfor
}
