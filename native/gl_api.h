/* The GL functions in use, found through a get_proc_address callback. */
#ifndef GI_GL_API_H
#define GI_GL_API_H

#include "engine.h"
#include "gl_constants.h"

typedef unsigned GLenum, GLuint;
typedef int GLint;
typedef unsigned char GLboolean;
typedef void *GLsync;
typedef void (*gi_function)(void);
typedef gi_function (*gi_get_proc)(const char *name);

/* In both OpenGL ES 3.1 and OpenGL 4.3. */
#define GI_GL_FUNCTIONS(X) \
    X(void, ActiveTexture, (GLenum)) \
    X(void, AttachShader, (GLuint, GLuint)) \
    X(void, BindBuffer, (GLenum, GLuint)) \
    X(void, BindBufferBase, (GLenum, GLuint, GLuint)) \
    X(void, BindBufferRange, (GLenum, GLuint, GLuint, intptr_t, intptr_t)) \
    X(void, BindFramebuffer, (GLenum, GLuint)) \
    X(void, BindImageTexture, (GLuint, GLuint, GLint, GLboolean, GLint, GLenum, GLenum)) \
    X(void, BindRenderbuffer, (GLenum, GLuint)) \
    X(void, BindSampler, (GLuint, GLuint)) \
    X(void, BindTexture, (GLenum, GLuint)) \
    X(void, BindVertexArray, (GLuint)) \
    X(void, BlendEquation, (GLenum)) \
    X(void, BlendEquationSeparate, (GLenum, GLenum)) \
    X(void, BlendFuncSeparate, (GLenum, GLenum, GLenum, GLenum)) \
    X(void, BufferData, (GLenum, intptr_t, const void *, GLenum)) \
    X(void, BufferSubData, (GLenum, intptr_t, intptr_t, const void *)) \
    X(GLenum, CheckFramebufferStatus, (GLenum)) \
    X(GLenum, ClientWaitSync, (GLsync, GLuint, uint64_t)) \
    X(void, ColorMask, (GLboolean, GLboolean, GLboolean, GLboolean)) \
    X(void, CompileShader, (GLuint)) \
    X(void, CopyBufferSubData, (GLenum, GLenum, intptr_t, intptr_t, intptr_t)) \
    X(GLuint, CreateProgram, (void)) \
    X(GLuint, CreateShader, (GLenum)) \
    X(void, DeleteBuffers, (GLint, const GLuint *)) \
    X(void, DeleteFramebuffers, (GLint, const GLuint *)) \
    X(void, DeleteProgram, (GLuint)) \
    X(void, DeleteSamplers, (GLint, const GLuint *)) \
    X(void, DeleteShader, (GLuint)) \
    X(void, DeleteSync, (GLsync)) \
    X(void, DeleteTextures, (GLint, const GLuint *)) \
    X(void, DeleteVertexArrays, (GLint, const GLuint *)) \
    X(void, DetachShader, (GLuint, GLuint)) \
    X(void, Disable, (GLenum)) \
    X(void, DispatchCompute, (GLuint, GLuint, GLuint)) \
    X(void, DispatchComputeIndirect, (intptr_t)) \
    X(void, DrawArrays, (GLenum, GLint, GLint)) \
    X(void, Enable, (GLenum)) \
    X(GLsync, FenceSync, (GLenum, GLuint)) \
    X(void, Flush, (void)) \
    X(void, FramebufferTexture2D, (GLenum, GLenum, GLenum, GLuint, GLint)) \
    X(void, GenBuffers, (GLint, GLuint *)) \
    X(void, GenFramebuffers, (GLint, GLuint *)) \
    X(void, GenSamplers, (GLint, GLuint *)) \
    X(void, GenTextures, (GLint, GLuint *)) \
    X(void, GenVertexArrays, (GLint, GLuint *)) \
    X(void, GetAttachedShaders, (GLuint, GLint, GLint *, GLuint *)) \
    X(void, GetBufferParameteri64v, (GLenum, GLenum, int64_t *)) \
    X(GLenum, GetError, (void)) \
    X(void, GetFramebufferAttachmentParameteriv, (GLenum, GLenum, GLenum, GLint *)) \
    X(void, GetInteger64i_v, (GLenum, GLuint, int64_t *)) \
    X(void, GetInteger64v, (GLenum, int64_t *)) \
    X(void, GetIntegeri_v, (GLenum, GLuint, GLint *)) \
    X(void, GetIntegerv, (GLenum, GLint *)) \
    X(void, GetProgramBinary, (GLuint, GLint, GLint *, GLenum *, void *)) \
    X(void, GetProgramInfoLog, (GLuint, GLint, GLint *, char *)) \
    X(void, GetProgramiv, (GLuint, GLenum, GLint *)) \
    X(void, GetRenderbufferParameteriv, (GLenum, GLenum, GLint *)) \
    X(void, GetShaderInfoLog, (GLuint, GLint, GLint *, char *)) \
    X(void, GetShaderSource, (GLuint, GLint, GLint *, char *)) \
    X(void, GetShaderiv, (GLuint, GLenum, GLint *)) \
    X(const char *, GetString, (GLenum)) \
    X(const char *, GetStringi, (GLenum, GLuint)) \
    X(void, GetTexLevelParameteriv, (GLenum, GLint, GLenum, GLint *)) \
    X(void, GetTexParameteriv, (GLenum, GLenum, GLint *)) \
    X(GLboolean, IsBuffer, (GLuint)) \
    X(GLboolean, IsEnabled, (GLenum)) \
    X(GLboolean, IsFramebuffer, (GLuint)) \
    X(GLboolean, IsProgram, (GLuint)) \
    X(GLboolean, IsShader, (GLuint)) \
    X(GLboolean, IsSync, (GLsync)) \
    X(GLboolean, IsTexture, (GLuint)) \
    X(void, LinkProgram, (GLuint)) \
    X(void *, MapBufferRange, (GLenum, intptr_t, intptr_t, GLuint)) \
    X(void, MemoryBarrier, (GLuint)) \
    X(void, PixelStorei, (GLenum, GLint)) \
    X(void, ProgramBinary, (GLuint, GLenum, const void *, GLint)) \
    X(void, ProgramParameteri, (GLuint, GLenum, GLint)) \
    X(void, SamplerParameterfv, (GLuint, GLenum, const float *)) \
    X(void, SamplerParameteri, (GLuint, GLenum, GLint)) \
    X(void, ShaderSource, (GLuint, GLint, const char *const *, const GLint *)) \
    X(void, TexStorage2D, (GLenum, GLint, GLenum, GLint, GLint)) \
    X(void, TexStorage3D, (GLenum, GLint, GLenum, GLint, GLint, GLint)) \
    X(void, TexImage2D, (GLenum, GLint, GLint, GLint, GLint, GLint, GLenum, GLenum, const void *)) \
    X(void, TexParameteri, (GLenum, GLenum, GLint)) \
    X(void, TexSubImage2D, (GLenum, GLint, GLint, GLint, GLint, GLint, GLenum, GLenum, const void *)) \
    X(void, TexSubImage3D, (GLenum, GLint, GLint, GLint, GLint, GLint, GLint, GLint, GLenum, GLenum, const void *)) \
    X(void, Uniform4iv, (GLint, GLint, const GLint *)) \
    X(GLboolean, UnmapBuffer, (GLenum)) \
    X(void, UseProgram, (GLuint)) \
    X(void, Viewport, (GLint, GLint, GLint, GLint)) \
    X(void, WaitSync, (GLsync, GLuint, uint64_t))

