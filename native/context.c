/* Borrowing, entering and leaving contexts. headless.c makes them. */
#include "context.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "error.h"

enum { PATIENCE_SECONDS = 10 };

gi_context *gi_context_new(void) {
    gi_context *context = calloc(1, sizeof *context);
    if (!context) return NULL;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&context->turn, &attributes);
    pthread_mutexattr_destroy(&attributes);
    context->process = getpid();
    return context;
}

gi_status gi_context_adopt(gi_context *context, gi_error *error) {
    const gi_platform *platform = &context->platform;
    GI_TRY(gi_gl_load(&context->gl, context->is_glx ? platform->glXGetProcAddressARB : platform->eglGetProcAddress,
                      error));
    struct timespec now;
    const char *text = context->mark_text;
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(context->mark_text, sizeof context->mark_text, "// %p %ld %ld", (void *)context, (long)now.tv_sec,
             now.tv_nsec);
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
    gi_platform *platform = &context->platform;
    if (gi_open_egl(platform, 0) && (context->handle = platform->eglGetCurrentContext()))
        context->display = platform->eglGetCurrentDisplay();
    else if (gi_find_glx(platform) && (context->handle = platform->glXGetCurrentContext())) context->is_glx = 1;
    gi_status status = context->handle ? gi_context_adopt(context, error)
                                       : gi_fail(error, GI_BAD_STATE, "no GL context is current on this thread");
    if (status) gi_context_free(context);
    else *made = context;
    return status;
}

void *gi_context_handle(const gi_context *context) { return context->handle; }

static int is_current(const gi_context *context) {
    const gi_platform *platform = &context->platform;
    return context->handle == (context->is_glx ? platform->glXGetCurrentContext() : platform->eglGetCurrentContext());
}

int gi_context_is_current(const gi_context *context) {
    return context->process == getpid() && is_current(context) &&
           (context->is_owned || gi_context_sees(context, context));
}

static gi_status check_borrowed(gi_context *context, gi_error *error) {
    if (!is_current(context))
        return gi_fail(error, GI_BAD_STATE,
                       "the borrowed GL context is not current on this thread: make it current first, or give this "
                       "thread a shared context");
    GI_TRY(gi_check_alive(&context->gl, error));
    if (!gi_context_sees(context, context))
        return gi_fail(error, GI_BAD_STATE,
                       "the borrowed GL context was destroyed: load the model again in the new one");
    return GI_OK;
}

static int take_turn(gi_context *context) {
    if (!pthread_mutex_trylock(&context->turn)) return 1;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    return !pthread_mutex_timedlock(&context->turn, &deadline);
}

gi_status gi_context_enter(gi_context *context, gi_previous *previous, gi_error *error) {
    previous->entered = previous->switched = 0;
    if (context->process != getpid())
        return gi_fail(error, GI_BAD_STATE, "a GL context does not survive a fork: start processes with \"spawn\"");
    if (!context->is_owned) return check_borrowed(context, error);

    if (!take_turn(context))
        return gi_fail(error, GI_BAD_STATE,
                       "another thread has kept the GL context for %d seconds: give each thread a shared context",
                       PATIENCE_SECONDS);
    unsigned api = context->gl.is_es ? EGL_OPENGL_ES_API : EGL_OPENGL_API;
    if (!is_current(context) &&
        !gi_switch_to(&context->platform, context->display, context->handle, context->surface, api, previous)) {
        pthread_mutex_unlock(&context->turn);
        return gi_fail(error, GI_BAD_STATE,
                       "the GL context cannot be made current: it is current on another thread, or its EGL display "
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
    if (previous->switched) gi_switch_back(&context->platform, context->display, previous);
    pthread_mutex_unlock(&context->turn);
}

void gi_context_free(gi_context *context) {
    if (!context) return;
    gi_previous previous;
    gi_error ignored;
    if (context->mark && !gi_context_enter(context, &previous, &ignored)) {
        context->gl.DeleteShader(context->mark);
        gi_context_leave(context, &previous);
    }
    /* The display stays initialised: terminating it would end every other context on it. */
    if (context->is_owned && context->process == getpid()) {
        if (context->surface) context->platform.eglDestroySurface(context->display, context->surface);
        if (context->handle) context->platform.eglDestroyContext(context->display, context->handle);
    }
    pthread_mutex_destroy(&context->turn);
    free(context);
}
