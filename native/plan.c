/* Bytes to gi_plan. core/plan_format.py writes what this reads. */
#include "plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "gl_constants.h"
#include "plan_cursor.h"

enum { NEWEST_VERSION = 3, HEADER_SIZE = 20, REQUIRED = 1 };

/* No record of a kind is shorter than this, so a false count cannot ask for much memory. */
enum { PROGRAM_SIZE = 24, BUFFER_SIZE = 16, TEXTURE_SIZE = 12, SLOT_SIZE = 72, STEP_SIZE = 40, NAMED_SIZE = 24 };

static void read_slot(cursor *in, gi_slot *slot) {
    slot->name = kept_text(in);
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
    if (in->version > 1) slot->plane = at_most(in, 2);
}

static void read_uniforms(cursor *in, gi_uniform *uniforms, uint32_t count) {
    for (gi_uniform *uniform = uniforms; count--; uniform++) {
        uniform->value = (int32_t)u32(in);
        uniform->origin = at_most(in, GI_FIRST_GROUP);
        uniform->index = u32(in);
    }
}

static void read_range(cursor *in, gi_range *range) {
    range->is_slot = at_most(in, 1);
    range->index = u32(in);
    range->offset = byte_count(in);
    range->size = byte_count(in);
}

static void read_step(cursor *in, gi_step *step) {
    step->label = text(in);
    step->kind = at_most(in, GI_REPEAT);
    step->barrier = at_most(in, 1);
    step->program = u32(in);
    step->range_count = at_most(in, GI_MAX_RANGES);
    step->ranges = array(in, &step->range_count, sizeof *step->ranges);
    for (uint32_t i = 0; i < step->range_count; i++) read_range(in, &step->ranges[i]);
    step->texture_count = at_most(in, GI_MAX_TEXTURES);
    for (uint32_t i = 0; i < step->texture_count; i++) {
        step->textures[i].is_slot = at_most(in, 1);
        step->textures[i].index = u32(in);
        step->textures[i].access = at_most(in, GI_TARGET);
    }
    step->argument_count = at_most(in, GI_MAX_ARGUMENTS);
    read_uniforms(in, step->arguments, step->argument_count);
    step->uniform_count = at_most(in, GI_MAX_UNIFORMS);
    step->uniforms = array(in, &step->uniform_count, sizeof *step->uniforms);
    read_uniforms(in, step->uniforms, step->uniform_count);
    if (in->version == 1) return;
    step->written = u32(in);
    if (at_most(in, 1)) read_range(in, &step->indirect);
}

/* Each of these reads a table whose count is in the plan already. */

static void read_programs(cursor *in, gi_plan *plan) {
    plan->programs = array(in, &plan->program_count, sizeof *plan->programs);
    for (uint32_t i = 0; i < plan->program_count; i++) {
        plan->programs[i].source = text(in);
        plan->programs[i].vertex = text(in);
    }
}

static void read_buffers(cursor *in, gi_plan *plan) {
    plan->buffers = array(in, &plan->buffer_count, sizeof *plan->buffers);
    for (uint32_t i = 0; i < plan->buffer_count; i++) {
        gi_buffer *buffer = &plan->buffers[i];
        buffer->size = byte_count(in);
        buffer->data = blob(in, &buffer->data_size);
        buffer->name = in->version > 1 ? kept_text(in) : "";
        buffer->is_state = in->version > 1 && at_most(in, 1);
        if (buffer->data_size > buffer->size) fault(in, "a buffer is smaller than its data");
        if (buffer->is_state) buffer->data = copy_of(in, buffer->data, (size_t)buffer->data_size);
    }
}

static void read_status_words(cursor *in, gi_plan *plan) {
    for (uint32_t left = u32(in); left && !in->fault; left--) {
        uint32_t index = u32(in);
        const char *messages = kept_text(in);
        int is_word = index < plan->buffer_count && plan->buffers[index].size == 4 && !plan->buffers[index].is_state;
        if (is_word) plan->buffers[index].messages = messages;
        else fault(in, "a status word is no buffer of four bytes");
    }
}

