/* The GStreamer element `glinfer`: its properties, its loading and its caps. frames.c does the work on each frame.
 *
 * The streaming thread drives everything, and waits while the GL thread does a part for it. The application's thread
 * touches only the properties. */
#include "frames.h"
#include "values.h"

#define PACKAGE "glinfer"
#define META_NAME "GlinferMeta"

enum { POLL_MICROSECONDS = 5000 };
enum { PLAN = 1, PARAMETERS, POST_MESSAGES, ATTACH_META };

G_DECLARE_FINAL_TYPE(GstGlinfer, gst_glinfer, GST, GLINFER, GstGLFilter)

struct _GstGlinfer {
    GstGLFilter parent;

    /* The object's lock guards these. */
    char *plan;
    GstStructure *parameters;
    gboolean posts_messages, attaches_meta, has_new_parameters, needs_reset;
    /* The size of the frames that come in, and of those that the plan makes of them. Zero until both are known. */
    gi_gst_size in_size, out_size;

    glinfer_loader *loader;
    float progress;
    glinfer_model *model;
    gi_gst_frames *frames;
    /* The small outputs of the frame in hand, or NULL if nobody wants them. */
    GstStructure *results;
    /* What the GL thread's last part gave. */
    glinfer_status status;
    glinfer_error error;
};

G_DEFINE_TYPE(GstGlinfer, gst_glinfer, GST_TYPE_GL_FILTER)

/* Properties */

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
    GstGlinfer *self = GST_GLINFER(object);
    GST_OBJECT_LOCK(self);
    switch (id) {
    case PLAN: g_free(self->plan), self->plan = g_value_dup_string(value); break;
    case PARAMETERS:
        if (gst_value_get_structure(value)) gi_gst_copy_fields(self->parameters, gst_value_get_structure(value));
        else gst_structure_remove_all_fields(self->parameters);
        self->has_new_parameters = TRUE;
        break;
    case POST_MESSAGES: self->posts_messages = g_value_get_boolean(value); break;
    case ATTACH_META: self->attaches_meta = g_value_get_boolean(value); break;
    default: G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    }
    GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
    GstGlinfer *self = GST_GLINFER(object);
    GST_OBJECT_LOCK(self);
    switch (id) {
    case PLAN: g_value_set_string(value, self->plan); break;
    case PARAMETERS: gst_value_set_structure(value, self->parameters); break;
    case POST_MESSAGES: g_value_set_boolean(value, self->posts_messages); break;
    case ATTACH_META: g_value_set_boolean(value, self->attaches_meta); break;
    default: G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    }
    GST_OBJECT_UNLOCK(self);
}

/* Loading */

/* Posts the failure of the GL thread's last part, if it failed. */
static gboolean has_succeeded(GstGlinfer *self) {
    if (self->status) {
        g_autofree char *message = g_utf8_make_valid(self->error.message, -1);
        GST_ELEMENT_ERROR(self, LIBRARY, FAILED, ("%s", message), (NULL));
    }
    return !self->status;
}

static void on_gl_thread(GstGlinfer *self, GstGLContextThreadFunc part, gpointer data) {
    gst_gl_context_thread_add(GST_GL_BASE_FILTER(self)->context, part, data);
}

static void unload(G_GNUC_UNUSED GstGLContext *context, gpointer data) {
    GstGlinfer *self = data;
    g_clear_pointer(&self->frames, gi_gst_frames_free);
    g_clear_pointer(&self->model, glinfer_destroy);
    g_clear_pointer(&self->loader, glinfer_destroy_loader);
}

static void start_loading(G_GNUC_UNUSED GstGLContext *context, gpointer data) {
    GstGlinfer *self = data;
    GST_OBJECT_LOCK(self);
    g_autofree char *path = g_strdup(self->plan);
    self->has_new_parameters = TRUE;
    GST_OBJECT_UNLOCK(self);
    self->status = path ? glinfer_start_loading_file(path, GLINFER_CURRENT_CONTEXT, &self->loader, &self->error)
                        : gi_gst_refuse(&self->error, "expected a .glplan file as the property `plan`, but got none");
}

