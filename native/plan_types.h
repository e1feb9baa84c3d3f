/* A parsed plan. core/plan.py says what each field means. cffi reads this file too, so that Python needs no parser. */
#ifndef GI_PLAN_TYPES_H
#define GI_PLAN_TYPES_H

#include "engine.h"

enum { GI_MAX_RANGES = 16, GI_MAX_TEXTURES = 4, GI_MAX_ARGUMENTS = 5, GI_MAX_UNIFORMS = 64, GI_MAX_RANK = 8 };

enum { GI_SLOT_MEMORY, GI_SLOT_TEXTURE, GI_SLOT_FRAMEBUFFER };
enum { GI_NEAREST, GI_LINEAR, GI_IMAGE, GI_TARGET };
enum { GI_LITERAL, GI_PARAMETER, GI_SHIFT, GI_COUNTER, GI_FIRST_GROUP };
enum { GI_DISPATCH, GI_COPY, GI_UPLOAD, GI_DRAW, GI_REPEAT };
enum { GI_TRANSFORM_SIZE = 8, GI_MAX_COUNTERS = 8 };

typedef struct {
    const char *source, *vertex;
} gi_program;

enum { GI_MAX_DIGITS = 6, GI_MAX_MIXED = 8 };

/* Where the elements along an axis go: an index is split into digits, from the lowest, each with a base and a stride. */
typedef struct {
    uint32_t count, bases[GI_MAX_DIGITS], strides[GI_MAX_DIGITS];
} gi_digits;

/* A part of a buffer, which is made of weights that the plan's versions share. core/plan_families.py writes it. */
typedef struct {
    uint64_t offset;
    const void *source;
    uint32_t source_type, data_type, shape[4];
    /* If it has rows, this matrix is applied along the second axis. */
    uint32_t rows;
    double *mixing;
    gi_digits axes[4];
} gi_piece;

typedef struct {
    uint64_t size, data_size;
    const void *data;
    const char *name;
    uint32_t is_state;
    /* NULL unless it is a status word. */
    const char *messages;
    /* A buffer with pieces has no `data`: gi_buffer_fill makes it. */
    uint32_t piece_count;
    gi_piece *pieces;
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
    /* Whether its size follows from those of the plan's pictures. */
    uint32_t is_resized;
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

/* An input of any size, from `least` to `most` on each side. Its width is zero until the plan is fitted to it. */
typedef struct {
    uint32_t slot, least, most, width, height;
} gi_picture;

enum { GI_NUMBER, GI_WIDTH, GI_HEIGHT, GI_ADD, GI_SUB, GI_MUL, GI_FLOORDIV, GI_MOD, GI_MIN, GI_MAX };

/* `first` is a number, a picture or an earlier formula, and `second` another formula. */
typedef struct {
    uint32_t operation, second;
    int64_t first, value;
} gi_formula;

enum {
    GI_BUFFER_SIZE,
    GI_SLOT_SIZE,
    GI_SLOT_WIDTH,
    GI_SLOT_HEIGHT,
    GI_SLOT_SHAPE,
    GI_RANGE_OFFSET,
    GI_RANGE_SIZE,
    GI_ARGUMENT,
    GI_UNIFORM
};

/* A field that a formula gives: its kind, its buffer, slot or step, and its place in a list of that record. */
typedef struct {
    uint32_t kind, record, item, formula;
} gi_sized_field;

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
    uint32_t picture_count, formula_count, sized_field_count;
    gi_picture *pictures;
    gi_formula *formulas;
    gi_sized_field *sized_fields;
    gi_reach reach;

    gi_plan *next;
    /* Of the first signature: the file's sections, if it has versions for other families of GPU. */
    const void *sections;
    size_t sections_size;
    /* The list of all that the first signature has to free. */
    void *allocations;
};

/* Writes the contents of a buffer that has pieces into zeroed memory of its size. Gives 0 if it lacks memory. */
int gi_buffer_fill(const gi_buffer *buffer, void *memory);

#endif
