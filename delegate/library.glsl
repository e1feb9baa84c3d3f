// Functions that any shader may call. A shader gets those that it names. Each paragraph defines one name, and calls
// only the paragraphs above it.

// For numbers that are not negative. Unsigned division by a constant takes fewer instructions.
int quot(int a, int b) { return int(uint(a) / uint(b)); }

int rem(int a, int b) { return int(uint(a) % uint(b)); }

// Zero unless `wanted`, even if the value is NaN.
vec4 keep(vec4 value, bool wanted) { return mix(vec4(0.0), value, bvec4(wanted)); }

// Zeroes all lanes but the first `count`.
vec4 trim(vec4 value, int count) { return mix(vec4(0.0), value, lessThan(ivec4(0, 1, 2, 3), ivec4(count))); }
ivec4 trim(ivec4 value, int count) { return value * ivec4(lessThan(ivec4(0, 1, 2, 3), ivec4(count))); }

vec4 from_halves(uvec2 bits) { return vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y)); }

uvec2 to_halves(vec4 value) { return uvec2(packHalf2x16(value.xy), packHalf2x16(value.zw)); }

// Desktop GL 4.3 has no mix() for integers.
vec4 pick(bvec4 first, vec4 a, vec4 b) { return mix(b, a, first); }
ivec4 pick(bvec4 first, ivec4 a, ivec4 b) { return b ^ ((a ^ b) & -ivec4(first)); }

// round() may take halves to even, and TFLite takes them away from zero.
vec4 round_away(vec4 x) { return trunc(x) + sign(x) * step(0.5, abs(x - trunc(x))); }

vec4 logistic(vec4 x) { return 1.0 / (1.0 + exp(-x)); }

// Drivers build tanh() from exponentials, which overflow for large x and cancel for small x.
vec4 safe_tanh(vec4 x) {
    vec4 square = x * x;
    vec4 series = x + x * square * (-1.0 / 3.0 + square * (2.0 / 15.0 - square * (17.0 / 315.0)));
    return mix(tanh(clamp(x, -10.0, 10.0)), series, lessThan(square, vec4(0.02)));
}
