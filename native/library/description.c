/* What a plan says of itself: its metadata, signatures, inputs, outputs and parameters. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../texels.h"
#include "model.h"

gi_status gi_check_describable(const gi_plan *plan, gi_error *error) {
    for (; plan; plan = plan->next)
        for (uint32_t i = 0; i < plan->slot_count; i++)
            if (!plan->slots[i].object_type || (i && plan->slots[i - 1].is_output && !plan->slots[i].is_output))
                return gi_fail(error, GI_BAD_PLAN, "slot %" PRIu32 " of the plan is not a model's input or output", i);
    return GI_OK;
}

static glinfer_tensor tensor_of(const gi_slot *slot) {
    int takes_texels = slot->kind == GI_SLOT_TEXTURE && !gi_host_obstacle(slot);
    return (glinfer_tensor){
        .name = slot->name,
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
        .texel_size = takes_texels ? gi_texel_of(slot->texture.format).bytes : 0,
    };
}

void gi_describe_sizes(const gi_signature *signature) {
    const gi_plan *plan = signature->plan;
    for (uint32_t i = 0; i < plan->slot_count; i++) {
        if (!plan->slots[i].is_resized) continue;
        const gi_slot none = {.size = 0}, *slot = plan->pictures->width ? &plan->slots[i] : &none;
        glinfer_tensor *tensor = &signature->tensors[i];
        tensor->size = (size_t)slot->size;
        tensor->texture_width = slot->texture.width, tensor->texture_height = slot->texture.height;
    }
}

gi_status gi_describe(gi_signature *signature, gi_error *error) {
    const gi_plan *plan = signature->plan;
    signature->tensors = calloc(plan->slot_count + 1, sizeof *signature->tensors);
    signature->slots = calloc(plan->slot_count + 1, sizeof *signature->slots);
    signature->parameters = calloc(plan->named_parameter_count + 1, sizeof *signature->parameters);
    signature->host_textures = calloc(plan->slot_count + 1, sizeof *signature->host_textures);
    if (!signature->tensors || !signature->slots || !signature->parameters || !signature->host_textures)
        return gi_no_memory(error);
    for (uint32_t i = 0; i < plan->slot_count; i++) {
        const gi_slot *slot = &plan->slots[i];
        signature->tensors[i] = tensor_of(slot);
        if (slot->plane) {
            signature->tensors[i - 1].next_plane = &signature->tensors[i];
            continue;
        }
        signature->slots[signature->input_count + signature->output_count] = i;
        ++*(slot->is_output ? &signature->output_count : &signature->input_count);
    }
    for (uint32_t i = 0; i < plan->named_parameter_count; i++) {
        const gi_named_parameter *named = &plan->named_parameters[i];
        signature->parameters[i] =
            (glinfer_parameter){named->name, named->is_int ? GLINFER_INT32 : GLINFER_FLOAT32, named->count};
    }
    gi_describe_sizes(signature);
    return GI_OK;
}

const char *glinfer_metadata(const glinfer_model *model, const char *key) {
    for (uint32_t i = 0; model && key && i < model->plan->note_count; i++)
        if (!strcmp(model->plan->notes[i].key, key)) return model->plan->notes[i].value;
    return NULL;
}

const char *glinfer_signature(const glinfer_model *model, size_t position) {
    return model && position < model->signature_count ? model->signatures[position].plan->name : NULL;
}

static gi_status select_signature(glinfer_model *model, const char *name, gi_error *error) {
    GI_TRY(gi_require(model, "model", error));
    GI_TRY(gi_require(name, "name", error));
    for (size_t i = 0; i < model->signature_count; i++)
        if (!strcmp(glinfer_signature(model, i), name)) return model->selected = &model->signatures[i], GI_OK;
    return gi_fail(error, GI_BAD_ARGUMENT, "expected one of the plan's %zu signatures, such as \"%s\", but got \"%s\"",
                   model->signature_count, model->plan->name, name);
}

glinfer_status glinfer_select_signature(glinfer_model *model, const char *name, glinfer_error *error) {
    gi_error found;
    return gi_report(select_signature(model, name, &found), &found, error);
}

size_t glinfer_input_count(const glinfer_model *model) { return model ? model->selected->input_count : 0; }

size_t glinfer_output_count(const glinfer_model *model) { return model ? model->selected->output_count : 0; }

const glinfer_tensor *glinfer_input(const glinfer_model *model, size_t position) {
    return position < glinfer_input_count(model) ? &model->selected->tensors[model->selected->slots[position]] : NULL;
}

const glinfer_tensor *glinfer_output(const glinfer_model *model, size_t position) {
    if (position >= glinfer_output_count(model)) return NULL;
    return &model->selected->tensors[model->selected->slots[model->selected->input_count + position]];
}

const glinfer_parameter *glinfer_parameter_at(const glinfer_model *model, size_t position) {
    return model && position < model->selected->plan->named_parameter_count ? &model->selected->parameters[position]
                                                                            : NULL;
}