static void read_textures(cursor *in, gi_plan *plan) {
    plan->textures = array(in, &plan->texture_count, sizeof *plan->textures);
    for (uint32_t i = 0; i < plan->texture_count; i++) {
        gi_texture *texture = &plan->textures[i];
        texture->format = u32(in);
        texture->width = at_most(in, UINT16_MAX + 1);
        texture->height = at_most(in, UINT16_MAX + 1);
        uint32_t layers = in->version > 2 ? at_most(in, UINT16_MAX + 1) : 0;
        texture->target = layers ? GL_TEXTURE_2D_ARRAY : GL_TEXTURE_2D;
        texture->layers = layers ? layers : 1;
    }
}

static void read_notes(cursor *in, gi_plan *plan) {
    plan->notes = array(in, &plan->note_count, sizeof *plan->notes);
    for (uint32_t i = 0; i < plan->note_count; i++) {
        plan->notes[i].key = kept_text(in);
        plan->notes[i].value = kept_text(in);
    }
}

static void read_slots(cursor *in, gi_plan *plan) {
    plan->slots = array(in, &plan->slot_count, sizeof *plan->slots);
    for (uint32_t i = 0; i < plan->slot_count; i++) read_slot(in, &plan->slots[i]);
}

static void read_parameters(cursor *in, gi_plan *plan) {
    plan->parameters = array(in, &plan->parameter_count, sizeof *plan->parameters);
    for (uint32_t i = 0; i < plan->parameter_count; i++) plan->parameters[i] = (int32_t)u32(in);
}

static void read_named_parameters(cursor *in, gi_plan *plan) {
    plan->named_parameters = array(in, &plan->named_parameter_count, sizeof *plan->named_parameters);
    for (uint32_t i = 0; i < plan->named_parameter_count; i++) {
        gi_named_parameter *parameter = &plan->named_parameters[i];
        parameter->name = kept_text(in);
        parameter->first = u32(in);
        parameter->count = u32(in);
        parameter->is_int = at_most(in, 1);
    }
}

static void read_steps(cursor *in, gi_plan *plan) {
    plan->steps = array(in, &plan->step_count, sizeof *plan->steps);
    for (uint32_t i = 0; i < plan->step_count; i++) read_step(in, &plan->steps[i]);
}

/* Format 1 has one signature: the counts, and then the tables. */
static void read_version_1(cursor *in, gi_plan *plan) {
    plan->program_count = count_of(in, PROGRAM_SIZE);
    plan->buffer_count = count_of(in, BUFFER_SIZE);
    plan->texture_count = count_of(in, TEXTURE_SIZE);
    plan->slot_count = count_of(in, SLOT_SIZE);
    plan->parameter_count = count_of(in, sizeof(int32_t));
    plan->step_count = count_of(in, STEP_SIZE);
    plan->loop_budget = u32(in);
    plan->name = "";
    read_programs(in, plan), read_buffers(in, plan), read_textures(in, plan);
    read_slots(in, plan), read_parameters(in, plan), read_steps(in, plan);
    if (in->left) fault(in, "there are bytes after the last step");
}

/* These two return whether they know the tag. */

static int read_shared_section(cursor *in, const void *tag, gi_plan *plan) {
    if (!memcmp(tag, "PROG", 4)) plan->program_count = count_of(in, PROGRAM_SIZE), read_programs(in, plan);
    else if (!memcmp(tag, "BUFF", 4)) plan->buffer_count = count_of(in, BUFFER_SIZE), read_buffers(in, plan);
    else if (!memcmp(tag, "STAT", 4)) read_status_words(in, plan);
    else if (!memcmp(tag, "TEXT", 4)) plan->texture_count = count_of(in, TEXTURE_SIZE), read_textures(in, plan);
    else if (!memcmp(tag, "META", 4)) plan->note_count = count_of(in, NAMED_SIZE), read_notes(in, plan);
    else if (!memcmp(tag, "LOOP", 4)) plan->loop_budget = u32(in);
    else return gi_read_shared_bulk(in, tag, plan);
    return 1;
}

static int read_signature_section(cursor *in, const void *tag, gi_plan *plan) {
    if (!memcmp(tag, "SLOT", 4)) plan->slot_count = count_of(in, SLOT_SIZE), read_slots(in, plan);
    else if (!memcmp(tag, "PARM", 4)) plan->parameter_count = count_of(in, sizeof(int32_t)), read_parameters(in, plan);
    else if (!memcmp(tag, "NAME", 4))
        plan->named_parameter_count = count_of(in, NAMED_SIZE), read_named_parameters(in, plan);
    else if (!memcmp(tag, "STEP", 4)) plan->step_count = count_of(in, STEP_SIZE), read_steps(in, plan);
    else return gi_read_sizes(in, tag, plan);
    return 1;
}

