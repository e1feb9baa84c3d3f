% macro each(count)
for (int s = THREAD; s < {{ count }}; s += {{ cells.threads }})
{%- endmacro %}
% macro columns(table)
mat4({% for lane in range(4) %}{{ table }}(k * 4 + {{ lane }}, s){{ ", " if not loop.last }}{% endfor %})
{%- endmacro %}
const int INPUT = 0, FORGET = 1, CELL = 2, OUTPUT = 3;
const int SLICES = {{ cells.slices }}, OUTPUT_SLICES = {{ cells.output_slices }};
shared vec4 sums[4 * SLICES];

vec4 activate(vec4 x) { return {{ cells.activation.format("x") }}; }

vec4 clip(vec4 x, float bound) { return bound > 0.0 ? clamp(x, -bound, bound) : x; }

vec4 gate(int number, int s) {
    int first = number * SLICES;
    vec4 sum = sums[first + s];
% if "norm" in tables
    const vec4 SHARE = vec4({{ (1 / cells.count)|float }});
    float mean = 0.0, variance = 0.0;
    for (int k = 0; k < SLICES; k++) mean += dot(sums[first + k], SHARE);
    for (int k = 0; k < SLICES; k++) {
        vec4 distance = trim(sums[first + k] - mean, {{ cells.count }} - k * 4);
        variance += dot(distance * distance, SHARE);
    }
    sum = (sum - mean) * inversesqrt(variance + 1e-8) * {{ tables.norm }}(first + s);
% endif
    return sum + {{ tables.bias }}(first + s);
}

void main() {
    {{ each("OUTPUT_SLICES + SLICES") }} state[s] = {{ start }}(GROUP, 0, s);
    MEET;
    for (int time = 0; time < {{ steps }}; time++) {
        {{ each("4 * SLICES") }} {
            vec4 sum = {{ inputs }}(GROUP, time, s);
            for (int k = 0; k < OUTPUT_SLICES; k++) sum += {{ columns(tables.recurrent) }} * state[k];
% if "peephole" in tables
            if (s < CELL * SLICES) sum += {{ tables.peephole }}(s) * state[OUTPUT_SLICES + rem(s, SLICES)];
% endif
            sums[s] = sum;
        }
        MEET;
        {{ each("SLICES") }} {
            vec4 forget = logistic(gate(FORGET, s));
            vec4 admit = {{ "1.0 - forget" if cells.lstm.weights[0] is none else "logistic(gate(INPUT, s))" }};
            vec4 cell = forget * state[OUTPUT_SLICES + s] + admit * activate(gate(CELL, s));
            cell = clip(cell, {{ cells.clip|float }});
            state[OUTPUT_SLICES + s] = cell;
% if "peephole" in tables
            sums[OUTPUT * SLICES + s] += {{ tables.peephole }}(OUTPUT * SLICES + s) * cell;
% endif
        }
        MEET;
% set outputs = "sums" if "projection" in tables else "state"
        {{ each("SLICES") }} {{ outputs }}[s] = logistic(gate(OUTPUT, s)) * activate(state[OUTPUT_SLICES + s]);
        MEET;
% if "projection" in tables
        {{ each("OUTPUT_SLICES") }} {
            vec4 sum = {{ tables.projection_bias ~ "(s)" if "projection_bias" in tables else "vec4(0.0)" }};
            for (int k = 0; k < SLICES; k++) sum += {{ columns(tables.projection) }} * sums[k];
            state[s] = clip(sum, {{ cells.output_clip|float }});
        }
        MEET;
% endif
        {{ each("OUTPUT_SLICES + SLICES") }} finish(GROUP, time, s, true);
    }
}
