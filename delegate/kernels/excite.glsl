{# In each stage a thread sums a share of the steps for one slice, and then the shares are added up. -#}
void main() {
    int batch = GROUP, s, part;
% for stage in stages
% set slices, split, steps = stage.slices, stage.split, stage.steps

    s = rem(THREAD, {{ slices }});
    part = quot(THREAD, {{ slices }});
    sum = vec4(0.0);
% set together = [stage.each, 8 if stage.is_pool else 2]|min
    if (part < {{ split }}) for (int first = part; first < {{ steps }}; first += {{ together * split }}) {
% for i in range(together)
        {
            int step = min(first + {{ i * split }}, {{ steps - 1 }});
% if stage.is_pool
            vec4 term = {{ stage.read }}(batch, quot(step, {{ stage.width }}), rem(step, {{ stage.width }}), s);
% else
            vec4 a = {{ stage.read }}(batch, 0, 0, step);
            vec4 term = {% for lane in range(4) %}{{ stage.weight }}(0, step, {{ lane }}, s) * a[{{ lane }}]{{ ";" if loop.last else " + " }}{% endfor %}
% endif
            sum += keep(term, step == first + {{ i * split }});
        }
% endfor
    }
    parts[THREAD] = sum;
    MEET;
% set team = 8 if split > 16 else 1
% if team > 1
    if (part < {{ team }}) {
        for (int other = part + {{ team }}; other < {{ split }}; other += {{ team }}) sum += parts[other * {{ slices }} + s];
        parts[THREAD] = sum;
    }
    MEET;
% endif
    if (part == 0) {
        for (int other = 1; other < {{ team if team > 1 else split }}; other++) sum += parts[other * {{ slices }} + s];
% if stage.result
        vector[s] = {{ stage.result }}(batch, 0, 0, s);
    }
    MEET;
% else
        finish(batch, 0, 0, s, true);
    }
% endif
% endfor
}
