/* drive PIPELINE PARAMETERS: what gst-launch-1.0 cannot do. It stops the pipeline while the plan loads, and then seeks
 * while it loads. Then it plays the pipeline twice, prints the GlinferMeta of each frame that leaves the element `net`,
 * and sets PARAMETERS after the first frame. */
#include <gst/gst.h>

static GstPadProbeReturn look(GstPad *pad, GstPadProbeInfo *info, gpointer parameters) {
    GstCustomMeta *meta = gst_buffer_get_custom_meta(GST_PAD_PROBE_INFO_BUFFER(info), "GlinferMeta");
    g_autofree char *text = gst_structure_to_string(gst_custom_meta_get_structure(meta));
    g_print("%s\n", text);
    gst_util_set_object_arg(G_OBJECT(GST_PAD_PARENT(pad)), "parameters", parameters);
    return GST_PAD_PROBE_OK;
}

static gboolean play_until(GstElement *pipeline, GstState state, GstMessageType end) {
    gst_element_set_state(pipeline, state);
    GstMessage *last = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), 60 * GST_SECOND, end | GST_MESSAGE_ERROR);
    return last && GST_MESSAGE_TYPE(last) == end;
}

int main(int count, char **arguments) {
    gst_init(&count, &arguments);
    GstElement *pipeline = gst_parse_launch(arguments[1], NULL);
    GstPad *source = gst_element_get_static_pad(gst_bin_get_by_name(GST_BIN(pipeline), "net"), "src");
    if (!play_until(pipeline, GST_STATE_PAUSED, GST_MESSAGE_PROGRESS)) return 1;
    gst_element_set_state(pipeline, GST_STATE_NULL);

    if (!play_until(pipeline, GST_STATE_PAUSED, GST_MESSAGE_PROGRESS)) return 2;
    if (!gst_element_seek_simple(pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 0)) return 3;
    if (!play_until(pipeline, GST_STATE_PLAYING, GST_MESSAGE_EOS)) return 4;
    gst_element_set_state(pipeline, GST_STATE_NULL);

    gst_pad_add_probe(source, GST_PAD_PROBE_TYPE_BUFFER, look, arguments[2], NULL);
    for (int i = 0; i < 2; i++) {
        if (!play_until(pipeline, GST_STATE_PLAYING, GST_MESSAGE_EOS)) return 5;
        gst_element_set_state(pipeline, GST_STATE_NULL);
    }
    return 0;
}
