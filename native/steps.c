/* One step of a plan, as GL calls. */
#include <inttypes.h>
#include <string.h>

#include "buffers.h"
#include "error.h"
#include "plan.h"
#include "runner.h"
#include "textures.h"

enum { SOFTWARE_LOOP_BUDGET = 65535 };

static GLuint buffer_of(const gi_runner *runner, const gi_range *range) {
    return range->is_slot ? runner->bindings[range->index].buffer : runner->buffers[range->index];
}

static uint64_t offset_of(const gi_runner *runner, const gi_range *range) {
    return range->offset + (range->is_slot ? runner->bindings[range->index].offset : 0);
}

/* How far before the range its block has to begin. */
static uint64_t shift_of(const gi_runner *runner, const gi_range *range) {
    return range->is_slot ? offset_of(runner, range) % (uint64_t)runner->gl->block_alignment : 0;
}

static GLuint texture_id(const gi_runner *runner, const gi_texture_use *use) {
    if (!use->is_slot) return runner->textures[use->index];
    const gi_binding *binding = &runner->bindings[use->index];
    return binding->copy ? binding->copy : binding->object.id;
}

static const gi_texture *texture_of(const gi_runner *runner, const gi_texture_use *use) {
    if (!use->is_slot) return &runner->plan->textures[use->index];
    const gi_binding *binding = &runner->bindings[use->index];
    return binding->copy ? &binding->copy_texture : &binding->texture;
}

static void resolve(const gi_runner *runner, const gi_step *step, const gi_uniform *uniforms, uint32_t count,
                    GLint *values) {
    for (uint32_t i = 0; i < count; i++) {
        uint32_t value = (uint32_t)uniforms[i].value;
        if (uniforms[i].origin == GI_PARAMETER) value += (uint32_t)runner->parameters[uniforms[i].index];
        if (uniforms[i].origin == GI_SHIFT) value += (uint32_t)shift_of(runner, &step->ranges[uniforms[i].index]) / 4;
        if (uniforms[i].origin == GI_COUNTER) value += (uint32_t)runner->counters[uniforms[i].index];
        if (uniforms[i].origin == GI_FIRST_GROUP) value += (uint32_t)runner->first_group;
        values[i] = (GLint)value;
    }
}

/* A driver need not report a broken limit: llvmpipe reads zeros past the size of a block. */
gi_status gi_check_steps(const gi_runner *runner, gi_error *error) {
    const gi_gl *gl = runner->gl;
    const gi_plan *plan = runner->plan;
    if (gl->is_software && plan->loop_budget > SOFTWARE_LOOP_BUDGET)
        return gi_fail(error, GI_DEVICE_FAULT,
                       "the plan was compiled for a GPU that allows loops of %" PRIu32
                       " iterations, but a software renderer ends them after %d: compile it for any device",
                       plan->loop_budget, SOFTWARE_LOOP_BUDGET);
    if (plan->reach.blocks > (uint32_t)gl->max_blocks)
        return gi_fail(error, GI_DEVICE_FAULT, "the plan needs %" PRIu32 " storage blocks, but the device has %d",
                       plan->reach.blocks, gl->max_blocks);
    for (const gi_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->kind != GI_DISPATCH) continue;
        for (uint32_t i = 0; i < step->range_count; i++) {
            uint64_t size = step->ranges[i].size + (step->ranges[i].is_slot ? (uint64_t)gl->block_alignment : 0);
            if (size > (uint64_t)gl->max_block_size)
                return gi_fail(error, GI_DEVICE_FAULT,
                               "%s needs a storage block of %" PRIu64 " bytes, but the device allows %" PRId64,
                               step->label, size, gl->max_block_size);
        }
        for (int axis = 0; axis < 3; axis++)
            if ((uint32_t)step->arguments[!axis && gi_is_split(step) ? 3 : axis].value > (uint32_t)gl->max_groups[axis])
                return gi_fail(error, GI_DEVICE_FAULT, "%s needs %" PRId32 " work groups, but the device allows %d",
                               step->label, step->arguments[axis].value, gl->max_groups[axis]);
    }
    return GI_OK;
}

/* Whether both steps take their work groups from one buffer. No step writes to the buffer that it takes them from. */
static int shares_indirect_buffer(const gi_step *step, const gi_step *previous) {
    return previous && previous->indirect.size && previous->indirect.index == step->indirect.index;
}

