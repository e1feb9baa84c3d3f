/* The workaround for GI_FAULT_EXTERNAL_YUV. A fragment shader copies each external texture into a 2D one, which the
 * steps sample in its place. GL does not tell which external textures hold YUV, so all are copied. */
#include "error.h"
#include "runner.h"

/* The fault's own GLSL makes every external sampler a 2D one, which these two shaders have to undo. */
#define PICTURE \
    "#extension GL_OES_EGL_image_external_essl3 : require\n" \
    "#undef samplerExternalOES\n" \
    "layout(binding = 0) uniform highp samplerExternalOES picture;\n"

/* llvmpipe gives an external texture's height as zero. There the second sampler has a white border and the first a
 * black one, so their difference is the border's weight, which grows by one for each row beyond the edge. */
static const char MEASURE[] =
    PICTURE "layout(binding = 1) uniform highp samplerExternalOES on_white;\n"
            "layout(local_size_x = 1) in;\n"
            "layout(std430, binding = 0) writeonly buffer Size { ivec2 size; };\n"
            "void main() {\n"
            "    vec2 beyond = vec2(0.5, -1.0 / 65536.0);\n"
            "    float rows = (texture(on_white, beyond).r - texture(picture, beyond).r - 0.5) * 65536.0;\n"
            "    ivec2 told = textureSize(picture, 0);\n"
            "    size = ivec2(told.x, told.y > 0 ? told.y : int(max(round(rows), 0.0)));\n"
            "}\n";
/* It is told the size, because Mesa 25 crashes on textureSize of a YUV texture in a fragment shader. */
static const char COPY[] = PICTURE "layout(location = 0) uniform ivec4 size;\n"
                                   "layout(location = 0) out vec4 colour;\n"
                                   "void main() { colour = texture(picture, gl_FragCoord.xy / vec2(size.xy)); }\n";
static const char TRIANGLE[] =
    "void main() { gl_Position = vec4(vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4.0 - 1.0, 0.0, 1.0); }\n";

static gi_status make_program(gi_runner *runner, const char *source, const char *vertex, GLuint *made,
                              gi_error *error) {
    if (*made) return GI_OK;
    GLuint program = gi_program_start(runner->context, source, vertex);
    gi_status status = gi_program_finish(runner->context, program, error);
    if (status) runner->gl->DeleteProgram(program);
    else *made = program;
    return status;
}

static void make_bordered_samplers(const gi_gl *gl, GLuint samplers[2]) {
    gl->GenSamplers(2, samplers);
    for (int i = 0; i < 2; i++) {
        gl->SamplerParameteri(samplers[i], GL_TEXTURE_MIN_FILTER, GL_LINEAR);
        gl->SamplerParameteri(samplers[i], GL_TEXTURE_WRAP_S, GL_CLAMP_TO_EDGE);
        gl->SamplerParameteri(samplers[i], GL_TEXTURE_WRAP_T, GL_CLAMP_TO_EDGE);
        if (!gl->is_software || !gi_has_extension(gl, "GL_OES_texture_border_clamp")) continue;
        gl->SamplerParameteri(samplers[i], GL_TEXTURE_WRAP_T, GL_CLAMP_TO_BORDER);
        gl->SamplerParameterfv(samplers[i], GL_TEXTURE_BORDER_COLOR, (const float[4]){(float)i});
    }
}

static gi_status prepare(gi_runner *runner, gi_error *error) {
    GI_TRY(make_program(runner, MEASURE, "", &runner->external.measure, error));
    GI_TRY(make_program(runner, COPY, TRIANGLE, &runner->external.copy, error));
    if (!runner->external.samplers[0]) make_bordered_samplers(runner->gl, runner->external.samplers);
    if (!runner->framebuffer) runner->gl->GenFramebuffers(1, &runner->framebuffer);
    if (!runner->vertex_array) runner->gl->GenVertexArrays(1, &runner->vertex_array);
    if (runner->external.size) return GI_OK;
    return gi_buffer_new(runner->context, 2 * sizeof(uint32_t), NULL, &runner->external.size, error);
}

