{#
A group computes a block of pixels by output slices. A step is one input slice under one tap, and the sum over the
steps is taken a chunk at a time. Each thread holds a few pixels by a few slices of sums, over its share of the steps.
With a tail (a depthwise convolution or a pool that follows), the pixels are those that one tile of the tail needs,
and they go to shared memory. conv_layout.py has the names of the sizes.
-#}
% set t, l = tiling, layout
% set steps = conv.taps * conv.source.slices
% set lanes = [conv.source.channels, 4]|min
% set height, width = conv.shape[1:3]
% set pixels = conv.pixels // conv.sets
const int THREADS = {{ l.threads }}, PIXELS = {{ l.block_pixels }}, SLICES = {{ l.block_slices }}, CHUNK = {{ l.chunk }};
int batch, first_pixel;

// The batch, row and column of the block's pixel m. One past the end stands for the last.
ivec3 pixel_at(int m) {
% if tail
    m = min(m, {{ l.patch_height * l.patch_width - 1 }});
    ivec2 at = max(frame, 0) + ivec2(quot(m, {{ l.patch_width }}), rem(m, {{ l.patch_width }}));
    return ivec3(batch, min(at, ivec2({{ height - 1 }}, {{ width - 1 }})));
% else
    m = min(first_pixel + m, {{ pixels - 1 }});
    int row = quot(m, {{ width }});
% if conv.shape[0] > conv.sets
    return ivec3(batch + quot(row, {{ height }}), rem(row, {{ height }}), rem(m, {{ width }}));
% else
    return ivec3(batch, row, rem(m, {{ width }}));
% endif
% endif
}

vec4 input_at(int m, int step) {
% if l.chunks * l.chunk > steps
    bool exists = step < {{ steps }};
    step = min(step, {{ steps - 1 }});
% else
    const bool exists = true;
% endif
    ivec3 pixel = pixel_at(m);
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
    int s = min(first_slice + n, {{ conv.slices - 1 }});
    sum = total;
% if tail
    vec4 v = {{ head }}(pixel.x, pixel.y, pixel.z, s);
    ivec2 at = pixel.yz - frame;
    if (all(lessThan(uvec2(at), uvec2({{ l.frame_height }}, {{ l.frame_width }}))))
        scratch[{{ l.frame_at }} + (at.x * {{ l.frame_width }} + at.y) * SLICES + n] = v;
% else
    finish(pixel.x, pixel.y, pixel.z, s, first_pixel + m < {{ pixels }} && s == first_slice + n);
% endif
}

% if t.share_weights
// The i-th weight of a chunk, in the order [lane][step][n].
vec4 chunk_weight(int block, int first, int i) {
    i = min(i, 4 * CHUNK * SLICES - 1);
    return weight(block, quot(i, CHUNK * SLICES), first * SLICES + rem(i, CHUNK * SLICES));
}

% endif
% macro fetch_inputs(first)
% for i in range(l.input_passes)
        next_input[{{ i }}] = input_at(min(load_m + {{ i * l.pixels_a_pass }}, PIXELS - 1), {{ first }} + load_step);
% endfor
% endmacro
% macro fetch_weights(first)
% for i in range(l.weight_passes)
        next_weight[{{ i }}] = chunk_weight(block, {{ first }}, THREAD + {{ i * l.threads }});
% endfor
% endmacro
% macro load_weights(u)
% for j in range(t.thread_slices)
% for lane in range(lanes)
% set offset = "%s * %d + %d"|format(u, t.step_threads * l.block_slices, j * t.slice_threads)
% if t.share_weights
        vec4 w{{ u }}_{{ j }}_{{ lane }} = scratch[own_weight + ({{ offset }} + {{ l.weights_at + lane * l.chunk * l.block_slices }})];
% else
        vec4 w{{ u }}_{{ j }}_{{ lane }} = weight(block, {{ lane }}, first * SLICES + own_weight + ({{ offset }}));
% endif
% endfor
% endfor
% endmacro
% macro multiply(u)
% if not l.weights_first
{{ load_weights(u) -}}
% endif
% for i in range(t.thread_pixels)
% if t.share_input
        a = scratch[own_input + ({{ u }} * {{ t.step_threads }} + {{ i * t.pixel_threads * l.input_stride }})];
% else
        a = input_at(m + {{ i * t.pixel_threads }}, first + k + {{ u }} * {{ t.step_threads }});
% endif
% for j in range(t.thread_slices)
       {% for lane in range(lanes) %} sum_{{ i }}_{{ j }} += w{{ u }}_{{ j }}_{{ lane }} * a[{{ lane }}];{% endfor %}
% endfor
% endfor
% endmacro
void main() {
    int block = rem(GROUP, {{ l.blocks }}), tile = quot(GROUP, {{ l.blocks }});
    first_slice = block * SLICES;
% if tail
    batch = quot(tile, {{ l.tiles_down * l.tiles_across }});
    ivec2 corner = ivec2(rem(quot(tile, {{ l.tiles_across }}), {{ l.tiles_down }}) * {{ t.tile_height }}, rem(tile, {{ l.tiles_across }}) * {{ t.tile_width }});
    frame = corner * ivec2({{ tail.rows.stride }}, {{ tail.columns.stride }}) - ivec2({{ tail.rows.pad }}, {{ tail.columns.pad }});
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
    int k = {{ "rem(quot(THREAD, %d), %d)"|format(t.slice_threads, t.step_threads) if t.step_threads > 1 else 0 }};
    int m = quot(THREAD, {{ t.slice_threads * t.step_threads }});
    int own_weight = k * SLICES + n, own_input = m * {{ l.input_stride }} + k;
    int load_step = rem(THREAD, CHUNK), load_m = quot(THREAD, CHUNK);
% for i in range(t.thread_pixels)
    vec4 {% for j in range(t.thread_slices) %}sum_{{ i }}_{{ j }} = vec4(0.0){{ ";" if loop.last else ", " }}{% endfor %}
% endfor
% if t.share_weights
    vec4 next_weight[{{ l.weight_passes }}];
% endif
% if l.prefetches
    // The next chunk is on its way into registers while this one is multiplied.
    vec4 next_input[{{ l.input_passes }}];
    {
{{ fetch_inputs(0) }}{{ fetch_weights(0) }}    }
% endif

    for (int first = 0; first < {{ steps }}; first += CHUNK) {
        vec4 a;
% if l.weights_first
% for u in range(t.thread_steps)
{{ load_weights(u) -}}
% endfor
% endif
% if t.share_input
% if l.prefetches
% for i in range(l.input_passes)
        if (load_m < {{ [l.pixels_a_pass, l.block_pixels - i * l.pixels_a_pass]|min }})
            scratch[load_m * {{ l.input_stride }} + load_step + {{ i * l.pixels_a_pass * l.input_stride }}] = next_input[{{ i }}];
% endfor
% else
{{ fetch_weights("first") -}}
{{ "" }}        if (load_m < {{ l.pixels_a_pass }})
            for (int i = load_m; i < PIXELS; i += {{ l.pixels_a_pass }})
                scratch[i * {{ l.input_stride }} + load_step] = input_at(i, first + load_step);
% endif
% for i in range(l.weight_passes)
        if (THREAD < 4 * CHUNK * SLICES - {{ i * l.threads }}) scratch[THREAD + {{ l.weights_at + i * l.threads }}] = next_weight[{{ i }}];
% endfor
        MEET;
% if l.prefetches and l.chunks > 1
        if (first + CHUNK < {{ steps }}) {
{{ fetch_inputs("first + CHUNK") }}{{ fetch_weights("first + CHUNK") }}        }
% endif
% endif
% if l.loops_over_steps
        for (int u = 0; u < {{ t.thread_steps }}; u++) {
{{ multiply("u") }}        }
% else
% for u in range(t.thread_steps)
{{ multiply(u) -}}
% endfor
% endif
% if t.share_input and (l.chunks > 1 or t.step_threads > 1 or tail)
        MEET;
% endif
    }

% for i in range(t.thread_pixels)
% for j in range(t.thread_slices)
% if t.step_threads > 1
    scratch[k * {{ l.part_stride }} + m * SLICES + n + {{ i * t.pixel_threads * l.block_slices + j * t.slice_threads }}] = sum_{{ i }}_{{ j }};
% else
    deliver(m + {{ i * t.pixel_threads }}, n + {{ j * t.slice_threads }}, sum_{{ i }}_{{ j }});
% endif
% endfor
% endfor
% if t.step_threads > 1
    MEET;
    for (int i = THREAD; i < PIXELS * SLICES; i += THREADS) {
        vec4 total = scratch[i];
        for (int part = 1; part < {{ t.step_threads }}; part++) total += scratch[i + part * {{ l.part_stride }}];
        deliver(quot(i, SLICES), rem(i, SLICES), total);
    }
% endif
% if tail

    // What the frame holds outside the image counts for nothing, so the tail need not test its taps.
    for (int i = THREAD; i < {{ l.frame_height * l.frame_width }}; i += THREADS) {
        ivec2 at = frame + ivec2(quot(i, {{ l.frame_width }}), rem(i, {{ l.frame_width }}));
        if (at != clamp(at, ivec2(0), ivec2({{ height - 1 }}, {{ width - 1 }})))
            for (int s = 0; s < SLICES; s++) scratch[{{ l.frame_at }} + i * SLICES + s] = vec4({{ tail.nothing|float }});
    }
    MEET;

    // A thread keeps to one slice, so that the tail's weights stay in its registers.
    int s = first_slice + rem(THREAD, SLICES);
    if (s >= {{ conv.slices }} || THREAD >= THREADS / SLICES * SLICES) return;
    for (int i = quot(THREAD, SLICES); i < {{ t.tile_height * t.tile_width }}; i += THREADS / SLICES) {
        ivec2 at = corner + ivec2(quot(i, {{ t.tile_width }}), rem(i, {{ t.tile_width }}));
        finish(batch, min(at.x, {{ tail.shape[1] - 1 }}), min(at.y, {{ tail.shape[2] - 1 }}), s, at.x < {{ tail.shape[1] }} && at.y < {{ tail.shape[2] }});
    }
% endif
}
