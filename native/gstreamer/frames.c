#include "frames.h"

#include <gst/gl/gstglfuncs.h>

#include "values.h"

#define TRY(call)                       \
    do {                                \
        glinfer_status tried_ = (call); \
        if (tried_) return tried_;      \
    } while (0)

/* GStreamer's headers may be those of OpenGL ES 2, which lack these. */
enum { RGBA8 = 0x8058, READ_FRAMEBUFFER = 0x8CA8, DRAW_FRAMEBUFFER = 0x8CA9, DYNAMIC_COPY = 0x88EA };
enum { COPY_WRITE_BUFFER = 0x8F37 };

typedef struct {
    glinfer_object object;
    /* What the object was made for. */
    gi_gst_size texture_size;
    size_t bytes;
} output;

struct gi_gst_frames {
    const GstGLFuncs *gl;
    void(GSTGLAPI *TexStorage2D)(GLenum target, GLsizei levels, GLenum format, GLsizei width, GLsizei height);
    glinfer_model *model;
    output *outputs;
    /* The position of the output that becomes the frame, or -1. */
    int picture;
    GLuint read_framebuffer, draw_framebuffer;
};

static gboolean is_rgba_picture(const glinfer_tensor *tensor) {
    return tensor->texture_target == GL_TEXTURE_2D && tensor->texture_format == RGBA8 && !tensor->next_plane &&
           tensor->layout != GLINFER_BHWC;
}

static gi_gst_size size_of(const glinfer_tensor *tensor) {
    return (gi_gst_size){(int)tensor->texture_width, (int)tensor->texture_height};
}

static gboolean are_equal(gi_gst_size a, gi_gst_size b) { return a.width == b.width && a.height == b.height; }

glinfer_status gi_gst_frames_new(GstGLContext *context, glinfer_model *model, gi_gst_frames **made,
                                 glinfer_error *error) {
    if (glinfer_input_count(model) != 1)
        return gi_gst_refuse(error, "expected a plan with one input, for the frame, but got one with %zu",
                             glinfer_input_count(model));
    if (!is_rgba_picture(glinfer_input(model, 0)))
        return gi_gst_refuse(error,
                             "expected a plan that takes an RGBA8 texture, but its input is something else: save the "
                             "pipeline for such a picture, or compile the model with --picture rgba8");
    gi_gst_frames *frames = *made = g_new0(gi_gst_frames, 1);
    frames->gl = context->gl_vtable, frames->model = model;
    frames->TexStorage2D = gst_gl_context_get_proc_address(context, "glTexStorage2D");
    frames->outputs = g_new0(output, glinfer_output_count(model));
    frames->picture = -1;
    for (size_t i = glinfer_output_count(model); i--;)
        if (is_rgba_picture(glinfer_output(model, i))) frames->picture = (int)i;
    frames->gl->GenFramebuffers(1, &frames->read_framebuffer);
    frames->gl->GenFramebuffers(1, &frames->draw_framebuffer);
    return GLINFER_OK;
}

static void delete_object(const GstGLFuncs *gl, glinfer_object *object) {
    if (object->type == GLINFER_OPENGL_TEXTURE) gl->DeleteTextures(1, &object->id);
    if (object->type == GLINFER_OPENGL_SSBO) gl->DeleteBuffers(1, &object->id);
    g_free(object->data);
    *object = (glinfer_object){.id = 0};
}

void gi_gst_frames_free(gi_gst_frames *frames) {
    if (!frames) return;
    for (size_t i = 0; i < glinfer_output_count(frames->model); i++)
        delete_object(frames->gl, &frames->outputs[i].object);
    frames->gl->DeleteFramebuffers(1, &frames->read_framebuffer);
    frames->gl->DeleteFramebuffers(1, &frames->draw_framebuffer);
    g_free(frames->outputs);
    g_free(frames);
}

static glinfer_object new_texture(const gi_gst_frames *frames, GLenum format, gi_gst_size size) {
    glinfer_object made = {.type = GLINFER_OPENGL_TEXTURE};
    frames->gl->GenTextures(1, &made.id);
    frames->gl->BindTexture(GL_TEXTURE_2D, made.id);
    frames->TexStorage2D(GL_TEXTURE_2D, 1, format, size.width, size.height);
    frames->gl->BindTexture(GL_TEXTURE_2D, 0);
    return made;
}