/* The bits name how this step will read or write, whoever wrote before: an earlier step or the application. */
static GLuint barrier_of(const gi_step *step, const gi_step *previous) {
    static const GLuint by_kind[] = {
        [GI_COPY] = GL_BUFFER_UPDATE_BARRIER_BIT,
        [GI_UPLOAD] = GL_PIXEL_BUFFER_BARRIER_BIT | GL_TEXTURE_UPDATE_BARRIER_BIT,
        [GI_DRAW] = GL_FRAMEBUFFER_BARRIER_BIT,
        [GI_REPEAT] = 0,
    };
    GLuint bits = by_kind[step->kind] | (step->barrier || !previous ? GL_SHADER_STORAGE_BARRIER_BIT : 0);
    if (step->indirect.size && !shares_indirect_buffer(step, previous)) bits |= GL_COMMAND_BARRIER_BIT;
    for (uint32_t i = 0; i < step->texture_count; i++) {
        if (step->textures[i].access == GI_IMAGE) bits |= GL_SHADER_IMAGE_ACCESS_BARRIER_BIT;
        else if (step->textures[i].access != GI_TARGET) bits |= GL_TEXTURE_FETCH_BARRIER_BIT;
    }
    return bits;
}

static void use_program(const gi_runner *runner, const gi_step *step, const gi_step *previous) {
    const gi_gl *gl = runner->gl;
    if (!previous || previous->kind != step->kind || previous->program != step->program)
        gl->UseProgram(runner->programs[step->program]);
    if (step->uniform_count) {
        GLint values[GI_MAX_UNIFORMS] = {0};
        resolve(runner, step, step->uniforms, step->uniform_count, values);
        gl->Uniform4iv(0, (GLint)(step->uniform_count + 3) / 4, values);
    }
    for (GLuint unit = 0; unit < step->texture_count; unit++) {
        const gi_texture_use *use = &step->textures[unit];
        const gi_texture *texture = texture_of(runner, use);
        if (use->access == GI_IMAGE) {
            gl->BindImageTexture(unit, texture_id(runner, use), 0, texture->target != GL_TEXTURE_2D, 0, GL_WRITE_ONLY,
                                 texture->format);
        } else if (use->access != GI_TARGET) {
            gl->ActiveTexture(GL_TEXTURE0 + unit);
            gl->BindTexture(texture->target, texture_id(runner, use));
            gl->BindSampler(unit, runner->samplers[use->access]);
        }
    }
}

static void dispatch(const gi_runner *runner, const gi_step *step, const gi_step *previous, const GLint *groups) {
    const gi_gl *gl = runner->gl;
    uint32_t bound = previous && previous->kind == GI_DISPATCH ? previous->range_count : 0;
    use_program(runner, step, previous);
    for (GLuint i = 0; i < step->range_count; i++) {
        const gi_range *range = &step->ranges[i];
        if (i < bound && !memcmp(range, &previous->ranges[i], sizeof *range)) continue;
        uint64_t shift = shift_of(runner, range);
        gl->BindBufferRange(GL_SHADER_STORAGE_BUFFER, i, buffer_of(runner, range),
                            (intptr_t)(offset_of(runner, range) - shift), (intptr_t)(range->size + shift));
    }
    if (!step->indirect.size) {
        gl->DispatchCompute((GLuint)groups[0], (GLuint)groups[1], (GLuint)groups[2]);
        return;
    }
    if (!shares_indirect_buffer(step, previous))
        gl->BindBuffer(GL_DISPATCH_INDIRECT_BUFFER, buffer_of(runner, &step->indirect));
    gl->DispatchComputeIndirect((intptr_t)step->indirect.offset);
}

static void dispatch_in_parts(gi_runner *runner, const gi_step *step, const gi_step *previous, const GLint *arguments) {
    for (GLint left = arguments[0], most = arguments[3]; left > 0; left -= most, previous = step) {
        runner->first_group = arguments[0] - left;
        dispatch(runner, step, previous, (GLint[]){left < most ? left : most, arguments[1], arguments[2]});
    }
}

static int is_same_place(const gi_runner *runner, const gi_range *a, const gi_range *b) {
    return buffer_of(runner, a) == buffer_of(runner, b) && offset_of(runner, a) == offset_of(runner, b);
}

