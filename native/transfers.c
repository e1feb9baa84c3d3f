/* Puts each memory slot where the steps can reach it: host copies, and inputs that are also outputs. */
#include "buffers.h"
#include "error.h"
#include "runner.h"

/* A large upload goes in pieces, so that the bus carries one while the host copies the next. */
enum { PIECE = 8 << 20 };

static gi_status need_private_buffer(gi_runner *runner, uint32_t slot, gi_error *error) {
    gi_binding *binding = &runner->bindings[slot];
    uint64_t size = gi_whole_words(runner->plan->slots[slot].size);
    if (binding->private_buffer) return GI_OK;
    GI_TRY(gi_buffer_new(runner->context, size, NULL, &binding->private_buffer, error));
    runner->traffic.held += size;
    return GI_OK;
}

/* Makes the buffers at the first run that needs them, so that a slot which ends up on an SSBO costs nothing. */
static gi_status prepare_host_slot(gi_runner *runner, uint32_t index, gi_error *error) {
    const gi_gl *gl = runner->gl;
    const gi_slot *slot = &runner->plan->slots[index];
    gi_binding *binding = &runner->bindings[index];
    GI_TRY(need_private_buffer(runner, index, error));
    if (binding->staging || !(runner->maps_persistently || slot->is_output)) return GI_OK;

    gl->GenBuffers(1, &binding->staging);
    gl->BindBuffer(GL_COPY_WRITE_BUFFER, binding->staging);
    runner->traffic.held += slot->size;
    if (runner->maps_persistently) {
        /* In an owned context an input may live in its staging buffer, and so be read back: see delegate/runtime/gl/staging.py. */
        GLuint access = slot->is_output ? GL_MAP_READ_BIT : GL_MAP_WRITE_BIT;
        if (runner->context->is_owned) access |= GL_MAP_READ_BIT;
        GLuint flags = access | GL_MAP_PERSISTENT_BIT | GL_MAP_COHERENT_BIT;
        gl->BufferStorage(GL_COPY_WRITE_BUFFER, (intptr_t)slot->size, NULL, flags | GL_CLIENT_STORAGE_BIT);
        binding->mapped = gl->MapBufferRange(GL_COPY_WRITE_BUFFER, 0, (intptr_t)slot->size, flags);
        if (binding->mapped) return GI_OK;
        gl->DeleteBuffers(1, &binding->staging);
        binding->staging = 0;
        runner->traffic.held -= slot->size;
        gi_clear_errors(gl);
        return gi_fail(error, GI_OUT_OF_MEMORY, "out of memory for the staging buffer of %s", slot->name);
    }
    gl->BufferData(GL_COPY_WRITE_BUFFER, (intptr_t)slot->size, NULL, GL_STREAM_READ);
    return GI_OK;
}

static gi_status upload(gi_runner *runner, const gi_binding *binding, uint64_t size, gi_error *error) {
    const gi_gl *gl = runner->gl;
    runner->traffic.uploaded += size;
    if (!binding->mapped) {
        gi_buffer_write(runner->context, binding->buffer, 0, size, binding->object.host);
        return GI_OK;
    }
    if (binding->object.host == binding->mapped) {
        gi_buffer_copy(gl, binding->staging, 0, binding->buffer, 0, size);
        return GI_OK;
    }
    /* An earlier run may still be reading the staging buffer. */
    if (runner->newest.fence) GI_TRY(gi_wait(runner->gl, runner->newest.fence, error));
    for (uint64_t done = 0; done < size; done += PIECE) {
        uint64_t piece = size - done < PIECE ? size - done : PIECE;
        gi_copy_memory((char *)binding->mapped + done, (const char *)binding->object.host + done, piece);
        gi_buffer_copy(gl, binding->staging, done, binding->buffer, done, piece);
        if (size > PIECE) gl->Flush();
    }
    return GI_OK;
}

static uint64_t start_of(const gi_object *object) {
    return object->kind == GI_HOST ? (uintptr_t)object->host : object->offset;
}

static int overlap(const gi_runner *runner, uint32_t i, uint32_t j) {
    const gi_object *a = &runner->bindings[i].object, *b = &runner->bindings[j].object;
    const gi_slot *slots = runner->plan->slots;
    if (a->kind != b->kind || a->id != b->id) return 0;
    return slots[i].kind != GI_SLOT_MEMORY ||
           (slots[i].size && slots[j].size && start_of(a) < start_of(b) + slots[j].size &&
            start_of(b) < start_of(a) + slots[i].size);
}

/* Another slot, an output, that writes to this one's object. */
static const gi_slot *overwriter(const gi_runner *runner, uint32_t slot) {
    for (uint32_t i = 0; i < runner->plan->slot_count; i++)
        if (i != slot && runner->plan->slots[i].is_output && overlap(runner, i, slot)) return &runner->plan->slots[i];
    return NULL;
}

