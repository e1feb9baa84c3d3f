{# What both sorting kernels share. A thread has `each` neighbouring entries, in `own`. -#}
// An entry is a key and its index. Padding has the highest of both, so it sorts last.
const int THREADS = {{ threads }}, EACH = {{ each }}, SIZE = THREADS * EACH, HIGHEST = 0x7fffffff;
shared ivec2 entries[SIZE + THREADS];
ivec2 own[EACH];

// A gap after each thread's entries puts those of its neighbours into other banks.
#define ENTRY(at) entries[(at) + quot(at, EACH)]

ivec2 entry_before(int end, int at) {
    int near = min(at, SIZE - 1);
    ivec2 entry = ENTRY(near);
    return at < end ? entry : ivec2(HIGHEST);
}

// Takes what follows the first `before` entries of two merged runs. A binary search finds its start: the merge path.
void merge_runs(int left, int left_end, int right, int right_end, int before) {
    int low = max(before - (right_end - right), 0), high = min(before, left_end - left);
    while (low < high) {
        int middle = (low + high) >> 1;
        if (comes_before(ENTRY(right + before - 1 - middle), ENTRY(left + middle))) high = middle;
        else low = middle + 1;
    }
    left += low;
    right += before - low;
    ivec2 a = entry_before(left_end, left), b = entry_before(right_end, right), next;
    bool takes_right;
% for i in range(each)
    takes_right = comes_before(b, a);
    own[{{ i }}] = takes_right ? b : a;
% if not loop.last
    left += int(!takes_right);
    right += int(takes_right);
    next = entry_before(takes_right ? right_end : left_end, takes_right ? right : left);
    a = takes_right ? a : next;
    b = takes_right ? next : b;
% endif
% endfor
}

// Stores the thread's entries from this position of a run on, as far as the run goes.
void store_own(int row, int run, int position, bool wanted) {
    int s = (run * {{ value.run|int }} + position) >> 2;
% for first in range(0, each, 4)
% for name, part in (("keys", "x"), ("indices", "y"))
    store_{{ name }}(
        row, s + {{ first // 4 }}, ivec4({% for i in range(4) %}own[{{ first + i }}].{{ part }}{{ ", " if not loop.last }}{% endfor %}),
        wanted && position + {{ first }} < {{ value.run|int }}
    );
% endfor
% endfor
}
