#include "gl_api.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "error.h"
#include "faults.h"
#include "system.h"

/* Most GPUs are reset after a few seconds of one job, but a software renderer may really need minutes. */
enum { HARDWARE_DEADLINE_SECONDS = 60, SOFTWARE_DEADLINE_SECONDS = 3600 };

GLint gi_integer(const gi_gl *gl, GLenum name) {
    GLint value = 0;
    gl->GetIntegerv(name, &value);
    return value;
}

int gi_has_extension(const gi_gl *gl, const char *name) {
    for (GLint i = gi_integer(gl, GL_NUM_EXTENSIONS); i-- > 0;)
        if (!strcmp(gl->GetStringi(GL_EXTENSIONS, (GLuint)i), name)) return 1;
    return 0;
}

/* It copies the bytes, because standard C cannot name a member's type for a cast. */
static void set_function(void *member, gi_function function) { memcpy(member, &function, sizeof function); }

/* get_proc may answer for any name, so the version and the extensions decide what may be called. */
static void load_extras(gi_gl *gl, gi_get_proc get_proc, int version) {
#define LOAD(name, suffix) set_function(&gl->name, get_proc("gl" #name suffix))
    if (gl->is_es) {
        if (gi_has_extension(gl, "GL_EXT_buffer_storage")) LOAD(BufferStorage, "EXT");
        if (gi_has_extension(gl, "GL_EXT_clip_control")) LOAD(ClipControl, "EXT");
        if (gi_has_extension(gl, "GL_EXT_disjoint_timer_query"))
            LOAD(GenQueries, "EXT"), LOAD(DeleteQueries, "EXT"), LOAD(QueryCounter, "EXT"), LOAD(GetQueryiv, "EXT"),
                LOAD(GetQueryObjectui64v, "EXT");
        if (version >= 32) LOAD(GetGraphicsResetStatus, "");
        else if (gi_has_extension(gl, "GL_EXT_robustness")) LOAD(GetGraphicsResetStatus, "EXT");
        else if (gi_has_extension(gl, "GL_KHR_robustness")) LOAD(GetGraphicsResetStatus, "KHR");
        gl->has_external_textures = gi_has_extension(gl, "GL_OES_EGL_image_external_essl3");
    } else {
        LOAD(GenQueries, ""), LOAD(DeleteQueries, ""), LOAD(QueryCounter, ""), LOAD(GetQueryObjectui64v, "");
        LOAD(GetQueryiv, ""), LOAD(PolygonMode, "");
        if (gi_has_extension(gl, "GL_ARB_buffer_storage")) LOAD(BufferStorage, "");
        if (gi_has_extension(gl, "GL_ARB_clip_control")) LOAD(ClipControl, "");
        if (gi_has_extension(gl, "GL_ARB_robustness")) LOAD(GetGraphicsResetStatus, "ARB");
        gl->is_compatibility = gi_integer(gl, GL_CONTEXT_PROFILE_MASK) & GL_CONTEXT_COMPATIBILITY_PROFILE_BIT;
    }
    if (gi_has_extension(gl, "GL_KHR_parallel_shader_compile")) LOAD(MaxShaderCompilerThreads, "KHR");
#define LOAD_INDEXED(suffix) \
    LOAD(BlendEquationi, suffix), LOAD(BlendEquationSeparatei, suffix), LOAD(BlendFuncSeparatei, suffix), \
        LOAD(ColorMaski, suffix), LOAD(Disablei, suffix), LOAD(Enablei, suffix), LOAD(IsEnabledi, suffix)
    if (!gl->is_es || version >= 32) LOAD_INDEXED("");
    else if (gi_has_extension(gl, "GL_OES_draw_buffers_indexed")) LOAD_INDEXED("OES");
    else if (gi_has_extension(gl, "GL_EXT_draw_buffers_indexed")) LOAD_INDEXED("EXT");
#undef LOAD_INDEXED
#undef LOAD
    if (gl->GetGraphicsResetStatus && gi_integer(gl, GL_RESET_NOTIFICATION_STRATEGY) != GL_LOSE_CONTEXT_ON_RESET)
        gl->GetGraphicsResetStatus = NULL;
    if (gl->faults & GI_FAULT_CLIP_QUERY) gl->ClipControl = NULL;
    if (gl->faults & GI_FAULT_TIMERS) gl->QueryCounter = NULL;
}

