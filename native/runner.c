/* Loading a plan into a context, binding objects to it, and unloading it. run.c runs it. */
#include "runner.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"

/* A driver with compiler threads is given so many programs ahead of the one that is waited for. */
enum { PROGRAMS_AHEAD = 64 };

static void start_program(gi_runner *runner, gi_context *context, const char *cache) {
    uint32_t i = runner->made.started_programs++;
    const gi_program *program = &runner->plan->programs[i];
    runner->programs[i] = gi_program_from_cache(context, cache, program->source, program->vertex);
    if ((runner->is_compiled[i] = !runner->programs[i]))
        runner->programs[i] = gi_program_start(context, program->source, program->vertex);
}

static gi_status finish_program(gi_runner *runner, gi_context *context, const char *cache, gi_error *error) {
    uint32_t i = runner->made.programs++;
    const gi_program *program = &runner->plan->programs[i];
    if (runner->is_compiled[i]) {
        GI_TRY(gi_program_finish(context, runner->programs[i], error));
        gi_program_to_cache(context, cache, program->source, program->vertex, runner->programs[i]);
    }
    /* In the runner's own context that would only move the pause, and disturb the application's state. */
    if (context != runner->context && !*program->vertex) gi_program_warm_up(context, runner->programs[i]);
    return GI_OK;
}

static gi_status new_buffer(const gi_runner *runner, gi_context *context, const gi_buffer *buffer, uint32_t *made,
                            gi_error *error) {
    int is_constant = buffer->data_size == buffer->size && !buffer->is_state && runner->maps_persistently;
    const void *constants = is_constant ? buffer->data : NULL;
    GI_TRY(gi_buffer_new(context, buffer->size, constants, made, error));
    if (buffer->data_size && !constants) gi_buffer_write(context, *made, 0, buffer->data_size, buffer->data);
    return GI_OK;
}

static gi_status make_buffer(gi_runner *runner, gi_context *context, gi_error *error) {
    uint32_t i = runner->made.buffers++;
    const gi_buffer *buffer = &runner->plan->buffers[i];
    if (buffer->messages) return GI_OK;
    if (!buffer->piece_count) return new_buffer(runner, context, buffer, &runner->buffers[i], error);
    gi_buffer filled = {.size = buffer->size, .data_size = buffer->size};
    void *memory = calloc(1, (size_t)buffer->size + 1);
    filled.data = memory;
    gi_status status = memory && gi_buffer_fill(buffer, memory) ? GI_OK : gi_no_memory(error);
    if (!status) status = new_buffer(runner, context, &filled, &runner->buffers[i], error);
    free(memory);
    return status;
}

static int may_start_program(const gi_runner *runner) {
    uint32_t started = runner->made.started_programs;
    return started < runner->plan->program_count && started - runner->made.programs < PROGRAMS_AHEAD;
}

gi_status gi_runner_make_next(gi_runner *runner, gi_context *context, const char *cache, gi_error *error) {
    if (may_start_program(runner)) return start_program(runner, context, cache), GI_OK;
    if (runner->made.programs < runner->plan->program_count) return finish_program(runner, context, cache, error);
    return make_buffer(runner, context, error);
}

int gi_runner_would_wait(const gi_runner *runner, gi_context *context) {
    uint32_t next = runner->made.programs;
    return !may_start_program(runner) && next < runner->plan->program_count &&
           gi_program_is_compiling(context, runner->programs[next]);
}

uint64_t gi_runner_work_left(const gi_runner *runner) {
    uint64_t all = 2 * (uint64_t)runner->plan->program_count + runner->plan->buffer_count;
    return all - runner->made.started_programs - runner->made.programs - runner->made.buffers;
}

