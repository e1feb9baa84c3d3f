/* Bytes to gi_plan. core/plan_format.py writes what this reads. */
#include "plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "gl_constants.h"

enum { VERSION = 1, HEADER_SIZE = 20 };

/* After the first fault every read gives zero, so the caller checks once, at the end. */
typedef struct {
    const unsigned char *at;
    size_t left;
    const char *fault;
} cursor;

static void fault(cursor *in, const char *what) {
    if (!in->fault) in->fault = what;
    in->left = 0;
}

static const unsigned char *take(cursor *in, uint64_t size) {
    if (size > in->left) return fault(in, "a field runs past the end"), NULL;
    in->at += size, in->left -= size;
    return in->at - size;
}

static uint32_t u32(cursor *in) {
    const unsigned char *b = take(in, 4);
    return b ? b[0] | (uint32_t)b[1] << 8 | (uint32_t)b[2] << 16 | (uint32_t)b[3] << 24 : 0;
}

static uint64_t u64(cursor *in) {
    uint64_t low = u32(in);
    return low | (uint64_t)u32(in) << 32;
}

static uint32_t at_most(cursor *in, uint64_t limit) {
    uint32_t value = u32(in);
    return value <= limit ? value : (fault(in, "a count or kind is out of range"), 0);
}

static uint64_t byte_count(cursor *in) {
    uint64_t value = u64(in);
    return value <= INTPTR_MAX / 4 ? value : (fault(in, "a size is too large"), 0);
}

static const void *blob(cursor *in, uint64_t *size) {
    *size = byte_count(in);
    return take(in, gi_whole_words(*size));
}

static const char *text(cursor *in) {
    uint64_t size;
    const char *start = blob(in, &size);
    return start && size && !start[size - 1] ? start : (fault(in, "a text has no end"), "");
}

static void *array(cursor *in, uint32_t *count, size_t item_size) {
    void *items = calloc(*count ? *count : 1, item_size);
    if (!items) fault(in, "there is no memory for it"), *count = 0;
    return items;
}

static void read_slot(cursor *in, gi_slot *slot) {
    slot->name = text(in);
    slot->kind = at_most(in, GI_SLOT_FRAMEBUFFER);
    slot->is_output = at_most(in, 1);
    slot->size = byte_count(in);
    slot->texture.target = u32(in);
    slot->texture.format = u32(in);
    slot->texture.width = at_most(in, UINT16_MAX + 1);
    slot->texture.height = at_most(in, UINT16_MAX + 1);
    slot->texture.layers = at_most(in, UINT16_MAX + 1);
    slot->transform = (int32_t)u32(in);
    slot->object_type = u32(in);
    slot->data_type = u32(in);
    slot->layout = u32(in);
    uint32_t scale = u32(in);
    memcpy(&slot->scale, &scale, sizeof scale);
    slot->zero_point = (int32_t)u32(in);
    slot->rank = at_most(in, GI_MAX_RANK);
    for (uint32_t axis = 0; axis < slot->rank; axis++) slot->shape[axis] = at_most(in, INT32_MAX);
}

static void read_words(cursor *in, gi_word *words, uint32_t count) {
    for (gi_word *word = words; count--; word++) {
        word->value = (int32_t)u32(in);
        word->origin = at_most(in, GI_SHIFT);
        word->index = u32(in);
    }
}

static void read_step(cursor *in, gi_step *step) {
    step->label = text(in);
    step->kind = at_most(in, GI_DRAW);
    step->barrier = at_most(in, 1);
    step->program = u32(in);
    step->range_count = at_most(in, GI_MAX_RANGES);
    step->ranges = array(in, &step->range_count, sizeof *step->ranges);
    for (uint32_t i = 0; i < step->range_count; i++) {
        step->ranges[i].is_slot = at_most(in, 1);
        step->ranges[i].index = u32(in);
        step->ranges[i].offset = byte_count(in);
        step->ranges[i].size = byte_count(in);
    }
    step->texture_count = at_most(in, GI_MAX_TEXTURES);
    for (uint32_t i = 0; i < step->texture_count; i++) {
        step->textures[i].is_slot = at_most(in, 1);
        step->textures[i].index = u32(in);
        step->textures[i].access = at_most(in, GI_TARGET);
    }
    step->argument_count = at_most(in, GI_MAX_ARGUMENTS);
    read_words(in, step->arguments, step->argument_count);
    step->uniform_count = at_most(in, GI_MAX_UNIFORMS);
    step->uniforms = array(in, &step->uniform_count, sizeof *step->uniforms);
    read_words(in, step->uniforms, step->uniform_count);
}

