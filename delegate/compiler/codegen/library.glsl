// Functions that any shader may call. A shader gets those that it names. Each paragraph defines one name, and calls
// only the paragraphs above it.

// Every bitwise op on a vector goes through these macros. Arm's compiler gets some wrong, so there native/faults.c
// defines them first, to work on one component at a time. `a` is an ivec4 or, but for BIT_NOT, a uvec4. `b` has the
// type of `a` or of its components.

#ifndef BIT_AND
#define BIT_AND(a, b) ((a) & (b))
#endif

#ifndef BIT_OR
#define BIT_OR(a, b) ((a) | (b))
#endif

#ifndef BIT_XOR
#define BIT_XOR(a, b) ((a) ^ (b))
#endif

#ifndef BIT_SHL
#define BIT_SHL(a, b) ((a) << (b))
#endif

#ifndef BIT_SHR
#define BIT_SHR(a, b) ((a) >> (b))
#endif

#ifndef BIT_NOT
#define BIT_NOT(a) (~(a))
#endif

// barrier() orders shared memory by itself, but older specifications were unclear on that, so a fence goes before it.
// NVIDIA's driver needs none, and its fence would also wait for the loads that are being prefetched.
#ifdef GL_NV_gpu_shader5
#define BARRIER barrier()
#else
#define BARRIER memoryBarrierShared(); barrier()
#endif

// For numbers that are not negative. Unsigned division by a constant takes fewer instructions.
int quot(int a, int b) { return int(uint(a) / uint(b)); }

int rem(int a, int b) { return int(uint(a) % uint(b)); }

ivec2 row_and_column(int pixel, int width) { return ivec2(quot(pixel, width), rem(pixel, width)); }

// Its argument, in a form that no compiler can work out, so that a loop with this bound is not unrolled.
int opaque(int count) { return count * int(gl_NumWorkGroups.y); }

// The same for a slice.
vec4 hidden(vec4 value) { return value * float(opaque(1)); }

// The step of a loop that is to stay one. NVIDIA's compiler unrolls short loops even if it does not know their bounds,
// but its GPUs fetch all code again in each dispatch, at 3 ns an instruction. opaque() would wait 250 ns for a uniform.
#ifdef GL_NV_gpu_shader5
#define ROLLED(step) ((step) + int(gl_WorkGroupID.y))
#else
#define ROLLED(step) (step)
#endif

// For an int argument of min(), max(), clamp() or abs(). NVIDIA's compiler may join one of those with the next operation,
// and lose the negation of an argument. A comparison's result is negated too, on its way to an int.
#ifdef GL_NV_gpu_shader5
#define HIDDEN_INT(a) ((a) * opaque(1))
#else
#define HIDDEN_INT(a) (a)
#endif

// Zero unless `wanted`, even if the value is NaN.
vec4 keep(vec4 value, bool wanted) { return mix(vec4(0.0), value, bvec4(wanted)); }

// Zeroes all lanes but the first `count`.
vec4 trim(vec4 value, int count) { return mix(vec4(0.0), value, lessThan(ivec4(0, 1, 2, 3), ivec4(count))); }
ivec4 trim(ivec4 value, int count) { return value * ivec4(lessThan(ivec4(0, 1, 2, 3), ivec4(count))); }

vec4 from_halves(uvec2 bits) { return vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y)); }

uvec2 to_halves(vec4 value) { return uvec2(packHalf2x16(value.xy), packHalf2x16(value.zw)); }

// Eight float16s in the bits of a vec4, which is only moved until add_pairs takes it apart: see kernels/halves.py.
vec4 to_pairs(uvec2 low, uvec2 high) { return uintBitsToFloat(uvec4(low, high)); }

// Four pairs, each of one lane of both arguments.
vec4 zip_pairs(vec4 a, vec4 b) { return to_pairs(to_halves(vec4(a.x, b.x, a.y, b.y)), to_halves(vec4(a.z, b.z, a.w, b.w))); }

// Two float16s that one instruction multiplies. Without NVIDIA's extension the arithmetic is float32.
#ifdef GL_NV_gpu_shader5
#define PAIR f16vec2
#define UNPACK_PAIR unpackFloat2x16
#else
#define PAIR vec2
#define UNPACK_PAIR unpackHalf2x16
#endif