/* Whether a step samples the input once a step, maybe the same one, has stored to the output. */
static int is_read_after_store(const gi_slot *input, const gi_slot *output) {
    return output->first_storing_step && input->last_sampling_step >= output->first_storing_step;
}

/* Whether the input is only ever copied to the same place in the output, and both are the same bytes of one buffer.
 * That copy is then skipped, so a decoder's cache is updated in place. */
static int is_updated_in_place(const gi_runner *runner, uint32_t input, const gi_slot *output_slot) {
    const gi_plan *plan = runner->plan;
    uint32_t output = (uint32_t)(output_slot - plan->slots);
    if (runner->bindings[input].object.offset != runner->bindings[output].object.offset) return 0;
    if (plan->slots[input].size != output_slot->size) return 0;
    int is_written = 0;
    for (const gi_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        const gi_range *ranges = step->ranges;
        for (uint32_t i = 0; i < step->range_count; i++) {
            if (!ranges[i].is_slot) continue;
            is_written |= ranges[i].index == output;
            if (ranges[i].index != input) continue;
            if (is_written || step->kind != GI_COPY || i || !ranges[1].is_slot) return 0;
            if (ranges[1].index != output || ranges[1].offset != ranges[0].offset) return 0;
        }
    }
    return 1;
}

gi_status gi_bring_inputs(gi_runner *runner, gi_error *error) {
    for (uint32_t i = 0; i < runner->plan->slot_count; i++) {
        const gi_slot *slot = &runner->plan->slots[i], *writer = overwriter(runner, i);
        gi_binding *binding = &runner->bindings[i];
        const gi_object *object = &binding->object;
        if (writer && slot->is_output)
            return gi_fail(error, GI_BAD_ARGUMENT, "outputs need places of their own, but %s and %s overlap",
                           slot->name, writer->name);
        if (writer && slot->kind == GI_SLOT_TEXTURE && is_read_after_store(slot, writer))
            return gi_fail(error, GI_BAD_ARGUMENT,
                           "%s is still read when %s is written, so they need a texture each, but both got texture %u",
                           slot->name, writer->name, (unsigned)object->id);
        if (slot->kind != GI_SLOT_MEMORY || !slot->size) continue;
        if (object->kind == GI_SSBO && (!writer || is_updated_in_place(runner, i, writer))) {
            binding->buffer = object->id, binding->offset = object->offset;
            continue;
        }
        GI_TRY(object->kind == GI_HOST ? prepare_host_slot(runner, i, error) : need_private_buffer(runner, i, error));
        binding->buffer = binding->private_buffer, binding->offset = 0;
        if (slot->is_output) continue;
        gi_memory_barrier(runner->gl, GL_BUFFER_UPDATE_BARRIER_BIT);
        if (object->kind == GI_HOST) GI_TRY(upload(runner, binding, slot->size, error));
        else gi_buffer_copy(runner->gl, object->id, object->offset, binding->buffer, 0, gi_whole_words(slot->size));
    }
    return GI_OK;
}

static int is_downloaded(const gi_runner *runner, uint32_t i) {
    const gi_slot *slot = &runner->plan->slots[i];
    return slot->is_output && slot->size && runner->bindings[i].object.kind == GI_HOST;
}

int gi_queue_downloads(gi_runner *runner) {
    int any = 0;
    for (uint32_t i = 0; i < runner->plan->slot_count; i++) {
        if (!is_downloaded(runner, i)) continue;
        gi_buffer_copy(runner->gl, runner->bindings[i].buffer, 0, runner->bindings[i].staging, 0,
                       runner->plan->slots[i].size);
        any = 1;
    }
    return any;
}

gi_status gi_finish_downloads(gi_runner *runner, gi_error *error) {
    const gi_gl *gl = runner->gl;
    for (uint32_t i = 0; i < runner->plan->slot_count; i++) {
        if (!is_downloaded(runner, i)) continue;
        const gi_slot *slot = &runner->plan->slots[i];
        const gi_binding *binding = &runner->bindings[i];
        const void *bytes = binding->mapped;
        if (!bytes) {
            gl->BindBuffer(GL_COPY_WRITE_BUFFER, binding->staging);
            bytes = gl->MapBufferRange(GL_COPY_WRITE_BUFFER, 0, (intptr_t)slot->size, GL_MAP_READ_BIT);
        }
        if (bytes && bytes != binding->object.host) gi_copy_memory(binding->object.host, bytes, slot->size);
        if (!bytes || (!binding->mapped && !gl->UnmapBuffer(GL_COPY_WRITE_BUFFER))) {
            gi_clear_errors(gl);
            return gi_fail(error, GI_DEVICE_FAULT, "%s could not be read back from the GPU", slot->name);
        }
        runner->traffic.downloaded += slot->size;
    }
    return GI_OK;
}
