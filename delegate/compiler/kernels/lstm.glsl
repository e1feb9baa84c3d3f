% macro each(count)
for (int s = THREAD; s < {{ count }}; s += {{ threads }})
{%- endmacro %}
% macro columns(table)
mat4({% for lane in range(4) %}{{ table }}(k * 4 + {{ lane }}, s){{ ", " if not loop.last }}{% endfor %})
{%- endmacro %}
{# An integer LSTM rounds and saturates a value to its format. A float one leaves it as it is. -#}
% macro fit(x, name)
{% if layer.formats %}fixed_point({{ x }}, {{ name }}){% else %}{{ x }}{% endif %}
{%- endmacro %}
% macro format(of)
vec3({{ of|map("float")|join(", ") }})
{%- endmacro %}
% if layer.formats
// A format is a scale, a lowest and a highest value.
const vec3 GATES[4] = vec3[]({% for each in layer.formats.gates %}{{ format(each) }}{{ ", " if not loop.last }}{% endfor %});
const vec3 CELL_STATE = {{ format(layer.formats.cell) }}, HIDDEN = {{ format(layer.formats.hidden if "projection" in tables else layer.formats.output) }};
const vec3 PROJECTED = {{ format(layer.formats.output) }}, Q3_12 = {{ format(q3_12) }};

vec4 fixed_point(vec4 x, vec3 format) { return round_away(clamp(x, format.y, format.z) / format.x) * format.x; }

% endif
const int INPUT = 0, FORGET = 1, CELL = 2, OUTPUT = 3;
const int SLICES = {{ slices }}, OUTPUT_SLICES = {{ output_slices }};
shared vec4 sums[4 * SLICES];

vec4 activate(vec4 x) { return {{ activated }}; }

vec4 clip(vec4 x, float bound) { return bound > 0.0 ? clamp(x, -bound, bound) : x; }

vec4 gate(int number, int s) {
    int first = number * SLICES;
    vec4 sum = sums[first + s];
% if "norm" in tables
    const vec4 SHARE = vec4({{ (1 / layer.cells)|float }});
    float mean = 0.0, variance = 0.0;
    for (int k = 0; k < SLICES; k++) mean += dot(sums[first + k], SHARE);
    for (int k = 0; k < SLICES; k++) {
        vec4 distance = trim(sums[first + k] - mean, {{ layer.cells }} - k * 4);
        variance += dot(distance * distance, SHARE);
    }
    sum = (sum - mean) * inversesqrt(variance + 1e-8) * {{ tables.norm }}(first + s) + {{ tables.bias }}(first + s);
% endif
    return {{ fit("sum", "Q3_12") }};
}

void main() {
    {{ each("OUTPUT_SLICES + SLICES") }} state[s] = {{ start }}(GROUP, 0, s);
    BARRIER;
    for (int time = 0; time < {{ length }}; time++) {
        {{ each("4 * SLICES") }} {
            vec4 sum = {{ inputs }}(GROUP, time, s){{ " + %s(s)"|format(tables.bias) if "norm" not in tables }};
            sum = {{ fit("sum", "GATES[quot(s, SLICES)]") }};
            for (int k = 0; k < OUTPUT_SLICES; k++) sum += {{ columns(tables.recurrent) }} * state[k];
% if "peephole" in tables
            sum = {{ fit("sum", "GATES[quot(s, SLICES)]") }};
            if (s < CELL * SLICES) sum += {{ tables.peephole }}(s) * state[OUTPUT_SLICES + rem(s, SLICES)];
% endif
            sums[s] = {{ fit("sum", "GATES[quot(s, SLICES)]") }};
        }
        BARRIER;
        {{ each("SLICES") }} {
            vec4 forget = logistic(gate(FORGET, s));
            vec4 admit = {{ "1.0 - forget" if layer.parameters.weights[0] is none else "logistic(gate(INPUT, s))" }};
            vec4 cell = forget * state[OUTPUT_SLICES + s] + admit * activate(gate(CELL, s));
            cell = clip(cell, {{ layer.cell_clip|float }});
            state[OUTPUT_SLICES + s] = cell = {{ fit("cell", "CELL_STATE") }};
% if "peephole" in tables
            vec4 sum = sums[OUTPUT * SLICES + s] + {{ tables.peephole }}(OUTPUT * SLICES + s) * cell;
            sums[OUTPUT * SLICES + s] = {{ fit("sum", "GATES[OUTPUT]") }};
% endif
        }
        BARRIER;
% set outputs = "sums" if "projection" in tables else "state"
        {{ each("SLICES") }} {{ outputs }}[s] = {{ fit("logistic(gate(OUTPUT, s)) * activate(state[OUTPUT_SLICES + s])", "HIDDEN") }};
        BARRIER;
% if "projection" in tables
        {{ each("OUTPUT_SLICES") }} {
            vec4 sum = {{ tables.projection_bias ~ "(s)" if "projection_bias" in tables else "vec4(0.0)" }};
            for (int k = 0; k < SLICES; k++) sum += {{ columns(tables.projection) }} * sums[k];
            sum = clip(sum, {{ layer.output_clip|float }});
            state[s] = {{ fit("sum", "PROJECTED") }};
        }
        BARRIER;
% endif
        {{ each("OUTPUT_SLICES + SLICES") }} finish(GROUP, time, s, true);
    }
}
