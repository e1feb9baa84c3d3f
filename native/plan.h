/* What the engine's files ask about a parsed plan. */
#ifndef GI_PLAN_H
#define GI_PLAN_H

#include "glinfer.h"
#include "plan_types.h"

static inline uint64_t gi_whole_words(uint64_t bytes) { return (bytes + 3) & ~(uint64_t)3; }

static inline uint32_t gi_item_bytes(uint32_t data_type) {
    return data_type == GLINFER_FLOAT16 ? 2 : data_type == GLINFER_UINT8 || data_type == GLINFER_INT8 ? 1 : 4;
}

static inline uint64_t gi_texel_count(const gi_texture *texture) {
    return (uint64_t)texture->width * texture->height * texture->layers;
}

/* How many of the steps after it belong to a REPEAT. */
static inline uint64_t gi_repeated(const gi_step *step) {
    return step->kind == GI_REPEAT ? (uint64_t)step->arguments[1].value * (uint64_t)step->arguments[2].value : 0;
}

/* Whether it is a dispatch whose fourth argument gives the most work groups of a part. */
static inline int gi_is_split(const gi_step *step) { return step->kind == GI_DISPATCH && step->argument_count == 4; }

/* What is wrong with a slot, or NULL. */
const char *gi_slot_fault(const gi_plan *plan, const gi_slot *slot);
/* Checks that the parts of a parsed plan fit together, and fills in what follows from the steps. */
gi_status gi_plan_check(gi_plan *plan, gi_error *error);

/* Whether a piece lies within its buffer. Its source has the size of its shape. */
int gi_piece_fits(const gi_piece *piece, uint64_t buffer_size);

/* plan_sizes.c */
/* Checks the pictures, formulas and fields, and gives the fields their values at the smallest size. */
gi_status gi_plan_begin_sizes(gi_plan *plan, gi_error *error);
/* Gives the fields their values for the widths and heights that the pictures have now, and checks the plan. */
gi_status gi_plan_resize(gi_plan *plan, gi_error *error);

/* zlib's CRC-32. */
uint32_t gi_checksum(const void *bytes, size_t size);

#endif
