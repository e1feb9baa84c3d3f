/* A parsed plan. core/plan.py says what each field means. cffi reads this file too, so that Python needs no parser. */
#ifndef GI_PLAN_TYPES_H
#define GI_PLAN_TYPES_H

#include "engine.h"

enum { GI_MAX_RANGES = 16, GI_MAX_TEXTURES = 4, GI_MAX_ARGUMENTS = 5, GI_MAX_UNIFORMS = 64, GI_MAX_RANK = 8 };

enum { GI_SLOT_MEMORY, GI_SLOT_TEXTURE, GI_SLOT_FRAMEBUFFER };
enum { GI_NEAREST, GI_LINEAR, GI_IMAGE, GI_TARGET };
enum { GI_LITERAL, GI_PARAMETER, GI_SHIFT, GI_COUNTER };
enum { GI_DISPATCH, GI_COPY, GI_UPLOAD, GI_DRAW, GI_REPEAT };
enum { GI_TRANSFORM_SIZE = 8, GI_MAX_COUNTERS = 8 };

typedef struct {
    const char *source, *vertex;
} gi_program;

typedef struct {
    uint64_t size, data_size;
    const void *data;
    const char *name;
    uint32_t is_state;
    /* NULL unless it is a status word. */
    const char *messages;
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
    uint32_t plane;
    /* Worked out from the steps, which count from 1 here. Zero if there is no such step. */
    uint32_t last_sampling_step, first_storing_step;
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
} gi_uniform;

typedef struct {
    const char *label;
    uint32_t kind, barrier, program;
    uint32_t range_count, texture_count, argument_count, uniform_count;
    gi_range *ranges;
    gi_uniform *uniforms;
    gi_texture_use textures[GI_MAX_TEXTURES];
    gi_uniform arguments[GI_MAX_ARGUMENTS];
    /* A bit for each range that the step writes. */
    uint32_t written;
    /* Its size is zero unless the dispatch is indirect. */
    gi_range indirect;
} gi_step;

typedef struct {
    const char *name;
    uint32_t first, count, is_int;
} gi_named_parameter;

typedef struct {
    const char *key, *value;
} gi_note;

/* How much GL state the steps touch. */
typedef struct {
    uint32_t blocks, texture_units, image_units;
    int uploads, draws, dispatches_indirectly;
} gi_reach;

/* One signature. All the signatures of a file share its programs, buffers, textures and metadata. */
struct gi_plan {
    uint32_t version, loop_budget;
    uint32_t program_count, buffer_count, texture_count, note_count;
    gi_program *programs;
    gi_buffer *buffers;
    gi_texture *textures;
    gi_note *notes;

    const char *name;
    uint32_t slot_count, parameter_count, named_parameter_count, step_count;
    gi_slot *slots;
    int32_t *parameters;
    gi_named_parameter *named_parameters;
    gi_step *steps;
    gi_reach reach;

    gi_plan *next;
    /* The list of all that the first signature has to free. */
    void *allocations;
};

#endif
