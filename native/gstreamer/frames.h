/* Runs a model on GStreamer's frames, and keeps an object for each of its outputs. All of it is for the GL thread. */
#ifndef GI_GST_FRAMES_H
#define GI_GST_FRAMES_H

#include <gst/gl/gl.h>

#include "../glinfer.h"

typedef struct {
    int width, height;
} gi_gst_size;

typedef struct gi_gst_frames gi_gst_frames;

/* Refuses a model that does not take one RGBA picture. The model is borrowed. */
glinfer_status gi_gst_frames_new(GstGLContext *context, glinfer_model *model, gi_gst_frames **made,
                                 glinfer_error *error);
/* NULL is allowed. */
void gi_gst_frames_free(gi_gst_frames *frames);
/* The size of the frames that come out for frames of this size. */
glinfer_status gi_gst_frames_measure(gi_gst_frames *frames, gi_gst_size in, gi_gst_size *out, glinfer_error *error);
/* `out` gets the plan's picture, or a copy of `in` if it has none. Unless `results` is NULL, this waits for the GPU
 * and adds the small outputs to it. */
glinfer_status gi_gst_frames_run(gi_gst_frames *frames, GstGLMemory *in, GstGLMemory *out, GstStructure *results,
                                 glinfer_error *error);

#endif
