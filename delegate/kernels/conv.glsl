{#
A group computes a block of pixels by output slices. A step is one input slice under one tap, and the sum over the
steps is taken a chunk at a time. Each thread holds a few pixels by a few slices of sums, over its share of the steps.
With a tail (a depthwise convolution or a pool that follows), the pixels are the patch that one tile of the tail
needs, and go to shared memory. conv_tiling.py has the names of the sizes.
-#}
% set t, l = tiling, layout
% set steps = conv.taps * conv.source.slices
% set lanes = [conv.source.channels, 4]|min
% set height, width = conv.shape[1:3]
const int THREADS = {{ l.threads }}, PIXELS = {{ l.block_pixels }}, SLICES = {{ l.block_slices }}, CHUNK = {{ l.chunk }};
int batch, first_pixel;

// The batch, row and column of the block's pixel m. One past the end stands for the last.
ivec3 pixel_at(int m) {
% if tail
    m = min(m, {{ l.patch_height * l.patch_width - 1 }});
    return ivec3(batch, origin.x + quot(m, {{ l.patch_width }}), origin.y + rem(m, {{ l.patch_width }}));
% else
    m = min(first_pixel + m, {{ conv.pixels // conv.sets - 1 }});
    int row = quot(m, {{ width }});
% if conv.shape[0] > conv.sets
    return ivec3(batch + quot(row, {{ height }}), rem(row, {{ height }}), rem(m, {{ width }}));
% else
    return ivec3(batch, row, rem(m, {{ width }}));
% endif
% endif
}

vec4 input_at(int m, int step) {
    ivec3 pixel = pixel_at(m);
    bool exists = {{ "step < %d"|format(steps) if l.chunks * l.chunk > steps else "true" }};
    if (!exists) step = {{ steps - 1 }};
    ivec2 at = pixel.yz * ivec2({{ conv.rows.stride }}, {{ conv.columns.stride }}) - ivec2({{ conv.rows.pad }}, {{ conv.columns.pad }});
% if conv.taps > 1
    int tap = quot(step, {{ conv.source.slices }});
    step -= tap * {{ conv.source.slices }};
    at += ivec2(quot(tap, {{ conv.columns.size }}) * {{ conv.rows.dilation }}, rem(tap, {{ conv.columns.size }}) * {{ conv.columns.dilation }});
% endif
% if conv.overhangs
    ivec2 near = clamp(at, ivec2(0), ivec2({{ conv.source.shape[1] - 1 }}, {{ conv.source.shape[2] - 1 }}));
    return keep({{ source }}(pixel.x, near.x, near.y, step), exists && at == near);
% else
    return keep({{ source }}(pixel.x, at.x, at.y, step), exists);
% endif
}

void deliver(int m, int n, vec4 total) {
    ivec3 pixel = pixel_at(m);
    int s = min(origin.z + n, {{ conv.slices - 1 }});
    sum = total;
% if tail
    scratch[{{ l.patch_at }} + m * SLICES + n] = {{ head }}(pixel.x, pixel.y, pixel.z, s);
% else
    finish(pixel.x, pixel.y, pixel.z, s, first_pixel + m < {{ conv.pixels // conv.sets }} && s == origin.z + n);
% endif
}

% macro fetch(first)
% for i in range(l.input_passes)
        next_input[{{ i }}] = input_at(min(load_m + {{ i * l.pixels_a_pass }}, PIXELS - 1), {{ first }} + load_step);
% endfor
% for i in range(l.weight_passes)
        next_weight[{{ i }}] = shared_weight(block, {{ first }}, min(THREAD + {{ i * l.threads }}, 4 * CHUNK * SLICES - 1));
% endfor
% endmacro
% macro weight_of(u, j, lane)
% set n = "n + %d"|format(j * t.slice_threads)
% if t.share_weights
scratch[{{ l.weights_at }} + ({{ lane }} * CHUNK + k + {{ u }} * {{ t.step_threads }}) * SLICES + {{ n }}]
{%- else -%}
weight(block, first + k + {{ u }} * {{ t.step_threads }}, {{ lane }}, {{ n }})
{%- endif %}
{%- endmacro %}
% macro load_weights(u, name)
% for j in range(t.thread_slices)
% for lane in range(lanes)
        vec4 {{ name }}_{{ j }}_{{ lane }} = {{ weight_of(u, j, lane) }};
% endfor
% endfor
% endmacro
% macro multiply(u, weights)
% for i in range(t.thread_pixels)
% set m, step = "m + %d"|format(i * t.pixel_threads), "k + %s * %d"|format(u, t.step_threads)
% if t.share_input
        a = scratch[({{ m }}) * {{ l.input_stride }} + {{ step }}];
% else
        a = input_at({{ m }}, first + {{ step }});
% endif
% for j in range(t.thread_slices)
       {% for lane in range(lanes) %} sum_{{ i }}_{{ j }} += {{ weights }}_{{ j }}_{{ lane }} * a[{{ lane }}];{% endfor %}
% endfor
% endfor
% endmacro
% if t.share_weights
vec4 shared_weight(int block, int first, int i) {
    return weight(block, first + rem(quot(i, SLICES), CHUNK), quot(i, CHUNK * SLICES), rem(i, SLICES));
}

% endif
void main() {
    int block = rem(GROUP, {{ l.blocks }}), tile = quot(GROUP, {{ l.blocks }});
    origin.z = block * SLICES;
% if tail
    batch = quot(tile, {{ l.tiles_down * l.tiles_across }});
    ivec2 corner = ivec2(rem(quot(tile, {{ l.tiles_across }}), {{ l.tiles_down }}) * {{ t.tile_height }}, rem(tile, {{ l.tiles_across }}) * {{ t.tile_width }});
    origin.xy = corner * ivec2({{ tail.rows.stride }}, {{ tail.columns.stride }}) - ivec2({{ tail.rows.pad }}, {{ tail.columns.pad }});
    origin.xy = clamp(origin.xy, ivec2(0), ivec2({{ height - l.patch_height }}, {{ width - l.patch_width }}));
% elif conv.sets > 1
    int set = quot(tile, {{ l.tiles }});
    batch = set * {{ conv.shape[0] // conv.sets }};
    first_pixel = rem(tile, {{ l.tiles }}) * PIXELS;
    block += set * {{ l.blocks }};
% else
    batch = 0;
    first_pixel = tile * PIXELS;
% endif
    int n = rem(THREAD, {{ t.slice_threads }});
    int k = rem(quot(THREAD, {{ t.slice_threads }}), {{ t.step_threads }});
    int m = quot(THREAD, {{ t.slice_threads * t.step_threads }});
% for i in range(t.thread_pixels)
    vec4 {% for j in range(t.thread_slices) %}sum_{{ i }}_{{ j }} = vec4(0.0){{ ";" if loop.last else ", " }}{% endfor %}
% endfor
% if t.share_input
    int load_step = rem(THREAD, CHUNK), load_m = quot(THREAD, CHUNK);
% endif
% if l.prefetches
    // The next chunk is on its way into registers while this one is multiplied.
    vec4 next_input[{{ l.input_passes }}]{{ ", next_weight[%d]"|format(l.weight_passes) if t.share_weights }};
    {
{{ fetch("0") }}    }
% endif

    for (int first = 0; first < {{ steps }}; first += CHUNK) {
        vec4 a;
% if l.weights_first
% for u in range(t.thread_steps)
{{ load_weights(u, "w%d"|format(u)) -}}
% endfor
% endif
% if l.prefetches
% for i in range(l.input_passes)
        if (load_m < {{ [l.pixels_a_pass, l.block_pixels - i * l.pixels_a_pass]|min }})
            scratch[(load_m + {{ i * l.pixels_a_pass }}) * {{ l.input_stride }} + load_step] = next_input[{{ i }}];
% endfor
% for i in range(l.weight_passes)
        if (THREAD < 4 * CHUNK * SLICES - {{ i * l.threads }}) scratch[{{ l.weights_at + i * l.threads }} + THREAD] = next_weight[{{ i }}];
% endfor
        MEET;
        if (first + CHUNK < {{ steps }}) {
{{ fetch("first + CHUNK") }}        }
% elif t.share_input
% for i in range(l.weight_passes)
        vec4 copied_{{ i }} = shared_weight(block, first, min(THREAD + {{ i * l.threads }}, 4 * CHUNK * SLICES - 1));
% endfor
        if (load_m < {{ l.pixels_a_pass }})
            for (int i = load_m; i < PIXELS; i += {{ l.pixels_a_pass }})
                scratch[i * {{ l.input_stride }} + load_step] = input_at(i, first + load_step);
% for i in range(l.weight_passes)
        if (THREAD < 4 * CHUNK * SLICES - {{ i * l.threads }}) scratch[{{ l.weights_at + i * l.threads }} + THREAD] = copied_{{ i }};
% endfor
        MEET;
% endif
% if l.loops_over_steps
        for (int u = 0; u < {{ t.thread_steps }}; u++) {
{{ load_weights("u", "w") }}{{ multiply("u", "w") }}        }
% else
% for u in range(t.thread_steps)
{{ "" if l.weights_first else load_weights(u, "w%d"|format(u)) }}{{ multiply(u, "w%d"|format(u)) -}}
% endfor
% endif
% if t.share_input and (l.chunks > 1 or t.step_threads > 1 or tail)
        MEET;
% endif
    }

% for i in range(t.thread_pixels)
% for j in range(t.thread_slices)
% set m, n = "m + %d"|format(i * t.pixel_threads), "n + %d"|format(j * t.slice_threads)
% if t.step_threads > 1
    scratch[k * {{ l.part_stride }} + ({{ m }}) * SLICES + {{ n }}] = sum_{{ i }}_{{ j }};
% else
    deliver({{ m }}, {{ n }}, sum_{{ i }}_{{ j }});
% endif
% endfor
% endfor
% if t.step_threads > 1
    MEET;
    for (int i = THREAD; i < PIXELS * SLICES; i += THREADS) {
        vec4 total = scratch[i];
        for (int part = 1; part < {{ t.step_threads }}; part++) total += scratch[part * {{ l.part_stride }} + i];
        deliver(quot(i, SLICES), rem(i, SLICES), total);
    }
% endif
% if tail

    // A thread keeps to one slice, so that the tail's weights stay in its registers.
    MEET;
    int s = origin.z + rem(THREAD, SLICES);
    if (s >= {{ conv.slices }} || THREAD >= THREADS / SLICES * SLICES) return;
    for (int i = quot(THREAD, SLICES); i < {{ t.tile_height * t.tile_width }}; i += THREADS / SLICES) {
        ivec2 at = corner + ivec2(quot(i, {{ t.tile_width }}), rem(i, {{ t.tile_width }}));
        if (at.x < {{ tail.shape[1] }} && at.y < {{ tail.shape[2] }}) finish(batch, at.x, at.y, s, true);
    }
% endif
}
