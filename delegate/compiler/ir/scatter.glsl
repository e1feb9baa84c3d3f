{{ value.vector_type }} v = {{ start }};
for (int k = 0; k < {{ value.iterations }}; k++) {
    if ({{ is_own }}) {
        {{ value.vector_type }} a = v, b = {{ read }};
        v = {{ value.formula.on(value.type, "a", "b") }};
    }
}
