#ifndef GI_BUFFERS_H
#define GI_BUFFERS_H

#include "gl_api.h"

/* Of the buffer that is bound to GL_COPY_WRITE_BUFFER. */
int64_t gi_buffer_integer(const gi_gl *gl, GLenum name);
/* Changes the two copy bindings. */
void gi_buffer_copy(const gi_gl *gl, GLuint from, uint64_t from_offset, GLuint to, uint64_t to_offset, uint64_t size);
/* Waits for the GPU. Unlike gi_buffer_read, it does not check the shaders' assertions. */
gi_status gi_buffer_download(gi_gl *gl, GLuint buffer, uint64_t offset, uint64_t size, void *data, gi_error *error);

#endif
