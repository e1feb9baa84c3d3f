/* Loading a plan into a context, binding objects to it, and unloading it. run.c runs it. */
#include "runner.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"

static gi_status make_programs(gi_runner *runner, const char *cache, gi_error *error) {
    const gi_plan *plan = runner->plan;
    char *is_new = calloc(plan->program_count + 1, 1);
    if (!is_new) return gi_no_memory(error);
    for (uint32_t i = 0; i < plan->program_count; i++) {
        const gi_program *program = &plan->programs[i];
        runner->programs[i] = gi_program_from_cache(runner->context, cache, program->source, program->vertex);
        if ((is_new[i] = !runner->programs[i]))
            runner->programs[i] = gi_program_start(runner->context, program->source, program->vertex);
    }
    gi_status status = GI_OK;
    for (uint32_t i = 0; i < plan->program_count && !status; i++) {
        const gi_program *program = &plan->programs[i];
        if (is_new[i] && !(status = gi_program_finish(runner->context, runner->programs[i], error)))
            gi_program_to_cache(runner->context, cache, program->source, program->vertex, runner->programs[i]);
    }
    free(is_new);
    return status;
}

static gi_status make_buffers(gi_runner *runner, gi_error *error) {
    for (uint32_t i = 0; i < runner->plan->buffer_count; i++) {
        const gi_buffer *buffer = &runner->plan->buffers[i];
        if (buffer->messages) {
            GI_TRY(gi_buffer_new_status_word(runner->context, buffer->messages, runner->maps_persistently,
                                             &runner->buffers[i], error));
            continue;
        }
        int is_constant = buffer->data_size == buffer->size && !buffer->is_state && runner->maps_persistently;
        const void *constants = is_constant ? buffer->data : NULL;
        GI_TRY(gi_buffer_new(runner->context, buffer->size, constants, &runner->buffers[i], error));
        if (buffer->data_size && !constants)
            gi_buffer_write(runner->context, runner->buffers[i], 0, buffer->data_size, buffer->data);
    }
    return GI_OK;
}

static gi_status make_textures(gi_runner *runner, gi_error *error) {
    for (uint32_t i = 0; i < runner->plan->texture_count; i++)
        GI_TRY(gi_texture_new(runner->context, &runner->plan->textures[i], &runner->textures[i], error));
    return GI_OK;
}

/* Sampler objects override the filters of the caller's textures, which may ask for mipmaps that do not exist. */
static void make_samplers(gi_runner *runner) {
    const gi_gl *gl = runner->gl;
    gl->GenSamplers(2, runner->samplers);
    for (int access = GI_NEAREST; access <= GI_LINEAR; access++) {
        GLuint sampler = runner->samplers[access];
        gl->SamplerParameteri(sampler, GL_TEXTURE_MIN_FILTER, access == GI_LINEAR ? GL_LINEAR : GL_NEAREST);
        gl->SamplerParameteri(sampler, GL_TEXTURE_MAG_FILTER, access == GI_LINEAR ? GL_LINEAR : GL_NEAREST);
        gl->SamplerParameteri(sampler, GL_TEXTURE_WRAP_S, GL_CLAMP_TO_EDGE);
        gl->SamplerParameteri(sampler, GL_TEXTURE_WRAP_T, GL_CLAMP_TO_EDGE);
    }
}

static gi_status load(gi_runner *runner, const gi_runner_options *options, gi_error *error) {
    const gi_plan *plan = runner->plan;
    GI_TRY(gi_check_steps(runner, error));
    for (uint32_t i = 0; i < plan->parameter_count; i++) runner->parameters[i] = plan->parameters[i];
    if (options->programs) memcpy(runner->programs, options->programs, plan->program_count * sizeof(GLuint));
    else GI_TRY(make_programs(runner, options->cache_folder, error));
    if (options->buffers) memcpy(runner->buffers, options->buffers, plan->buffer_count * sizeof(GLuint));
    else GI_TRY(make_buffers(runner, error));
    for (uint32_t i = 0; i < plan->buffer_count; i++) runner->has_assertions |= plan->buffers[i].messages != NULL;
    if (plan->reach.texture_units) make_samplers(runner);
    if (plan->reach.draws) {
        runner->gl->GenFramebuffers(1, &runner->framebuffer);
        runner->gl->GenVertexArrays(1, &runner->vertex_array);
    }
    return make_textures(runner, error);
}

