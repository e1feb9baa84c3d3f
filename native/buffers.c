/* Buffers. They are reached through the copy targets, on which no drawing depends. */
#include "buffers.h"

#include <inttypes.h>

#include "context.h"
#include "error.h"

/* Returns what was bound before. */
static GLuint bind(const gi_gl *gl, GLuint buffer) {
    GLuint before = (GLuint)gi_integer(gl, GL_COPY_WRITE_BUFFER);
    gl->BindBuffer(GL_COPY_WRITE_BUFFER, buffer);
    return before;
}

int64_t gi_buffer_integer(const gi_gl *gl, GLenum name) {
    int64_t value = 0;
    gl->GetBufferParameteri64v(GL_COPY_WRITE_BUFFER, name, &value);
    return value;
}

void gi_buffer_copy(const gi_gl *gl, GLuint from, uint64_t from_offset, GLuint to, uint64_t to_offset, uint64_t size) {
    gl->BindBuffer(GL_COPY_READ_BUFFER, from);
    gl->BindBuffer(GL_COPY_WRITE_BUFFER, to);
    gl->CopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, (intptr_t)from_offset, (intptr_t)to_offset,
                          (intptr_t)size);
}

/* NVIDIA's driver fills an immutable store up to three times as fast as one that the host may write to again. */
static void make_store(const gi_gl *gl, intptr_t size, const void *constants) {
    if (constants && size && gl->BufferStorage)
        gl->BufferStorage(GL_COPY_WRITE_BUFFER, size, constants, gl->is_software ? GL_MAP_READ_BIT : 0);
    else gl->BufferData(GL_COPY_WRITE_BUFFER, size, constants, GL_STATIC_COPY);
}

static gi_status give_store(gi_gl *gl, GLuint buffer, uint64_t size, const void *constants, gi_error *error) {
    GLuint before = bind(gl, buffer);
    if (size <= INTPTR_MAX) make_store(gl, (intptr_t)size, constants);
    int exists = (uint64_t)gi_buffer_integer(gl, GL_BUFFER_SIZE) == size;
    if (exists && gl->is_software && size) { /* Mesa keeps the size of a store that it failed to make */
        exists = gl->MapBufferRange(GL_COPY_WRITE_BUFFER, 0, 1, GL_MAP_READ_BIT) != NULL;
        if (exists) gl->UnmapBuffer(GL_COPY_WRITE_BUFFER);
    }
    bind(gl, before);
    if (exists) return GI_OK;
    gi_clear_errors(gl);
    return gi_fail(error, GI_OUT_OF_MEMORY, "out of GPU memory: a buffer of %" PRIu64 " bytes was refused", size);
}

gi_status gi_buffer_new(gi_context *context, uint64_t size, const void *constants, uint32_t *made, gi_error *error) {
    GLuint buffer = 0;
    context->gl.GenBuffers(1, &buffer);
    gi_status status = give_store(&context->gl, buffer, size, constants, error);
    if (status) context->gl.DeleteBuffers(1, &buffer);
    else *made = buffer;
    return status;
}

gi_status gi_buffer_resize(gi_context *context, uint32_t buffer, uint64_t size, gi_error *error) {
    return give_store(&context->gl, buffer, size, NULL, error);
}

void gi_buffer_write(gi_context *context, uint32_t buffer, uint64_t offset, uint64_t size, const void *data) {
    const gi_gl *gl = &context->gl;
    GLuint before = bind(gl, buffer);
    gi_memory_barrier(gl, GL_BUFFER_UPDATE_BARRIER_BIT);
    gl->BufferSubData(GL_COPY_WRITE_BUFFER, (intptr_t)offset, (intptr_t)size, data);
    bind(gl, before);
}

/* Reads a copy: the buffer may not be mappable, and a driver may move one that is mapped to slower memory. */
gi_status gi_buffer_download(gi_gl *gl, GLuint buffer, uint64_t offset, uint64_t size, void *data, gi_error *error) {
    if (!size) return GI_OK;
    GLuint copy = 0, read_before = (GLuint)gi_integer(gl, GL_COPY_READ_BUFFER);
    gl->GenBuffers(1, &copy);
    GLuint before = bind(gl, copy);
    gl->BufferData(GL_COPY_WRITE_BUFFER, (intptr_t)size, NULL, GL_STREAM_READ);
    gi_memory_barrier(gl, GL_BUFFER_UPDATE_BARRIER_BIT);
    gi_buffer_copy(gl, buffer, offset, copy, 0, size);
    gi_status status = gi_finish(gl, error); /* mapping would wait too, but with no deadline */
    const void *mapped = status ? NULL : gl->MapBufferRange(GL_COPY_WRITE_BUFFER, 0, (intptr_t)size, GL_MAP_READ_BIT);
    if (mapped) gi_copy_memory(data, mapped, size);
    int intact = mapped && gl->UnmapBuffer(GL_COPY_WRITE_BUFFER);
    gl->BindBuffer(GL_COPY_READ_BUFFER, read_before);
    bind(gl, before);
    gl->DeleteBuffers(1, &copy);
    if (status || intact) return status;
    gi_clear_errors(gl);
    return gi_fail(error, GI_DEVICE_FAULT, "%" PRIu64 " bytes could not be read back from the GPU", size);
}

gi_status gi_buffer_read(gi_context *context, uint32_t buffer, uint64_t offset, uint64_t size, void *data,
                         gi_error *error) {
    GI_TRY(gi_buffer_download(&context->gl, buffer, offset, size, data, error));
    return gi_check_assertions(context, error);
}

void gi_buffer_delete(gi_context *context, uint32_t buffer) {
    gi_previous previous;
    gi_error ignored;
    int is_entered = !gi_context_enter(context, &previous, &ignored);
    gi_forget_status_word(context, buffer, is_entered);
    if (!is_entered) return;
    context->gl.DeleteBuffers(1, &buffer);
    gi_context_leave(context, &previous);
}
