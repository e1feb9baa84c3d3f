/* Binding the caller's objects to a model's inputs and outputs. */
#include <math.h>
#include <string.h>

#include "model.h"

static gi_status find_slot(const glinfer_model *model, int is_output, size_t position, uint32_t *slot,
                           gi_error *error) {
    GI_TRY(gi_require(model, "model", error));
    size_t count = is_output ? glinfer_output_count(model) : glinfer_input_count(model);
    if (position < count)
        return *slot = model->selected->slots[position + (is_output ? glinfer_input_count(model) : 0)], GI_OK;
    return gi_fail(error, GI_BAD_ARGUMENT, "expected the position of an %s, below %zu, but got %zu",
                   is_output ? "output" : "input", count, position);
}

static const char *type_name(glinfer_data_type type) {
    static const char names[][10] = {"a picture", "FLOAT32", "FLOAT16", "UINT8", "INT8", "INT32"};
    return (unsigned)type <= GLINFER_INT32 ? names[type] : "an unknown type";
}

static const char *layout_name(glinfer_layout layout) {
    static const char names[][10] = {"a picture", "BHWC", "BHWC4", "DHWC4"};
    return (unsigned)layout <= GLINFER_DHWC4 ? names[layout] : "an unknown layout";
}

static gi_status refuse(const glinfer_tensor *tensor, const char *compiled, const char *given, gi_error *error) {
    return gi_fail(error, GI_BAD_ARGUMENT, "%s was compiled for %s, but got %s: see `glinfer compile --help`",
                   tensor->name, compiled, given);
}

static gi_status translate(const glinfer_object *given, gi_object *object, gi_error *error) {
    switch (given->type) {
    case GLINFER_OPENGL_SSBO: *object = (gi_object){GI_SSBO, given->id, given->offset, given->size, NULL}; break;
    case GLINFER_OPENGL_TEXTURE: *object = (gi_object){.kind = GI_TEXTURE, .id = given->id}; break;
    case GLINFER_CPU_MEMORY: *object = (gi_object){.kind = GI_HOST, .size = given->size, .host = given->data}; break;
    default: return gi_fail(error, GI_BAD_ARGUMENT, "expected a glinfer_object_type, but got %d", (int)given->type);
    }
    if (given->offset && given->type != GLINFER_OPENGL_SSBO)
        return gi_fail(error, GI_BAD_ARGUMENT, "expected an offset only with an SSBO, but got %zu", given->offset);
    return GI_OK;
}

gi_status gi_bind(glinfer_model *model, uint32_t slot, const gi_object *object, gi_error *error) {
    gi_status status = gi_runner_bind(model->selected->runner, slot, object, error);
    gi_describe_sizes(model->selected);
    return status;
}

/* A size of 0 x 0 is the slot's own. */
static gi_status bind_slot(glinfer_model *model, uint32_t slot, const glinfer_object *given, uint32_t width,
                           uint32_t height, gi_error *error) {
    const glinfer_tensor *tensor = &model->selected->tensors[slot];
    gi_object object;
    GI_TRY(translate(given, &object, error));
    if (given->data_type && given->data_type != tensor->data_type)
        return refuse(tensor, type_name(tensor->data_type), type_name(given->data_type), error);
    if (given->layout && given->layout != tensor->layout)
        return refuse(tensor, layout_name(tensor->layout), layout_name(given->layout), error);
    /* The number could only name one of the model's own objects. */
    if (model->is_headless && given->type != GLINFER_CPU_MEMORY)
        return gi_fail(error, GI_BAD_ARGUMENT, "%s needs host memory in a headless context, but got a GL object",
                       tensor->name);
    if (tensor->object_type == GLINFER_OPENGL_TEXTURE && given->type == GLINFER_CPU_MEMORY)
        return gi_bind_host_texture(model, slot, &object, width, height, error);
    GI_TRY(gi_bind(model, slot, &object, error));
    gi_host_texture_delete(model->context, &model->selected->host_textures[slot]);
    return GI_OK;
}