/* A context keeps a list of its status words, so no other context can make them. */
static gi_status make_status_words(gi_runner *runner, gi_error *error) {
    for (uint32_t i = 0; i < runner->plan->buffer_count; i++) {
        const char *messages = runner->plan->buffers[i].messages;
        runner->has_assertions |= messages != NULL;
        if (messages && runner->owns_buffers)
            GI_TRY(gi_buffer_new_status_word(runner->context, messages, runner->maps_persistently, &runner->buffers[i],
                                             error));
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

gi_status gi_runner_complete(gi_runner *runner, gi_error *error) {
    const gi_plan *plan = runner->plan;
    GI_TRY(make_status_words(runner, error));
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
    gl->DeleteSync(runner->older.fence);
    gl->DeleteSync(runner->newest.fence);
}

/* Deleting a buffer enters the context itself, and frees the host's record of a status word even if it cannot. */
static void release(gi_runner *runner) {
    for (uint32_t i = 0; runner->owns_buffers && runner->buffers && i < runner->plan->buffer_count; i++)
        if (runner->buffers[i]) gi_buffer_delete(runner->context, runner->buffers[i]);
    free(runner->programs), free(runner->is_compiled), free(runner->buffers), free(runner->textures);
    free(runner->bindings), free(runner->parameters), free(runner);
}

gi_status gi_runner_begin(gi_context *context, const gi_plan *plan, const gi_runner_options *options, gi_runner **made,
                          gi_error *error) {
    gi_runner *runner = malloc(sizeof *runner);
    if (!runner) return gi_no_memory(error);
    *runner = (gi_runner){
        .context = context,
        .gl = &context->gl,
        .plan = plan,
        .programs = calloc(plan->program_count + 1, sizeof(GLuint)),
        .is_compiled = calloc(plan->program_count + 1, 1),
        .buffers = calloc(plan->buffer_count + 1, sizeof(GLuint)),
        .textures = calloc(plan->texture_count + 1, sizeof(GLuint)),
        .bindings = calloc(plan->slot_count + 1, sizeof(gi_binding)),
        .parameters = calloc(plan->parameter_count + 1, sizeof(int32_t)),
        .owns_programs = !options->programs,
        .owns_buffers = !options->buffers,
        .maps_persistently = context->gl.BufferStorage && !options->no_persistent_mapping,
    };
    int has_memory = runner->programs && runner->is_compiled && runner->buffers && runner->textures &&
                     runner->bindings && runner->parameters;
    gi_status status = has_memory ? gi_check_steps(runner, error) : gi_no_memory(error);
    if (status) return release(runner), status;

    for (uint32_t i = 0; i < plan->parameter_count; i++) runner->parameters[i] = plan->parameters[i];
    if (options->programs) {
        memcpy(runner->programs, options->programs, plan->program_count * sizeof(GLuint));
        runner->made.started_programs = runner->made.programs = plan->program_count;
    }
    if (options->buffers) {
        memcpy(runner->buffers, options->buffers, plan->buffer_count * sizeof(GLuint));
        runner->made.buffers = plan->buffer_count;
    }
    *made = runner;
    return GI_OK;
}

gi_status gi_runner_new(gi_context *context, const gi_plan *plan, const gi_runner_options *options, gi_runner **made,
                        gi_error *error) {
    gi_runner *runner = NULL;
    gi_previous previous;
    GI_TRY(gi_context_enter(context, &previous, error));
    gi_status status = gi_runner_begin(context, plan, options, &runner, error);
    while (!status && gi_runner_work_left(runner)) status = gi_runner_make_next(runner, context, NULL, error);
    if (!status) status = gi_runner_complete(runner, error);
    if (status) gi_runner_free(runner);
    else *made = runner;
    gi_context_leave(context, &previous);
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
    gi_slot slot = runner->plan->slots[index];
    /* The pictures may yet be replaced by others, so only a run checks such a size. */
    if (slot.is_resized) slot.size = slot.texture.width = slot.texture.height = 0;
    const gi_reach reach = {.texture_units = slot.kind == GI_SLOT_TEXTURE};
    gi_previous previous;
    gi_guard saved;
    gi_texture found = {0};
    GI_TRY(gi_context_enter(runner->context, &previous, error));
    gi_guard_save(runner->gl, &reach, &saved);
    gi_status status = gi_check_object(runner, &slot, object, &found, error);
    gi_guard_restore(runner->gl, &reach, &saved);
    if (!status) runner->bindings[index].texture = found;
    if (!status && !slot.is_resized && !slot.is_output) status = gi_follow_pictures(runner, error);
    gi_context_leave(runner->context, &previous);
    if (!status) runner->bindings[index].object = *object;
    return status;
}

gi_status gi_runner_bind_lazily(gi_runner *runner, uint32_t index, const gi_object *object, gi_error *error) {
    if (index >= runner->plan->slot_count || runner->plan->picture_count || !runner->context->is_owned ||
        gi_context_is_current(runner->context))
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