static void copy(const gi_runner *runner, const gi_range *from, const gi_range *to) {
    gi_buffer_copy(runner->gl, buffer_of(runner, from), offset_of(runner, from), buffer_of(runner, to),
                   offset_of(runner, to), from->size);
}

static void upload(const gi_runner *runner, const gi_step *step, GLenum format, GLenum type) {
    const gi_gl *gl = runner->gl;
    const void *offset = (const void *)(uintptr_t)offset_of(runner, step->ranges);
    gl->BindBuffer(GL_PIXEL_UNPACK_BUFFER, buffer_of(runner, step->ranges));
    gl->ActiveTexture(GL_TEXTURE0);
    gi_texture_fill(gl, texture_of(runner, step->textures), texture_id(runner, step->textures), format, type, offset);
}

static gi_status draw(const gi_runner *runner, const gi_step *step, const GLint *arguments, const gi_guard *saved,
                      gi_error *error) {
    const gi_gl *gl = runner->gl;
    const gi_texture_use *target = &step->textures[step->texture_count - 1];
    gi_object_kind kind = target->is_slot ? runner->bindings[target->index].object.kind : GI_TEXTURE;
    const gi_texture *texture = texture_of(runner, target);
    GLuint id = kind == GI_BOUND_FRAMEBUFFER ? (GLuint)saved->framebuffer : texture_id(runner, target);
    GLint whole[] = {0, 0, (GLint)texture->width, (GLint)texture->height};
    const GLint *viewport = arguments[2] ? arguments : kind == GI_BOUND_FRAMEBUFFER || !id ? saved->viewport : whole;

    gl->BindFramebuffer(GL_DRAW_FRAMEBUFFER, kind == GI_TEXTURE ? runner->framebuffer : id);
    if (kind == GI_TEXTURE) gl->FramebufferTexture2D(GL_DRAW_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, id, 0);
    GLenum state = gl->CheckFramebufferStatus(GL_DRAW_FRAMEBUFFER);
    if (state == GL_FRAMEBUFFER_COMPLETE && kind == GI_FRAMEBUFFER && viewport == whole)
        gi_measure_framebuffer(gl, &whole[2], &whole[3]);
    if (state == GL_FRAMEBUFFER_COMPLETE) {
        use_program(runner, step, NULL);
        gl->BindVertexArray(runner->vertex_array);
        gl->Viewport(viewport[0], viewport[1], viewport[2], viewport[3]);
        if (arguments[4]) gi_switch(gl, GL_BLEND, 1);
        gl->DrawArrays(GL_TRIANGLES, 0, 3);
        if (arguments[4]) gi_switch(gl, GL_BLEND, 0);
    }
    /* An attachment would keep the texture alive after its owner deletes it. */
    if (kind == GI_TEXTURE) gl->FramebufferTexture2D(GL_DRAW_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, 0, 0);
    if (state == GL_FRAMEBUFFER_COMPLETE && viewport[2] && viewport[3]) return GI_OK;
    if (state == GL_FRAMEBUFFER_COMPLETE)
        return gi_fail(error, GI_BAD_ARGUMENT, "expected a viewport for framebuffer %u, but none was given or found",
                       id);
    return gi_fail(error, GI_BAD_ARGUMENT, "expected something to draw into, but %s %u is incomplete (status 0x%X)",
                   kind == GI_TEXTURE ? "a framebuffer with texture" : "framebuffer", id, state);
}

gi_status gi_run_step(gi_runner *runner, const gi_step *step, const gi_step *previous, const gi_guard *saved,
                      gi_error *error) {
    GLint arguments[GI_MAX_ARGUMENTS] = {0};
    if (step->kind == GI_COPY && is_same_place(runner, &step->ranges[0], &step->ranges[1])) return GI_OK;
    GLuint barrier = barrier_of(step, previous);
    resolve(runner, step, step->arguments, step->argument_count, arguments);
    if (barrier) gi_memory_barrier(runner->gl, barrier);
    switch (step->kind) {
    case GI_DISPATCH:
        if (gi_is_split(step)) dispatch_in_parts(runner, step, previous, arguments);
        else dispatch(runner, step, previous, arguments);
        break;
    case GI_COPY: copy(runner, &step->ranges[0], &step->ranges[1]); break;
    case GI_UPLOAD: upload(runner, step, (GLenum)arguments[0], (GLenum)arguments[1]); break;
    case GI_REPEAT: break;
    default: return draw(runner, step, arguments, saved, error);
    }
    return GI_OK;
}