static int is_software(const char *renderer) {
    static const char *const names[] = {"llvmpipe", "softpipe", "SwiftShader", "Software"};
    for (size_t i = 0; renderer && i < sizeof names / sizeof *names; i++)
        if (strstr(renderer, names[i])) return 1;
    return 0;
}

gi_status gi_gl_load(gi_gl *gl, gi_get_proc get_proc, gi_error *error) {
    const char *missing = NULL;
    memset(gl, 0, sizeof *gl);
#define LOAD(result, name, parameters) \
    if (!(gl->name = (result(*) parameters)get_proc("gl" #name))) missing = "gl" #name;
    GI_GL_FUNCTIONS(LOAD)
#undef LOAD

    const char *text = gl->GetString ? gl->GetString(GL_VERSION) : NULL;
    int major = 0, minor = 0;
    if (!text) return gi_fail(error, GI_DEVICE_FAULT, "the GL context does not give its version");
    gl->is_es = !strncmp(text, "OpenGL ES", 9);
    sscanf(text + strcspn(text, "0123456789"), "%d.%d", &major, &minor);
    if (10 * major + minor < (gl->is_es ? 31 : 43))
        return gi_fail(error, GI_DEVICE_FAULT,
                       "compute shaders need OpenGL ES 3.1 or OpenGL 4.3, but the context is \"%s\"", text);
    if (missing) return gi_fail(error, GI_DEVICE_FAULT, "the GL driver lacks %s", missing);

    GI_TRY(gi_find_faults(gl->GetString(GL_RENDERER), text, &gl->faults, error));
    load_extras(gl, get_proc, 10 * major + minor);
    gl->is_software = is_software(gl->GetString(GL_RENDERER));
    gl->deadline_seconds = gl->is_software ? SOFTWARE_DEADLINE_SECONDS : HARDWARE_DEADLINE_SECONDS;
    gl->block_alignment = gi_integer(gl, GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT);
    gl->max_blocks = gi_integer(gl, GL_MAX_SHADER_STORAGE_BUFFER_BINDINGS);
    gl->GetInteger64v(GL_MAX_SHADER_STORAGE_BLOCK_SIZE, &gl->max_block_size);
    for (GLuint axis = 0; axis < 3; axis++)
        gl->GetIntegeri_v(GL_MAX_COMPUTE_WORK_GROUP_COUNT, axis, &gl->max_groups[axis]);
    return GI_OK;
}

void gi_memory_barrier(const gi_gl *gl, GLuint bits) {
    gl->MemoryBarrier(bits);
    if (gl->faults & GI_FAULT_BARRIER_FLUSH) gl->Flush();
}

void gi_clear_errors(const gi_gl *gl) {
    for (int flags = 8; flags-- && gl->GetError();) {
    } /* there is a flag for each kind of error */
}

/* A driver reports a reset only until it has recovered, but the context stays lost. */
gi_status gi_check_alive(gi_gl *gl, gi_error *error) {
    if (gl->GetGraphicsResetStatus && gl->GetGraphicsResetStatus()) gl->is_lost = 1;
    if (gl->is_lost)
        return gi_fail(error, GI_DEVICE_FAULT, "the GL context was lost: make a new one, and load the model again");
    return GI_OK;
}

gi_status gi_wait(gi_gl *gl, GLsync fence, gi_error *error) {
    const uint64_t tenth_of_a_second = 100000000;
    for (uint64_t start = 0;;) {
        GLenum result = gl->ClientWaitSync(fence, GL_SYNC_FLUSH_COMMANDS_BIT, tenth_of_a_second);
        GI_TRY(gi_check_alive(gl, error));
        if (result == GL_WAIT_FAILED) return gi_fail(error, GI_DEVICE_FAULT, "the wait for the GPU failed");
        if (result != GL_TIMEOUT_EXPIRED) return GI_OK;
        /* The clock is read only now, so that a short wait costs nothing more. */
        if (!start) start = gi_nanoseconds();
        if ((gi_nanoseconds() - start) / 1000000000u >= gl->deadline_seconds)
            return gi_fail(error, GI_DEVICE_FAULT,
                           "expected the GPU to finish within %" PRIu32 " seconds, but it has not: it may have hung",
                           gl->deadline_seconds);
    }
}

gi_status gi_finish(gi_gl *gl, gi_error *error) {
    GLsync fence = gl->FenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
    gi_status status = gi_wait(gl, fence, error);
    gl->DeleteSync(fence);
    return status;
}