static glinfer_object new_buffer(const GstGLFuncs *gl, size_t bytes) {
    glinfer_object made = {.type = GLINFER_OPENGL_SSBO};
    gl->GenBuffers(1, &made.id);
    gl->BindBuffer(COPY_WRITE_BUFFER, made.id);
    gl->BufferData(COPY_WRITE_BUFFER, (GLsizeiptr)GST_ROUND_UP_4(bytes), NULL, DYNAMIC_COPY);
    gl->BindBuffer(COPY_WRITE_BUFFER, 0);
    return made;
}

/* The sizes of the outputs follow from the picture that is bound. */
glinfer_status gi_gst_frames_measure(gi_gst_frames *frames, gi_gst_size in, gi_gst_size *out, glinfer_error *error) {
    glinfer_object probe = new_texture(frames, RGBA8, in);
    glinfer_status status = glinfer_set_input_object(frames->model, 0, &probe, error);
    *out = frames->picture < 0 ? in : size_of(glinfer_output(frames->model, (size_t)frames->picture));
    delete_object(frames->gl, &probe);
    return status;
}

static glinfer_status bind_output(gi_gst_frames *frames, size_t position, gboolean is_read, glinfer_error *error) {
    const glinfer_tensor *tensor = glinfer_output(frames->model, position);
    glinfer_object_type type = is_read && gi_gst_is_small(tensor) ? GLINFER_CPU_MEMORY : tensor->object_type;
    output *own = &frames->outputs[position];
    if (own->object.type == type && own->bytes == tensor->size && are_equal(own->texture_size, size_of(tensor)))
        return GLINFER_OK;
    delete_object(frames->gl, &own->object);
    own->bytes = tensor->size, own->texture_size = size_of(tensor);
    if (type == GLINFER_OPENGL_TEXTURE) own->object = new_texture(frames, tensor->texture_format, own->texture_size);
    else if (type == GLINFER_OPENGL_SSBO) own->object = new_buffer(frames->gl, own->bytes);
    else own->object = (glinfer_object){.type = type, .data = g_malloc(own->bytes), .size = own->bytes};
    return glinfer_set_output_object(frames->model, position, &own->object, error);
}

static void attach(const GstGLFuncs *gl, GLenum target, GLuint framebuffer, GLuint texture) {
    gl->BindFramebuffer(target, framebuffer);
    gl->FramebufferTexture2D(target, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
}

/* GStreamer's textures are mutable, and OpenGL ES lets no compute shader write to those. */
static void copy_texture(const gi_gst_frames *frames, GLuint from, GLuint to, gi_gst_size size) {
    const GstGLFuncs *gl = frames->gl;
    attach(gl, READ_FRAMEBUFFER, frames->read_framebuffer, from);
    attach(gl, DRAW_FRAMEBUFFER, frames->draw_framebuffer, to);
    gl->BlitFramebuffer(0, 0, size.width, size.height, 0, 0, size.width, size.height, GL_COLOR_BUFFER_BIT, GL_NEAREST);
    attach(gl, READ_FRAMEBUFFER, frames->read_framebuffer, 0);
    attach(gl, DRAW_FRAMEBUFFER, frames->draw_framebuffer, 0);
    gl->BindFramebuffer(GL_FRAMEBUFFER, 0);
}

glinfer_status gi_gst_frames_run(gi_gst_frames *frames, GstGLMemory *in, GstGLMemory *out, GstStructure *results,
                                 glinfer_error *error) {
    glinfer_model *model = frames->model;
    const glinfer_object frame = {.type = GLINFER_OPENGL_TEXTURE, .id = gst_gl_memory_get_texture_id(in)};
    const gi_gst_size size = {gst_gl_memory_get_texture_width(out), gst_gl_memory_get_texture_height(out)};
    TRY(glinfer_set_input_object(model, 0, &frame, error));
    for (size_t i = 0; i < glinfer_output_count(model); i++) TRY(bind_output(frames, i, results != NULL, error));
    const output *picture = frames->picture < 0 ? NULL : &frames->outputs[frames->picture];
    if (picture && !are_equal(picture->texture_size, size))
        return gi_gst_refuse(error, "expected a picture of %d x %d, as the caps say, but the plan gives %d x %d",
                             size.width, size.height, picture->texture_size.width, picture->texture_size.height);
    TRY(glinfer_run(model, error));
    copy_texture(frames, picture ? picture->object.id : frame.id, gst_gl_memory_get_texture_id(out), size);
    for (size_t i = 0; results && i < glinfer_output_count(model); i++)
        if (frames->outputs[i].object.data)
            gi_gst_add_output(results, glinfer_output(model, i), frames->outputs[i].object.data);
    return GLINFER_OK;
}
