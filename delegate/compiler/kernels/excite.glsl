{# In each layer, a thread sums a share of the terms of one slice, and then the shares are added up. -#}
void main() {
    int batch = GROUP, s, part;
% for layer in layers
% set slices, split, terms = layer.slices, layer.split, layer.terms

    s = rem(THREAD, {{ slices }});
    part = quot(THREAD, {{ slices }});
    sum = vec4(0.0);
% set together = [(nominal(terms) + split - 1) // split, 2 if layer.weight else 8]|min
    if (part < {{ split }}) for (int first = part; first < {{ terms }}; first += {{ together * split }}) {
% for i in range(together)
        {
            int k = min(first + {{ i * split }}, {{ terms - 1 }});
% if not layer.weight
            vec4 term = {{ layer.read }}(batch, quot(k, {{ layer.width }}), rem(k, {{ layer.width }}), s);
% else
            vec4 a = {{ layer.read }}(batch, 0, 0, k);
            vec4 term = {% for lane in range(4) %}{{ layer.weight }}(0, {{ lane }}, k * {{ slices }} + s) * a[{{ lane }}]{{ ";" if loop.last else " + " }}{% endfor %}
% endif
            sum += keep(term, k == first + {{ i * split }});
        }
% endfor
    }
    parts[THREAD] = sum;
    BARRIER;
% set first_round = 8 if split > 16 else 1
% if first_round > 1
    if (part < {{ first_round }}) {
        for (int other = part + {{ first_round }}; other < {{ split }}; other += {{ first_round }}) sum += parts[other * {{ slices }} + s];
        parts[THREAD] = sum;
    }
    BARRIER;
% endif
    if (part == 0) {
        for (int other = 1; other < {{ first_round if first_round > 1 else split }}; other++) sum += parts[other * {{ slices }} + s];
% if layer.result
        vector[s] = {{ layer.result }}(batch, 0, 0, s);
    }
    BARRIER;
% else
        finish(batch, 0, 0, s, true);
    }
% endif
% endfor
}
