/* Compiling shaders. */
#include <string.h>

#include "context.h"
#include "error.h"
#include "faults.h"

/* Sources have no #version, so that they serve ES and desktop GL alike. #extension lines must stay in front. */
static void attach(const gi_gl *gl, GLuint program, GLenum stage, const char *source) {
    const char *body = source;
    while (!strncmp(body, "#extension", 10) && strchr(body, '\n')) body = strchr(body, '\n') + 1;
    enum { MOST_PARTS = 4 + GI_FAULT_COUNT };
    const char *parts[MOST_PARTS] = {gl->is_es ? "#version 310 es\n" : "#version 430\n"};
    GLint lengths[MOST_PARTS], count = 1;
    for (int i = 0; i < MOST_PARTS; i++) lengths[i] = -1;
    /* Some drivers read a length of zero as "up to the NUL". */
    if (body > source) parts[count] = source, lengths[count++] = (GLint)(body - source);
    parts[count++] = "precision highp float;\nprecision highp int;\n";
    count += gi_workarounds(gl->faults, source, parts + count);
    parts[count++] = body;

    GLuint shader = gl->CreateShader(stage);
    gl->ShaderSource(shader, count, parts, lengths);
    gl->CompileShader(shader);
    gl->AttachShader(program, shader);
    gl->DeleteShader(shader); /* it lives until it is detached */
}

uint32_t gi_set_compiler_threads(gi_context *context, uint32_t count) {
    const gi_gl *gl = &context->gl;
    if (!gl->MaxShaderCompilerThreads) return 0;
    uint32_t before = (uint32_t)gi_integer(gl, GL_MAX_SHADER_COMPILER_THREADS);
    if (count != before) gl->MaxShaderCompilerThreads(count); /* which takes NVIDIA's driver 0.2 s the second time */
    return before;
}

uint32_t gi_program_start(gi_context *context, const char *source, const char *vertex) {
    const gi_gl *gl = &context->gl;
    GLuint program = gl->CreateProgram();
    if (*vertex) attach(gl, program, GL_VERTEX_SHADER, vertex);
    attach(gl, program, *vertex ? GL_FRAGMENT_SHADER : GL_COMPUTE_SHADER, source);
    if (!(gl->faults & GI_FAULT_PROGRAM_BINARIES))
        gl->ProgramParameteri(program, GL_PROGRAM_BINARY_RETRIEVABLE_HINT, 1);
    gl->LinkProgram(program);
    return program;
}

static GLint program_integer(const gi_gl *gl, GLuint program, GLenum name) {
    GLint value = 0;
    gl->GetProgramiv(program, name, &value);
    return value;
}

int gi_program_is_compiling(gi_context *context, uint32_t program) {
    return context->gl.MaxShaderCompilerThreads && !program_integer(&context->gl, program, GL_COMPLETION_STATUS);
}

gi_status gi_program_finish(gi_context *context, uint32_t program, gi_error *error) {
    const gi_gl *gl = &context->gl;
    char log[800] = "";
    GLuint shaders[2];
    GLint count = 0, linked = program_integer(gl, program, GL_LINK_STATUS);
    if (!linked) gl->GetProgramInfoLog(program, sizeof log, NULL, log);
    gl->GetAttachedShaders(program, 2, &count, shaders);
    for (GLint i = 0; i < count; i++) {
        GLint compiled = 1;
        if (!linked) gl->GetShaderiv(shaders[i], GL_COMPILE_STATUS, &compiled);
        if (!compiled) gl->GetShaderInfoLog(shaders[i], sizeof log, NULL, log);
        gl->DetachShader(program, shaders[i]);
    }
    return linked ? GI_OK : gi_fail(error, GI_DEVICE_FAULT, "the driver rejected a shader: %s", log);
}

/* Mesa skips a direct dispatch of no work groups before it looks at the program. */
void gi_program_warm_up(gi_context *context, uint32_t program) {
    static const GLuint no_groups[3] = {0, 0, 0};
    const gi_gl *gl = &context->gl;
    GLuint groups = 0;
    gl->GenBuffers(1, &groups);
    gl->BindBuffer(GL_DISPATCH_INDIRECT_BUFFER, groups);
    gl->BufferData(GL_DISPATCH_INDIRECT_BUFFER, sizeof no_groups, no_groups, GL_STATIC_COPY);
    gl->UseProgram(program);
    gl->DispatchComputeIndirect(0);
    gl->UseProgram(0);
    gl->DeleteBuffers(1, &groups);
}

void gi_program_delete(gi_context *context, uint32_t program) {
    gi_previous previous;
    gi_error ignored;
    if (gi_context_enter(context, &previous, &ignored)) return;
    context->gl.DeleteProgram(program);
    gi_context_leave(context, &previous);
}
