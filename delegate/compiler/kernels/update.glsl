void main() {
    int element = GROUP * {{ threads }} + THREAD;
    if (element >= {{ count }}) return;
    {{ update.vector_type }} v = {{ read }};
    int {% for index in place %}at{{ loop.index0 }} = {{ index }}{{ ";" if loop.last else ", " }}{% endfor %}
% for lane in range(update.lanes)
    if ({{ slice }} * 4 < {{ update.channels - lane }}) store({% for _ in place %}at{{ loop.index0 }}{{ " + %d"|format(lane) if loop.last }}, {% endfor %}v[{{ lane }}]);
% endfor
}