/* NULL where the context lacks them. */
#define GI_GL_EXTRAS(X) \
    X(void, BlendEquationi, (GLuint, GLenum)) \
    X(void, BlendEquationSeparatei, (GLuint, GLenum, GLenum)) \
    X(void, BlendFuncSeparatei, (GLuint, GLenum, GLenum, GLenum, GLenum)) \
    X(void, BufferStorage, (GLenum, intptr_t, const void *, GLuint)) \
    X(void, ClipControl, (GLenum, GLenum)) \
    X(void, ColorMaski, (GLuint, GLboolean, GLboolean, GLboolean, GLboolean)) \
    X(void, DeleteQueries, (GLint, const GLuint *)) \
    X(void, Disablei, (GLenum, GLuint)) \
    X(void, Enablei, (GLenum, GLuint)) \
    X(GLboolean, IsEnabledi, (GLenum, GLuint)) \
    X(void, GenQueries, (GLint, GLuint *)) \
    X(GLenum, GetGraphicsResetStatus, (void)) \
    X(void, GetQueryiv, (GLenum, GLenum, GLint *)) \
    X(void, GetQueryObjectui64v, (GLuint, GLenum, uint64_t *)) \
    X(void, MaxShaderCompilerThreads, (GLuint)) \
    X(void, PolygonMode, (GLenum, GLenum)) \
    X(void, QueryCounter, (GLuint, GLenum))

typedef struct {
#define GI_MEMBER(result, name, parameters) result(*name) parameters;
    GI_GL_FUNCTIONS(GI_MEMBER)
    GI_GL_EXTRAS(GI_MEMBER)
#undef GI_MEMBER
    int is_es, is_compatibility, is_software, has_external_textures, is_lost;
    GLint block_alignment, max_blocks, max_groups[3];
    int64_t max_block_size;
    uint32_t deadline_seconds;
    /* Those that are known of the driver, and those that the user has forced on. */
    unsigned faults;
} gi_gl;

/* Fills the table for the current context, and fails if that has no compute shaders. */
gi_status gi_gl_load(gi_gl *gl, gi_get_proc get_proc, gi_error *error);
GLint gi_integer(const gi_gl *gl, GLenum name);
int gi_has_extension(const gi_gl *gl, const char *name);
/* Use this in place of MemoryBarrier, which some drivers need a flush after. */
void gi_memory_barrier(const gi_gl *gl, GLuint bits);
/* For after a call of ours that GL refused. It takes any error of the application's with it. */
void gi_clear_errors(const gi_gl *gl);
/* Fails if the driver has reset the context, where it can tell. */
gi_status gi_check_alive(gi_gl *gl, gi_error *error);
/* These wait for a fence, or for all that is queued, and fail at the deadline. */
gi_status gi_wait(gi_gl *gl, GLsync fence, gi_error *error);
gi_status gi_finish(gi_gl *gl, gi_error *error);

#endif
