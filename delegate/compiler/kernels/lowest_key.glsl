const ivec4 HIGHEST = ivec4(0x7fffffff);
% if split > 1
shared ivec4 part_keys[{{ split * results }}], part_places[{{ split * results }}];
% endif
ivec4 keys, places;

// In each lane, the lower key wins, and of equal keys the lower place.
void meet(ivec4 other_keys, ivec4 other_places) {
% for lane in "xyzw"
    if (comes_before(ivec2(other_keys.{{ lane }}, other_places.{{ lane }}), ivec2(keys.{{ lane }}, places.{{ lane }}))) {
        keys.{{ lane }} = other_keys.{{ lane }};
        places.{{ lane }} = other_places.{{ lane }};
    }
% endfor
}

// The same for a place that comes after all that the thread has seen.
void meet_later(ivec4 other_keys, ivec4 other_places) {
    bvec4 wins = lessThan(other_keys, keys);
    places = ivec4({% for lane in "xyzw" %}wins.{{ lane }} ? other_places.{{ lane }} : places.{{ lane }}{{ ", " if not loop.last }}{% endfor %});
    keys = min(keys, HIDDEN_INT(other_keys));
}

void main() {
% include "reduce_threads.glsl"

    // If every key is the highest, the first place is the answer.
    keys = HIGHEST;
    places = ivec4(0);
    for (int first = part; first < {{ value.terms }}; first += {{ together * split }}) {
% for i in range(together)
        {
            int term = min(first + {{ i * split }}, {{ value.terms - 1 }});  // to see the last again does no harm
            ivec4 at = {{ "4 * term + ivec4(0, 1, 2, 3)" if across_channels else "ivec4(term)" }}, found = {{ reads[0] }};
% if across_channels and not value.source.has_whole_slices
            found = pick(lessThan(at, ivec4({{ value.source.channels }})), found, HIGHEST);
% endif
            meet_later(found, at{{ " * %d + %s"|format(value.stride, reads[1]) if reads[1:] }});
        }
% endfor
    }
% if split > 1

    for (int left = {{ split // 2 }}; left > 0; left >>= 1) {
        if (part >= left && part < 2 * left) {
            part_keys[THREAD] = keys;
            part_places[THREAD] = places;
        }
        BARRIER;
        if (part < left) meet(part_keys[THREAD + left * APART], part_places[THREAD + left * APART]);
    }
% endif
% if across_channels
    meet(keys.zwxy, places.zwxy);
    meet(keys.yxwz, places.yxwz);
% endif
    int lanes = {{ value.channels }} - 4 * {{ own[-1] }};
    store_places({{ own|join(", ") }}, trim(places, lanes), wanted && part == 0);
% if value.outputs[1:]
    store_keys({{ own|join(", ") }}, trim(keys, lanes), wanted && part == 0);
% endif
}
