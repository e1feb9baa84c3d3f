% set count, rows = value.inputs[1].shape[0], threads // tile[0]
% set words, pixels = (capacity(count) + 31) // 32, range(tile[1] // rows)
const ivec2 TILE = ivec2({{ tile[0] }}, {{ tile[1] }});
#define LAST ivec2({{ value.shape[2] - 1 }}, {{ value.shape[1] - 1 }})
// A bit for each segment that touches the tile, which keeps them in their order.
shared uint touching[{{ words }}];
shared bool is_touched;

float distance_to(vec4 ends, vec2 point) {
    vec2 along = ends.zw - ends.xy, from_start = point - ends.xy;
    return length(from_start - along * clamp(dot(from_start, along) / max(dot(along, along), 1e-12), 0.0, 1.0));
}

void main() {
    ivec2 corner = ivec2(rem(GROUP, {{ across }}), quot(GROUP, {{ across }})) * TILE;
    ivec2 own = corner + ivec2(rem(THREAD, TILE.x), quot(THREAD, TILE.x));
% for i in pixels
    ivec2 at{{ i }} = min(own + ivec2(0, {{ i * rows }}), LAST);
    vec4 colour{{ i }} = {{ picture }}(0, at{{ i }}.y, at{{ i }}.x, 0);
% endfor
    for (int word = THREAD; word < {{ words }}; word += {{ threads }}) touching[word] = 0u;
    if (THREAD == 0) is_touched = false;
    BARRIER;
    for (int i = THREAD; i < {{ count }}; i += {{ threads }}) {
        float radius = {{ segments }}(i, 2).x, reach = radius + 0.5 + 0.5 * length(vec2(TILE));
        if (radius > 0.0 && distance_to({{ segments }}(i, 0), vec2(corner) + 0.5 * vec2(TILE)) < reach) {
            atomicOr(touching[i >> 5], 1u << (i & 31));
            is_touched = true;
        }
    }
    BARRIER;

    for (int word = 0; word < (is_touched ? {{ words }} : 0); word++) {
        for (uint bits = touching[word]; bits != 0u; bits &= bits - 1u) {
            int i = 32 * word + findLSB(bits);
            vec4 ends = {{ segments }}(i, 0), ink = {{ segments }}(i, 1);
            float edge = {{ segments }}(i, 2).x + 0.5;
% for i in pixels
            colour{{ i }} += (vec4(ink.rgb, 1.0) - colour{{ i }}) * (ink.a * clamp(edge - distance_to(ends, vec2(at{{ i }}) + 0.5), 0.0, 1.0));
% endfor
        }
    }
% for i in pixels
    drawn = colour{{ i }};
    finish(0, at{{ i }}.y, at{{ i }}.x, 0, at{{ i }} == own + ivec2(0, {{ i * rows }}));
% endfor
}