// For each of four outputs, the sums of the products of the even and of the odd channels.
struct PairSums { PAIR x, y, z, w; };
PairSums no_pairs() { return PairSums(PAIR(0.0), PAIR(0.0), PAIR(0.0), PAIR(0.0)); }

PAIR dot_pairs(PAIR sum, vec4 weights, vec4 inputs) {
    uvec4 w = floatBitsToUint(weights), a = floatBitsToUint(inputs);
    return sum + UNPACK_PAIR(w.x) * UNPACK_PAIR(a.x) + UNPACK_PAIR(w.y) * UNPACK_PAIR(a.y)
        + UNPACK_PAIR(w.z) * UNPACK_PAIR(a.z) + UNPACK_PAIR(w.w) * UNPACK_PAIR(a.w);
}

PairSums add_pairs(PairSums p, mat4 w, vec4 a) {
    return PairSums(dot_pairs(p.x, w[0], a), dot_pairs(p.y, w[1], a), dot_pairs(p.z, w[2], a), dot_pairs(p.w, w[3], a));
}
// The same for one pair of each output, and one pair that they share.
PairSums add_pairs(PairSums p, vec4 own, float common_pair) {
    uvec4 w = floatBitsToUint(own);
    PAIR a = UNPACK_PAIR(floatBitsToUint(common_pair));
    return PairSums(p.x + UNPACK_PAIR(w.x) * a, p.y + UNPACK_PAIR(w.y) * a, p.z + UNPACK_PAIR(w.z) * a, p.w + UNPACK_PAIR(w.w) * a);
}

vec4 total_of_pairs(PairSums p) { return vec4(p.x.x + p.x.y, p.y.x + p.y.y, p.z.x + p.z.y, p.w.x + p.w.y); }

// Drivers may turn `v[i]` into branches.
uint lane_of(uvec4 v, int i) {
    uvec2 pair = i < 2 ? v.xy : v.zw;
    return (i & 1) == 0 ? pair.x : pair.y;
}
int lane_of(ivec4 v, int i) { return int(lane_of(uvec4(v), i)); }
float lane_of(vec4 v, int i) { return uintBitsToFloat(lane_of(floatBitsToUint(v), i)); }

ivec4 from_uint8(uint bytes) { return ivec4(BIT_AND(BIT_SHR(uvec4(bytes), uvec4(0, 8, 16, 24)), 255u)); }

ivec4 from_int8(uint bytes) { return BIT_SHR(ivec4(BIT_SHL(uvec4(bytes), uvec4(24, 16, 8, 0))), 24); }

// Four signed bytes as floats. A GPU converts integers several times slower than it adds, so each byte is put into the
// mantissa of a float at the place where it counts ones. Flipping its sign bit offsets it by 128.
vec4 widen_int8(uint bytes) {
    uvec4 bits = BIT_AND(uvec2(bytes, bytes >> 16).xxyy, uvec2(0xffu, 0xff00u).xyxy);
    return uintBitsToFloat(BIT_XOR(bits, uvec2(0x4b000080u, 0x47008000u).xyxy)) - vec2(8388736.0, 32896.0).xyxy;
}

// Rounds to four signed bytes. Adding 1.5 * 2^23 leaves the nearest whole number in the low bits of the mantissa.
uint to_int8(vec4 value) {
    uvec4 bytes = BIT_AND(floatBitsToUint(value + 12582912.0), 255u);
    return bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24;
}

// As widen_int8, for the four int4s in the low 16 bits.
vec4 widen_int4(uint nibbles) {
    uvec4 bits = BIT_AND(uvec4(nibbles), uvec4(0xfu, 0xf0u, 0xf00u, 0xf000u));
    bits = BIT_XOR(bits, uvec4(0x4b000008u, 0x49000080u, 0x47000800u, 0x45008000u));
    return uintBitsToFloat(bits) - vec4(8388616.0, 524296.0, 32776.0, 2056.0);
}

// Desktop GL 4.3 has no mix() for integers.
vec4 pick(bvec4 first, vec4 a, vec4 b) { return mix(b, a, first); }
ivec4 pick(bvec4 first, ivec4 a, ivec4 b) { return BIT_XOR(b, BIT_AND(BIT_XOR(a, b), -ivec4(first))); }

// round() may take halves to even, and TFLite takes them away from zero.
vec4 round_away(vec4 x) { return trunc(x) + sign(x) * step(0.5, abs(x - trunc(x))); }

vec4 logistic(vec4 x) { return 1.0 / (1.0 + exp(-x)); }

