{# A work group makes one tile of a merged run. It finds the pieces of both inputs that go into it, and merges those. -#}
% include "merge_runs.glsl"

const int INPUT_RUN = {{ value.input_run|int }}, RUNS = {{ value.runs|int }}, TILES = {{ tiles }}, PROBES = {{ probes }};
// For the tile's start and its end: how many of the entries before it come from the left run.
shared int splits[2];

int key_at(int row, int at) { return lane_of({{ keys }}(row, at >> 2), at & 3); }

void main() {
    int row = quot(GROUP, RUNS * TILES), run = rem(quot(GROUP, TILES), RUNS), start = rem(GROUP, TILES) * SIZE;
    int left = 2 * run * INPUT_RUN, right = left + INPUT_RUN;
    int right_length = right < {{ value.source.channels }} ? INPUT_RUN : 0;  // an odd run has no partner
    int total = INPUT_RUN + right_length;

    // Each round of the search tries PROBES places at once. Of equal keys, the left run's have the lower indices.
    int side = min(quot(THREAD, PROBES), 1), before = min(start + side * SIZE, total);
    if (THREAD == side * PROBES) splits[side] = max(before - right_length, 0);
    BARRIER;
    for (int stride = {{ first_stride }}; stride > 0; stride /= PROBES) {
        int taken = splits[side] + (rem(THREAD, PROBES) + 1) * stride;
        BARRIER;
        if (THREAD < 2 * PROBES && taken <= min(before, INPUT_RUN)) {
            if (key_at(row, left + taken - 1) <= key_at(row, right + before - taken)) atomicMax(splits[side], taken);
        }
        BARRIER;
    }
    int from_left = splits[1] - splits[0], count = min(start + SIZE, total) - min(start, total);
    left += splits[0];
    right += min(start, total) - splits[0];

    int left_slices = ((left & 3) + from_left + 3) >> 2;
    int slices = left_slices + (((right & 3) + count - from_left + 3) >> 2);
    for (int i = THREAD; i < slices; i += THREADS) {
        bool is_left = i < left_slices;
        int s = is_left ? (left >> 2) + i : (right >> 2) + i - left_slices;
        int low = is_left ? 0 : from_left, high = is_left ? from_left : count, at = low + 4 * s - (is_left ? left : right);
        ivec4 keys = {{ keys }}(row, s), indices = {{ indices }}(row, s);
% for lane in range(4)
        if (at + {{ lane }} >= low && at + {{ lane }} < high) ENTRY(at + {{ lane }}) = ivec2(keys[{{ lane }}], indices[{{ lane }}]);
% endfor
    }
    BARRIER;
    merge_runs(0, from_left, from_left, count, THREAD * EACH);
    store_own(row, run, start + THREAD * EACH, true);
}
