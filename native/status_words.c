#include "status_words.h"

#include <stdlib.h>
#include <string.h>

#include "buffers.h"
#include "context.h"
#include "error.h"

/* Without persistent mapping, reading a word waits for the GPU, so a stream of runs is seldom checked. */
enum { MOST_UNCHECKED_RUNS = 64 };

/* A shader whose assertion fails stores the number of its line in `messages`, counted from 1. */
struct gi_status_word {
    gi_status_word *next;
    GLuint buffer;
    /* NULL if the buffer is not mapped. */
    volatile uint32_t *mapped;
    char messages[];
};

static const uint32_t NO_FAILURE = 0;

static void make_buffer(const gi_gl *gl, gi_status_word *word, int may_map) {
    const GLuint flags = GL_MAP_READ_BIT | GL_MAP_WRITE_BIT | GL_MAP_PERSISTENT_BIT | GL_MAP_COHERENT_BIT;
    GLuint before = (GLuint)gi_integer(gl, GL_COPY_WRITE_BUFFER);
    gl->GenBuffers(1, &word->buffer);
    gl->BindBuffer(GL_COPY_WRITE_BUFFER, word->buffer);
    if (may_map) {
        gl->BufferStorage(GL_COPY_WRITE_BUFFER, sizeof NO_FAILURE, &NO_FAILURE, flags | GL_CLIENT_STORAGE_BIT);
        word->mapped = gl->MapBufferRange(GL_COPY_WRITE_BUFFER, 0, sizeof NO_FAILURE, flags);
    } else {
        gl->BufferData(GL_COPY_WRITE_BUFFER, sizeof NO_FAILURE, &NO_FAILURE, GL_STATIC_COPY);
    }
    gl->BindBuffer(GL_COPY_WRITE_BUFFER, before);
}

gi_status gi_buffer_new_status_word(gi_context *context, const char *messages, int may_map, uint32_t *made,
                                    gi_error *error) {
    const gi_gl *gl = &context->gl;
    size_t size = strlen(messages) + 1;
    gi_status_word *word = calloc(1, sizeof *word + size);
    if (!word) return gi_no_memory(error);
    memcpy(word->messages, messages, size);
    may_map = may_map && gl->BufferStorage;
    make_buffer(gl, word, may_map);
    if (may_map && !word->mapped) {
        gl->DeleteBuffers(1, &word->buffer);
        free(word);
        gi_clear_errors(gl);
        return gi_fail(error, GI_OUT_OF_MEMORY, "out of GPU memory: a mapped buffer was refused");
    }
    word->next = context->status_words.first;
    context->status_words.first = word;
    *made = word->buffer;
    return GI_OK;
}

static void note_failure(gi_error *failure, const char *line, uint32_t number) {
    for (const char *end; --number && (end = strchr(line, '\n'));) line = end + 1;
    if (!failure->message[0]) gi_fail(failure, GI_BAD_VALUE, "%.*s", (int)strcspn(line, "\n"), line);
}

/* Moves a failure from the word to the context. */
static gi_status collect(gi_context *context, gi_status_word *word, gi_error *error) {
    uint32_t number = NO_FAILURE;
    if (word->mapped) number = *word->mapped;
    else if (context->status_words.unchecked_runs)
        GI_TRY(gi_buffer_download(&context->gl, word->buffer, 0, sizeof number, &number, error));
    if (number == NO_FAILURE) return GI_OK;
    note_failure(&context->status_words.failure, word->messages, number);
    if (word->mapped) *word->mapped = NO_FAILURE;
    else gi_buffer_write(context, word->buffer, 0, sizeof NO_FAILURE, &NO_FAILURE);
    return GI_OK;
}

gi_status gi_check_assertions(gi_context *context, gi_error *error) {
    gi_status_words *words = &context->status_words;
    for (gi_status_word *word = words->first; word; word = word->next) GI_TRY(collect(context, word, error));
    words->unchecked_runs = 0;
    if (!words->failure.message[0]) return GI_OK;
    *error = words->failure;
    words->failure.message[0] = '\0';
    return GI_BAD_VALUE;
}

gi_status gi_count_unchecked_run(gi_context *context, gi_error *error) {
    return ++context->status_words.unchecked_runs < MOST_UNCHECKED_RUNS ? GI_OK : gi_check_assertions(context, error);
}

void gi_forget_status_word(gi_context *context, GLuint buffer, int is_entered) {
    gi_status_word **link = &context->status_words.first;
    while (*link && (*link)->buffer != buffer) link = &(*link)->next;
    gi_status_word *word = *link;
    gi_error ignored;
    if (!word) return;
    /* The results of its last runs outlive it, and may yet be downloaded. */
    if (is_entered && !gi_finish(&context->gl, &ignored)) collect(context, word, &ignored);
    *link = word->next;
    free(word);
}
