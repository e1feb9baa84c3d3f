/* The table of faults. docs/driver-faults.md lists them for users.
 *
 * ANGLE's features are in renderergl_utils.cpp, TFLite's files under delegates/gpu/gl, and Dolphin's bug in
 * DriverDetails.h. Dolphin reports only AND and does not know the exact conditions, so the other operators are covered
 * as a precaution. What readonly_buffers and barrier_flush cost has not been measured. external_yuv was seen on Mesa
 * 25.0.7's llvmpipe. GL tells neither whether an external texture holds YUV nor its size, so a run asks a shader for
 * the size, and copies it in 8 bits. */
#include "faults.h"

#include <stdio.h>
#include <string.h>

#include "error.h"
#include "system.h"

/* library.glsl defines the BIT_ macros as the plain operators, unless they are defined already. Saved plans rely on
 * these names and on the types that they take, so neither may go. */
static const char BITS_BY_COMPONENT[] =
    "#define GI_BY_VECTOR(f, op, V) V f(V a, V b) { return V(a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w); }\n"
    "#define GI_BY_SCALAR(f, op, V, S) V f(V a, S b) { return V(a.x op b, a.y op b, a.z op b, a.w op b); }\n"
    "#define GI_OVERLOADS(f, op) GI_BY_VECTOR(f, op, ivec4) GI_BY_VECTOR(f, op, uvec4) "
    "GI_BY_SCALAR(f, op, ivec4, int) GI_BY_SCALAR(f, op, uvec4, uint)\n"
    "GI_OVERLOADS(gi_and, &)\n"
    "GI_OVERLOADS(gi_or, |)\n"
    "GI_OVERLOADS(gi_xor, ^)\n"
    "GI_OVERLOADS(gi_shl, <<)\n"
    "GI_OVERLOADS(gi_shr, >>)\n"
    "#define BIT_AND gi_and\n"
    "#define BIT_OR gi_or\n"
    "#define BIT_XOR gi_xor\n"
    "#define BIT_SHL gi_shl\n"
    "#define BIT_SHR gi_shr\n"
    "#define BIT_NOT(a) gi_xor(a, -1)\n";

/* The three cases are NaN or overflow, a subnormal half, and a normal one, whose rounding may carry into infinity. */
static const char HALVES_TO_NEAREST_EVEN[] =
    "uint gi_half(float value) {\n"
    "    uint bits = floatBitsToUint(value), size = bits & 0x7FFFFFFFu;\n"
    "    uint rounded = size >= 0x47800000u ? (size > 0x7F800000u ? 0x7E00u : 0x7C00u)\n"
    "        : size < 0x38800000u ? uint(roundEven(abs(value) * 16777216.0))\n"
    "        : (size - 0x38000000u + 0xFFFu + (size >> 13 & 1u)) >> 13;\n"
    "    return (bits >> 16 & 0x8000u) | rounded;\n"
    "}\n"
    "uint gi_pack_halves(vec2 pair) { return gi_half(pair.x) | gi_half(pair.y) << 16; }\n"
    "#define packHalf2x16 gi_pack_halves\n";

typedef struct {
    unsigned bit;
    const char *name;
    /* How GL_RENDERER starts, up to a NULL. '#' is any digit, and a leading '*' is any text. */
    const char *renderers[7];
    /* One of those that does not have the fault. */
    const char *except;
    /* A word of GL_VERSION that tells the driver, whatever its renderer is. */
    const char *version;
    /* `glsl` goes before each shader that contains `word`. Any other workaround is where its bit is tested. */
    const char *word, *glsl;
} fault;

