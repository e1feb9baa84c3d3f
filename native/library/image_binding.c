/* Binding an EGLImage, a dma-buf or an AHardwareBuffer to a texture slot. */
#include "model.h"

static gi_image translate(const glinfer_image *given) {
    gi_image image = {.type = (gi_image_type)given->type,
                      .handle = given->handle,
                      .width = given->width,
                      .height = given->height,
                      .fourcc = given->fourcc,
                      .plane_count = given->plane_count,
                      .has_modifier = given->has_modifier,
                      .modifier = given->modifier,
                      .color_space = (uint32_t)given->color_space,
                      .is_full_range = given->is_full_range};
    for (int i = 0; i < GI_MOST_PLANES; i++)
        image.planes[i] = (gi_image_plane){given->planes[i].fd, given->planes[i].offset, given->planes[i].pitch};
    return image;
}

/* The old texture goes only once the new one is bound. */
static gi_status replace_texture(glinfer_model *model, uint32_t slot, const gi_image *image, gi_error *error) {
    gi_signature *signature = model->selected;
    gi_host_texture made = {0};
    GI_TRY(gi_texture_import(model->context, image, signature->plan->slots[slot].texture.target, &made.id, error));
    gi_status status = gi_bind(model, slot, &(gi_object){.kind = GI_TEXTURE, .id = made.id}, error);
    gi_host_texture_delete(model->context, status ? &made : &signature->host_textures[slot]);
    if (!status) signature->host_textures[slot] = made;
    return status;
}

static gi_status set_image(glinfer_model *model, const glinfer_tensor *picture, const glinfer_image *given,
                           gi_error *error) {
    uint32_t slot = 0;
    gi_previous previous;
    GI_TRY(gi_find_picture(model, picture, &slot, error));
    GI_TRY(gi_require(given, "image", error));
    if (model->selected->plan->slots[slot].is_output)
        return gi_fail(error, GI_BAD_ARGUMENT, "expected an input for an image, but got the output %s", picture->name);
    const gi_image image = translate(given);
    GI_TRY(gi_context_enter(model->context, &previous, error));
    gi_status status = replace_texture(model, slot, &image, error);
    gi_context_leave(model->context, &previous);
    return status;
}

glinfer_status glinfer_set_input_image(glinfer_model *model, const glinfer_tensor *picture, const glinfer_image *image,
                                       glinfer_error *error) {
    gi_error found;
    return gi_report(set_image(model, picture, image, &found), &found, error);
}
