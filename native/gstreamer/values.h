/* A plan's parameters and outputs as GStreamer's values. */
#ifndef GI_GST_VALUES_H
#define GI_GST_VALUES_H

#include <gst/gst.h>

#include "../glinfer.h"

/* Writes the message, and returns GLINFER_BAD_ARGUMENT. */
glinfer_status gi_gst_refuse(glinfer_error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Each field names a parameter, and holds a number or an array of them. */
glinfer_status gi_gst_set_parameters(glinfer_model *model, const GstStructure *values, glinfer_error *error);
/* Whether an output is fit to be a field of a message. */
gboolean gi_gst_is_small(const glinfer_tensor *output);
/* Adds a field with the output's real values, in nested arrays of its shape. */
void gi_gst_add_output(GstStructure *results, const glinfer_tensor *output, const void *data);
/* Sets each field of `from` in `into`. */
void gi_gst_copy_fields(GstStructure *into, const GstStructure *from);

#endif
