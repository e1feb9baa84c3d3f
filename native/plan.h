/* A parsed plan. core/plan.py says what each field means. */
#ifndef GI_PLAN_H
#define GI_PLAN_H

#include "engine.h"

enum { GI_MAX_RANGES = 16, GI_MAX_TEXTURES = 4, GI_MAX_ARGUMENTS = 5, GI_MAX_UNIFORMS = 64, GI_MAX_RANK = 8 };

enum { GI_SLOT_MEMORY, GI_SLOT_TEXTURE, GI_SLOT_FRAMEBUFFER };
enum { GI_NEAREST, GI_LINEAR, GI_IMAGE, GI_TARGET };
enum { GI_LITERAL, GI_PARAMETER, GI_SHIFT };
enum { GI_DISPATCH, GI_COPY, GI_UPLOAD, GI_DRAW };
/* The numbers of converters/object_def.py. */
enum { GI_FLOAT32 = 1, GI_FLOAT16, GI_UINT8, GI_INT8, GI_INT32 };
enum { GI_BHWC = 1, GI_BHWC4, GI_DHWC4 };
enum { GI_OPENGL_SSBO = 1, GI_OPENGL_TEXTURE };
enum { GI_TRANSFORM_SIZE = 8 };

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
    int32_t transform;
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
    uint32_t loop_budget;
    gi_program *programs;
    gi_buffer *buffers;
    gi_texture *textures;
    gi_slot *slots;
    int32_t *parameters;
    gi_step *steps;
    gi_reach reach;
};

static inline uint64_t gi_whole_words(uint64_t bytes) { return (bytes + 3) & ~(uint64_t)3; }

static inline uint32_t gi_item_bytes(uint32_t data_type) {
    return data_type == GI_FLOAT16 ? 2 : data_type == GI_UINT8 || data_type == GI_INT8 ? 1 : 4;
}

static inline uint64_t gi_texel_count(const gi_texture *texture) {
    return (uint64_t)texture->width * texture->height * texture->layers;
}

/* What is wrong with a slot, or NULL. */
const char *gi_slot_fault(const gi_plan *plan, const gi_slot *slot);
/* Checks that the parts of a parsed plan fit together, and fills in what follows from the steps. */
gi_status gi_plan_check(gi_plan *plan, gi_error *error);

#endif
