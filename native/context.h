#ifndef GI_CONTEXT_H
#define GI_CONTEXT_H

#include <pthread.h>
#include <sys/types.h>

#include "platform.h"

struct gi_context {
    gi_gl gl;
    gi_platform platform;
    int is_owned, is_glx;
    void *display, *handle, *surface;
    pid_t process;
    /* Threads take turns with an owned context. */
    pthread_mutex_t turn;
    /* Handles are reused, so a context is known by a shader object that holds a text of its own. */
    GLuint mark;
    char mark_text[64];
};

gi_context *gi_context_new(void);
/* Loads GL and leaves the mark. The context is current. */
gi_status gi_context_adopt(gi_context *context, gi_error *error);

#endif
