/* Checks the caller's objects against their slots. They can be deleted or resized at any time, so each run does. */
#include <inttypes.h>

#include "buffers.h"
#include "error.h"
#include "runner.h"

static gi_status check_host(const gi_slot *slot, const gi_object *object, gi_error *error) {
    if (object->size < slot->size || (slot->size && !object->host))
        return gi_fail(error, GI_BAD_ARGUMENT, "%s needs %" PRIu64 " bytes of host memory, but got %" PRIu64,
                       slot->name, slot->size, object->host ? object->size : 0);
    return GI_OK;
}

static gi_status check_buffer(const gi_gl *gl, const gi_slot *slot, const gi_object *object, gi_error *error) {
    if (!gl->IsBuffer(object->id))
        return gi_fail(error, GI_BAD_ARGUMENT,
                       "%s needs a buffer, but %" PRIu32
                       " is not one in this context: it was deleted, is another kind "
                       "of object, or belongs to a context that is not shared with this one",
                       slot->name, object->id);
    if (object->offset % 4)
        return gi_fail(error, GI_BAD_ARGUMENT, "%s needs an offset that is a multiple of 4, but got %" PRIu64,
                       slot->name, object->offset);
    gl->BindBuffer(GL_COPY_WRITE_BUFFER, object->id);
    uint64_t total = (uint64_t)gi_buffer_integer(gl, GL_BUFFER_SIZE), needed = gi_whole_words(slot->size);
    uint64_t room = object->offset < total ? total - object->offset : 0;
    if (object->size && object->size < room) room = object->size;
    if (room < needed)
        return gi_fail(error, GI_BAD_ARGUMENT,
                       "%s needs %" PRIu64 " bytes, but buffer %" PRIu32 " has %" PRIu64 " at offset %" PRIu64,
                       slot->name, needed, object->id, room, object->offset);
    if (gi_buffer_integer(gl, GL_BUFFER_MAPPED) &&
        !(gi_buffer_integer(gl, GL_BUFFER_ACCESS_FLAGS) & GL_MAP_PERSISTENT_BIT))
        return gi_fail(error, GI_BAD_ARGUMENT, "%s needs a buffer that is not mapped, but buffer %" PRIu32 " is",
                       slot->name, object->id);
    return GI_OK;
}

static uint32_t level_integer(const gi_gl *gl, GLenum target, GLenum name) {
    GLint value = 0;
    gl->GetTexLevelParameteriv(target, 0, name, &value);
    return (uint32_t)value;
}

static int differs(uint32_t wanted, uint32_t found) { return wanted && wanted != found; }

static gi_status check_texture(const gi_gl *gl, const gi_slot *slot, GLuint id, gi_texture *found, gi_error *error) {
    const gi_texture *wanted = &slot->texture;
    GLenum target = wanted->target;
    if (target == GL_TEXTURE_EXTERNAL_OES && !gl->has_external_textures)
        return gi_fail(error, GI_DEVICE_FAULT, "%s needs GL_OES_EGL_image_external_essl3, which this context lacks",
                       slot->name);
    if (!gl->IsTexture(id))
        return gi_fail(error, GI_BAD_ARGUMENT,
                       "%s needs a texture, but %u is not one in this context: it was deleted, is another kind of "
                       "object, or belongs to a context that is not shared with this one",
                       slot->name, id);
    gl->BindTexture(target, id);
    if ((GLuint)gi_integer(gl, gi_binding_of(target)) != id)
        return gi_fail(error, GI_BAD_ARGUMENT, "%s needs a texture of target 0x%X, but texture %u has another",
                       slot->name, target, id);
    *found = *wanted;
    if (target == GL_TEXTURE_EXTERNAL_OES) return GI_OK; /* GL tells nothing about one */

    found->format = level_integer(gl, target, GL_TEXTURE_INTERNAL_FORMAT);
    found->width = level_integer(gl, target, GL_TEXTURE_WIDTH);
    found->height = level_integer(gl, target, GL_TEXTURE_HEIGHT);
    found->layers = level_integer(gl, target, GL_TEXTURE_DEPTH);
    if (!found->width)
        return gi_fail(error, GI_BAD_ARGUMENT, "%s needs a texture with storage, but texture %u has none", slot->name,
                       id);
    if (differs(wanted->width, found->width) || differs(wanted->height, found->height) ||
        differs(wanted->layers, found->layers))
        return gi_fail(error, GI_BAD_ARGUMENT, "%s needs a texture of %u x %u x %u, but texture %u is %u x %u x %u",
                       slot->name, wanted->width, wanted->height, wanted->layers, id, found->width, found->height,
                       found->layers);
    if (differs(wanted->format, found->format))
        return gi_fail(error, GI_BAD_ARGUMENT, "%s needs a texture of internal format 0x%X, but texture %u has 0x%X",
                       slot->name, wanted->format, id, found->format);
    GLint is_immutable = 1;
    if (slot->is_image) gl->GetTexParameteriv(target, GL_TEXTURE_IMMUTABLE_FORMAT, &is_immutable);
    if (!is_immutable)
        return gi_fail(error, GI_BAD_ARGUMENT, "%s needs a texture made with glTexStorage, but texture %u is mutable",
                       slot->name, id);
    return GI_OK;
}

static gi_status check_framebuffer(const gi_gl *gl, const gi_slot *slot, GLuint id, gi_error *error) {
    if (id && !gl->IsFramebuffer(id))
        return gi_fail(error, GI_BAD_ARGUMENT, "%s needs a framebuffer, but %u is not one in this context", slot->name,
                       id);
    return GI_OK;
}

gi_status gi_check_object(const gi_runner *runner, const gi_slot *slot, const gi_object *object, gi_texture *found,
                          gi_error *error) {
    static const char *const needs[] = {"a buffer or host memory", "a texture", "a framebuffer"};
    static const char *const kinds[] = {"nothing",   "a buffer",      "host memory",
                                        "a texture", "a framebuffer", "a framebuffer"};
    const gi_gl *gl = runner->gl;
    gi_object_kind kind = object->kind;
    if (slot->kind == GI_SLOT_MEMORY && kind == GI_SSBO) return check_buffer(gl, slot, object, error);
    if (slot->kind == GI_SLOT_MEMORY && kind == GI_HOST) return check_host(slot, object, error);
    if (slot->kind == GI_SLOT_TEXTURE && kind == GI_TEXTURE) return check_texture(gl, slot, object->id, found, error);
    if (slot->kind == GI_SLOT_FRAMEBUFFER && kind == GI_FRAMEBUFFER)
        return check_framebuffer(gl, slot, object->id, error);
    if (slot->kind == GI_SLOT_FRAMEBUFFER && kind == GI_BOUND_FRAMEBUFFER) return GI_OK;
    return gi_fail(error, kind ? GI_BAD_ARGUMENT : GI_BAD_STATE, "%s needs %s, but got %s", slot->name,
                   needs[slot->kind], kinds[kind]);
}
