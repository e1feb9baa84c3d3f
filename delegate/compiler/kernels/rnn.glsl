const int SLICES = {{ slices|int }};
// The state of the time before is read from one half while the new state is written to the other.
shared vec4 states[2 * SLICES];

void main() {
    for (int s = THREAD; s < SLICES; s += {{ threads }}) states[s] = {{ start }}(GROUP, 0, s);
    for (int time = 0; time < {{ length }}; time++) {
        BARRIER;
        int before = (time & 1) * SLICES;
        for (int s = THREAD; s < SLICES; s += {{ threads }}) {
            vec4 sum = {{ inputs }}(GROUP, time, s);
            for (int k = 0; k < SLICES; k++) {
                sum += mat4({% for lane in range(4) %}{{ recurrent }}(k * 4 + {{ lane }}, s){{ ", " if not loop.last }}{% endfor %}) * states[before + k];
            }
            states[SLICES - before + s] = state = {{ activated }};
            finish(GROUP, time, s, true);
        }
    }
}
