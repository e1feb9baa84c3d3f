{#
A work group computes a tile of pixels by output slices. The index k of the sum counts input slices under taps, and the
sum is taken a chunk at a time. Each thread accumulates one slice of a few pixels, over its share of k.

If the epilogue has a window (a depthwise convolution or a pool), the pixels are those that one tile of the window
reads: that tile and its halo. They go to shared memory, not to the result. conv_layout.py has the names of the sizes.
-#}
% from "sums.glsl" import add_up
% set t, l = layout.tiling, layout
% set depth = problem.depth
% set has_chunks = not at_most(l.chunks, 1)
% set lanes = conv.source.lanes
% set height, width = conv.shape[1:3]
% set vector = "vec4" if window else result.vector_type
% set pixels = conv.pixels // conv.sets
const int THREADS = {{ l.threads }}, PIXELS = {{ l.block_pixels }}, SLICES = {{ t.slices }}, CHUNK = {{ l.chunk }};
int batch, first_pixel;

// The batch, row and column of the block's pixel m. One past the end stands for the last.
ivec3 pixel_at(int m) {
% if window
    m = min(m, {{ l.patch_height * l.patch_width - 1 }});
    ivec2 at = max(halo, 0) + ivec2(quot(m, {{ l.patch_width }}), rem(m, {{ l.patch_width }}));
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

% if has_flat_input or has_flat_result
// The same for an accessor that needs only the pixel's number.
ivec3 flat_pixel_at(int m) {
    m = min(first_pixel + m, {{ pixels - 1 }});
    return ivec3({{ flat_pixel|join(", ") }});
}

% endif
vec4 input_at(int m, int k) {
% if not divides(l.chunk, depth)
    bool exists = k < {{ depth }};
    k = min(k, {{ depth - 1 }});
% else
    const bool exists = true;
% endif
    ivec3 pixel = {{ "flat_" if has_flat_input }}pixel_at(m);
    ivec2 at = pixel.yz * ivec2({{ conv.rows.stride }}, {{ conv.columns.stride }}) - ivec2({{ conv.rows.pad }}, {{ conv.columns.pad }});
% if conv.taps > 1
    int tap = quot(k, {{ problem.input_slices }});
    k -= tap * {{ problem.input_slices }};
    at += ivec2(quot(tap, {{ conv.columns.size }}) * {{ conv.rows.dilation }}, rem(tap, {{ conv.columns.size }}) * {{ conv.columns.dilation }});
% endif
% if conv.overhangs
    ivec2 near = clamp(at, ivec2(0), ivec2({{ conv.source.shape[1] - 1 }}, {{ conv.source.shape[2] - 1 }}));
    return keep({{ source }}(pixel.x, near.x, near.y, k), exists && at == near);
% else
    return keep({{ source }}(pixel.x, at.x, at.y, k), exists);
% endif
}

// The epilogue up to the window, or else all of it. `deliver` then stores its result.
{{ vector }} completed(int m, int n, vec4 total) {
    ivec3 pixel = {{ "flat_" if has_flat_result }}pixel_at(m);
    sum = total;
    return {{ window_input or "result_at" }}(pixel.x, pixel.y, pixel.z, min(first_slice + n, {{ conv.slices - 1 }}));
}

void deliver(int m, int n, {{ vector }} v) {
    ivec3 pixel = {{ "flat_" if has_flat_result }}pixel_at(m);
    int s = first_slice + n;
% if window
    if (all(lessThan(uvec2(pixel.yz - halo), uvec2({{ l.halo_height }}, {{ l.halo_width }})))) scratch[halo_index(pixel.yz, s)] = v;
% else
    store(pixel.x, pixel.y, pixel.z, s, v, first_pixel + m < {{ pixels }} && s < {{ conv.slices }});
% endif
}

% if t.share_weights
// The i-th weight of a chunk, in the order [lane][k][n].
vec4 chunk_weight(int block, int first, int i) {
    i = min(i, 4 * CHUNK * SLICES - 1);
    return weight(block, quot(i, CHUNK * SLICES), first * SLICES + rem(i, CHUNK * SLICES));
}

% endif
% macro fetch(first)
% for i in range(l.input_passes if l.prefetches else 0)
        next_input{{ i }} = input_at(min(load_m + {{ i * l.pixels_a_pass }}, PIXELS - 1), {{ first }} + load_k);
% endfor
% for i in range(l.weight_passes)
        next_weight{{ i }} = chunk_weight(block, {{ first }}, THREAD + {{ i * l.threads }});
% endfor
% endmacro
% macro load_weights(u)
% for lane in range(lanes)
% if t.share_weights
        vec4 w{{ u }}_{{ lane }} = scratch[own_weight + {{ l.weights_at + (lane * l.chunk + u * t.k_threads) * t.slices }}];
% else
        vec4 w{{ u }}_{{ lane }} = weight(block, {{ lane }}, first * SLICES + own_weight + {{ u * t.k_threads * t.slices }});
% endif
% endfor
% endmacro
void main() {
    int block = rem(GROUP, {{ l.blocks }}), tile = quot(GROUP, {{ l.blocks }});
    first_slice = block * SLICES;
% if window
    batch = quot(tile, {{ l.tiles_down * l.tiles_across }});
    ivec2 corner = ivec2(rem(quot(tile, {{ l.tiles_across }}), {{ l.tiles_down }}) * {{ t.tile_height }}, rem(tile, {{ l.tiles_across }}) * {{ t.tile_width }});
    halo = corner * ivec2({{ window.rows.stride }}, {{ window.columns.stride }}) - ivec2({{ window.rows.pad }}, {{ window.columns.pad }});
% elif conv.sets > 1
    int set = quot(tile, {{ l.tiles }});
    batch = set * {{ conv.shape[0] // conv.sets }};
    first_pixel = rem(tile, {{ l.tiles }}) * PIXELS;
    block += set * {{ l.blocks }};
% else
    batch = 0;
    first_pixel = tile * PIXELS;
% endif
    // This thread's slice, first k and first pixel, and then which of a chunk's inputs it loads for the work group.
    int n = rem(THREAD, SLICES), own_k = rem(quot(THREAD, SLICES), {{ t.k_threads }}), m = quot(THREAD, SLICES * {{ t.k_threads }});
    int own_weight = own_k * SLICES + n, own_input = m * {{ l.input_stride }} + own_k;
    int load_k = rem(THREAD, CHUNK), load_m = quot(THREAD, CHUNK);
    vec4 a{% for i in range(t.thread_pixels) %}, sum{{ i }} = vec4(0.0){% endfor %}
        {%- for i in range(l.input_passes if l.prefetches else 0) %}, next_input{{ i }}{% endfor %}
        {%- for i in range(l.weight_passes) %}, next_weight{{ i }}{% endfor %};
% if l.prefetches
    { // The next chunk is on its way into registers while this one is multiplied.
{{ fetch(0) }}    }
% endif

    for (int first = 0; first < {{ depth }}; first += {{ "ROLLED(CHUNK)" if has_chunks else "CHUNK" }}) {
% for u in range(0 if t.share_weights else t.thread_k)
{{ load_weights(u) -}}
% endfor
% if t.share_input
% if l.prefetches
% for i in range(l.input_passes)
        if (load_m < {{ [l.pixels_a_pass, l.block_pixels - i * l.pixels_a_pass]|min }})
            scratch[load_m * {{ l.input_stride }} + load_k + {{ i * l.pixels_a_pass * l.input_stride }}] = next_input{{ i }};
% endfor
% else
{{ fetch("first") }}        if (load_m < {{ l.pixels_a_pass }})
            for (int i = load_m; i < PIXELS; i += {{ l.pixels_a_pass }})
                scratch[i * {{ l.input_stride }} + load_k] = input_at(i, first + load_k);
% endif
% for i in range(l.weight_passes)
        if (THREAD < 4 * CHUNK * SLICES - {{ i * l.threads }}) scratch[THREAD + {{ l.weights_at + i * l.threads }}] = next_weight{{ i }};
% endfor
        BARRIER;
% if l.prefetches and has_chunks
        if (first + CHUNK < {{ depth }}) {
{{ fetch("first + CHUNK") }}        }
% endif
% endif
% for i in range(t.thread_pixels) if problem.in_pairs
        PairSums pairs{{ i }} = no_pairs();
% endfor
% for u in range(t.thread_k)
{{ load_weights(u) if t.share_weights -}}
% for i in range(t.thread_pixels)
% if t.share_input
        a = scratch[own_input + {{ u * t.k_threads + i * t.pixel_threads * l.input_stride }}];
% else
        a = input_at(m + {{ i * t.pixel_threads }}, first + own_k + {{ u * t.k_threads }});
% endif
% if problem.in_pairs
        pairs{{ i }} = add_pairs(pairs{{ i }}, mat4(w{{ u }}_0, w{{ u }}_1, w{{ u }}_2, w{{ u }}_3), a);
% else
        sum{{ i }} = sum{{ i }}{% for lane in range(lanes) %} + w{{ u }}_{{ lane }} * a.{{ "xyzw"[lane] }}{% endfor %};
% endif
% endfor
% endfor
% for i in range(t.thread_pixels) if problem.in_pairs
        sum{{ i }} += total_of_pairs(pairs{{ i }});
% endfor
% if t.share_input and (has_chunks or t.k_threads > 1 or window)
        BARRIER;
% endif
    }

% if t.k_threads > 1
% for i in range(t.thread_pixels)
    scratch[own_k * {{ l.part_stride }} + m * SLICES + n + {{ i * t.pixel_threads * t.slices }}] = sum{{ i }};
% endfor
    BARRIER;
% set passes = (t.thread_pixels + t.k_threads - 1) // t.k_threads
    if (THREAD < PIXELS * SLICES) {
% for i in range(passes)
        int m{{ i }} = min(quot(THREAD, SLICES) + {{ i }} * THREADS / SLICES, PIXELS - 1);
{{ add_up("sum%d"|format(i), "scratch[m%d * SLICES + n + {} * %d]"|format(i, l.part_stride), t.k_threads) -}}
        {{ vector }} v{{ i }} = completed(m{{ i }}, n, sum{{ i }});
% endfor
% for i in range(passes)
        if (THREAD + {{ i }} * THREADS < PIXELS * SLICES) deliver(m{{ i }}, n, v{{ i }});
% endfor
    }
% else
% for i in range(t.thread_pixels)
    {{ vector }} v{{ i }} = completed(m + {{ i * t.pixel_threads }}, n, sum{{ i }});
% endfor
% for i in range(t.thread_pixels)
    deliver(m + {{ i * t.pixel_threads }}, n, v{{ i }});
% endfor
% endif
% if window

    // The part of the halo outside the image is padded here, so that the window need not test its taps.
    for (int i = THREAD; i < {{ l.halo_height * l.halo_width }}; i += ROLLED(THREADS)) {
        ivec2 at = halo + ivec2(quot(i, {{ l.halo_width }}), rem(i, {{ l.halo_width }}));
        if (at != clamp(at, ivec2(0), ivec2({{ height - 1 }}, {{ width - 1 }})))
            for (int s = 0; s < SLICES; s += ROLLED(1)) scratch[{{ l.halo_at }} + i * SLICES + s] = vec4({{ window.padding_value|float }});
    }
    BARRIER;

    // A thread keeps to one slice, so that the window's weights stay in its registers. It takes a strip of results one
    // below another, whose windows share most of their taps.
    if (first_slice + n >= {{ conv.slices }}) return;
    for (int i = quot(THREAD, SLICES); i < {{ t.tile_height // t.strip * t.tile_width }}; i += THREADS / SLICES) {
        ivec2 top = ivec2(quot(i, {{ t.tile_width }}) * {{ t.strip }}, rem(i, {{ t.tile_width }})), at = corner + top;
        int first_tap = {{ l.halo_at }} + top.x * {{ window.rows.stride }} * HALO_ROW + top.y * {{ window.columns.stride }} * HALO_COLUMN + n;
% for j in range(t.strip)
        window_start = first_tap + {{ j * window.rows.stride }} * HALO_ROW;
        {{ result.vector_type }} result{{ j }} = result_at(batch, min(at.x + {{ j }}, {{ window.shape[1] - 1 }}), min(at.y, {{ window.shape[2] - 1 }}), first_slice + n);
% endfor
% for j in range(t.strip)
        store(batch, at.x + {{ j }}, at.y, first_slice + n, result{{ j }}, at.x + {{ j }} < {{ window.shape[1] }} && at.y < {{ window.shape[2] }});
% endfor
    }
% endif
}
