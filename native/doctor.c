/* Runs some of the compiler's kernels against known results, and reports on the driver. */
#include "doctor.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "context.h"
#include "error.h"
#include "plan.h"

#include "doctor_checks.def"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Running a check. generate.py has the same two formulas for the inputs and the sums. */

static uint32_t scrambled(uint32_t number) {
    number = (number + 1) * 2654435761u;
    number = (number ^ number >> 15) * 2246822519u;
    return number ^ number >> 13;
}

/* Floats lie between -1 and 1, and have more bits than float16 holds. Integers take any value. */
static void fill_input(const gi_slot *slot, uint32_t position, uint32_t *words) {
    for (uint32_t i = 0; i < slot->size / 4; i++) {
        words[i] = scrambled(position << 24 | i);
        float real = (float)(words[i] >> 8) / (1 << 23) - 1;
        if (slot->data_type == GLINFER_FLOAT32) memcpy(&words[i], &real, sizeof real);
    }
}

/* The weights are whole numbers, so that the sums of integers are exact. */
static void add_output(const gi_slot *slot, uint32_t position, const uint32_t *words, double *sums) {
    for (uint32_t i = 0; i < slot->size / 4; i++) {
        uint32_t random = scrambled(position << 24 | i);
        double weight = (256.0 + (random & 255)) * (random & 256 ? -1 : 1);
        float real;
        memcpy(&real, &words[i], sizeof real);
        sums[i % GI_CHECK_SUMS] += weight * (slot->data_type == GLINFER_FLOAT32 ? (double)real : (int32_t)words[i]);
    }
}

static gi_status run_once(gi_runner *runner, const gi_plan *plan, uint32_t *memory, double *sums, gi_error *error) {
    uint32_t *words = memory;
    for (uint32_t i = 0; i < plan->slot_count; words += plan->slots[i++].size / 4) {
        const gi_object object = {.kind = GI_HOST, .size = plan->slots[i].size, .host = words};
        if (!plan->slots[i].is_output) fill_input(&plan->slots[i], i, words);
        GI_TRY(gi_runner_bind(runner, i, &object, error));
    }
    GI_TRY(gi_runner_run(runner, error));
    words = memory;
    for (uint32_t i = 0; i < plan->slot_count; words += plan->slots[i++].size / 4)
        if (plan->slots[i].is_output) add_output(&plan->slots[i], i, words, sums);
    return GI_OK;
}

/* It uses no cache, since the driver's compiler is under test too. */
static gi_status compute_sums(gi_context *context, const gi_check *check, double *sums, gi_error *error) {
    const gi_runner_options options = {.programs = NULL};
    gi_plan *plan;
    gi_runner *runner = NULL;
    size_t size = 0;
    GI_TRY(gi_plan_parse(check->plan, check->plan_size, &plan, error));
    for (uint32_t i = 0; i < plan->slot_count; i++) size += (size_t)plan->slots[i].size;
    uint32_t *memory = calloc(size, 1);
    gi_status status = memory ? gi_runner_new(context, plan, &options, &runner, error) : gi_no_memory(error);
    if (!status) status = run_once(runner, plan, memory, sums, error);
    gi_runner_free(runner);
    free(memory);
    gi_plan_free(plan);
    return status;
}

static double magnitude(double value) { return value < 0 ? -value : value; }

/* NaN if any sum is. */
static double relative_error(const double *sums, const double *expected) {
    double worst = 0, largest = 0;
    for (int i = 0; i < GI_CHECK_SUMS; i++) {
        double difference = magnitude(sums[i] - expected[i]);
        if (difference != difference) return difference;
        if (difference > worst) worst = difference;
        if (magnitude(expected[i]) > largest) largest = magnitude(expected[i]);
    }
    return worst / largest;
}

/* The report */

typedef struct {
    char *end;
    size_t room;
} report;

/* What does not fit is left out. */
GI_FORMAT(2) static void say(report *out, const char *format, ...) {
    if (!out->room) return;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(out->end, out->room, format, arguments);
    va_end(arguments);
    size_t written = length < 0 ? 0 : (size_t)length < out->room ? (size_t)length : out->room - 1;
    out->end += written, out->room -= written;
}

typedef struct {
    const char *name;
    uint32_t value;
} named;