static void read_body(cursor *in, gi_plan *plan) {
    /* No record is shorter than this, so a false count cannot ask for much memory. */
    plan->program_count = at_most(in, in->left / 24);
    plan->buffer_count = at_most(in, in->left / 16);
    plan->texture_count = at_most(in, in->left / 12);
    plan->slot_count = at_most(in, in->left / 72);
    plan->parameter_count = at_most(in, in->left / 4);
    plan->step_count = at_most(in, in->left / 40);
    plan->loop_budget = u32(in);
    plan->programs = array(in, &plan->program_count, sizeof *plan->programs);
    plan->buffers = array(in, &plan->buffer_count, sizeof *plan->buffers);
    plan->textures = array(in, &plan->texture_count, sizeof *plan->textures);
    plan->slots = array(in, &plan->slot_count, sizeof *plan->slots);
    plan->parameters = array(in, &plan->parameter_count, sizeof *plan->parameters);
    plan->steps = array(in, &plan->step_count, sizeof *plan->steps);

    for (uint32_t i = 0; i < plan->program_count; i++) {
        plan->programs[i].source = text(in);
        plan->programs[i].vertex = text(in);
    }
    for (uint32_t i = 0; i < plan->buffer_count; i++) {
        gi_buffer *buffer = &plan->buffers[i];
        buffer->size = byte_count(in);
        buffer->data = blob(in, &buffer->data_size);
        if (buffer->data_size > buffer->size) fault(in, "a buffer is smaller than its data");
    }
    for (uint32_t i = 0; i < plan->texture_count; i++) {
        gi_texture *texture = &plan->textures[i];
        texture->target = GL_TEXTURE_2D;
        texture->format = u32(in);
        texture->width = at_most(in, UINT16_MAX + 1);
        texture->height = at_most(in, UINT16_MAX + 1);
        texture->layers = 1;
    }
    for (uint32_t i = 0; i < plan->slot_count; i++) read_slot(in, &plan->slots[i]);
    for (uint32_t i = 0; i < plan->parameter_count; i++) plan->parameters[i] = (int32_t)u32(in);
    for (uint32_t i = 0; i < plan->step_count; i++) read_step(in, &plan->steps[i]);
    if (in->left) fault(in, "there are bytes after the last step");
}

/* zlib's CRC-32. */
static uint32_t checksum(const unsigned char *bytes, size_t size) {
    uint32_t table[256], crc = 0xFFFFFFFFu;
    for (uint32_t i = 0; i < 256; i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++) table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xEDB88320u : 0);
    }
    while (size--) crc = crc >> 8 ^ table[(crc ^ *bytes++) & 0xFF];
    return ~crc;
}

static gi_status read_header(cursor *in, gi_error *error) {
    if (in->left < HEADER_SIZE || memcmp(take(in, 4), "GLPL", 4))
        return gi_fail(error, GI_BAD_PLAN, "expected a plan, which begins with \"GLPL\", but got something else");
    uint32_t version = u32(in);
    uint64_t size = u64(in);
    uint32_t crc = u32(in);
    if (version != VERSION)
        return gi_fail(error, GI_BAD_PLAN, "expected a plan of format %d, but got format %" PRIu32, VERSION, version);
    if (size != in->left)
        return gi_fail(error, GI_BAD_PLAN, "expected %" PRIu64 " bytes after the plan's header, but got %zu", size,
                       in->left);
    if (crc != checksum(in->at, in->left))
        return gi_fail(error, GI_BAD_PLAN, "the plan is damaged: its checksum is wrong");
    return GI_OK;
}

gi_status gi_plan_parse(const void *bytes, size_t size, gi_plan **made, gi_error *error) {
    cursor in = {bytes, size, NULL};
    GI_TRY(read_header(&in, error));
    gi_plan *plan = calloc(1, sizeof *plan);
    if (!plan) return gi_no_memory(error);
    read_body(&in, plan);
    gi_status status =
        in.fault ? gi_fail(error, GI_BAD_PLAN, "the plan cannot be read: %s", in.fault) : gi_plan_check(plan, error);
    if (status) gi_plan_free(plan);
    else *made = plan;
    return status;
}

void gi_plan_free(gi_plan *plan) {
    if (!plan) return;
    for (uint32_t i = 0; i < plan->step_count; i++) free(plan->steps[i].ranges), free(plan->steps[i].uniforms);
    free(plan->programs), free(plan->buffers), free(plan->textures);
    free(plan->slots), free(plan->parameters), free(plan->steps);
    free(plan);
}
