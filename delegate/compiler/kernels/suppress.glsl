{# Each thread owns some slices of the keys, and alone reads and writes them. -#}
% set rule = value.rule
const int THREADS = {{ threads }}, GONE = int(0x80000000u), NOWHERE = 0x7fffffff;
// Picks use these in turn, so that one can be cleared while the other is in use.
shared int best_keys[2], best_indices[2];
int own_key, own_index;

void consider(int s, ivec4 keys) {
% for lane in range(4)
    if (keys[{{ lane }}] > own_key) {
        own_key = keys[{{ lane }}];
        own_index = 4 * s + {{ lane }};
    }
% endfor
}

% include "overlap.glsl"

// What is left of a candidate's key once a box has been chosen.
int lowered(int key, int index, int chosen, vec4 chosen_box, vec4 settings) {
    if (key == GONE{{ " || index == chosen" if not rule.keeps_chosen }}) return GONE;
% if value.source.channels > 4
    if ({{ boxes }}(index, 1).x != {{ boxes }}(chosen, 1).x) return key;
% endif
    float ratio = overlap(chosen_box, {{ boxes }}(index, 0));
    if (is_too_much(ratio, settings)) return GONE;
% if rule.is_soft
    if (ratio > 0.0 && settings.y > 0.0) {
        float score = score_of_key(key) * exp(-0.5 / settings.y * ratio * ratio);
        return score > settings.z ? min(key, sort_key(vec4(score)).x) : GONE;
    }
% endif
    return key;
}

void main() {
    vec4 settings = load_settings();
    own_key = GONE;
    for (int s = THREAD; s < {{ left.slices }}; s += THREADS) {
        ivec4 keys = pick(lessThan(4 * s + ivec4(0, 1, 2, 3), ivec4({{ left.channels }})), {{ keys }}(GROUP, s), ivec4(GONE));
        store_keys(GROUP, s, keys, true);
        consider(s, keys);
    }
    if (THREAD == 0) {
        best_keys[0] = GONE;
        best_indices[0] = NOWHERE;
    }
    BARRIER;

    int count = 0;
    for (; count < {{ value.picks }}; count++) {
        int turn = count & 1;
        if (own_key > best_keys[turn]) atomicMax(best_keys[turn], own_key);
        BARRIER;
        int best_key = best_keys[turn];
        if (own_key == best_key && own_key != GONE) atomicMin(best_indices[turn], own_index);
        if (THREAD == 0) {
            best_keys[1 - turn] = GONE;
            best_indices[1 - turn] = NOWHERE;
        }
        BARRIER;
        if (best_key == GONE) break;

        int chosen = best_indices[turn];
        vec4 chosen_box = {{ boxes }}(chosen, 0);
        store_pick(GROUP, count, 0, vec4(chosen, score_of_key(best_key), count + 1, 0), THREAD == 0);
        int end = own_key == GONE ? 0 : {{ left.slices }};
        own_key = GONE;
        for (int s = THREAD; s < end; s += THREADS) {
            ivec4 before = load_keys(GROUP, s), keys;
% for lane in range(4)
            keys[{{ lane }}] = lowered(before[{{ lane }}], 4 * s + {{ lane }}, chosen, chosen_box, settings);
% endfor
            store_keys(GROUP, s, keys, keys != before);
            consider(s, keys);
        }
    }
    for (int i = count + THREAD; i < {{ value.picks }}; i += THREADS) store_pick(GROUP, i, 0, vec4(-1, 0, count, 0), true);
}