// Drivers build tanh() from exponentials, which overflow for large x and cancel for small x.
vec4 safe_tanh(vec4 x) {
    vec4 square = x * x;
    vec4 series = x + x * square * (-1.0 / 3.0 + square * (2.0 / 15.0 - square * (17.0 / 315.0)));
    return mix(series, tanh(clamp(x, -10.0, 10.0)), greaterThanEqual(square, vec4(0.02)));
}

vec4 infinity() { return vec4(uintBitsToFloat(0x7f800000u)); }

vec4 not_a_number() { return vec4(uintBitsToFloat(0x7fc00000u)); }

// Bits are compared, because a driver may assume that no float is NaN.
uvec4 magnitude_bits(vec4 x) { return BIT_AND(floatBitsToUint(x), 0x7fffffffu); }

vec4 with_sign_of(vec4 x, vec4 size) {
    return uintBitsToFloat(BIT_OR(BIT_AND(floatBitsToUint(x), 0x80000000u), magnitude_bits(size)));
}

// For the functions that GLSL leaves undefined at zero and below.
vec4 if_positive(vec4 x, vec4 result, vec4 at_zero) {
    return pick(greaterThan(x, vec4(0.0)), result, pick(equal(x, vec4(0.0)), at_zero, not_a_number()));
}

// Towards zero, and NaN gives 0. GLSL leaves a float that does not fit undefined.
ivec4 saturate(vec4 x) {
    ivec4 whole = ivec4(clamp(x, -2147483648.0, 2147483520.0)) + 127 * ivec4(greaterThan(x, vec4(2147483520.0)));
    return whole * ivec4(lessThanEqual(magnitude_bits(x), uvec4(0x7f800000u)));
}

// Near 1, log() is only promised a small absolute error, which may be all of the result.
vec4 safe_log(vec4 x) {
    vec4 z = (x - 1.0) / (x + 1.0), square = z * z;
    vec4 series = 2.0 * z * (1.0 + square * (1.0 / 3.0 + square * (1.0 / 5.0 + square * (1.0 / 7.0))));
    return if_positive(x, pick(lessThan(abs(x - 1.0), vec4(0.25)), series, log(x)), -infinity());
}

// exp(x) - 1 cancels near zero.
vec4 elu(vec4 x) {
    vec4 series = x * (1.0 + x * (1.0 / 2.0 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0)))));
    return pick(lessThan(x, vec4(0.0)), pick(lessThan(x, vec4(-0.125)), exp(x) - 1.0, series), x);
}

// By formula 7.1.26 of Abramowitz and Stegun for erf, which is good to 1.5e-7.
vec4 normal_cdf(vec4 x) {
    vec4 t = 1.0 / (1.0 + 0.3275911 * 0.70710678 * abs(x));
    vec4 series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    vec4 tail = 0.5 * series * exp(-0.5 * x * x);
    return pick(lessThan(x, vec4(0.0)), tail, 1.0 - tail);
}

// What is left of |x| after whole turns, in units of 2^-32 turns. The mantissa is multiplied by just those 64 bits of
// 1 / 2 pi that matter at its exponent. That is exact for any x, and no compiler reorders it as it might floats.
uint part_turn(float x) {
    const uint BITS[8] = uint[](0u, 0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u);
    uint bits = floatBitsToUint(x), mantissa = (bits & 0x7fffffu) | 0x800000u, high, low;
    int first = max(int((bits >> 23) & 255u) - 86, 0), word = first >> 5, shift = first & 31;
    uvec3 near = uvec3(BITS[word], BITS[word + 1], BITS[word + 2]);
    uvec2 window = uvec2(near.x << shift | near.y >> 1 >> (31 - shift), near.y << shift | near.z >> 1 >> (31 - shift));
    umulExtended(mantissa, window.y, high, low);
    return mantissa * window.x + high;
}