static void poll_loader(GstGLContext *context, gpointer data) {
    GstGlinfer *self = data;
    self->status = glinfer_poll_loader(self->loader, &self->progress, &self->model, &self->error);
    if (!self->model) return;
    g_clear_pointer(&self->loader, glinfer_destroy_loader);
    self->status = gi_gst_frames_new(context, self->model, &self->frames, &self->error);
}

static void post_progress(GstGlinfer *self, GstProgressType type, int percent) {
    g_autofree char *text = g_strdup_printf("Loading the plan: %d%%", percent);
    GstMessage *message = gst_message_new_progress(GST_OBJECT(self), type, "load", text);
    gst_structure_set(gst_message_writable_structure(message), "percent", G_TYPE_INT, percent, NULL);
    gst_element_post_message(GST_ELEMENT(self), message);
}

/* Holds the stream until the plan is ready, so no frame is lost here or gets past without the effect. The GL thread
 * stays free for other elements. A flush or a stop ends the wait, and after a flush the same load goes on. */
static GstFlowReturn load(GstGlinfer *self) {
    GstPad *sink = GST_BASE_TRANSFORM_SINK_PAD(self);
    if (self->frames) return GST_FLOW_OK;
    if (!gst_gl_base_filter_find_gl_context(GST_GL_BASE_FILTER(self))) return GST_FLOW_ERROR;
    int percent = 0;
    post_progress(self, GST_PROGRESS_TYPE_START, percent);
    self->status = GLINFER_OK;
    if (!self->loader) on_gl_thread(self, start_loading, self);
    while (!self->status && !self->frames && !GST_PAD_IS_FLUSHING(sink)) {
        float before = self->progress;
        on_gl_thread(self, poll_loader, self);
        if (self->progress == before) g_usleep(POLL_MICROSECONDS);
        int now = (int)(10 * self->progress) * 10;
        if (now > percent && now < 100) post_progress(self, GST_PROGRESS_TYPE_CONTINUE, percent = now);
    }
    if (self->frames) return post_progress(self, GST_PROGRESS_TYPE_COMPLETE, 100), GST_FLOW_OK;
    if (has_succeeded(self)) return post_progress(self, GST_PROGRESS_TYPE_CANCELED, percent), GST_FLOW_FLUSHING;
    post_progress(self, GST_PROGRESS_TYPE_ERROR, percent);
    on_gl_thread(self, unload, self);
    return GST_FLOW_ERROR;
}

static void gl_stop(GstGLBaseFilter *base) {
    GstGlinfer *self = GST_GLINFER(base);
    unload(base->context, self);
    GST_OBJECT_LOCK(self);
    self->in_size = self->out_size = (gi_gst_size){0, 0};
    GST_OBJECT_UNLOCK(self);
    GST_GL_BASE_FILTER_CLASS(gst_glinfer_parent_class)->gl_stop(base);
}

/* Caps */

static gi_gst_size size_in(const GstStructure *caps) {
    gi_gst_size size = {0, 0};
    gst_structure_get_int(caps, "width", &size.width);
    gst_structure_get_int(caps, "height", &size.height);
    return size;
}

typedef struct {
    GstGlinfer *self;
    gi_gst_size in, out;
} measurement;

static void measure(G_GNUC_UNUSED GstGLContext *context, gpointer data) {
    measurement *sizes = data;
    GstGlinfer *self = sizes->self;
    self->status = gi_gst_frames_measure(self->frames, sizes->in, &sizes->out, &self->error);
}

