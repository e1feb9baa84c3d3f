/* Reads the fields of a plan file, for plan.c and plan_sections.c. */
#ifndef GI_PLAN_CURSOR_H
#define GI_PLAN_CURSOR_H

#include <stdlib.h>
#include <string.h>

#include "context.h"
#include "plan.h"

typedef struct {
    const void *data;
    uint64_t size;
} shared_item;

/* After the first fault every read gives zero, so the caller checks once, at the end. */
typedef struct {
    const unsigned char *at;
    size_t left;
    const char *fault;
    uint32_t version;
    void *allocations;
    /* What the file's versions share: lines of GLSL, and weights. */
    uint32_t line_count, blob_count;
    shared_item *lines, *blobs;
} cursor;

static inline void fault(cursor *in, const char *what) {
    if (!in->fault) in->fault = what;
    in->left = 0;
}

static inline const unsigned char *take(cursor *in, uint64_t size) {
    if (size > in->left) return fault(in, "a field runs past the end"), NULL;
    in->at += size, in->left -= size;
    return in->at - size;
}

static inline uint32_t u32(cursor *in) {
    const unsigned char *b = take(in, 4);
    return b ? b[0] | (uint32_t)b[1] << 8 | (uint32_t)b[2] << 16 | (uint32_t)b[3] << 24 : 0;
}

static inline uint64_t u64(cursor *in) {
    uint64_t low = u32(in);
    return low | (uint64_t)u32(in) << 32;
}

static inline uint32_t at_most(cursor *in, uint64_t limit) {
    uint32_t value = u32(in);
    return value <= limit ? value : (fault(in, "a count or kind is out of range"), 0);
}

static inline uint64_t byte_count(cursor *in) {
    uint64_t value = u64(in);
    return value <= INTPTR_MAX / 4 ? value : (fault(in, "a size is too large"), 0);
}

static inline const void *blob(cursor *in, uint64_t *size) {
    *size = byte_count(in);
    return take(in, gi_whole_words(*size));
}

static inline const char *text(cursor *in) {
    uint64_t size;
    const char *start = blob(in, &size);
    return start && size && !start[size - 1] ? start : (fault(in, "a text has no end"), "");
}

/* Each allocation begins with a pointer to the one before, so that a plan is freed in one loop. */
static inline void *allocate(cursor *in, size_t size) {
    max_align_t *link = calloc(1, sizeof *link + size);
    if (!link) return fault(in, "there is no memory for it"), NULL;
    memcpy(link, &in->allocations, sizeof in->allocations);
    in->allocations = link;
    return link + 1;
}

static inline void free_all(void *allocations) {
    for (void *earlier; allocations; allocations = earlier) {
        memcpy(&earlier, allocations, sizeof earlier);
        free(allocations);
    }
}

static inline void *array(cursor *in, uint32_t *count, size_t item_size) {
    void *items = allocate(in, *count * item_size);
    if (!items) *count = 0;
    return items;
}

/* For what a loaded model still needs after the file's bytes are gone. */
static inline const void *copy_of(cursor *in, const void *data, size_t size) {
    void *copy = data ? allocate(in, size) : NULL;
    return copy ? memcpy(copy, data, size) : "";
}

static inline const char *kept_text(cursor *in) {
    const char *found = text(in);
    return copy_of(in, found, strlen(found) + 1);
}

static inline uint32_t count_of(cursor *in, size_t record_size) { return at_most(in, in->left / record_size); }

/* plan_sections.c has the sections that format 3 added. These two return whether they know the tag. */
int gi_read_shared_bulk(cursor *in, const void *tag, gi_plan *plan);
int gi_read_sizes(cursor *in, const void *tag, gi_plan *plan);
/* Reads the head of a version. With a NULL context, none suits. */
int gi_version_suits(cursor *in, const gi_context *context);

#endif
