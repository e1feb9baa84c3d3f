/* A parsed plan. core/plan.py says what each field means. */
#ifndef GI_PLAN_H
#define GI_PLAN_H

#include "engine.h"

enum { GI_MAX_RANGES = 16, GI_MAX_TEXTURES = 4, GI_MAX_ARGUMENTS = 5, GI_MAX_UNIFORMS = 64, GI_MAX_RANK = 8 };

enum { GI_SLOT_MEMORY, GI_SLOT_TEXTURE, GI_SLOT_FRAMEBUFFER };
enum { GI_NEAREST, GI_LINEAR, GI_IMAGE, GI_TARGET };
enum { GI_LITERAL, GI_PARAMETER, GI_SHIFT };
enum { GI_DISPATCH, GI_COPY, GI_UPLOAD, GI_DRAW };

typedef struct {
    const char *source, *vertex;
} gi_program;

typedef struct {
    uint64_t size, data_size;
    const void *data;
} gi_buffer;

typedef struct {
    const char *name;
    uint32_t kind, is_output;
    uint64_t size;
    gi_texture texture;
    uint32_t object_type, data_type, layout;
    float scale;
    int32_t zero_point;
    uint32_t rank, shape[GI_MAX_RANK];
    /* Worked out from the steps. */
    int is_image;
} gi_slot;

typedef struct {
    uint32_t is_slot, index;
    uint64_t offset, size;
} gi_range;

typedef struct {
    uint32_t is_slot, index, access;
} gi_texture_use;

typedef struct {
    int32_t value;
    uint32_t origin, index;
} gi_word;

typedef struct {
    const char *label;
    uint32_t kind, barrier, program;
    uint32_t range_count, texture_count, argument_count, uniform_count;
    gi_range *ranges;
    gi_word *uniforms;
    gi_texture_use textures[GI_MAX_TEXTURES];
    gi_word arguments[GI_MAX_ARGUMENTS];
} gi_step;

/* How much GL state the steps touch. */
typedef struct {
    uint32_t blocks, texture_units, image_units;
    int uploads, draws;
} gi_reach;

struct gi_plan {
    uint32_t program_count, buffer_count, texture_count, slot_count, parameter_count, step_count;
    gi_program *programs;
    gi_buffer *buffers;
    gi_texture *textures;
    gi_slot *slots;
    int32_t *parameters;
    gi_step *steps;
    gi_reach reach;
};

static inline uint64_t gi_whole_words(uint64_t bytes) { return (bytes + 3) & ~(uint64_t)3; }

/* Checks that the parts of a parsed plan fit together, and fills in what follows from the steps. */
gi_status gi_plan_check(gi_plan *plan, gi_error *error);

#endif