static const fault FAULTS[GI_FAULT_COUNT] = {
    /* ANGLE's disableClipControl. */
    {.bit = GI_FAULT_CLIP_QUERY, .name = "clip_query", .renderers = {"Mali-G51", "Mali-G72", "Mali-G76"}},
    /* ANGLE's disableTimestampQueries. It trusts these Adrenos from Android 8.1 on, which GL does not tell. */
    {.bit = GI_FAULT_TIMERS,
     .name = "timers",
     .renderers = {"Mali-T###", "Mali-G31", "Adreno (TM) 4##", "Adreno (TM) 5##", "NVIDIA Tegra", "SVGA3D"}},
    /* TFLite's object_accessor.cc. The fault is Android 8's, and TFLite too avoids it on any Mali. */
    {.bit = GI_FAULT_READONLY_BUFFERS,
     .name = "readonly_buffers",
     .renderers = {"Mali-", "Immortalis-"},
     .word = "readonly",
     .glsl = "#define readonly\n"},
    /* Dolphin's BUG_BROKEN_VECTOR_BITWISE_AND. Arm's Vulkan driver has it too, so ANGLE over that does. */
    {.bit = GI_FAULT_VECTOR_BITS,
     .name = "vector_bits",
     .renderers = {"*Mali-", "*Immortalis-"},
     .word = "BIT_",
     .glsl = BITS_BY_COMPONENT},
    /* TFLite's command_queue.cc blames "older" Adrenos, and runs the 505 and the 630 without it. */
    {.bit = GI_FAULT_BARRIER_FLUSH,
     .name = "barrier_flush",
     .renderers = {"Adreno (TM) 4##", "Adreno (TM) 5##"},
     .except = "Adreno (TM) 505"},
    /* ANGLE's disableProgramBinary. */
    {.bit = GI_FAULT_PROGRAM_BINARIES, .name = "program_binaries", .renderers = {"PowerVR Rogue"}},
    /* Mesa compiles packHalf2x16 for AMD to v_cvt_pkrtz_f16_f32, which rounds towards zero. */
    {.bit = GI_FAULT_HALF_ROUNDING,
     .name = "half_rounding",
     .renderers = {"*AMD", "*Radeon"},
     .word = "packHalf2x16",
     .glsl = HALVES_TO_NEAREST_EVEN},
    /* Mesa turns YUV into RGB only in fragment shaders. external.c makes the copy that the 2D sampler reads. */
    {.bit = GI_FAULT_EXTERNAL_YUV,
     .name = "external_yuv",
     .renderers = {"*Mesa"},
     .version = "Mesa",
     .word = "samplerExternalOES",
     .glsl = "#define samplerExternalOES sampler2D\n"},
};

static int is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/* No digit may follow, since a Mali-G720 is no Mali-G72. */
static int matches(const char *renderer, const char *pattern) {
    if (*pattern == '*') return strstr(renderer, pattern + 1) != NULL;
    for (; *pattern; pattern++, renderer++)
        if (*pattern == '#' ? !is_digit(*renderer) : *pattern != *renderer) return 0;
    return !is_digit(*renderer);
}

unsigned gi_faults_of(const char *renderer) {
    unsigned faults = 0;
    if (!renderer || strstr(renderer, "(Panfrost)")) return 0; /* Mesa's driver for Mali shares no code with Arm's */
    for (const fault *row = FAULTS; row < FAULTS + GI_FAULT_COUNT; row++) {
        if (row->except && matches(renderer, row->except)) continue;
        for (const char *const *pattern = row->renderers; *pattern; pattern++)
            if (matches(renderer, *pattern)) faults |= row->bit;
    }
    return faults;
}

const char *gi_fault_name(unsigned bit) {
    for (const fault *row = FAULTS; row < FAULTS + GI_FAULT_COUNT; row++)
        if (row->bit == bit) return row->name;
    return NULL;
}

static gi_status add_named(const char *name, size_t length, unsigned *faults, gi_error *error) {
    char known[256] = "";
    for (const fault *row = FAULTS; row < FAULTS + GI_FAULT_COUNT; row++) {
        if (strlen(row->name) == length && !memcmp(row->name, name, length)) return *faults |= row->bit, GI_OK;
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s, ", row->name);
    }
    return gi_fail(error, GI_BAD_ARGUMENT, "expected GLINFER_FAULTS to name some of %sbut got \"%.*s\"", known,
                   (int)length, name);
}

gi_status gi_find_faults(const char *renderer, const char *version, unsigned *faults, gi_error *error) {
    char names[GI_LONGEST_PATH];
    *faults = gi_faults_of(renderer);
    for (const fault *row = FAULTS; row < FAULTS + GI_FAULT_COUNT; row++)
        if (row->version && strstr(version, row->version)) *faults |= row->bit;
    if (!gi_get_variable("GLINFER_FAULTS", names, sizeof names)) return GI_OK;
    for (const char *name = names; *(name += strspn(name, ", ")); name += strcspn(name, ", "))
        GI_TRY(add_named(name, strcspn(name, ", "), faults, error));
    return GI_OK;
}

int gi_workarounds(unsigned faults, const char *source, const char *pieces[GI_FAULT_COUNT]) {
    int count = 0;
    for (const fault *row = FAULTS; row < FAULTS + GI_FAULT_COUNT; row++)
        if (faults & row->bit && row->glsl && strstr(source, row->word)) pieces[count++] = row->glsl;
    return count;
}
