{#
A work group takes one tile through all the stages of a chain. Each stage leaves its region in shared memory.
A pixel outside the image is computed as the nearest one, which keeps all reads in bounds, and is then made zero.
chain_stages.py lists the stages, and chain_tiling.py has the names of the sizes.
-#}
% macro convolve(step)
% set conv, l, slices, source = step.value, step.layout, step.stage.slices, steps[step.source]
    if (THREAD < {{ slices * l.k_threads * l.pixel_threads }}) {
        int n = rem(THREAD, {{ slices }}), own_k = rem(quot(THREAD, {{ slices }}), {{ l.k_threads }}), m = quot(THREAD, {{ slices * l.k_threads }});
% for i in range(l.thread_pixels)
        at = row_and_column(min(m + {{ i * l.pixel_threads }}, {{ l.pixels - 1 }}), {{ l.width }}) + origin{{ step.number }};
        int input{{ i }} = index{{ source.number }}(at * {{ pair(conv.rows.stride, conv.columns.stride) }} - {{ pair(conv.rows.pad, conv.columns.pad) }});
        vec4 sum{{ i }} = vec4(0.0);
% endfor
% if l.chunks > 1
        for (int first = own_k; first < {{ step.stage.depth }}; first += {{ l.chunk * l.k_threads }}) {
% else
        { int first = own_k;
% endif
% for u in range(l.chunk)
% for lane in range(conv.source.lanes)
            vec4 w{{ u }}_{{ lane }} = weight{{ step.number }}(0, {{ lane }}, (first + {{ u * l.k_threads }}) * {{ slices }} + n);
% endfor
% endfor
% for u in range(l.chunk)
            k = first + {{ u * l.k_threads }};
            if ({{ "k < %d"|format(step.stage.depth) if u and ((l.chunks - 1) * l.chunk + u + 1) * l.k_threads > step.stage.depth else "true" }}) {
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
        if ({{ "m < %d"|format(l.pixels - i * l.pixel_threads) if (i + 1) * l.pixel_threads > l.pixels else "true" }}) scratch[own + {{ i * l.pixel_threads * slices }}] = sum{{ i }};
% endfor
    }
% endmacro

% macro compute(step)
% set l, slices = step.layout, step.stage.slices
    for (element = THREAD; element < {{ l.elements }}; element += {{ threads }}) {
        int pixel = quot(element, {{ slices }}), s = rem(element, {{ slices }});
        at = origin{{ step.number }} + row_and_column(pixel, {{ l.width }});
        ivec2 near = clamp(at, ivec2(0), {{ pair(step.value.shape[1] - 1, step.value.shape[2] - 1) }});
        v = {{ step.function }}(batch, near.x, near.y, s);
        bool is_inside = at.x == near.x && at.y == near.y;
% if step.offset is not none
        scratch[{{ step.offset }} + pixel * {{ l.stride }} + s] = keep(v, is_inside);
% endif
% if step.stage.is_stored
        ivec2 size = {{ pair(tiling.height * step.stage.region.rows.scale, tiling.width * step.stage.region.columns.scale) }};
        store{{ step.number }}(batch, at.x, at.y, s, v, is_inside && all(lessThan(uvec2(at - tile * size), uvec2(size))));
% endif
    }
% endmacro

% macro pair(row, column)
ivec2({{ row }}, {{ column }})
{%- endmacro %}

void main() {
    int batch = quot(GROUP, {{ tiles }});
    ivec2 tile = row_and_column(rem(GROUP, {{ tiles }}), {{ tiles_across }});
% for step in steps
% set region = step.stage.region
    origin{{ step.number }} = tile * {{ pair(tiling.height * region.rows.scale, tiling.width * region.columns.scale) }} - {{ pair(region.rows.before, region.columns.before) }};
% endfor
    ivec2 at;
    vec4 v;
    int k;
% if touches
    // These loads bring the constants of later stages into the cache while the first stage runs.
    uint touched = 0u;
% for i in range(touches)
    touched |= constants[min(2 * THREAD + {{ 2 * i * threads }}, {{ words - 1 }})].x;
% endfor
% endif
% for step in steps
{{ (convolve if step.stage.depth else compute)(step) -}}
% if touches and loop.first
    if (touched == 1u && gl_NumWorkGroups.y == 0u) scratch[0] = vec4(0.0);
% endif
% if not loop.last
    BARRIER;
% endif
% endfor
}