/* From format 2 on it is a list of sections. The shared ones come first, and then each SIGN begins a signature.
 * A WHEN holds all the sections of another version, which replace those after it if it suits the context. */
static void read_sections(cursor *in, gi_plan *first, const gi_context *context) {
    gi_plan shared = *first, *signature = NULL;
    while (in->left) {
        const unsigned char *tag = take(in, 4);
        uint32_t flags = u32(in);
        uint64_t size;
        const unsigned char *contents = blob(in, &size);
        if (in->fault) return;
        const unsigned char *after = in->at;
        size_t left = in->left;
        in->at = contents, in->left = (size_t)size;
        if (!signature && !memcmp(tag, "WHEN", 4)) {
            if (gi_version_suits(in, context)) {
                context = NULL;
                continue;
            }
            in->left = 0, shared.sections = contents;
        } else if (!memcmp(tag, "SIGN", 4)) {
            signature = signature ? (signature->next = allocate(in, sizeof *signature)) : first;
            if (signature) *signature = shared, signature->name = kept_text(in);
        } else if (!(signature ? read_signature_section(in, tag, signature) : read_shared_section(in, tag, &shared))) {
            if (flags & REQUIRED) fault(in, "it needs a section that only a later release of glinfer knows");
            in->left = 0;
        }
        if (in->left) fault(in, "a section is longer than its contents");
        if (!in->fault) in->at = after, in->left = left;
    }
    if (!signature) fault(in, "it has no signature");
}

static gi_status read_header(cursor *in, gi_error *error) {
    if (in->left < 4 || memcmp(in->at, "GLPL", 4))
        return gi_fail(error, GI_BAD_PLAN, "expected a plan, which begins with \"GLPL\", but got something else");
    if (in->left < HEADER_SIZE)
        return gi_fail(error, GI_BAD_PLAN, "expected a plan's header of %d bytes, but got %zu", HEADER_SIZE, in->left);
    take(in, 4);
    in->version = u32(in);
    uint64_t size = u64(in);
    uint32_t crc = u32(in);
    if (in->version < 1 || in->version > NEWEST_VERSION)
        return gi_fail(error, GI_BAD_PLAN, "expected a plan of format 1 to %d, but got format %" PRIu32, NEWEST_VERSION,
                       in->version);
    if (size != in->left)
        return gi_fail(error, GI_BAD_PLAN, "expected %" PRIu64 " bytes after the plan's header, but got %zu", size,
                       in->left);
    if (crc != gi_checksum(in->at, in->left))
        return gi_fail(error, GI_BAD_PLAN, "the plan is damaged: its checksum is wrong");
    return GI_OK;
}

static gi_status read_plan(cursor in, const gi_context *context, gi_plan **made, gi_error *error) {
    const cursor start = in;
    gi_plan *first = allocate(&in, sizeof *first);
    if (!first) return gi_no_memory(error);
    first->version = in.version;
    if (in.version == 1) read_version_1(&in, first);
    else read_sections(&in, first, context);
    if (first->sections) first->sections = start.at, first->sections_size = start.left;

    gi_status status = in.fault ? gi_fail(error, GI_BAD_PLAN, "the plan cannot be read: %s", in.fault) : GI_OK;
    for (gi_plan *plan = first; plan && !status; plan = plan->next)
        status = plan->picture_count ? gi_plan_begin_sizes(plan, error) : gi_plan_check(plan, error);
    first->allocations = in.allocations;
    if (status) gi_plan_free(first);
    else *made = first;
    return status;
}

gi_status gi_plan_parse(const void *bytes, size_t size, gi_plan **made, gi_error *error) {
    cursor in = {.at = bytes, .left = size};
    GI_TRY(read_header(&in, error));
    return read_plan(in, NULL, made, error);
}

gi_status gi_plan_choose(gi_plan **plan, const gi_context *context, gi_error *error) {
    gi_plan *portable = *plan;
    if (!portable->sections) return GI_OK;
    const cursor in = {.at = portable->sections, .left = portable->sections_size, .version = portable->version};
    GI_TRY(read_plan(in, context, plan, error));
    gi_plan_free(portable);
    return GI_OK;
}

void gi_plan_free(gi_plan *plan) {
    if (plan) free_all(plan->allocations);
}
