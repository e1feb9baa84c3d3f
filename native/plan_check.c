/* Every index and range of a plan is checked here, once, so that running it needs no checks. */
#include <inttypes.h>

#include "error.h"
#include "gl_constants.h"
#include "plan.h"
#include "texels.h"

enum { ALIGNMENT = 256 };

static int range_fits(const gi_plan *plan, const gi_step *step, const gi_range *range) {
    if (range->index >= (range->is_slot ? plan->slot_count : plan->buffer_count)) return 0;
    if (range->is_slot && plan->slots[range->index].kind != GI_SLOT_MEMORY) return 0;
    uint64_t room = range->is_slot ? gi_whole_words(plan->slots[range->index].size) : plan->buffers[range->index].size;
    uint64_t alignment = step->kind == GI_DISPATCH ? ALIGNMENT : 4;
    return range->size && range->offset % alignment == 0 && range->offset + range->size <= room;
}

static int texture_fits(const gi_plan *plan, const gi_step *step, uint32_t position) {
    const gi_texture_use *use = &step->textures[position];
    int is_target = step->kind != GI_DISPATCH && position == step->texture_count - 1;
    if (use->index >= (use->is_slot ? plan->slot_count : plan->texture_count)) return 0;
    if (is_target != (use->access == GI_TARGET) || (use->access == GI_IMAGE && step->kind != GI_DISPATCH)) return 0;
    if (!use->is_slot) return !is_target || plan->textures[use->index].target == GL_TEXTURE_2D;
    const gi_slot *slot = &plan->slots[use->index];
    if (use->access >= GI_IMAGE && !slot->is_output) return 0;
    if (is_target && step->kind == GI_DRAW)
        return slot->kind == GI_SLOT_FRAMEBUFFER ||
               (slot->kind == GI_SLOT_TEXTURE && slot->texture.target == GL_TEXTURE_2D);
    return slot->kind == GI_SLOT_TEXTURE;
}

static int uniforms_fit(const gi_plan *plan, const gi_step *step, const gi_uniform *uniforms, uint32_t count) {
    for (const gi_uniform *uniform = uniforms; count--; uniform++) {
        if (uniform->origin == GI_PARAMETER && uniform->index >= plan->parameter_count) return 0;
        if (uniform->origin == GI_SHIFT && uniform->index >= step->range_count) return 0;
        if (uniform->origin == GI_COUNTER && uniform->index >= GI_MAX_COUNTERS) return 0;
    }
    return 1;
}

static int has_program(const gi_plan *plan, const gi_step *step) {
    return step->program < plan->program_count && !*plan->programs[step->program].vertex == (step->kind == GI_DISPATCH);
}

static int has_right_parts(const gi_plan *plan, const gi_step *step) {
    switch (step->kind) {
    case GI_DISPATCH: return has_program(plan, step) && step->argument_count >= 3 && step->argument_count <= 4;
    case GI_COPY: return step->range_count == 2 && !step->texture_count && step->ranges[0].size == step->ranges[1].size;
    case GI_UPLOAD: return step->range_count == 1 && step->texture_count == 1 && step->argument_count == 2;
    case GI_REPEAT: return !step->range_count && !step->texture_count && step->argument_count == 3;
    default: return has_program(plan, step) && !step->range_count && step->texture_count && step->argument_count == 5;
    }
}

static int are_literal(const gi_uniform *uniforms, uint32_t count) {
    while (count--)
        if (uniforms[count].origin != GI_LITERAL || uniforms[count].value < 0) return 0;
    return 1;
}

static int copy_fits(const gi_plan *plan, const gi_range *from, const gi_range *to) {
    if (to->is_slot && !plan->slots[to->index].is_output) return 0;
    if (from->is_slot != to->is_slot || from->index != to->index) return 1;
    return from->offset + from->size <= to->offset || to->offset + to->size <= from->offset;
}

/* GL reads as many bytes as the texture and the pixel type imply, whatever the range says. */
static int upload_fits(const gi_plan *plan, const gi_step *step) {
    const gi_texture_use *use = step->textures;
    const gi_texture *texture = use->is_slot ? &plan->slots[use->index].texture : &plan->textures[use->index];
    gi_texel texel = gi_texel_of(texture->format);
    uint64_t bytes = gi_texel_count(texture) * texel.bytes;
    return bytes && bytes <= step->ranges->size && are_literal(step->arguments, 2) &&
           (uint32_t)step->arguments[0].value == texel.pixel_format &&
           (uint32_t)step->arguments[1].value == texel.pixel_type;
}

static int indirect_fits(const gi_plan *plan, const gi_step *step) {
    const gi_range *range = &step->indirect;
    return step->kind == GI_DISPATCH && !range->is_slot && range->index < plan->buffer_count &&
           range->offset % 4 == 0 && range->size == 3 * sizeof(uint32_t) &&
           range->offset + range->size <= plan->buffers[range->index].size;
}

