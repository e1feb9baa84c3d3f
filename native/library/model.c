/* The first and last stages of a model's life. loader.c does the slow work between the first two. */
#include "model.h"

#include <stdlib.h>

#include "../runner.h"
#include "for_python.h"

gi_status gi_open_context(glinfer_context kind, gi_context **made, gi_error *error) {
    if (kind == GLINFER_HEADLESS_CONTEXT) return gi_context_headless(-1, GI_ANY_API, made, error);
    if (kind == GLINFER_CURRENT_CONTEXT) return gi_context_borrow(made, error);
    if (kind != GLINFER_SHARED_CONTEXT)
        return gi_fail(error, GI_BAD_ARGUMENT, "expected a glinfer_context, but got %d", (int)kind);
    gi_context *parent;
    GI_TRY(gi_context_borrow(&parent, error));
    gi_status status = gi_context_share(parent, made, error);
    gi_context_free(parent);
    return status;
}

/* Once the driver has the shaders and the weights, the host need not keep them. */
static void let_go_of_bytes(gi_plan *plan) {
    for (uint32_t i = 0; i < plan->program_count; i++) plan->programs[i] = (gi_program){"", ""};
    for (uint32_t i = 0; i < plan->buffer_count; i++)
        if (!plan->buffers[i].is_state) plan->buffers[i].data = NULL, plan->buffers[i].data_size = 0;
    for (; plan; plan = plan->next)
        for (uint32_t i = 0; i < plan->step_count; i++) plan->steps[i].label = "";
}

static gi_status list_signatures(glinfer_model *model, gi_error *error) {
    size_t count = 0;
    for (const gi_plan *plan = model->plan; plan; plan = plan->next) count++;
    if (!(model->selected = model->signatures = calloc(count, sizeof *model->signatures))) return gi_no_memory(error);
    for (const gi_plan *plan = model->plan; plan; plan = plan->next) {
        gi_signature *signature = &model->signatures[model->signature_count++];
        signature->plan = plan;
        GI_TRY(gi_describe(signature, error));
    }
    return GI_OK;
}

gi_status gi_model_begin(glinfer_model *model, gi_error *error) {
    GI_TRY(list_signatures(model, error));
    const gi_runner_options options = {.programs = NULL};
    return gi_runner_begin(model->context, model->plan, &options, &model->signatures->runner, error);
}

/* The first signature's runner has made the programs and buffers, and the others borrow them. */
gi_status gi_model_complete(glinfer_model *model, gi_error *error) {
    gi_runner *first = model->signatures->runner;
    GI_TRY(gi_runner_complete(first, error));
    const gi_runner_options options = {.programs = first->programs, .buffers = first->buffers};
    for (gi_signature *each = model->signatures + 1; each < model->signatures + model->signature_count; each++)
        GI_TRY(gi_runner_new(model->context, each->plan, &options, &each->runner, error));
    let_go_of_bytes(model->plan);
    return GI_OK;
}

const gi_plan *gi_selected_plan(const glinfer_model *model) { return model->selected->plan; }

void glinfer_destroy(glinfer_model *model) {
    if (!model) return;
    while (model->signature_count) {
        gi_signature *signature = &model->signatures[--model->signature_count];
        for (uint32_t i = 0; signature->runner && i < signature->plan->slot_count; i++)
            gi_host_texture_delete(model->context, &signature->host_textures[i]);
        gi_runner_free(signature->runner);
        free(signature->tensors), free(signature->host_textures), free(signature->slots), free(signature->parameters);
    }
    if (model->owns_context) gi_context_free(model->context);
    gi_plan_free(model->plan);
    free(model->signatures);
    free(model);
}
