% set count, rows = value.inputs[1].shape[0], threads // tile[0]
% set words, pixels = (capacity(count) + 31) // 32, range(tile[1] // rows)
const ivec2 TILE = ivec2({{ tile[0] }}, {{ tile[1] }});
#define LAST ivec2({{ value.shape[2] - 1 }}, {{ value.shape[1] - 1 }})
// A bit for each mark that touches the tile, which keeps them in their order.
shared uint touching[{{ words }}];
shared bool is_touched;

float distance_to(vec4 ends, vec2 point) {
    vec2 along = ends.zw - ends.xy, from_start = point - ends.xy;
    return length(from_start - along * clamp(dot(from_start, along) / max(dot(along, along), 1e-12), 0.0, 1.0));
}

bool is_within(vec4 values, float most) { return all(lessThanEqual(magnitude_bits(values), uvec4(floatBitsToUint(most)))); }

void paint(inout vec4 colour, vec4 ink, float cover) {
    colour += (vec4(ink.rgb, 1.0) - colour) * (ink.a * clamp(cover, 0.0, 1.0));
}

% if texts
int word_at(int index) { return int(lane_of(constants[index >> 2], index & 3)); }

// The word at which a text's atlas begins, and the number of its pieces. A segment has none.
ivec2 form_of(int mark) {
%   for end, run, place in texts
    if (mark >= {{ end - run.rows }} && mark < {{ end }}) return ivec2({{ place }}, {{ run.pieces }});
%   endfor
    return ivec2(0);
}

// The first column of a text's piece in the atlas, and its width with both margins.
ivec2 piece_of(int mark, int atlas, int position) {
    int entry = atlas + 3 + int(lane_of(uvec4({{ marks }}(mark, 4 + (position >> 2))), position & 3));
    return ivec2(word_at(entry), word_at(entry + 1) - word_at(entry));
}

// The upper left corner and the size of a text's plate, which lies inside the picture as far as it can.
vec4 plate_of(int mark, ivec2 form) {
    int margins = 2 * word_at(form.x + 1), width = 0;
    for (int position = 0; position < form.y; position++) width += piece_of(mark, form.x, position).y - margins;
    vec2 size = floor(vec2(width > 0 ? width + margins : 0, word_at(form.x)) * {{ marks }}(mark, 2).x + 0.5);
    vec2 corner = floor({{ marks }}(mark, 0).xy) - vec2(0.0, size.y);
    return vec4(max(min(corner, vec2(LAST + 1) - size), 0.0), size);
}

float cover_at(int first_byte, ivec2 size, ivec2 at) {
    if (any(greaterThanEqual(uvec2(at), uvec2(size)))) return 0.0;
    int place = first_byte + at.x * size.y + at.y;
    return float((word_at(place >> 2) >> (8 * (place & 3))) & 255) / 255.0;
}

// A bilinear sample of a piece, which is clear all around.
float cover_of(int first_byte, ivec2 size, vec2 point) {
    if (point.x < -0.5 || point.x > float(size.x) + 0.5) return 0.0;
    vec2 before = floor(point - 0.5), weight = point - 0.5 - before;
    ivec2 at = ivec2(before);
    return mix(mix(cover_at(first_byte, size, at), cover_at(first_byte, size, at + ivec2(1, 0)), weight.x),
               mix(cover_at(first_byte, size, at + ivec2(0, 1)), cover_at(first_byte, size, at + 1), weight.x), weight.y);
}
% endif

bool touches(int mark, vec2 corner) {
    vec4 ends = {{ marks }}(mark, 0), size = {{ marks }}(mark, 2);
    if (!(size.x > 0.0 && is_within(ends, {{ farthest|float }}) && is_within(size, {{ farthest|float }}))) return false;
% if texts
    ivec2 form = form_of(mark);
    if (form.y > 0) {
        // Most tiles lie far above or below the text, which then need not be measured.
        float reach = float(word_at(form.x)) * size.x + float(TILE.y + 1);
        if (abs(clamp(ends.y, 0.0, float(LAST.y)) - corner.y) > reach) return false;
        vec4 plate = plate_of(mark, form);
        if (!all(lessThan(vec4(plate.xy, corner), vec4(corner + vec2(TILE), plate.xy + plate.zw)))) return false;
        if (!is_within({{ marks }}(mark, 3), 3e38)) return false;
    } else
% endif
    if (distance_to(ends, corner + 0.5 * vec2(TILE)) >= size.x + 0.5 + 0.5 * length(vec2(TILE))) return false;
    return is_within({{ marks }}(mark, 1), 3e38);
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
        if (touches(i, vec2(corner))) {
            atomicOr(touching[i >> 5], 1u << (i & 31));
            is_touched = true;
        }
    }
    BARRIER;

    for (int word = 0; word < (is_touched ? {{ words }} : 0); word++) {
        for (uint bits = touching[word]; bits != 0u; bits &= bits - 1u) {
            int i = 32 * word + findLSB(bits);
            vec4 ends = {{ marks }}(i, 0), ink = clamp({{ marks }}(i, 1), 0.0, 1.0);
            float size = {{ marks }}(i, 2).x;
% if texts
            ivec2 form = form_of(i);
            if (form.y > 0) {
                vec4 plate = plate_of(i, form), paper = clamp({{ marks }}(i, 3), 0.0, 1.0);
                int height = word_at(form.x), pen = 0;
%   for i in pixels
                vec2 point{{ i }} = vec2(at{{ i }}) + 0.5 - plate.xy;
                float cover{{ i }} = 0.0;
%   endfor
                for (int position = 0; position < form.y; position++) {
                    ivec2 piece = piece_of(i, form.x, position);
                    int first_byte = word_at(form.x + 2) + piece.x * height, advance = piece.y - 2 * word_at(form.x + 1);
                    if (advance > 0) {
%   for i in pixels
                        cover{{ i }} += cover_of(first_byte, ivec2(piece.y, height), point{{ i }} / size - vec2(pen, 0));
%   endfor
                    }
                    pen += advance;
                }
%   for i in pixels
                if (all(lessThan(vec4(0.0, 0.0, point{{ i }}), vec4(point{{ i }}, plate.zw)))) {
                    paint(colour{{ i }}, paper, 1.0);
                    paint(colour{{ i }}, ink, cover{{ i }});
                }
%   endfor
                continue;
            }
% endif
% for i in pixels
            paint(colour{{ i }}, ink, size + 0.5 - distance_to(ends, vec2(at{{ i }}) + 0.5));
% endfor
        }
    }
% for i in pixels
    drawn = colour{{ i }};
    finish(0, at{{ i }}.y, at{{ i }}.x, 0, at{{ i }} == own + ivec2(0, {{ i * rows }}));
% endfor
}
