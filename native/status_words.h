/* The buffers in which shaders report a failed assertion, such as an index that is out of range. */
#ifndef GI_STATUS_WORDS_H
#define GI_STATUS_WORDS_H

#include "gl_api.h"

typedef struct gi_status_word gi_status_word;

/* A context's status words. */
typedef struct {
    gi_status_word *first;
    /* The runs with assertions that were queued since the words were last read. */
    uint32_t unchecked_runs;
    /* A failure that was read, and that no call has returned yet. Its message is empty if there is none. */
    gi_error failure;
} gi_status_words;

/* The context is entered for these two. */

/* Call it after a wait for the GPU. It returns a failed assertion once. */
gi_status gi_check_assertions(gi_context *context, gi_error *error);
/* Call it after a run with assertions. If the application never waits, this checks them every so many runs. */
gi_status gi_count_unchecked_run(gi_context *context, gi_error *error);

/* Call it before any buffer is deleted. If `is_entered`, a failure in that buffer is kept for the next wait. */
void gi_forget_status_word(gi_context *context, GLuint buffer, int is_entered);

#endif
