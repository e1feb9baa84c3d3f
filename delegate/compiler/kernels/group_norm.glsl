{#
A work group takes one part of the pixels, and a block of slices that holds whole groups. Each thread gathers the
moments of one slice over its share of the pixels, and the shares are then merged in pairs. `spread` is first the sum of
squared differences from `mean`, and at last the reciprocal standard deviation.

Sums of squares would cancel if the mean were large, so each sum is taken from an origin that lies among its terms.
-#}
% set pixels, size = value.source.shape[1], value.part_pixels
% set threads, together = slices * column, [(nominal(size) + column - 1) // column, most_loads]|min
shared vec4 means[{{ threads }}], spreads[{{ threads }}];
shared float counts[{{ threads }}], channel_moments[{{ 8 * slices }}];
vec4 origin;
float count;

void begin(vec4 term) { origin = term, count = 0.0, mean = spread = vec4(0.0); }

void add(float other_count, vec4 other_mean, vec4 other_spread) {
    vec4 shift = keep(other_mean - origin, other_count > 0.0);
    count += other_count, mean += other_count * shift;
    spread += keep(other_spread, other_count > 0.0) + other_count * shift * shift;
}

void end() {
    vec4 shift = mean / max(count, 1.0);
    spread -= mean * shift;
    mean = origin + shift;
}

void main() {
    int batch = quot(GROUP, {{ parts * blocks }}), part = rem(quot(GROUP, {{ blocks }}), {{ parts }});
    int own = rem(THREAD, {{ slices }}), lane = quot(THREAD, {{ slices }}), i;
    int slice = rem(GROUP, {{ blocks }}) * {{ slices }} + own, s = min(slice, {{ value.slices - 1 }});
    int first = part * {{ size }} + lane, last = min((part + 1) * {{ size }}, {{ pixels }}) - 1;
% if read_moments
% set parts_together = [(nominal(parts) + column - 1) // column, most_loads // 2]|min
    begin({{ read_moments }}(batch, min(lane, {{ parts - 1 }}), 0, s));
    for (int other = lane; other < {{ parts }}; other += ROLLED({{ parts_together * column }})) {
% for j in range(parts_together)
        i = min(other + {{ j * column }}, {{ parts - 1 }});
        add(float(clamp({{ pixels }} - (other + {{ j * column }}) * {{ size }}, 0, {{ size }})), {{ read_moments }}(batch, i, 0, s), {{ read_moments }}(batch, i, 1, s));
% endfor
    }
% else
    begin({{ read }}(batch, min(first, last), s));
    for (i = first; i <= last; i += ROLLED({{ together * column }})) {
% for j in range(together)
        add(float(i + {{ j * column }} <= last), {{ read }}(batch, min(i + {{ j * column }}, last), s), vec4(0.0));
% endfor
    }
% endif
    end();

% if column > 1
    for (int left = {{ column // 2 }}; left > 0; left >>= ROLLED(1)) {
        if (lane >= left && lane < 2 * left) counts[THREAD] = count, means[THREAD] = mean, spreads[THREAD] = spread;
        BARRIER;
        if (lane < left) {
            i = THREAD + left * {{ slices }};
            origin = mean, mean = vec4(0.0);
            add(counts[i], means[i], spreads[i]);
            end();
        }
    }
% endif
% if norm
    if (lane == 0) {
% for c in range(4)
        channel_moments[own * 8 + {{ 2 * c }}] = mean[{{ c }}], channel_moments[own * 8 + {{ 2 * c + 1 }}] = spread[{{ c }}];
% endfor
    }
    BARRIER;

    // Every channel of a group has as many pixels, so their moments are merged with equal weights.
% set run = 4 if norm.group_size % 4 == 0 else 2 if norm.group_size % 2 == 0 else 1
% for c in range(0, 4, run)
    {
        int start = quot(min(own * 4 + {{ c }}, {{ [4 * slices, value.channels]|min - 1 }}), {{ norm.group_size }}) * {{ 2 * norm.group_size }};
        float centre = {{ "channel_moments[start]" if norm.is_centred else "0.0" }}, sum = 0.0, squares = 0.0, shift;
        for (i = start; i < start + {{ 2 * norm.group_size }}; i += ROLLED({{ 2 * run }})) {
% for j in range(0, 2 * run, 2)
            shift = channel_moments[i + {{ j }}] - centre;
            sum += shift, squares += channel_moments[i + {{ j + 1 }}] * (1.0 / float({{ pixels }})) + shift * shift;
% endfor
        }
        sum *= {{ (norm.is_centred / norm.group_size)|float }};
        float variance = squares * {{ (1 / norm.group_size)|float }} - sum * sum;
% for j in range(c, c + run)
        mean[{{ j }}] = centre + sum, spread[{{ j }}] = inversesqrt(abs(variance) + {{ norm.epsilon|float }});
% endfor
    }
% endfor
    if (slice != s) return;
    for (i = first; i <= last; i += ROLLED({{ together * column }})) {
% for j in range(together)
        {{ result.vector_type }} v{{ j }} = result_at(batch, min(i + {{ j * column }}, last), s);
% endfor
% for j in range(together)
        store(batch, i + {{ j * column }}, s, v{{ j }}, i + {{ j * column }} <= last);
% endfor
    }
% else
    finish(batch, part, 0, s, lane == 0 && slice == s);
    finish(batch, part, 1, s, lane == 0 && slice == s);
% endif
}