/* Only the loaded plan can tell the size of its picture, so both come before the caps are negotiated. */
static GstFlowReturn prepare_for_caps(GstGlinfer *self, GstEvent *event) {
    GstCaps *caps;
    gst_event_parse_caps(event, &caps);
    measurement sizes = {.self = self, .in = size_in(gst_caps_get_structure(caps, 0))};
    GstFlowReturn flow = load(self);
    if (flow != GST_FLOW_OK) return flow;
    on_gl_thread(self, measure, &sizes);
    if (!has_succeeded(self)) return GST_FLOW_ERROR;
    GST_OBJECT_LOCK(self);
    self->in_size = sizes.in, self->out_size = sizes.out;
    GST_OBJECT_UNLOCK(self);
    return GST_FLOW_OK;
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event) {
    GstGlinfer *self = GST_GLINFER(base);
    GstEventType type = GST_EVENT_TYPE(event);
    GstFlowReturn flow = type == GST_EVENT_CAPS ? prepare_for_caps(self, event) : GST_FLOW_OK;
    /* A flushing pad does not keep the caps, so they come again. To refuse them would be an error upstream. */
    if (flow != GST_FLOW_OK) return gst_event_unref(event), flow == GST_FLOW_FLUSHING;
    GST_OBJECT_LOCK(self);
    self->needs_reset |= type == GST_EVENT_FLUSH_STOP || type == GST_EVENT_STREAM_START;
    GST_OBJECT_UNLOCK(self);
    return GST_BASE_TRANSFORM_CLASS(gst_glinfer_parent_class)->sink_event(base, event);
}

/* For any other size than the one that was measured, the answer is that any size may come of it. */
static GstCaps *transform_caps(GstGLFilter *filter, GstPadDirection direction, GstCaps *caps,
                               G_GNUC_UNUSED GstCaps *allowed) {
    GstGlinfer *self = GST_GLINFER(filter);
    GST_OBJECT_LOCK(self);
    const gi_gst_size in = self->in_size, out = self->out_size;
    GST_OBJECT_UNLOCK(self);
    GstCaps *result = gst_caps_copy(caps);
    for (guint i = 0; i < gst_caps_get_size(result); i++) {
        GstStructure *each = gst_caps_get_structure(result, i);
        gi_gst_size size = size_in(each);
        if (direction == GST_PAD_SINK && in.width && size.width == in.width && size.height == in.height)
            gst_structure_set(each, "width", G_TYPE_INT, out.width, "height", G_TYPE_INT, out.height, NULL);
        else
            gst_structure_set(each, "width", GST_TYPE_INT_RANGE, 1, G_MAXINT, "height", GST_TYPE_INT_RANGE, 1, G_MAXINT,
                              NULL);
    }
    return result;
}

/* Frames */

static gboolean filter_texture(GstGLFilter *filter, GstGLMemory *in, GstGLMemory *out) {
    GstGlinfer *self = GST_GLINFER(filter);
    GST_OBJECT_LOCK(self);
    gboolean needs_reset = self->needs_reset;
    if (self->has_new_parameters) self->status = gi_gst_set_parameters(self->model, self->parameters, &self->error);
    self->has_new_parameters = self->status != GLINFER_OK, self->needs_reset = FALSE;
    GST_OBJECT_UNLOCK(self);
    if (needs_reset) glinfer_reset_state(self->model, NULL); /* a plan of format 1 cannot, and goes on as it is */
    if (!self->status) self->status = gi_gst_frames_run(self->frames, in, out, self->results, &self->error);
    return !self->status;
}

static void post_results(GstGlinfer *self, GstStructure *results, GstClockTime pts) {
    const GstSegment *segment = &GST_BASE_TRANSFORM(self)->segment;
    gst_structure_set(results, "stream-time", GST_TYPE_CLOCK_TIME,
                      gst_segment_to_stream_time(segment, GST_FORMAT_TIME, pts), "running-time", GST_TYPE_CLOCK_TIME,
                      gst_segment_to_running_time(segment, GST_FORMAT_TIME, pts), NULL);
    gst_element_post_message(GST_ELEMENT(self), gst_message_new_element(GST_OBJECT(self), results));
}

/* An earlier glinfer element's outputs stay, unless they have the same names. */
static void attach_results(GstBuffer *buffer, const GstStructure *results) {
    GstCustomMeta *meta = gst_buffer_get_custom_meta(buffer, META_NAME);
    gi_gst_copy_fields(gst_custom_meta_get_structure(meta ? meta : gst_buffer_add_custom_meta(buffer, META_NAME)),
                       results);
}

