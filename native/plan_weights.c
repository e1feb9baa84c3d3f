/* Lays the weights that a plan's versions share out as one version's kernels read them. */
#include <stdlib.h>
#include <string.h>

#include "plan.h"

static float from_half(uint16_t half) {
    uint32_t magnitude = (uint32_t)(half & 0x7FFF) << 13, bits;
    float value;
    memcpy(&value, &magnitude, sizeof value);
    value *= 0x1p112f; /* the difference of the two biases, which also normalises a subnormal number */
    memcpy(&bits, &value, sizeof bits);
    bits |= (uint32_t)(half & 0x8000) << 16 | ((half & 0x7C00) == 0x7C00 ? 0x7F800000 : 0);
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* To the nearest, and at a tie to the even one. */
static uint16_t to_half(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t sign = bits >> 16 & 0x8000, magnitude = bits & 0x7FFFFFFF;
    if (magnitude >= 0x47800000) return (uint16_t)(sign | (magnitude > 0x7F800000 ? 0x7E00 : 0x7C00));
    if (magnitude >= 0x38800000) return (uint16_t)(sign | (magnitude - 0x38000000 + 0xFFF + (magnitude >> 13 & 1)) >> 13);
    /* Adding a half leaves a subnormal float16 in the low bits, rounded. */
    volatile float sum = (sign ? -value : value) + 0.5f;
    value = sum;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)(sign | (bits - 0x3F000000));
}

static double read_element(const gi_piece *piece, uint64_t index) {
    float single;
    uint16_t half;
    const char *at = (const char *)piece->source + index * gi_item_bytes(piece->source_type);
    if (piece->source_type == GLINFER_FLOAT32) return memcpy(&single, at, sizeof single), single;
    if (piece->source_type == GLINFER_FLOAT16) return memcpy(&half, at, sizeof half), from_half(half);
    return (signed char)*at;
}

static uint64_t place_of(const gi_digits *digits, uint32_t index) {
    uint64_t place = 0;
    for (uint32_t i = 0; i < digits->count; index /= digits->bases[i++])
        place += (uint64_t)(index % digits->bases[i]) * digits->strides[i];
    return place;
}

static uint32_t length_of(const gi_piece *piece, int axis) { return axis == 1 && piece->rows ? piece->rows : piece->shape[axis]; }

int gi_piece_fits(const gi_piece *piece, uint64_t buffer_size) {
    uint64_t last = 0, room = buffer_size / gi_item_bytes(piece->data_type);
    for (int axis = 0; axis < 4; axis++) {
        uint64_t furthest = 0;
        for (uint32_t i = 0; i < length_of(piece, axis) && furthest < room; i++)
            if (place_of(&piece->axes[axis], i) > furthest) furthest = place_of(&piece->axes[axis], i);
        if ((last += furthest) >= room) return 0;
    }
    int is_converted = piece->rows || piece->source_type != piece->data_type;
    return piece->offset + (last + 1) * gi_item_bytes(piece->data_type) <= buffer_size &&
           (!is_converted || piece->data_type <= GLINFER_FLOAT16);
}

/* One run along the last axis. `first` is its first element in the source, before any mixing. */
static void fill_row(const gi_piece *piece, uint64_t first, const double *mixing, const uint64_t *places, char *into) {
    const uint32_t bytes = gi_item_bytes(piece->data_type), length = piece->shape[3];
    const char *from = (const char *)piece->source + first * bytes;
    if (!mixing && piece->source_type == piece->data_type) {
        if (bytes == 4)
            for (uint32_t i = 0; i < length; i++) memcpy(into + places[i] * 4, from + (size_t)i * 4, 4);
        else
            for (uint32_t i = 0; i < length; i++) memcpy(into + places[i] * bytes, from + (size_t)i * bytes, bytes);
        return;
    }
    for (uint32_t i = 0; i < length; i++) {
        double sum = mixing ? 0 : read_element(piece, first + i);
        for (uint32_t term = 0; mixing && term < piece->shape[1]; term++)
            sum += mixing[term] * read_element(piece, first + (uint64_t)term * piece->shape[2] * length + i);
        float single = (float)sum;
        uint16_t half = to_half(single);
        memcpy(into + places[i] * bytes, bytes == 4 ? (void *)&single : (void *)&half, bytes);
    }
}

int gi_buffer_fill(const gi_buffer *buffer, void *memory) {
    for (const gi_piece *piece = buffer->pieces; piece < buffer->pieces + buffer->piece_count; piece++) {
        const uint32_t *shape = piece->shape;
        uint64_t *places = malloc(shape[3] * sizeof *places);
        if (!places) return 0;
        for (uint32_t i = 0; i < shape[3]; i++) places[i] = place_of(&piece->axes[3], i);
        for (uint32_t a = 0; a < shape[0]; a++)
            for (uint32_t b = 0; b < length_of(piece, 1); b++)
                for (uint32_t c = 0; c < shape[2]; c++) {
                    uint64_t first = (((uint64_t)a * shape[1] + (piece->rows ? 0 : b)) * shape[2] + c) * shape[3];
                    uint64_t place = place_of(piece->axes, a) + place_of(piece->axes + 1, b) + place_of(piece->axes + 2, c);
                    fill_row(piece, first, piece->rows ? piece->mixing + b * shape[1] : NULL, places,
                             (char *)memory + piece->offset + place * gi_item_bytes(piece->data_type));
                }
        free(places);
    }
    return 1;
}
