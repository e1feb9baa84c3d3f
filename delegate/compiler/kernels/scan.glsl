% set vector, tile = value.vector_type, value.tile
const int LINES = {{ tile.lines }}, SPLIT = {{ tile.split }}, THREADS = LINES * SPLIT;
// Neighbouring threads read neighbouring memory.
const int APART = {{ "1" if value.across_channels else "LINES" }};
const {{ vector }} ZERO = {{ vector }}(0);
// Rounds use the halves in turn, so that each needs only one barrier.
shared {{ vector }} sums[2 * THREADS];
int place;

// Gives the sum over the line's earlier threads. Each round reaches four times as far back.
{{ vector }} sum_before({{ vector }} sum, out {{ vector }} total) {
% set rounds = (tile.split - 1).bit_length() // 2 + (tile.split - 1).bit_length() % 2
% for round in range(rounds)
% set own = "THREADS + THREAD" if round % 2 else "THREAD"
    sums[{{ own }}] = sum;
    BARRIER;
% for back in (4**round, 2 * 4**round, 3 * 4**round) if back < tile.split
    if (place >= {{ back }}) sum += sums[{{ own }} - {{ back }} * APART];
% endfor
% endfor
    int own = {{ rounds % 2 }} * THREADS + THREAD;
    sums[own] = sum;
    BARRIER;
    total = sums[own + (SPLIT - 1 - place) * APART];
    sum = ZERO;
    if (place > 0) sum = sums[own - APART];
    BARRIER;
    return sum;
}

void main() {
    place = rem(quot(THREAD, APART), SPLIT);
    int line = rem(GROUP, {{ blocks }}) * LINES + {{ "quot(THREAD, SPLIT)" if value.across_channels else "rem(THREAD, LINES)" }};
    bool wanted = line < {{ lines }};
    line = min(line, {{ lines - 1 }});
    int part = quot(GROUP, {{ blocks }}), end = min((part + 1) * {{ part }}, {{ length }}), term;

    {{ vector }} carry = ZERO, total;
% if totals
    for (term = place; term < part; term += SPLIT) carry += {{ totals[0] }};
% endif
    for (int start = part * {{ part }}; start < end; start += {{ each }} * SPLIT) {
% for i in range(each)
        int term{{ i }} = start + {{ ("%d * SPLIT + place" if value.across_channels else "%d + " ~ each ~ " * place")|format(i) }};
        term = min(term{{ i }}, end - 1);
        {{ vector }} v{{ i }} = {{ read }};
% endfor
% if totals
        if (start == part * {{ part }}) {  // only now, so that the loads above are under way meanwhile
            sum_before(carry, total);
            carry = total{{ ".xxxx" if value.across_channels }};
        }
% endif
        // Slices past the end repeat the last. They come after all that is stored, so they do no harm.
% if value.across_channels
% for i in range(each)
        v{{ i }}.yw += v{{ i }}.xz;
        v{{ i }}.zw += v{{ i }}.yy;
% endfor
        {{ vector }} before = sum_before({{ vector }}({% for i in range(4) %}{{ "v%d.w"|format(i) if i < each else 0 }}{{ ", " if not loop.last }}{% endfor %}), total);
% for i in range(each)
        v{{ i }} += carry + before[{{ i }}];
        carry += total[{{ i }}];
% endfor
% else
% for i in range(1, each)
        v{{ i }} += v{{ i - 1 }};
% endfor
        {{ vector }} before = carry + sum_before(v{{ each - 1 }}, total);
% for i in range(each)
        v{{ i }} += before;
% endfor
        carry += total;
% endif
% for i in range(each)
        term = min(term{{ i }}, end - 1);
        running = v{{ i }};
        {{ result_type }} result{{ i }} = result_at({{ at }});
% endfor
% for i in range(each)
        term = min(term{{ i }}, end - 1);
        store({{ at }}, result{{ i }}, wanted && term{{ i }} < end);
% endfor
    }
}
