void main() {
    int element = GROUP * {{ threads }} + THREAD;
    if (element < {{ count }}{% for test in tests %} && {{ test }}{% endfor %}) finish({{ at|join(", ") }}, true);
}
