/* Binding host memory to a texture slot. */
#include <inttypes.h>

#include "../gl_constants.h"
#include "../texels.h"
#include "model.h"

enum { LONGEST_SIDE = 1 << 16 };

const char *gi_host_obstacle(const gi_slot *slot) {
    if (slot->texture.target == GL_TEXTURE_EXTERNAL_OES) return "is an external texture";
    if (!slot->texture.format) return "may have any format";
    if (slot->is_output && !gi_texel_of(slot->texture.format).data_type) return "has a format that is not read back";
    return NULL;
}

static gi_status choose_size(const gi_slot *slot, uint32_t width, uint32_t height, gi_texture *texture,
                             gi_error *error) {
    const gi_texture *fixed = &slot->texture;
    *texture = *fixed;
    if (width || height) texture->width = width, texture->height = height;
    if (!texture->layers) texture->layers = 1;
    if (!texture->width && !texture->height)
        return gi_fail(error, GI_BAD_ARGUMENT,
                       "%s may have any size, so host memory needs a width and a height: use glinfer_set_host_picture",
                       slot->name);
    int differs = (fixed->width && fixed->width != texture->width) || (fixed->height && fixed->height != texture->height);
    if (differs && !slot->is_resized)
        return gi_fail(error, GI_BAD_ARGUMENT,
                       "%s needs %" PRIu32 " x %" PRIu32 " texels, but got %" PRIu32 " x %" PRIu32, slot->name,
                       fixed->width, fixed->height, width, height);
    if (!texture->width || !texture->height || texture->width > LONGEST_SIDE || texture->height > LONGEST_SIDE ||
        texture->layers > LONGEST_SIDE || gi_packed_size(texture) > INT32_MAX)
        return gi_fail(error, GI_BAD_ARGUMENT,
                       "%s needs sides from 1 to %d and less than 2 GiB of texels, but got %" PRIu32 " x %" PRIu32,
                       slot->name, LONGEST_SIDE, texture->width, texture->height);
    return GI_OK;
}

/* The old texture goes only once the new one is bound. */
static gi_status replace_texture(glinfer_model *model, uint32_t index, const gi_texture *texture, gi_error *error) {
    gi_signature *signature = model->selected;
    gi_host_texture made;
    GI_TRY(gi_host_texture_new(model->context, texture, signature->plan->slots[index].is_output, &made, error));
    gi_status status = gi_bind(model, index, &(gi_object){.kind = GI_TEXTURE, .id = made.id}, error);
    gi_host_texture_delete(model->context, status ? &made : &signature->host_textures[index]);
    if (!status) signature->host_textures[index] = made;
    return status;
}

gi_status gi_bind_host_texture(glinfer_model *model, uint32_t index, const gi_object *memory, uint32_t width,
                               uint32_t height, gi_error *error) {
    const gi_slot *slot = &model->selected->plan->slots[index];
    gi_host_texture *host = &model->selected->host_textures[index];
    gi_texture texture;
    if (gi_host_obstacle(slot))
        return gi_fail(error, GI_BAD_ARGUMENT, "%s %s, so it needs a GL texture, but got host memory", slot->name,
                       gi_host_obstacle(slot));
    GI_TRY(choose_size(slot, width, height, &texture, error));
    if (!memory->host || memory->size < gi_packed_size(&texture))
        return gi_fail(error, GI_BAD_ARGUMENT,
                       "%s needs %" PRIu64 " bytes of host memory for %" PRIu32 " x %" PRIu32 " x %" PRIu32
                       " texels of %s, but got %" PRIu64,
                       slot->name, gi_packed_size(&texture), texture.width, texture.height, texture.layers,
                       gi_texel_of(texture.format).name, memory->host ? memory->size : 0);
    gi_previous previous;
    GI_TRY(gi_context_enter(model->context, &previous, error));
    int fits = host->id && host->texture.width == texture.width && host->texture.height == texture.height;
    gi_status status = fits ? GI_OK : replace_texture(model, index, &texture, error);
    gi_context_leave(model->context, &previous);
    if (!status) host->data = memory->host;
    return status;
}
