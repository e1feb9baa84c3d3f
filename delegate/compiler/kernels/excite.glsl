{# In each layer, a thread sums a share of the terms of one slice, and then the shares are added up. -#}
% from "sums.glsl" import add_up
void excite(int batch) {
    int s, part;
% for layer in layers
% set slices, split, terms = layer.slices, layer.split, layer.terms

    s = rem(THREAD, {{ slices }});
    part = quot(THREAD, {{ slices }});
    sum = vec4(0.0);
% set together = [(nominal(terms) + split - 1) // split, 2 if layer.weight else 8]|min
% set step = together * split
% if at_most(terms, step)
    if (part < {{ split }}) { int first = part;
% else
    if (part < {{ split }}) for (int first = part; first < {{ terms }}; first += ROLLED({{ step }})) {
% endif
% for i in range(together)
% set exists = divides(step, terms) or (at_most(terms, step) and at_most((i + 1) * split, terms))
        {
% if exists
            int k = first + {{ i * split }};
% else
            int k = min(first + {{ i * split }}, {{ terms - 1 }});
% endif
% if not layer.weight
            vec4 term = {{ layer.read }};
% else
            vec4 a = {{ layer.read }};
            vec4 term = {% for lane in range(4) %}{{ layer.weight }}(0, {{ lane }}, k * {{ slices }} + s) * a[{{ lane }}]{{ ";" if loop.last else " + " }}{% endfor %}
% endif
            sum += {{ "term" if exists else "keep(term, k == first + %d)"|format(i * split) }};
        }
% endfor
    }
    scratch[THREAD + {{ parts }}] = sum;
    BARRIER;
% set first_round = 8 if split > 32 else 1
% if first_round > 1
    if (part < {{ first_round }}) {
{{ add_up("sum", "scratch[THREAD + {} * %d + %d]"|format(first_round * slices, parts), split // first_round) -}}
% if split % first_round
        if (part < {{ split % first_round }}) sum += scratch[THREAD + {{ split // first_round * first_round * slices + parts }}];
% endif
        scratch[THREAD + {{ parts }}] = sum;
    }
    BARRIER;
% endif
    if (part == 0) {
{{ add_up("sum", "scratch[s + {} * %d + %d]"|format(slices, parts), first_round if first_round > 1 else split) -}}
% if layer.result
        scratch[{{ vector }} + s] = {{ layer.result }}(batch, 0, 0, s);
% else
        finish(batch, 0, 0, s, true);
% endif
    }
% if not loop.last
    BARRIER;
% endif
% endfor
}