// sin() and cos() are only promised 11 bits, and only between -pi and pi.
vec4 sine(vec4 x, bool is_cosine) {
    ivec4 turn = ivec4(part_turn(x.x), part_turn(x.y), part_turn(x.z), part_turn(x.w));
    turn = is_cosine ? turn + 0x40000000 : pick(lessThan(x, vec4(0.0)), -turn, turn);
    bvec4 is_on_the_left = lessThan(BIT_XOR(turn, BIT_SHL(turn, 1)), ivec4(0));
    turn = pick(is_on_the_left, 0x7fffffff - turn + 1, turn);
    vec4 a = vec4(turn) * (3.14159265 / 2147483648.0);
    if (!is_cosine) a = pick(lessThan(abs(x), vec4(1.0)), x, a);
    vec4 square = a * a, series = 1.0 / 362880.0 + square * (-1.0 / 39916800.0 + square * (1.0 / 6227020800.0));
    series = a + a * square * (-1.0 / 6.0 + square * (1.0 / 120.0 + square * (-1.0 / 5040.0 + square * series)));
    return pick(lessThan(magnitude_bits(x), uvec4(0x7f800000u)), series, not_a_number());
}

// The squares in sqrt(x * x + y * y) would overflow or vanish long before the result does.
vec4 hypotenuse(vec4 x, vec4 y) {
    vec4 small = min(abs(x), abs(y)), large = max(abs(x), abs(y));
    vec4 ratio = pick(equal(small, large), vec4(1.0), small / large);
    return large * sqrt(1.0 + ratio * ratio);
}

// atan(y, x) is undefined at the origin, and may be thousands of ulps out elsewhere.
vec4 angle(vec4 y, vec4 x) {
    vec4 small = min(abs(x), abs(y)), large = max(abs(x), abs(y));
    vec4 t = pick(equal(small, large), sign(large), small / large);
    bvec4 is_past_sixteenth = greaterThan(t, vec4(0.41421356));
    t = pick(is_past_sixteenth, (t - 1.0) / (t + 1.0), t);
    vec4 square = t * t, a = 1.0 / 9.0 + square * (-1.0 / 11.0 + square * (1.0 / 13.0 - square * (1.0 / 15.0)));
    a = t + t * square * (-1.0 / 3.0 + square * (1.0 / 5.0 + square * (-1.0 / 7.0 + square * a)));
    a = pick(is_past_sixteenth, a + 0.78539816, a);
    a = pick(greaterThan(abs(y), abs(x)), 1.57079633 - a, a);
    return with_sign_of(y, pick(lessThan(floatBitsToInt(x), ivec4(0)), 3.14159265 - a, a));
}

// A float quotient may be a few ulps out, so one that should be whole is made so: a FLOOR or CAST may follow.
// Integers go towards zero. GLSL leaves negative ones undefined, and a divisor of zero, which here gives 0.
vec4 divide(vec4 a, vec4 b) {
    vec4 quotient = a / b;
#ifdef GL_NV_gpu_shader5
    // NVIDIA's compiler fuses this product, so the remainder is exact, and a ROUND after it breaks ties as a CPU does.
    // With a literal divisor it would fold the correction away.
    vec4 divisor = hidden(b), refined = quotient + (a - quotient * divisor) / divisor;
    quotient = pick(lessThan(abs(refined - quotient), abs(quotient)), refined, quotient);
#endif
    vec4 whole = roundEven(quotient);
    return pick(equal(whole * b, a), whole, quotient);
}
ivec4 divide(ivec4 a, ivec4 b) { return ivec4(uvec4(abs(a)) / max(uvec4(abs(b)), 1u)) * sign(a) * sign(b); }

// C's fmod, by long division of the mantissas: a - b * trunc(a / b) is wrong near every multiple of b.
vec4 exact_remainder(vec4 a, vec4 b) {
    uvec4 top = magnitude_bits(a), bottom = magnitude_bits(b);
    uvec4 divisor = BIT_OR(BIT_AND(bottom, 0x7fffffu), 0x800000u);
    uvec4 left = BIT_OR(BIT_AND(top, 0x7fffffu), 0x800000u) % divisor;
    ivec4 places = ivec4(BIT_SHR(top, 23u)) - ivec4(BIT_SHR(bottom, 23u));
    for (; any(greaterThan(places, ivec4(0))); places -= 8) left = BIT_SHL(left, uvec4(clamp(places, 0, 8))) % divisor;
    vec4 size = vec4(left) * (1.0 / 8388608.0) * uintBitsToFloat(BIT_AND(bottom, 0x7f800000u));
    vec4 result = pick(lessThan(top, bottom), a, with_sign_of(a, size));
    result = pick(lessThan(bottom - 0x800000u, uvec4(0x7f000001u)), result, not_a_number());  // unless b is 0 or NaN
    return pick(lessThan(top, uvec4(0x7f800000u)), result, not_a_number());
}

