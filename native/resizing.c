/* Keeps a loaded plan fitted to the sizes of the pictures that are bound to it. */
#include <inttypes.h>

#include "error.h"
#include "plan.h"
#include "runner.h"

/* The copies that stand in for host memory are made again by the next run that needs them. */
static void drop_host_copies(gi_runner *runner, uint32_t slot) {
    gi_binding *binding = &runner->bindings[slot];
    uint64_t size = runner->plan->slots[slot].size;
    runner->traffic.held -= (binding->private_buffer ? gi_whole_words(size) : 0) + (binding->staging ? size : 0);
    runner->gl->DeleteBuffers(1, &binding->private_buffer);
    runner->gl->DeleteBuffers(1, &binding->staging);
    binding->private_buffer = binding->staging = 0;
    binding->mapped = NULL;
}

static gi_status resize(gi_runner *runner, gi_plan *plan, gi_error *error) {
    for (gi_picture *picture = plan->pictures; picture < plan->pictures + plan->picture_count; picture++) {
        const gi_texture *found = &runner->bindings[picture->slot].texture;
        uint32_t width = picture->width = found->width, height = picture->height = found->height;
        if (width < picture->least || height < picture->least || width > picture->most || height > picture->most)
            return gi_fail(error, GI_BAD_ARGUMENT,
                           "%s needs sides from %" PRIu32 " to %" PRIu32 " pixels, but got %" PRIu32 " x %" PRIu32,
                           plan->slots[picture->slot].name, picture->least, picture->most, width, height);
    }
    for (uint32_t i = 0; i < plan->slot_count; i++)
        if (plan->slots[i].is_resized) drop_host_copies(runner, i);
    GI_TRY(gi_plan_resize(plan, error));
    GI_TRY(gi_check_steps(runner, error));
    for (const gi_sized_field *field = plan->sized_fields; field < plan->sized_fields + plan->sized_field_count; field++)
        if (field->kind == GI_BUFFER_SIZE)
            GI_TRY(gi_buffer_resize(runner->context, runner->buffers[field->record], plan->buffers[field->record].size, error));
    return GI_OK;
}

gi_status gi_follow_pictures(gi_runner *runner, gi_error *error) {
    gi_plan *plan = (gi_plan *)runner->plan; /* one with pictures has a single signature, and so a single runner */
    int is_fitted = 1;
    for (const gi_picture *picture = plan->pictures; picture < plan->pictures + plan->picture_count; picture++) {
        const gi_texture *found = &runner->bindings[picture->slot].texture;
        if (!found->width) return GI_OK;
        is_fitted &= found->width == picture->width && found->height == picture->height;
    }
    gi_status status = is_fitted ? GI_OK : resize(runner, plan, error);
    if (status) plan->pictures->width = 0;
    return status;
}