static gi_status set_object(glinfer_model *model, int is_output, size_t position, size_t plane,
                            const glinfer_object *given, gi_error *error) {
    uint32_t slot = 0;
    GI_TRY(find_slot(model, is_output, position, &slot, error));
    GI_TRY(gi_require(given, "object", error));
    for (size_t planes = 1; planes <= plane; planes++, slot++)
        if (!model->selected->tensors[slot].next_plane)
            return gi_fail(error, GI_BAD_ARGUMENT, "expected a plane below %zu, but got %zu", planes, plane);
    return bind_slot(model, slot, given, 0, 0, error);
}

gi_status gi_find_picture(const glinfer_model *model, const glinfer_tensor *picture, uint32_t *found, gi_error *error) {
    GI_TRY(gi_require(model, "model", error));
    GI_TRY(gi_require(picture, "picture", error));
    uint32_t slot = 0, count = model->selected->plan->slot_count;
    while (slot < count && picture != &model->selected->tensors[slot]) slot++;
    if (slot == count)
        return gi_fail(error, GI_BAD_ARGUMENT,
                       "expected an input, output or plane of the selected signature, but got another glinfer_tensor");
    if (picture->object_type != GLINFER_OPENGL_TEXTURE) return refuse(picture, "memory", "a picture", error);
    *found = slot;
    return GI_OK;
}

static gi_status set_host_picture(glinfer_model *model, const glinfer_tensor *picture, const glinfer_object *given,
                                  uint32_t width, uint32_t height, gi_error *error) {
    uint32_t slot = 0;
    GI_TRY(gi_find_picture(model, picture, &slot, error));
    GI_TRY(gi_require(given, "object", error));
    if (given->type != GLINFER_CPU_MEMORY)
        return gi_fail(error, GI_BAD_ARGUMENT, "expected GLINFER_CPU_MEMORY for %s, but got the object type %d",
                       picture->name, (int)given->type);
    return bind_slot(model, slot, given, width, height, error);
}

glinfer_status glinfer_set_input_object(glinfer_model *model, size_t position, const glinfer_object *object,
                                        glinfer_error *error) {
    gi_error found;
    return gi_report(set_object(model, 0, position, 0, object, &found), &found, error);
}

glinfer_status glinfer_set_input_plane(glinfer_model *model, size_t position, size_t plane,
                                       const glinfer_object *object, glinfer_error *error) {
    gi_error found;
    return gi_report(set_object(model, 0, position, plane, object, &found), &found, error);
}

glinfer_status glinfer_set_output_object(glinfer_model *model, size_t position, const glinfer_object *object,
                                         glinfer_error *error) {
    gi_error found;
    return gi_report(set_object(model, 1, position, 0, object, &found), &found, error);
}

glinfer_status glinfer_set_host_picture(glinfer_model *model, const glinfer_tensor *picture,
                                        const glinfer_object *object, uint32_t width, uint32_t height,
                                        glinfer_error *error) {
    gi_error found;
    return gi_report(set_host_picture(model, picture, object, width, height, &found), &found, error);
}

static gi_status set_transform(glinfer_model *model, size_t position, const float *m, gi_error *error) {
    uint32_t index = 0;
    GI_TRY(find_slot(model, 0, position, &index, error));
    GI_TRY(gi_require(m, "matrix", error));
    const gi_slot *slot = &model->selected->plan->slots[index];
    if (slot->transform < 0)
        return gi_fail(error, GI_BAD_ARGUMENT, "only an external texture has a transform, but %s is not one",
                       slot->name);
    for (int i = 0; i < 16; i++)
        if (!isfinite(m[i])) return gi_fail(error, GI_BAD_ARGUMENT, "expected a finite matrix, but got %g", m[i]);
    const float rows[GI_TRANSFORM_SIZE] = {m[0], m[4], m[12], 0, m[1], m[5], m[13], 0};
    memcpy(gi_runner_parameters(model->selected->runner) + slot->transform, rows, sizeof rows);
    return GI_OK;
}

glinfer_status glinfer_set_input_transform(glinfer_model *model, size_t position, const float matrix[16],
                                           glinfer_error *error) {
    gi_error found;
    return gi_report(set_transform(model, position, matrix, &found), &found, error);
}
