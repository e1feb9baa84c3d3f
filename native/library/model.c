/* Creating and destroying a model. */
#include "model.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static glinfer_tensor tensor_of(const gi_slot *slot) {
    return (glinfer_tensor){
        .name = strdup(slot->name),
        .rank = slot->rank,
        .shape = slot->shape,
        .object_type = (glinfer_object_type)slot->object_type,
        .data_type = (glinfer_data_type)slot->data_type,
        .layout = (glinfer_layout)slot->layout,
        .scale = slot->scale,
        .zero_point = slot->zero_point,
        .size = (size_t)slot->size,
        .texture_target = slot->texture.target,
        .texture_format = slot->texture.format,
        .texture_width = slot->texture.width,
        .texture_height = slot->texture.height,
        .texture_layers = slot->texture.layers,
    };
}

static gi_status list_tensors(glinfer_model *model, gi_error *error) {
    const gi_plan *plan = model->plan;
    if (!(model->tensors = calloc(plan->slot_count + 1, sizeof *model->tensors))) return gi_no_memory(error);
    for (uint32_t i = 0; i < plan->slot_count; i++) {
        const gi_slot *slot = &plan->slots[i];
        if (!slot->object_type || (!slot->is_output && model->input_count != i))
            return gi_fail(error, GI_BAD_PLAN, "slot %" PRIu32 " of the plan is not a model's input or output", i);
        model->input_count += !slot->is_output;
        model->tensors[i] = tensor_of(slot);
        if (!model->tensors[i].name) return gi_no_memory(error);
    }
    return GI_OK;
}

static gi_status open_context(glinfer_context kind, gi_context **made, gi_error *error) {
    if (kind == GLINFER_HEADLESS_CONTEXT) return gi_context_headless(-1, 0, made, error);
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
static void let_go_of_bytes(glinfer_model *model) {
    gi_plan *plan = model->plan;
    for (uint32_t i = 0; i < plan->program_count; i++) plan->programs[i] = (gi_program){"", ""};
    for (uint32_t i = 0; i < plan->buffer_count; i++) plan->buffers[i] = (gi_buffer){.size = plan->buffers[i].size};
    for (uint32_t i = 0; i < plan->slot_count; i++) plan->slots[i].name = model->tensors[i].name;
    for (uint32_t i = 0; i < plan->step_count; i++) plan->steps[i].label = "";
}

static gi_status load(glinfer_model *model, const void *bytes, size_t size, glinfer_context kind, gi_error *error) {
    model->is_headless = kind == GLINFER_HEADLESS_CONTEXT;
    GI_TRY(gi_plan_parse(bytes, size, &model->plan, error));
    GI_TRY(list_tensors(model, error));
    GI_TRY(open_context(kind, &model->context, error));
    GI_TRY(gi_runner_new(model->context, model->plan, &(gi_runner_options){0}, &model->runner, error));
    let_go_of_bytes(model);
    return GI_OK;
}

static gi_status create(const void *bytes, size_t size, glinfer_context kind, glinfer_model **made, gi_error *error) {
    GI_TRY(gi_require(made, "model", error));
    GI_TRY(gi_require(bytes, "plan", error));
    glinfer_model *model = calloc(1, sizeof *model);
    if (!model) return gi_no_memory(error);
    gi_status status = load(model, bytes, size, kind, error);
    if (status) glinfer_destroy(model);
    else *made = model;
    return status;
}

/* It does not ask for the size, so that a pipe will do. The caller frees `*bytes`, even after a failure. */
static int read_to_end(FILE *file, char **bytes, size_t *size) {
    for (size_t room = 1 << 16; room; room *= 2) {
        char *larger = realloc(*bytes, room);
        if (!larger) break;
        *bytes = larger;
        *size += fread(larger + *size, 1, room - *size, file);
        if (*size < room || memcmp(larger, "GLPL", 4)) return ferror(file) ? errno : 0;
    }
    return ENOMEM;
}

static gi_status read_file(const char *path, char **bytes, size_t *size, gi_error *error) {
    GI_TRY(gi_require(path, "path", error));
    FILE *file = fopen(path, "rbe");
    int problem = file ? read_to_end(file, bytes, size) : errno;
    if (file) fclose(file);
    if (problem == ENOMEM) return gi_no_memory(error);
    return problem ? gi_fail(error, GI_BAD_PLAN, "could not read \"%s\": %s", path, strerror(problem)) : GI_OK;
}

glinfer_status glinfer_create_from_memory(const void *plan, size_t size, glinfer_context context, glinfer_model **model,
                                          glinfer_error *error) {
    gi_error found;
    if (model) *model = NULL;
    return gi_report(create(plan, size, context, model, &found), &found, error);
}

glinfer_status glinfer_create_from_file(const char *path, glinfer_context context, glinfer_model **model,
                                        glinfer_error *error) {
    gi_error found;
    char *bytes = NULL;
    size_t size = 0;
    if (model) *model = NULL;
    gi_status status = read_file(path, &bytes, &size, &found);
    if (!status) status = create(bytes, size, context, model, &found);
    free(bytes);
    return gi_report(status, &found, error);
}

void glinfer_destroy(glinfer_model *model) {
    if (!model) return;
    gi_runner_free(model->runner);
    gi_context_free(model->context);
    for (uint32_t i = 0; model->tensors && i < model->plan->slot_count; i++) free((char *)model->tensors[i].name);
    free(model->tensors);
    gi_plan_free(model->plan);
    free(model);
}