vec4 floor_mod(vec4 a, vec4 b) {
    vec4 left = exact_remainder(a, b);
    return pick(lessThan(sign(left) * sign(b), vec4(0.0)), left + b, left);
}
ivec4 floor_mod(ivec4 a, ivec4 b) {
    ivec4 left = (a - b * divide(a, b)) * ivec4(bvec4(b));
    return left + b * ivec4(lessThan(sign(left) * sign(b), ivec4(0)));
}

// The floor of the exact quotient. One that is zero, huge or NaN needs no correction.
vec4 floor_divide(vec4 a, vec4 b) {
    vec4 rough = a / b, exact = roundEven((a - floor_mod(a, b)) / b);
    return pick(lessThan(magnitude_bits(rough) - 1u, floatBitsToUint(vec4(4194304.0))), exact, floor(rough));
}
ivec4 floor_divide(ivec4 a, ivec4 b) {
    ivec4 quotient = divide(a, b);
    return quotient - ivec4(lessThan(sign(a - b * quotient) * sign(b), ivec4(0)));
}

// pow() is undefined for a base of zero or below, and inexact even for 3 squared. Small whole exponents multiply.
vec4 power(vec4 a, vec4 b) {
    vec4 one = vec4(1.0), a2 = a * a, a4 = a2 * a2;
    vec4 result = pick(equal(abs(a), one), one, exp(b * safe_log(abs(a))));
    vec4 negative = pick(equal(fract(0.5 * b), vec4(0.5)), -result, result);
    negative = pick(equal(b, floor(b)), negative, pick(equal(a, -infinity()), result, not_a_number()));
    result = pick(lessThan(a, vec4(0.0)), negative, result);
    ivec4 n = ivec4(min(abs(b), 15.0));
    vec4 product = pick(bvec4(BIT_AND(n, 1)), a, one) * pick(bvec4(BIT_AND(n, 2)), a2, one);
    product *= pick(bvec4(BIT_AND(n, 4)), a4, one) * pick(bvec4(BIT_AND(n, 8)), a4 * a4, one);
    product = pick(lessThan(b, vec4(0.0)), 1.0 / product, product);
    return pick(equal(vec4(n), abs(b)), product, result);
}
ivec4 power(ivec4 a, ivec4 b) {
    ivec4 result = ivec4(greaterThanEqual(b, ivec4(0)));
    for (b = max(b, 0); b != ivec4(0); b = BIT_SHR(b, 1), a *= a)
        result *= pick(bvec4(BIT_AND(b, 1)), a, ivec4(1));
    return result;
}

// GLSL leaves a shift by 32 or more undefined. The float version estimates a result that may have wrapped around.
ivec4 shift_left(ivec4 a, ivec4 b) { return BIT_SHL(a, clamp(b, 0, 31)) * ivec4(lessThan(uvec4(b), uvec4(32))); }
vec4 shift_left(vec4 a, vec4 b) { return a * exp2(clamp(b, 0.0, 64.0)); }

vec4 rounded_to_half(vec4 x) { return from_halves(to_halves(x)); }

bvec4 is_nan(vec4 x) { return greaterThan(magnitude_bits(x), uvec4(0x7f800000u)); }

// Rounds to the nearest float16, with ties to even, because a store to a texture may cut instead.
vec4 nearest_half(vec4 x) {
    uvec4 bits = floatBitsToUint(x);
    vec4 normal = uintBitsToFloat((bits + 0xFFFu + (bits >> 13 & 1u)) & 0xFFFFE000u);
    vec4 subnormal = roundEven(x * 16777216.0) / 16777216.0;
    return mix(mix(normal, subnormal, lessThan(abs(x), vec4(6.1035156e-5))), x, is_nan(x));
}

// An int that compares as the float does. The two zeros are equal, and NaN is the highest.
ivec4 sort_key(vec4 x) {
    ivec4 size = ivec4(magnitude_bits(x));
    return pick(is_nan(x), ivec4(0x7fffffff), pick(lessThan(floatBitsToInt(x), ivec4(0)), -size, size));
}

float score_of_key(int key) { return intBitsToFloat(abs(key) | (key & int(0x80000000u))); }

// Of two keys with their indices.
bool comes_before(ivec2 a, ivec2 b) { return a.x < b.x || (a.x == b.x && a.y < b.y); }

{% include "geometry.glsl" %}

{% include "srgb.glsl" %}
