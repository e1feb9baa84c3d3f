% set _, bins, channels = value.shape
shared int counts[{{ channels * bins }}];

vec4 pixel_at(int number) { return {{ pixel }}; }

void count(vec4 pixel) {
    ivec4 bin = ivec4(clamp(pixel, 0.0, {{ (bins - 1)|float }}));
    bvec4 is_left_out = is_nan(pixel);
% for c in range(channels)
    if (!is_left_out[{{ c }}]) atomicAdd(counts[{{ c * bins }} + bin[{{ c }}]], 1);
% endfor
}

void main() {
    for (int i = THREAD; i < {{ channels * bins }}; i += {{ threads }}) counts[i] = 0;
    BARRIER;
    int end = min((GROUP + 1) * {{ value.run_length }}, {{ value.source.pixels }});
    for (int first = GROUP * {{ value.run_length }} + THREAD; first < end; first += {{ loads * threads }}) {
% for i in range(loads)
        vec4 pixel{{ i }} = pixel_at(min(first + {{ i * threads }}, end - 1));
% endfor
% for i in range(loads)
        if (first + {{ i * threads }} < end) count(pixel{{ i }});
% endfor
    }
    BARRIER;
    for (int bin = THREAD; bin < {{ bins }}; bin += {{ threads }}) {
        counted = ivec4(0);
% for c in range(channels)
        counted[{{ c }}] = counts[{{ c * bins }} + bin];
% endfor
        finish(GROUP, bin, 0, true);
    }
}
