void main() {
    int element = GROUP * {{ threads }} + THREAD;
    if (element < {{ count }}) store({{ at|join(", ") }}, {{ read }}, {{ tests|join(" && ") or "true" }});
}
