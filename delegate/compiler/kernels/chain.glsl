{#
A work group takes one tile through all the stages of a chain. Each stage leaves its region in shared memory.
A pixel outside the image is computed as the nearest one, which keeps all reads in bounds, and is then made zero.
chain_stages.py lists the stages, and chain_tiling.py has the names of the sizes.
-#}
% macro fetch(step, first)
% for u in range(step.layout.chunk)
    w{{ u }} = weights{{ step.number }}({{ first }} + {{ u * step.layout.k_threads }}, rem(THREAD, {{ step.stage.slices }}));
% endfor
% endmacro

% macro is_active(step)
THREAD < {{ step.stage.slices * step.layout.k_threads * step.layout.pixel_threads }}
{%- endmacro %}

% macro prefetch(step)
% if "n" not in X
    if ({{ is_active(step) }}) {
{{ fetch(step, own_k(step)) }}    }
% endif
% endmacro

% macro own_k(step)
rem(quot(THREAD, {{ step.stage.slices }}), {{ step.layout.k_threads }})
{%- endmacro %}

% macro convolve(step)
% set conv, l, slices, source = step.value, step.layout, step.stage.slices, steps[step.source]
    if ({{ is_active(step) }}) {
        int own_k = {{ own_k(step) }}, m = quot(THREAD, {{ slices * l.k_threads }});
        ivec2 at;
% for i in range(l.thread_pixels)
        at = origin{{ step.number }} + row_and_column(min(m + {{ i * l.pixel_threads }}, {{ l.pixels - 1 }}), {{ l.width }});
        int input{{ i }} = index{{ source.number }}(at * {{ pair(conv.rows.stride, conv.columns.stride) }} - {{ pair(conv.rows.pad, conv.columns.pad) }});
        vec4 sum{{ i }} = vec4(0.0);
% endfor
        for (int first = 0; first < {{ step.stage.depth }}; first += {{ l.chunk * l.k_threads }}) {
% if l.chunks > 1 or "n" in X
            if (first {{ ">=" if "n" in X else ">" }} 0) {
{{ fetch(step, "first + own_k") }}            }
% endif
% for u in range(l.chunk)
            {
                int k = first + own_k + {{ u * l.k_threads }};
% if (l.chunks - 1) * l.chunk * l.k_threads + (u + 1) * l.k_threads > step.stage.depth
                if (k < {{ step.stage.depth }})
% endif
                {
% if conv.taps > 1
                    int tap = quot(k, {{ source.stage.slices }});
                    ivec2 away = row_and_column(tap, {{ conv.columns.size }}) * {{ pair(conv.rows.dilation, conv.columns.dilation) }};
                    k += (away.x * {{ source.layout.width }} + away.y) * {{ source.layout.stride }} - tap * {{ source.stage.slices }};
% endif
                    vec4 a;
% for i in range(l.thread_pixels)
                    a = scratch[input{{ i }} + k];
                    sum{{ i }} = sum{{ i }}{% for lane in range(conv.source.lanes) %} + w{{ u }}[{{ lane }}] * a.{{ "xyzw"[lane] }}{% endfor %};
% endfor
                }
            }
% endfor
        }
        int own = {{ step.offset }} + own_k * {{ l.elements }} + m * {{ slices }} + rem(THREAD, {{ slices }});
% for i in range(l.thread_pixels)
        if (m < {{ [l.pixel_threads, l.pixels - i * l.pixel_threads]|min }}) scratch[own + {{ i * l.pixel_threads * slices }}] = sum{{ i }};
% endfor
    }
% endmacro

% macro compute(step)
% set l, slices = step.layout, step.stage.slices
    for (element = THREAD; element < {{ l.elements }}; element += {{ threads }}) {
        int pixel = quot(element, {{ slices }}), s = rem(element, {{ slices }});
        ivec2 at = origin{{ step.number }} + row_and_column(pixel, {{ l.width }}), near = clamp(at, ivec2(0), {{ last(step) }});
        vec4 v = {{ step.function }}(batch, near.x, near.y, s);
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

% macro last(step)
{{ pair(step.value.shape[1] - 1, step.value.shape[2] - 1) }}
{%- endmacro %}

% set products = steps|selectattr("stage.depth")|list
void main() {
    int batch = quot(GROUP, {{ tiles }});
    ivec2 tile = row_and_column(rem(GROUP, {{ tiles }}), {{ tiles_across }});
% for step in steps
% set region = step.stage.region
    origin{{ step.number }} = tile * {{ pair(tiling.height * region.rows.scale, tiling.width * region.columns.scale) }} - {{ pair(region.rows.before, region.columns.before) }};
% endfor
    // A convolution's first weights are on their way while the stages before it run.
    mat4 w0, w1, w2, w3;
% if "w" in X and words
    uint touched = 0u;
% for i in range([(words + 2 * threads - 1) // (2 * threads), 8]|min)
    touched |= constants[min(2 * THREAD + {{ 2 * i * threads }}, {{ words - 1 }})].x;
% endfor
% endif
{{ prefetch(products[0]) if products -}}
% for step in steps
{{ (convolve if step.stage.depth else compute)(step) -}}
% if step.stage.depth and step is not sameas products[-1]
{{ prefetch(products[products.index(step) + 1]) -}}
% endif
% if "w" in X and words and loop.first
    if (touched == 0x7fc12345u && gl_NumWorkGroups.y == 0u) scratch[0] = vec4(0.0);
% endif
% if not loop.last
    BARRIER;
% endif
% endfor
}
