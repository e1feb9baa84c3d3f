#include "values.h"

#include <math.h>

/* A GValue takes 24 bytes and some time, so a mask would swamp the bus. */
enum { MOST_ELEMENTS = 16384 };

glinfer_status gi_gst_refuse(glinfer_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return GLINFER_BAD_ARGUMENT;
}

/* Says whether it holds nothing but numbers. */
static gboolean collect_numbers(const GValue *value, GArray *numbers) {
    if (GST_VALUE_HOLDS_ARRAY(value)) {
        for (guint i = 0; i < gst_value_array_get_size(value); i++)
            if (!collect_numbers(gst_value_array_get_value(value, i), numbers)) return FALSE;
        return TRUE;
    }
    GValue converted = G_VALUE_INIT;
    if (!g_value_transform(value, g_value_init(&converted, G_TYPE_DOUBLE))) return FALSE;
    double number = g_value_get_double(&converted);
    g_array_append_val(numbers, number);
    return TRUE;
}

glinfer_status gi_gst_set_parameters(glinfer_model *model, const GstStructure *values, glinfer_error *error) {
    glinfer_status status = GLINFER_OK;
    for (int i = 0; !status && i < gst_structure_n_fields(values); i++) {
        const char *name = gst_structure_nth_field_name(values, (guint)i);
        const GValue *value = gst_structure_get_value(values, name);
        g_autoptr(GArray) numbers = g_array_sized_new(FALSE, FALSE, sizeof(double), 1);
        status = collect_numbers(value, numbers)
                     ? glinfer_set_parameter(model, name, (void *)numbers->data, numbers->len, error)
                     : gi_gst_refuse(error, "expected a number or an array such as <1.0,0.5> for %s, but got a %s",
                                     name, G_VALUE_TYPE_NAME(value));
    }
    return status;
}

gboolean gi_gst_is_small(const glinfer_tensor *output) {
    double elements = 1;
    for (uint32_t axis = 0; axis < output->rank; axis++) elements *= output->shape[axis];
    return output->object_type == GLINFER_OPENGL_SSBO && output->layout == GLINFER_BHWC && elements <= MOST_ELEMENTS;
}

static double from_half(guint16 bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(fraction + 1024, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

static double stored_at(glinfer_data_type type, const void *data, size_t index) {
    switch (type) {
    case GLINFER_FLOAT32: return ((const float *)data)[index];
    case GLINFER_FLOAT16: return from_half(((const guint16 *)data)[index]);
    case GLINFER_UINT8: return ((const guint8 *)data)[index];
    case GLINFER_INT8: return ((const gint8 *)data)[index];
    default: return ((const gint32 *)data)[index];
    }
}

/* Reads the part of the output that begins at `*index` and spans the axes from `axis` on. */
static void read_value(const glinfer_tensor *output, const void *data, uint32_t axis, size_t *index, GValue *value) {
    if (axis < output->rank) {
        g_value_init(value, GST_TYPE_ARRAY);
        for (uint32_t i = 0; i < output->shape[axis]; i++) {
            GValue item = G_VALUE_INIT;
            read_value(output, data, axis + 1, index, &item);
            gst_value_array_append_and_take_value(value, &item);
        }
        return;
    }
    double stored = stored_at(output->data_type, data, (*index)++);
    if (output->data_type == GLINFER_FLOAT32 || output->data_type == GLINFER_FLOAT16)
        g_value_set_double(g_value_init(value, G_TYPE_DOUBLE), stored);
    else if (output->scale != 1 || output->zero_point)
        g_value_set_double(g_value_init(value, G_TYPE_DOUBLE), output->scale * (stored - output->zero_point));
    else g_value_set_int(g_value_init(value, G_TYPE_INT), (int)stored);
}

/* The element's own fields have a hyphen, so no output's can take their place. */
void gi_gst_add_output(GstStructure *results, const glinfer_tensor *output, const void *data) {
    g_autoptr(GString) name = g_string_new(*output->name ? output->name : "output");
    g_strcanon(name->str, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS ".", '_');
    while (gst_structure_has_field(results, name->str)) g_string_append_c(name, '_');
    GValue value = G_VALUE_INIT;
    size_t index = 0;
    read_value(output, data, 0, &index, &value);
    gst_structure_take_value(results, name->str, &value);
}

void gi_gst_copy_fields(GstStructure *into, const GstStructure *from) {
    for (int i = 0; i < gst_structure_n_fields(from); i++) {
        const char *name = gst_structure_nth_field_name(from, (guint)i);
        gst_structure_set_value(into, name, gst_structure_get_value(from, name));
    }
}