static void describe_strings(const gi_context *context, report *out) {
    static const named strings[] = {
        {"vendor", 0x1F00}, {"renderer", GL_RENDERER}, {"version", GL_VERSION}, {"shading language", 0x8B8C}};
    for (size_t i = 0; i < COUNT(strings); i++) {
        const char *text = context->gl.GetString(strings[i].value);
        say(out, "  %-28s %.300s\n", strings[i].name, text ? text : "unknown");
    }
    say(out, "  %-28s %s\n", "software renderer", context->gl.is_software ? "yes" : "no");
}

static void describe_faults(const gi_context *context, report *out) {
    unsigned faults = context->gl.faults;
    say(out, "  %-28s%s", "known faults", faults ? "" : " none");
    for (unsigned bit = 1; gi_fault_name(bit); bit <<= 1)
        if (faults & bit) say(out, " %s", gi_fault_name(bit));
    say(out, "\n");
}

static void describe_limits(const gi_context *context, report *out) {
    static const named limits[] = {
        {"invocations in a work group", 0x90EB},
        {"shared memory", 0x8262},
        {"storage blocks", 0x90DB},
        {"storage block size", GL_MAX_SHADER_STORAGE_BLOCK_SIZE},
        {"storage block alignment", GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT},
        {"texture size", 0x0D33},
        {"program binary formats", 0x87FE},
    };
    const GLint *groups = context->gl.max_groups;
    for (size_t i = 0; i < COUNT(limits); i++)
        say(out, "  %-28s %" PRId64 "\n", limits[i].name, gi_query_integer(context, limits[i].value, -1));
    say(out, "  %-28s %d x %d x %d\n", "work groups", groups[0], groups[1], groups[2]);
}

/* A driver has hundreds. These are parts of the names of those that bear on inference. */
static void describe_extensions(const gi_context *context, report *out) {
    static const char *const topics[] = {
        "_buffer_storage",       "_clip_control",
        "_color_buffer_float",   "_color_buffer_half_float",
        "_draw_buffers_indexed", "_EGL_image_external",
        "_float_blend",          "_float_linear",
        "_gpu_shader5",          "_parallel_shader_compile",
        "_robustness",           "_shader_subgroup",
        "_timer_query",          "_YUV_target",
    };
    for (GLint i = 0, count = gi_integer(&context->gl, GL_NUM_EXTENSIONS); i < count; i++) {
        const char *name = context->gl.GetStringi(GL_EXTENSIONS, (GLuint)i);
        size_t topic = 0;
        while (name && topic < COUNT(topics) && !strstr(name, topics[topic])) topic++;
        if (name && topic < COUNT(topics)) say(out, "  %.80s\n", name);
    }
}

static int passes(gi_context *context, const gi_check *check, report *out) {
    double sums[GI_CHECK_SUMS] = {0};
    gi_error error;
    uint64_t start = gi_nanoseconds();
    if (compute_sums(context, check, sums, &error)) {
        say(out, "  %-28s FAILED  %.500s\n", check->name, error.message);
        return 0;
    }
    double found = relative_error(sums, check->sums);
    int is_right = found <= check->tolerance;
    say(out, "  %-28s %-6s  error %.1e, at most %.0e  %5" PRIu64 " ms\n", check->name, is_right ? "ok" : "FAILED",
        found, check->tolerance, (gi_nanoseconds() - start) / 1000000);
    return is_right;
}

gi_status gi_doctor(gi_context *context, char *text, size_t room, int *failures, gi_error *error) {
    report out = {text, room};
    gi_previous previous;
    GI_TRY(gi_context_enter(context, &previous, error));
    say(&out, "glinfer %s\n\nDriver\n", CHECKS_VERSION);
    describe_strings(context, &out);
    describe_faults(context, &out);
    say(&out, "\nLimits\n");
    describe_limits(context, &out);
    say(&out, "\nExtensions\n");
    describe_extensions(context, &out);
    say(&out, "\nChecks\n");
    *failures = 0;
    for (size_t i = 0; i < COUNT(CHECKS); i++) *failures += !passes(context, &CHECKS[i], &out);
    if (*failures) say(&out, "\n%d of %d checks FAILED\n", *failures, (int)COUNT(CHECKS));
    else say(&out, "\nAll %d checks passed\n", (int)COUNT(CHECKS));
    gi_context_leave(context, &previous);
    return GI_OK;
}
