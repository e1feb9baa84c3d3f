{# A thread makes one slice of a merged run. It finds its place in both inputs by binary search: the merge path. -#}
const int INPUT_RUN = {{ value.input_run|int }}, RUN_SLICES = {{ (value.run // 4)|int }};

// Past the end of a run, and in the missing partner of an odd run, there is padding.
ivec2 entry(int row, int run, int position) {
    int at = run * INPUT_RUN + position, near = min(at, {{ value.source.channels - 1 }});
    ivec2 found = ivec2({{ keys }}(row, near >> 2)[near & 3], {{ indices }}(row, near >> 2)[near & 3]);
    return position < INPUT_RUN && at == near ? found : ivec2(0x7fffffff);
}

void main() {
    int element = GROUP * {{ threads }} + THREAD;
    if (element >= {{ value.pixels * value.slices }}) return;
    int row = quot(element, {{ value.slices }}), s = rem(element, {{ value.slices }});
    int left = 2 * quot(s, RUN_SLICES), before = 4 * rem(s, RUN_SLICES);

    // Of the entries before this slice, `low` come from the left run.
    int low = max(before - INPUT_RUN, 0), high = min(before, INPUT_RUN);
    while (low < high) {
        int middle = (low + high) >> 1;
        if (comes_before(entry(row, left + 1, before - 1 - middle), entry(row, left, middle))) high = middle;
        else low = middle + 1;
    }
    ivec4 keys, indices;
    ivec2 a, b;
% for lane in range(4)
    a = entry(row, left, low);
    b = entry(row, left + 1, before + {{ lane }} - low);
    if (comes_before(b, a)) a = b;
    else low++;
    keys[{{ lane }}] = a.x;
    indices[{{ lane }}] = a.y;
% endfor
    store_keys(row, s, keys, true);
    store_indices(row, s, indices, true);
}
