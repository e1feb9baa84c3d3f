{# In each stage a thread sums a share of the steps for one slice, and then the shares are added up. -#}
void main() {
    int batch = GROUP, s, part;
% for stage in passes
% set slices, split, steps = stage.slices, stage.split, stage.steps

    s = rem(THREAD, {{ slices }});
    part = quot(THREAD, {{ slices }});
    sum = vec4(0.0);
% set together = [(steps + split - 1) // split, 2 if stage.weight else 8]|min
    if (part < {{ split }}) for (int first = part; first < {{ steps }}; first += {{ together * split }}) {
% for i in range(together)
        {
            int step = min(first + {{ i * split }}, {{ steps - 1 }});
% if not stage.weight
            vec4 term = {{ stage.read }}(batch, quot(step, {{ stage.width }}), rem(step, {{ stage.width }}), s);
% else
            vec4 a = {{ stage.read }}(batch, 0, 0, step);
            vec4 term = {% for lane in range(4) %}{{ stage.weight }}(0, {{ lane }}, step * {{ slices }} + s) * a[{{ lane }}]{{ ";" if loop.last else " + " }}{% endfor %}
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
% if stage.head
        vector[s] = {{ stage.head }}(batch, 0, 0, s);
    }
    MEET;
% else
        finish(batch, 0, 0, s, true);
    }
% endif
% endfor
}