static const char *step_fault(const gi_plan *plan, const gi_step *step) {
    if (!has_right_parts(plan, step)) return "lacks a part that its kind needs";
    for (uint32_t i = 0; i < step->range_count; i++)
        if (!range_fits(plan, step, &step->ranges[i])) return "has a range outside its buffer";
    for (uint32_t i = 0; i < step->texture_count; i++)
        if (!texture_fits(plan, step, i)) return "has a texture that it cannot use";
    if (!uniforms_fit(plan, step, step->arguments, step->argument_count) ||
        !uniforms_fit(plan, step, step->uniforms, step->uniform_count))
        return "names a parameter or block that does not exist";
    if (step->kind == GI_DISPATCH && !are_literal(step->arguments, step->argument_count))
        return "has no fixed number of work groups";
    if (gi_is_split(step) && (!step->arguments[0].value || !step->arguments[3].value || step->indirect.size)) return "cannot be split into parts";
    if (step->kind == GI_REPEAT && !(are_literal(step->arguments, 3) && gi_repeated(step)))
        return "has no fixed number of iterations, or no steps to repeat";
    if (step->indirect.size && !indirect_fits(plan, step)) return "takes its work groups from outside a buffer";
    if (step->kind == GI_COPY && !copy_fits(plan, &step->ranges[0], &step->ranges[1]))
        return "copies over an input or over its own source";
    if (step->kind == GI_UPLOAD && !upload_fits(plan, step)) return "has pixels that do not fit its texture";
    return NULL;
}

/* Whether each loop among these steps ends where they do, or before. */
static int loops_fit(const gi_step *steps, uint64_t count, int depth) {
    for (const gi_step *step = steps; step < steps + count; step += 1 + gi_repeated(step)) {
        if (step->kind != GI_REPEAT) continue;
        if (depth == GI_MAX_COUNTERS || gi_repeated(step) >= (uint64_t)(steps + count - step)) return 0;
        uint32_t length = (uint32_t)step->arguments[1].value;
        for (const gi_step *first = step + 1; first <= step + gi_repeated(step); first += length)
            if (!loops_fit(first, length, depth + 1)) return 0;
    }
    return 1;
}

static void raise_to(uint32_t *count, uint32_t least) {
    if (*count < least) *count = least;
}

static void note_reach(gi_plan *plan, const gi_step *step) {
    gi_reach *reach = &plan->reach;
    if (step->kind == GI_DISPATCH) raise_to(&reach->blocks, step->range_count);
    raise_to(&reach->texture_units, step->texture_count);
    reach->uploads |= step->kind == GI_UPLOAD;
    reach->dispatches_indirectly |= step->indirect.size > 0;
    reach->draws |= step->kind == GI_DRAW;
    for (uint32_t i = 0; i < step->texture_count; i++)
        if (step->textures[i].access == GI_IMAGE) raise_to(&reach->image_units, i + 1);
}

/* In a loop, a step samples again after the later ones. `loop_end` is the outermost's last step, or else `number`. */
static void note_texture_uses(gi_plan *plan, const gi_step *step, uint32_t number, uint32_t loop_end) {
    for (const gi_texture_use *use = step->textures; use < step->textures + step->texture_count; use++) {
        if (!use->is_slot) continue;
        gi_slot *slot = &plan->slots[use->index];
        if (use->access < GI_IMAGE) slot->last_sampling_step = loop_end;
        if (use->access == GI_IMAGE && !slot->first_storing_step) slot->first_storing_step = number;
    }
}

gi_status gi_plan_check(gi_plan *plan, gi_error *error) {
    for (uint32_t i = 0; i < plan->slot_count; i++) {
        const char *fault = gi_slot_fault(plan, &plan->slots[i]);
        if (fault) return gi_fail(error, GI_BAD_PLAN, "slot %" PRIu32 " of the plan %s", i, fault);
        /* Checking a texture binds it. */
        if (plan->slots[i].kind == GI_SLOT_TEXTURE) raise_to(&plan->reach.texture_units, 1);
    }
    for (uint32_t i = 0; i < plan->named_parameter_count; i++)
        if ((uint64_t)plan->named_parameters[i].first + plan->named_parameters[i].count > plan->parameter_count)
            return gi_fail(error, GI_BAD_PLAN, "the plan names a parameter that does not exist");
    for (uint32_t i = 0; i < plan->texture_count; i++)
        if (!gi_texel_count(&plan->textures[i]) || !gi_texel_of(plan->textures[i].format).channels)
            return gi_fail(error, GI_BAD_PLAN, "texture %" PRIu32 " of the plan is empty or of an unknown format", i);
    for (uint32_t i = 0, loop_end = 0; i < plan->step_count; i++) {
        const char *fault = step_fault(plan, &plan->steps[i]);
        if (fault) return gi_fail(error, GI_BAD_PLAN, "step %" PRIu32 " of the plan %s", i, fault);
        note_reach(plan, &plan->steps[i]);
        raise_to(&loop_end, i + 1 + (uint32_t)gi_repeated(&plan->steps[i]));
        note_texture_uses(plan, &plan->steps[i], i + 1, loop_end);
    }
    if (!loops_fit(plan->steps, plan->step_count, 0))
        return gi_fail(error, GI_BAD_PLAN, "the plan has a loop that runs past its end, or too deep a nest of them");
    return GI_OK;
}
