/* Fits a plan to the sizes of its pictures: formulas give the fields that follow from them. */
#include <inttypes.h>

#include "error.h"
#include "plan.h"

/* Keeps the product of any two values within 64 bits. */
#define LARGEST ((int64_t)1 << 40)

static int64_t floored(int64_t a, int64_t b) { return a / b - (a % b && (a < 0) != (b < 0)); }

static int evaluate(const gi_plan *plan, gi_formula *formula) {
    if (formula->operation == GI_NUMBER) formula->value = formula->first;
    else if (formula->operation == GI_WIDTH) formula->value = plan->pictures[formula->first].width;
    else if (formula->operation == GI_HEIGHT) formula->value = plan->pictures[formula->first].height;
    else {
        int64_t a = plan->formulas[formula->first].value, b = plan->formulas[formula->second].value;
        int divides = formula->operation == GI_FLOORDIV || formula->operation == GI_MOD;
        if (divides && !b) return 0;
        if (formula->operation == GI_MUL && b && (a < 0 ? -a : a) > LARGEST / (b < 0 ? -b : b)) return 0;
        switch (formula->operation) {
        case GI_ADD: formula->value = a + b; break;
        case GI_SUB: formula->value = a - b; break;
        case GI_MUL: formula->value = a * b; break;
        case GI_FLOORDIV: formula->value = floored(a, b); break;
        case GI_MOD: formula->value = a - floored(a, b) * b; break;
        case GI_MIN: formula->value = a < b ? a : b; break;
        default: formula->value = a > b ? a : b;
        }
    }
    return formula->value >= -LARGEST && formula->value <= LARGEST;
}

static int field_exists(const gi_plan *plan, const gi_sized_field *field) {
    if (field->formula >= plan->formula_count) return 0;
    if (field->kind == GI_BUFFER_SIZE) {
        const gi_buffer *buffer = field->record < plan->buffer_count ? &plan->buffers[field->record] : NULL;
        return buffer && !buffer->data_size && !buffer->piece_count && !buffer->messages;
    }
    if (field->kind <= GI_SLOT_SHAPE)
        return field->record < plan->slot_count &&
               (field->kind != GI_SLOT_SHAPE || field->item < plan->slots[field->record].rank);
    if (field->record >= plan->step_count) return 0;
    const gi_step *step = &plan->steps[field->record];
    return field->item < (field->kind == GI_UNIFORM    ? step->uniform_count
                          : field->kind == GI_ARGUMENT ? step->argument_count
                                                       : step->range_count);
}

static int set_field(gi_plan *plan, const gi_sized_field *field, int64_t value) {
    uint32_t record = field->record, item = field->item;
    int is_bytes = field->kind <= GI_SLOT_SIZE || field->kind == GI_RANGE_OFFSET || field->kind == GI_RANGE_SIZE;
    int is_side = field->kind == GI_SLOT_WIDTH || field->kind == GI_SLOT_HEIGHT;
    int64_t most = is_bytes ? INTPTR_MAX / 4 : is_side ? UINT16_MAX + 1 : INT32_MAX;
    if (value > most || value < (field->kind == GI_UNIFORM ? INT32_MIN : is_side)) return 0;
    switch (field->kind) {
    case GI_BUFFER_SIZE: plan->buffers[record].size = (uint64_t)value; break;
    case GI_SLOT_SIZE: plan->slots[record].size = (uint64_t)value; break;
    case GI_SLOT_WIDTH: plan->slots[record].texture.width = (uint32_t)value; break;
    case GI_SLOT_HEIGHT: plan->slots[record].texture.height = (uint32_t)value; break;
    case GI_SLOT_SHAPE: plan->slots[record].shape[item] = (uint32_t)value; break;
    case GI_RANGE_OFFSET: plan->steps[record].ranges[item].offset = (uint64_t)value; break;
    case GI_RANGE_SIZE: plan->steps[record].ranges[item].size = (uint64_t)value; break;
    case GI_ARGUMENT: plan->steps[record].arguments[item].value = (int32_t)value; break;
    default: plan->steps[record].uniforms[item].value = (int32_t)value;
    }
    return 1;
}

gi_status gi_plan_resize(gi_plan *plan, gi_error *error) {
    int fits = 1;
    for (uint32_t i = 0; fits && i < plan->formula_count; i++) fits = evaluate(plan, &plan->formulas[i]);
    for (const gi_sized_field *field = plan->sized_fields; fits && field < plan->sized_fields + plan->sized_field_count; field++)
        fits = set_field(plan, field, plan->formulas[field->formula].value);
    if (fits) return gi_plan_check(plan, error);
    return gi_fail(error, GI_BAD_ARGUMENT, "the plan's sizes are out of range for a picture of %" PRIu32 " x %" PRIu32,
                   plan->pictures->width, plan->pictures->height);
}

gi_status gi_plan_begin_sizes(gi_plan *plan, gi_error *error) {
    int is_sound = !plan->next;
    for (gi_picture *picture = plan->pictures; picture < plan->pictures + plan->picture_count; picture++) {
        is_sound &= picture->slot < plan->slot_count && plan->slots[picture->slot].kind == GI_SLOT_TEXTURE;
        picture->width = picture->height = picture->least;
    }
    for (uint32_t i = 0; i < plan->formula_count; i++) {
        const gi_formula *formula = &plan->formulas[i];
        int64_t count = formula->operation <= GI_HEIGHT ? plan->picture_count : i;
        if (formula->operation != GI_NUMBER) is_sound &= formula->first >= 0 && formula->first < count && formula->second < count;
    }
    for (const gi_sized_field *field = plan->sized_fields; field < plan->sized_fields + plan->sized_field_count; field++) {
        is_sound &= field_exists(plan, field);
        if (is_sound && field->kind >= GI_SLOT_SIZE && field->kind <= GI_SLOT_HEIGHT) plan->slots[field->record].is_resized = 1;
    }
    if (!is_sound || gi_plan_resize(plan, error))
        return gi_fail(error, GI_BAD_PLAN, "the plan's sizes do not follow from its pictures");
    for (uint32_t i = 0; i < plan->picture_count; i++) plan->pictures[i].width = 0;
    return GI_OK;
}
