{#
Sets `name` to the sum of `term` with each number below `count` in place of its {}.

A driver does not overlap the loads of a loop's iterations, so some are written out. But code that runs only once is
slow to fetch, so a long sum is still a loop.
-#}
% macro add_up(name, term, count, type="vec4")
% set together = 4 if count > 8 else count
% set looped = count // together * together if count > together else 0
        {{ name }} = {% for i in range(looped, count) %}{{ term.format(i) }}{{ " + " if not loop.last }}{% else %}{{ type }}(0.0){% endfor %};
% if looped
        for (int term = 0; term < {{ looped }}; term += ROLLED({{ together }}))
            {{ name }} += {% for i in range(together) %}{{ term.format("(term + %d)"|format(i)) }}{{ ";" if loop.last else " + " }}{% endfor %}
% endif
% endmacro
