/* Takes the commands of a run out of a context, so that overheads.py can time all the rest. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#include "../native/context.h"

static void use_program(GLuint program) {}
static void bind_base(GLenum target, GLuint index, GLuint buffer) {}
static void bind_range(GLenum target, GLuint index, GLuint buffer, intptr_t offset, intptr_t size) {}
static void set_uniforms(GLint location, GLint count, const GLint *values) {}
static void dispatch(GLuint x, GLuint y, GLuint z) {}
static void barrier(GLuint bits) {}
static void flush(void) {}
static GLsync no_fence(GLenum condition, GLuint flags) { return NULL; }

void mute(gi_context *context) {
    gi_gl *gl = &context->gl;
    gl->UseProgram = use_program;
    gl->BindBufferBase = bind_base;
    gl->BindBufferRange = bind_range;
    gl->Uniform4iv = set_uniforms;
    gl->DispatchCompute = dispatch;
    gl->MemoryBarrier = barrier;
    gl->Flush = flush;
    gl->FenceSync = no_fence;
}
