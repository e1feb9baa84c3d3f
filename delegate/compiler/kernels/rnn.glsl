% set gates = range(1 if activated else 3)
const int SLICES = {{ slices|int }};
// The state of the time before is read from one half while the new state is written to the other.
shared vec4 states[2 * SLICES];

void main() {
    for (int s = THREAD; s < SLICES; s += {{ threads }}) states[s] = {{ start }}(GROUP, 0, s);
    for (int time = 0; time < {{ length }}; time++) {
        BARRIER;
        int before = (time & 1) * SLICES;
        for (int s = THREAD; s < SLICES; s += {{ threads }}) {
% for gate in gates
            vec4 sum{{ gate }} = {{ bias[0] ~ "(s)" if gate == 2 else inputs ~ "(GROUP, time, s + " ~ gate ~ " * SLICES)" }};
% endfor
            for (int k = 0; k < SLICES; k++) {
% for gate in gates
                sum{{ gate }} += mat4({% for lane in range(4) %}{{ recurrent }}(k * 4 + {{ lane }}, s + {{ gate }} * SLICES){{ ", " if not loop.last }}{% endfor %}) * states[before + k];
% endfor
            }
% if activated
            state = {{ activated }};
% else
            vec4 candidate = safe_tanh({{ inputs }}(GROUP, time, s + 2 * SLICES) + logistic(sum1) * sum2);
            state = mix(candidate, states[before + s], logistic(sum0));
% endif
            states[SLICES - before + s] = state;
            finish(GROUP, time, s, true);
        }
    }
}
