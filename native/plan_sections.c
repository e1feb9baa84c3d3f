/* The sections of a plan that has versions for several families of GPU, or that takes pictures of any size. */
#include "plan_cursor.h"

/* No record of a kind is shorter than this, so a false count cannot ask for much memory. */
enum { BLOB_SIZE = 8, LINES_SIZE = 8, PIECE_SIZE = 56, PICTURE_SIZE = 12, FORMULA_SIZE = 16, FIELD_SIZE = 16 };
/* The programs of a version, when their lines are joined. */
enum { MOST_SOURCE_BYTES = 1 << 28 };

static shared_item *read_items(cursor *in, uint32_t *count) {
    *count = count_of(in, BLOB_SIZE);
    shared_item *items = array(in, count, sizeof *items);
    for (uint32_t i = 0; i < *count; i++) items[i].data = blob(in, &items[i].size);
    return items;
}

/* A line's size counts its NUL. */
static const char *joined_lines(cursor *in, uint64_t *room) {
    uint32_t count = count_of(in, sizeof(uint32_t));
    cursor again = *in;
    uint64_t size = 0;
    for (uint32_t i = 0; i < count && !in->fault; i++) {
        uint32_t line = u32(in);
        if (line >= in->line_count || !in->lines[line].size || (size += in->lines[line].size - 1) > *room)
            fault(in, "a program has a line that does not exist, or is too long");
    }
    char *joined = in->fault ? NULL : allocate(in, (size_t)size + 1), *end = joined;
    if (!joined) return "";
    for (*room -= size; count--;) {
        const shared_item *line = &in->lines[u32(&again)];
        end = (char *)memcpy(end, line->data, (size_t)line->size - 1) + line->size - 1;
    }
    return joined;
}

static void read_programs(cursor *in, gi_plan *plan) {
    uint64_t room = MOST_SOURCE_BYTES;
    plan->program_count = count_of(in, LINES_SIZE);
    plan->programs = array(in, &plan->program_count, sizeof *plan->programs);
    for (uint32_t i = 0; i < plan->program_count; i++) {
        plan->programs[i].source = joined_lines(in, &room);
        plan->programs[i].vertex = joined_lines(in, &room);
    }
}

static void read_piece(cursor *in, gi_piece *piece, uint64_t buffer_size) {
    piece->offset = byte_count(in);
    uint32_t number = u32(in);
    piece->source_type = at_most(in, GLINFER_INT32);
    piece->data_type = at_most(in, GLINFER_INT32);
    /* Dividing the source's size by each axis leaves the size of an element, and cannot overflow. */
    uint64_t left = number < in->blob_count ? in->blobs[number].size : 0;
    for (int axis = 0; axis < 4; axis++) {
        uint32_t length = piece->shape[axis] = u32(in);
        left = length && left % length == 0 ? left / length : 0;
    }
    piece->rows = at_most(in, piece->shape[1] <= GI_MAX_MIXED ? GI_MAX_MIXED : 0);
    uint32_t factors = piece->rows * piece->shape[1];
    piece->mixing = factors ? array(in, &factors, sizeof *piece->mixing) : NULL;
    for (uint32_t i = 0; i < factors; i++) {
        uint64_t bits = u64(in);
        memcpy(&piece->mixing[i], &bits, sizeof bits);
    }
    for (gi_digits *digits = piece->axes; digits < piece->axes + 4; digits++) {
        digits->count = at_most(in, GI_MAX_DIGITS);
        for (uint32_t i = 0; i < digits->count; i++) {
            if (!(digits->bases[i] = u32(in))) left = 0;
            digits->strides[i] = at_most(in, INT32_MAX);
        }
    }
    if (in->fault || left != gi_item_bytes(piece->source_type) || !gi_piece_fits(piece, buffer_size))
        fault(in, "some weights do not fit their source or their buffer");
    else piece->source = in->blobs[number].data;
}

static void read_fillings(cursor *in, gi_plan *plan) {
    for (uint32_t left = u32(in); left && !in->fault; left--) {
        uint32_t index = u32(in);
        gi_buffer *buffer = index < plan->buffer_count ? &plan->buffers[index] : NULL;
        if (!buffer || buffer->data_size || buffer->is_state) {
            fault(in, "weights go to a buffer that cannot take them");
            return;
        }
        buffer->piece_count = count_of(in, PIECE_SIZE);
        buffer->pieces = array(in, &buffer->piece_count, sizeof *buffer->pieces);
        for (uint32_t i = 0; i < buffer->piece_count; i++) read_piece(in, &buffer->pieces[i], buffer->size);
    }
}

int gi_read_shared_bulk(cursor *in, const void *tag, gi_plan *plan) {
    if (!memcmp(tag, "LINE", 4)) in->lines = read_items(in, &in->line_count);
    else if (!memcmp(tag, "BLOB", 4)) in->blobs = read_items(in, &in->blob_count);
    else if (!memcmp(tag, "PRGL", 4)) read_programs(in, plan);
    else if (!memcmp(tag, "FILL", 4)) read_fillings(in, plan);
    else return 0;
    return 1;
}

int gi_read_sizes(cursor *in, const void *tag, gi_plan *plan) {
    if (memcmp(tag, "SIZE", 4)) return 0;
    plan->picture_count = count_of(in, PICTURE_SIZE);
    plan->pictures = array(in, &plan->picture_count, sizeof *plan->pictures);
    for (gi_picture *each = plan->pictures; each < plan->pictures + plan->picture_count; each++)
        each->slot = u32(in), each->least = u32(in), each->most = u32(in);
    plan->formula_count = count_of(in, FORMULA_SIZE);
    plan->formulas = array(in, &plan->formula_count, sizeof *plan->formulas);
    for (gi_formula *each = plan->formulas; each < plan->formulas + plan->formula_count; each++)
        each->operation = at_most(in, GI_MAX), each->first = (int64_t)u64(in), each->second = u32(in);
    plan->sized_field_count = count_of(in, FIELD_SIZE);
    plan->sized_fields = array(in, &plan->sized_field_count, sizeof *plan->sized_fields);
    for (gi_sized_field *each = plan->sized_fields; each < plan->sized_fields + plan->sized_field_count; each++)
        each->kind = at_most(in, GI_UNIFORM), each->record = u32(in), each->item = u32(in), each->formula = u32(in);
    return 1;
}

int gi_version_suits(cursor *in, const gi_context *context) {
    if (!context) return 0;
    const gi_gl *gl = &context->gl;
    const char *renderer = gi_query_string(context, GL_RENDERER, -1);
    int is_named = 0, has_all = 1;
    for (uint32_t left = count_of(in, BLOB_SIZE); left; left--) {
        const char *word = text(in);
        if (*word == '!') has_all &= !strstr(renderer, word + 1);
        else is_named |= strstr(renderer, word) != NULL;
    }
    for (uint32_t left = count_of(in, BLOB_SIZE); left; left--) has_all &= gi_has_extension(gl, text(in)) != 0;
    has_all &= u32(in) <= (uint32_t)gi_integer(gl, GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS);
    has_all &= u32(in) <= (uint32_t)gl->max_blocks;
    has_all &= u32(in) <= (uint32_t)gi_integer(gl, GL_MAX_COMPUTE_SHARED_MEMORY_SIZE);
    return is_named && has_all && !in->fault;
}