/* Only a shader can learn the size, and the application may give the texture another image at any time. So each run
 * asks, and has to wait for the answer. It leaves the texture bound to unit 0. */
static gi_status fit_copy(gi_runner *runner, gi_binding *binding, gi_error *error) {
    const gi_gl *gl = runner->gl;
    uint32_t size[2];
    for (GLuint unit = 2; unit--;) {
        gl->ActiveTexture(GL_TEXTURE0 + unit);
        gl->BindTexture(GL_TEXTURE_EXTERNAL_OES, binding->object.id);
        gl->BindSampler(unit, runner->external.samplers[unit]);
    }
    gl->UseProgram(runner->external.measure);
    gl->BindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, runner->external.size);
    gl->DispatchCompute(1, 1, 1);
    GI_TRY(gi_buffer_read(runner->context, runner->external.size, 0, sizeof size, size, error));
    if (!size[0] || !size[1])
        return gi_fail(error, GI_BAD_ARGUMENT, "expected an image in external texture %u, but its size is %u x %u",
                       binding->object.id, size[0], size[1]);
    if (binding->copy && binding->copy_texture.width == size[0] && binding->copy_texture.height == size[1]) return GI_OK;
    gl->DeleteTextures(1, &binding->copy);
    binding->copy = 0;
    binding->copy_texture = (gi_texture){GL_TEXTURE_2D, GL_RGBA8, size[0], size[1], 1, 1};
    return gi_texture_new(runner->context, &binding->copy_texture, &binding->copy, error);
}

static gi_status copy(gi_runner *runner, gi_binding *binding, gi_error *error) {
    const gi_gl *gl = runner->gl;
    GI_TRY(prepare(runner, error));
    gi_memory_barrier(gl, GL_TEXTURE_FETCH_BARRIER_BIT);
    GI_TRY(fit_copy(runner, binding, error));
    const GLint size[4] = {(GLint)binding->copy_texture.width, (GLint)binding->copy_texture.height};
    gl->UseProgram(runner->external.copy);
    gl->Uniform4iv(0, 1, size);
    gl->BindSampler(0, runner->samplers[GI_LINEAR]);
    gl->BindVertexArray(runner->vertex_array);
    gl->BindFramebuffer(GL_DRAW_FRAMEBUFFER, runner->framebuffer);
    gl->FramebufferTexture2D(GL_DRAW_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, binding->copy, 0);
    gl->Viewport(0, 0, size[0], size[1]);
    gl->DrawArrays(GL_TRIANGLES, 0, 3);
    gl->FramebufferTexture2D(GL_DRAW_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, 0, 0);
    return GI_OK;
}

gi_status gi_copy_external_textures(gi_runner *runner, gi_error *error) {
    static const gi_reach reach = {.blocks = 1, .texture_units = 2, .draws = 1};
    if (!(runner->gl->faults & GI_FAULT_EXTERNAL_YUV)) return GI_OK;
    for (uint32_t i = 0; i < runner->plan->slot_count; i++) {
        const gi_slot *slot = &runner->plan->slots[i];
        if (slot->texture.target != GL_TEXTURE_EXTERNAL_OES || !slot->last_sampling_step) continue;
        gi_guard saved;
        gi_guard_save(runner->gl, &reach, &saved);
        gi_status status = copy(runner, &runner->bindings[i], error);
        gi_guard_restore(runner->gl, &reach, &saved);
        GI_TRY(status);
    }
    return GI_OK;
}

void gi_delete_external_copies(gi_runner *runner) {
    const gi_gl *gl = runner->gl;
    gl->DeleteProgram(runner->external.measure);
    gl->DeleteProgram(runner->external.copy);
    gl->DeleteSamplers(2, runner->external.samplers);
    gl->DeleteBuffers(1, &runner->external.size);
    for (uint32_t i = 0; i < runner->plan->slot_count; i++) gl->DeleteTextures(1, &runner->bindings[i].copy);
}