/* GL ignores the name zero, so this suits a runner that was only partly made. */
static void unload(gi_runner *runner) {
    const gi_gl *gl = runner->gl;
    const gi_plan *plan = runner->plan;
    for (uint32_t i = 0; runner->owns_programs && i < plan->program_count; i++) gl->DeleteProgram(runner->programs[i]);
    gl->DeleteTextures((GLint)plan->texture_count, runner->textures);
    gi_delete_external_copies(runner);
    gl->DeleteSamplers(2, runner->samplers);
    gl->DeleteFramebuffers(1, &runner->framebuffer);
    gl->DeleteVertexArrays(1, &runner->vertex_array);
    for (uint32_t i = 0; i < plan->slot_count; i++) {
        gl->DeleteBuffers(1, &runner->bindings[i].private_buffer);
        gl->DeleteBuffers(1, &runner->bindings[i].staging);
    }
    gl->DeleteSync(runner->older_fence);
    gl->DeleteSync(runner->newest_fence);
}

/* Deleting a buffer enters the context itself, and frees the host's record of a status word even if it cannot. */
static void release(gi_runner *runner) {
    for (uint32_t i = 0; runner->owns_buffers && runner->buffers && i < runner->plan->buffer_count; i++)
        if (runner->buffers[i]) gi_buffer_delete(runner->context, runner->buffers[i]);
    free(runner->programs), free(runner->buffers), free(runner->textures);
    free(runner->bindings), free(runner->parameters), free(runner);
}

gi_status gi_runner_new(gi_context *context, const gi_plan *plan, const gi_runner_options *options, gi_runner **made,
                        gi_error *error) {
    gi_runner *runner = malloc(sizeof *runner);
    if (!runner) return gi_no_memory(error);
    *runner = (gi_runner){
        .context = context,
        .gl = &context->gl,
        .plan = plan,
        .programs = calloc(plan->program_count + 1, sizeof(GLuint)),
        .buffers = calloc(plan->buffer_count + 1, sizeof(GLuint)),
        .textures = calloc(plan->texture_count + 1, sizeof(GLuint)),
        .bindings = calloc(plan->slot_count + 1, sizeof(gi_binding)),
        .parameters = calloc(plan->parameter_count + 1, sizeof(int32_t)),
        .owns_programs = !options->programs,
        .owns_buffers = !options->buffers,
        .maps_persistently = context->gl.BufferStorage && !options->no_persistent_mapping,
    };
    gi_previous previous;
    int complete = runner->programs && runner->buffers && runner->textures && runner->bindings && runner->parameters;
    gi_status status = complete ? gi_context_enter(context, &previous, error) : gi_no_memory(error);
    if (!status) {
        if ((status = load(runner, options, error))) unload(runner);
        gi_context_leave(context, &previous);
    }
    if (status) release(runner);
    else *made = runner;
    return status;
}

void gi_runner_free(gi_runner *runner) {
    gi_previous previous;
    gi_error ignored;
    if (!runner) return;
    if (!gi_context_enter(runner->context, &previous, &ignored)) {
        unload(runner);
        gi_context_leave(runner->context, &previous);
    }
    release(runner);
}

gi_status gi_runner_bind(gi_runner *runner, uint32_t index, const gi_object *object, gi_error *error) {
    if (index >= runner->plan->slot_count)
        return gi_fail(error, GI_BAD_ARGUMENT, "expected a slot below %" PRIu32 ", but got %" PRIu32,
                       runner->plan->slot_count, index);
    const gi_slot *slot = &runner->plan->slots[index];
    const gi_reach reach = {.texture_units = slot->kind == GI_SLOT_TEXTURE};
    gi_previous previous;
    gi_guard saved;
    gi_texture found;
    GI_TRY(gi_context_enter(runner->context, &previous, error));
    gi_guard_save(runner->gl, &reach, &saved);
    gi_status status = gi_check_object(runner, slot, object, &found, error);
    gi_guard_restore(runner->gl, &reach, &saved);
    gi_context_leave(runner->context, &previous);
    if (!status) runner->bindings[index].object = *object;
    return status;
}

gi_status gi_runner_bind_lazily(gi_runner *runner, uint32_t index, const gi_object *object, gi_error *error) {
    if (index >= runner->plan->slot_count || !runner->context->is_owned || gi_context_is_current(runner->context))
        return gi_runner_bind(runner, index, object, error);
    runner->bindings[index].object = *object;
    return GI_OK;
}

gi_status gi_runner_reset(gi_runner *runner, gi_error *error) {
    gi_previous previous;
    GI_TRY(gi_context_enter(runner->context, &previous, error));
    for (uint32_t i = 0; i < runner->plan->buffer_count; i++) {
        const gi_buffer *buffer = &runner->plan->buffers[i];
        if (buffer->is_state && buffer->data_size)
            gi_buffer_write(runner->context, runner->buffers[i], 0, buffer->data_size, buffer->data);
    }
    gi_context_leave(runner->context, &previous);
    return GI_OK;
}

int32_t *gi_runner_parameters(gi_runner *runner) { return runner->parameters; }

void *gi_runner_staging(gi_runner *runner, uint32_t slot) { return runner->bindings[slot].mapped; }

const gi_traffic *gi_runner_traffic(const gi_runner *runner) { return &runner->traffic; }