static GstFlowReturn transform(GstBaseTransform *base, GstBuffer *in, GstBuffer *out) {
    GstGlinfer *self = GST_GLINFER(base);
    GstFlowReturn flow = load(self); /* which has work to do only if the GL context was replaced */
    if (flow != GST_FLOW_OK) return flow;
    GST_OBJECT_LOCK(self);
    gboolean posts = self->posts_messages, attaches = self->attaches_meta;
    GST_OBJECT_UNLOCK(self);
    self->status = GLINFER_OK;
    self->results = posts || attaches ? gst_structure_new_empty("glinfer") : NULL;
    flow = GST_BASE_TRANSFORM_CLASS(gst_glinfer_parent_class)->transform(base, in, out);
    if (has_succeeded(self) && flow == GST_FLOW_OK) {
        if (attaches) attach_results(out, self->results);
        if (posts) post_results(self, g_steal_pointer(&self->results), GST_BUFFER_PTS(in));
    }
    g_clear_pointer(&self->results, gst_structure_free);
    return flow;
}

/* The class */

static void gst_glinfer_init(GstGlinfer *self) { self->parameters = gst_structure_new_empty("parameters"); }

static void finalize(GObject *object) {
    GstGlinfer *self = GST_GLINFER(object);
    g_free(self->plan);
    gst_structure_free(self->parameters);
    G_OBJECT_CLASS(gst_glinfer_parent_class)->finalize(object);
}

static void install_properties(GObjectClass *object) {
    const GParamFlags usual = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS, live = usual | GST_PARAM_MUTABLE_PLAYING;
    GParamSpec *specs[] = {
        [PLAN] = g_param_spec_string("plan", "Plan", "The .glplan file to run", NULL, usual | GST_PARAM_MUTABLE_READY),
        [PARAMETERS] = g_param_spec_boxed("parameters", "Parameters",
                                          "Values for the plan's parameters, as in p,strength=0.5,colour=<1,0,0>",
                                          GST_TYPE_STRUCTURE, live),
        [POST_MESSAGES] = g_param_spec_boolean("post-messages", "Post messages",
                                               "Post each frame's small outputs as an element message", FALSE, live),
        [ATTACH_META] = g_param_spec_boolean("attach-meta", "Attach meta",
                                             "Attach each frame's small outputs as a " META_NAME, FALSE, live),
    };
    g_object_class_install_properties(object, G_N_ELEMENTS(specs), specs);
}

static void gst_glinfer_class_init(GstGlinferClass *klass) {
    GObjectClass *object = G_OBJECT_CLASS(klass);
    object->set_property = set_property, object->get_property = get_property, object->finalize = finalize;
    install_properties(object);
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "glinfer", "Filter/Effect/Analyzer/Video",
                                          "Runs a neural network's plan on OpenGL compute shaders", "glinfer");
    gst_gl_filter_add_rgba_pad_templates(GST_GL_FILTER_CLASS(klass));
    GST_BASE_TRANSFORM_CLASS(klass)->sink_event = sink_event;
    GST_BASE_TRANSFORM_CLASS(klass)->transform = transform;
    GST_GL_BASE_FILTER_CLASS(klass)->supported_gl_api = GST_GL_API_OPENGL | GST_GL_API_OPENGL3 | GST_GL_API_GLES2;
    GST_GL_BASE_FILTER_CLASS(klass)->gl_stop = gl_stop;
    GST_GL_FILTER_CLASS(klass)->transform_internal_caps = transform_caps;
    GST_GL_FILTER_CLASS(klass)->filter_texture = filter_texture;
}

static gboolean plugin_init(GstPlugin *plugin) {
    static const char *no_tags[] = {NULL};
    gst_meta_register_custom(META_NAME, no_tags, NULL, NULL, NULL);
    return gst_element_register(plugin, "glinfer", GST_RANK_NONE, gst_glinfer_get_type());
}

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, glinfer, "Neural networks on OpenGL compute shaders",
                  plugin_init, VERSION, GST_LICENSE_UNKNOWN, PACKAGE, "Unknown package origin")
