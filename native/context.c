/* Borrowing, entering and leaving contexts. headless.c makes them. */
#include "context.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"

enum { PATIENCE_SECONDS = 10 };

gi_context *gi_context_new(void) {
    gi_context *context = calloc(1, sizeof *context);
    if (!context || !gi_lock_init(&context->turn)) {
        free(context);
        return NULL;
    }
    context->process = gi_process_id();
    return context;
}

gi_status gi_context_adopt(gi_context *context, gi_error *error) {
    GI_TRY(gi_gl_load(&context->gl, gi_platform_loader(context), error));
    const char *text = context->mark_text;
    snprintf(context->mark_text, sizeof context->mark_text, "// %p %" PRIu64, (void *)context, gi_nanoseconds());
    context->mark = context->gl.CreateShader(GL_COMPUTE_SHADER);
    context->gl.ShaderSource(context->mark, 1, &text, NULL);
    return GI_OK;
}

int gi_context_sees(const gi_context *context, const gi_context *other) {
    char text[sizeof other->mark_text] = "";
    if (context->gl.IsShader(other->mark)) context->gl.GetShaderSource(other->mark, sizeof text, NULL, text);
    return !strcmp(text, other->mark_text);
}

gi_status gi_context_borrow(gi_context **made, gi_error *error) {
    gi_context *context = gi_context_new();
    if (!context) return gi_no_memory(error);
    gi_status status = gi_platform_borrow(context)
                           ? gi_context_adopt(context, error)
                           : gi_fail(error, GI_BAD_STATE, "no GL context is current on this thread");
    if (status) gi_context_free(context);
    else *made = context;
    return status;
}

void *gi_context_handle(const gi_context *context) { return context->handle; }

void gi_context_set_deadline(gi_context *context, uint32_t seconds) { context->gl.deadline_seconds = seconds; }

int gi_context_is_current(const gi_context *context) {
    return context->process == gi_process_id() && gi_platform_is_current(context) &&
           (context->is_owned || gi_context_sees(context, context));
}

int gi_context_exists(const gi_context *context) {
    return context->is_owned && context->process == gi_process_id() && gi_platform_exists(context);
}

static gi_status check_borrowed(gi_context *context, gi_error *error) {
    if (!gi_platform_is_current(context))
        return gi_fail(error, GI_BAD_STATE,
                       "the borrowed GL context is not current on this thread: make it current first, or give this "
                       "thread a shared context");
    GI_TRY(gi_check_alive(&context->gl, error));
    if (!gi_context_sees(context, context))
        return gi_fail(error, GI_BAD_STATE,
                       "the borrowed GL context was destroyed: load the model again in the new one");
    return GI_OK;
}

/* All that there is to entering a borrowed context. An owned one is then locked, if this succeeds. */
static gi_status take_turn(gi_context *context, gi_previous *previous, gi_error *error) {
    previous->entered = previous->switched = 0;
    if (context->process != gi_process_id())
        return gi_fail(error, GI_BAD_STATE, "a GL context does not survive a fork: start processes with \"spawn\"");
    if (!context->is_owned) return check_borrowed(context, error);

    if (!gi_lock_take(&context->turn, PATIENCE_SECONDS))
        return gi_fail(error, GI_BAD_STATE,
                       "another thread has kept the GL context for %d seconds: give each thread a shared context",
                       PATIENCE_SECONDS);
    return GI_OK;
}

gi_status gi_context_reserve(gi_context *context, gi_previous *previous, gi_error *error) {
    GI_TRY(take_turn(context, previous, error));
    previous->entered = context->is_owned;
    return GI_OK;
}

gi_status gi_context_enter(gi_context *context, gi_previous *previous, gi_error *error) {
    GI_TRY(take_turn(context, previous, error));
    if (!context->is_owned) return GI_OK;
    context->entries++;
    gi_recall_context(context);
    if (!gi_platform_is_current(context) && !gi_switch_to(context, previous)) {
        gi_lock_release(&context->turn);
        return gi_fail(error, GI_BAD_STATE,
                       "the GL context cannot be made current: it is current on another thread, or its display "
                       "was terminated");
    }
    previous->entered = 1;
    gi_status status = gi_check_alive(&context->gl, error);
    if (status) gi_context_leave(context, previous);
    return status;
}

void gi_context_leave(gi_context *context, gi_previous *previous) {
    if (!previous->entered) return;
    previous->entered = 0;
    if (previous->switched) gi_switch_back(context, previous);
    context->left_at = gi_nanoseconds();
    gi_lock_release(&context->turn);
}

void gi_context_free(gi_context *context) {
    if (!context) return;
    gi_previous previous;
    gi_error ignored;
    int is_destroyed = context->is_owned && context->process == gi_process_id();
    /* If another thread will not let go of the context, a leak is better than freeing it under that thread. */
    if (is_destroyed && !gi_lock_take(&context->turn, PATIENCE_SECONDS)) return;
    gi_context_use_thread(context, 0);
    if (context->mark && !gi_context_enter(context, &previous, &ignored)) {
        context->gl.DeleteShader(context->mark);
        gi_context_leave(context, &previous);
    }
    if (is_destroyed) {
        gi_platform_destroy(context);
        gi_lock_release(&context->turn);
    }
    gi_lock_destroy(&context->turn);
    free(context);
}
