#ifndef GI_CONTEXT_H
#define GI_CONTEXT_H

#include "context_thread.h"
#include "platform.h"
#include "status_words.h"
#include "system.h"

struct gi_context {
    gi_gl gl;
    gi_platform platform;
    /* `is_es` is what an owned context was made as, which is needed before `gl` is loaded. */
    int is_owned, is_es;
    void *display, *handle, *surface;
    int64_t process;
    /* Threads take turns with an owned context. */
    gi_lock turn;
    /* NULL if it has none. The two others tell a burst of runs: how often it was entered, and when it was last left. */
    gi_context_thread *thread;
    uint64_t entries, left_at;
    /* Handles are reused, so a context is known by a shader object that holds a text of its own. */
    GLuint mark;
    char mark_text[64];
    gi_status_words status_words;
};

gi_context *gi_context_new(void);
/* Loads GL and leaves the mark. The context is current. */
gi_status gi_context_adopt(gi_context *context, gi_error *error);
/* As gi_context_share, while another thread goes on using the parent. EGL allows that, and WGL has no such call. */
gi_status gi_context_share_from_any_thread(const gi_context *parent, gi_context **made, gi_error *error);
/* For messages, with the least version that has compute shaders. */
const char *gi_api_name(gi_api api);

#endif
