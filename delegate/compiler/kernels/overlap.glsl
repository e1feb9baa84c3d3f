// Intersection over union. An empty box overlaps nothing.
float overlap(vec4 a, vec4 b) {
    vec2 sides = max(min(a.zw, b.zw) - max(a.xy, b.xy), 0.0), areas = vec2(a.z - a.x, b.z - b.x) * vec2(a.w - a.y, b.w - b.y);
    if (!(areas.x > 0.0 && areas.y > 0.0 && sides.x > 0.0)) return 0.0;
    float both = sides.x * sides.y, either = areas.x + areas.y - both, ratio = both / either;
    // A GPU's quotient may be an ulp out, which would matter at the threshold. One Newton step corrects it.
    return a == b ? 1.0 : ratio + (both - ratio * either) / either;
}

bool is_too_much(float ratio, vec4 settings) { return ratio {{ ">=" if value.rule.is_inclusive else ">" }} settings.x; }

vec4 load_settings() {
% if value.settings
    return vec4({{ value.settings|map("float")|join(", ") }}, 0.0);
% else
    return {{ boxes }}({{ value.source.shape[0] - 1 }}, 0);
% endif
}
