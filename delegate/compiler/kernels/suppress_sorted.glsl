% set has_classes, words = value.source.channels > 4, range(batch // 32)
const int THREADS = {{ threads }}, BATCH = {{ batch }}, WORDS = BATCH / 32, PICKS = {{ value.picks|int }}, NOWHERE = 0x7fffffff;
// The batch of candidates comes first, and the chosen boxes follow it.
shared vec4 corners[BATCH + PICKS];
% if has_classes
shared float classes[BATCH + PICKS];
% endif
// Where each chosen box lies among the sorted candidates.
shared int ranks[PICKS];
// A bit for each of the batch: whether it is still a candidate, and for each one, the later ones that it suppresses.
shared uint alive[WORDS], victims[WORDS * BATCH];
shared int chosen_count, first_repeated;
vec4 settings;

% include "overlap.glsl"

bool suppresses(int better, int worse) {
% if has_classes
    if (classes[better] != classes[worse]) return false;
% endif
    return is_too_much(overlap(corners[better], corners[worse]), settings);
}

int index_at(int rank) { return {{ index }}; }

int key_at(int rank) { return ~{{ key }}; }

void main() {
    settings = load_settings();
    int own = rem(THREAD, BATCH), count = 0;
    if (THREAD == 0) first_repeated = PICKS;
    for (int first = 0; first < {{ candidates }} && count < PICKS; first += BATCH) {
        if (index_at(first) == NOWHERE) break;
        int index = index_at(min(first + own, {{ candidates - 1 }}));
        bool is_out = index == NOWHERE || first + own >= {{ candidates }};
        if (THREAD < BATCH) {
            corners[own] = {{ boxes }}(is_out ? 0 : index, 0);
% if has_classes
            classes[own] = {{ boxes }}(is_out ? 0 : index, 1).x;
% endif
        }
        if (THREAD < WORDS) alive[THREAD] = 0xffffffffu;
        BARRIER;

        for (int i = quot(THREAD, BATCH); i < count && !is_out; i += THREADS / BATCH) is_out = suppresses(BATCH + i, own);
        if (is_out) atomicAnd(alive[own >> 5], ~(1u << (own & 31)));
        BARRIER;

        if ((alive[own >> 5] >> (own & 31) & 1u) != 0u) {
            for (int word = quot(THREAD, BATCH); word < WORDS; word += THREADS / BATCH) {
                uint later = word < own >> 5 ? 0u : word > own >> 5 ? 0xffffffffu : 0xfffffffeu << (own & 31), found = 0u;
                for (later &= alive[word]; later != 0u; later &= later - 1u) {
                    int bit = findLSB(later);
                    if (suppresses(own, 32 * word + bit)) found |= 1u << bit;
                }
                victims[word * BATCH + own] = found;
            }
        }
        BARRIER;

        if (THREAD == 0) {
% for word in words
            uint left{{ word }} = alive[{{ word }}];
% endfor
% for word in words
            for (; left{{ word }} != 0u && count < PICKS; count++) {
                int best = {{ 32 * word }} + findLSB(left{{ word }});
                left{{ word }} &= left{{ word }} - 1u;
% for other in words[word:]
                left{{ other }} &= ~victims[{{ other }} * BATCH + best];
% endfor
                corners[BATCH + count] = corners[best];
% if has_classes
                classes[BATCH + count] = classes[best];
% endif
                ranks[count] = first + best;
            }
% endfor
            chosen_count = count;
        }
        BARRIER;
        count = chosen_count;
    }

    int last = PICKS;
% if value.rule.keeps_chosen
    // A box that does not suppress itself stays the best, and so makes all the picks from there on.
    for (int i = THREAD; i < count; i += THREADS) {
        if (!suppresses(BATCH + i, BATCH + i)) atomicMin(first_repeated, i);
    }
    BARRIER;
    last = first_repeated;
    if (last < PICKS) count = PICKS;
% endif
    for (int i = THREAD; i < PICKS; i += THREADS) {
        int rank = i < count ? ranks[min(i, last)] : 0;
        vec4 found = vec4(index_at(rank), score_of_key(key_at(rank)), i + 1, 0);
        store_pick(GROUP, i, 0, i < count ? found : vec4(-1, 0, count, 0), true);
    }
}
