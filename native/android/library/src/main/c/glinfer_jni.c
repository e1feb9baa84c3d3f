/* The native methods of org.glinfer.Native, each a call of the C API. The Java side has checked for null and for
 * closed models.
 *
 * Text crosses as arrays of UTF-8. JNI's own strings have another encoding, and Android aborts on a name from a model
 * that is not valid in it. */
#include <glinfer.h>
#include <jni.h>
#include <string.h>

#define NATIVE(result, name, ...) \
    JNIEXPORT result JNICALL Java_org_glinfer_Native_##name(JNIEnv *env, jclass native, __VA_ARGS__)

static void *pointer(jlong handle) { return (void *)(intptr_t)handle; }

static jlong handle_of(const void *address) { return (jlong)(intptr_t)address; }

static jbyteArray bytes_of(JNIEnv *env, const char *text) {
    if (!text) return NULL;
    jsize length = (jsize)strlen(text);
    jbyteArray bytes = (*env)->NewByteArray(env, length);
    if (bytes) (*env)->SetByteArrayRegion(env, bytes, 0, length, (const jbyte *)text);
    return bytes;
}

/* The array ends in NUL. The result is NULL, with an exception pending, if the VM is out of memory. */
static char *borrow_text(JNIEnv *env, jbyteArray text) { return (char *)(*env)->GetByteArrayElements(env, text, NULL); }

static void return_text(JNIEnv *env, jbyteArray text, char *borrowed) {
    (*env)->ReleaseByteArrayElements(env, text, (jbyte *)borrowed, JNI_ABORT);
}

/* After a failure an exception is pending, so the caller must return without another JNI call. */
static void throw_text(JNIEnv *env, jclass native, glinfer_status status, const char *text) {
    jmethodID fail = (*env)->GetStaticMethodID(env, native, "fail", "(I[B)V");
    jbyteArray message = fail ? bytes_of(env, text) : NULL;
    if (message) (*env)->CallStaticVoidMethod(env, native, fail, (jint)status, message);
}

static void throw_if(JNIEnv *env, jclass native, glinfer_status status, const glinfer_error *error) {
    if (status) throw_text(env, native, status, error->message);
}

/* Models */

NATIVE(jlong, create, jobject plan, jint size, jint context, jbyteArray cache_folder) {
    glinfer_error error;
    glinfer_model *model;
    const void *bytes = (*env)->GetDirectBufferAddress(env, plan);
    char *folder = NULL;
    if (cache_folder && !(folder = borrow_text(env, cache_folder))) return 0;
    glinfer_status status =
        glinfer_create_with_cache(bytes, (size_t)size, (glinfer_context)context, folder, &model, &error);
    if (folder) return_text(env, cache_folder, folder);
    throw_if(env, native, status, &error);
    return handle_of(model);
}

NATIVE(void, destroy, jlong model) { glinfer_destroy(pointer(model)); }

NATIVE(jlong, startLoading, jobject plan, jint size, jint context, jbyteArray cache_folder) {
    glinfer_error error;
    glinfer_loader *loader;
    const void *bytes = (*env)->GetDirectBufferAddress(env, plan);
    char *folder = NULL;
    if (cache_folder && !(folder = borrow_text(env, cache_folder))) return 0;
    glinfer_status status =
        glinfer_start_loading(bytes, (size_t)size, (glinfer_context)context, folder, &loader, &error);
    if (folder) return_text(env, cache_folder, folder);
    throw_if(env, native, status, &error);
    return handle_of(loader);
}

NATIVE(jlong, pollLoader, jlong loader, jfloatArray progress) {
    glinfer_error error;
    glinfer_model *model;
    float share;
    glinfer_status status = glinfer_poll_loader(pointer(loader), &share, &model, &error);
    if (!status) (*env)->SetFloatArrayRegion(env, progress, 0, 1, &share);
    throw_if(env, native, status, &error);
    return handle_of(model);
}

NATIVE(void, destroyLoader, jlong loader) { glinfer_destroy_loader(pointer(loader)); }

NATIVE(jbyteArray, metadata, jlong model, jbyteArray key) {
    char *text = borrow_text(env, key);
    if (!text) return NULL;
    const char *value = glinfer_metadata(pointer(model), text);
    return_text(env, key, text);
    return bytes_of(env, value);
}

NATIVE(jbyteArray, signature, jlong model, jint position) {
    return bytes_of(env, glinfer_signature(pointer(model), (size_t)position));
}

NATIVE(void, selectSignature, jlong model, jbyteArray name) {
    glinfer_error error;
    char *text = borrow_text(env, name);
    if (!text) return;
    glinfer_status status = glinfer_select_signature(pointer(model), text, &error);
    return_text(env, name, text);
    throw_if(env, native, status, &error);
}

/* Describing tensors */

NATIVE(jlong, tensor, jlong model, jboolean is_output, jint position) {
    return handle_of((is_output ? glinfer_output : glinfer_input)(pointer(model), (size_t)position));
}

NATIVE(jbyteArray, tensorName, jlong handle) {
    const glinfer_tensor *tensor = pointer(handle);
    return bytes_of(env, tensor->name);
}

NATIVE(jintArray, tensorShape, jlong handle) {
    const glinfer_tensor *tensor = pointer(handle);
    jintArray shape = (*env)->NewIntArray(env, (jsize)tensor->rank);
    if (shape && tensor->rank)
        (*env)->SetIntArrayRegion(env, shape, 0, (jsize)tensor->rank, (const jint *)tensor->shape);
    return shape;
}

NATIVE(jfloat, tensorScale, jlong handle) {
    const glinfer_tensor *tensor = pointer(handle);
    return tensor->scale;
}

/* Native.java names the positions. */
NATIVE(jlong, tensorField, jlong handle, jint position) {
    const glinfer_tensor *tensor = pointer(handle);
    const jlong fields[] = {
        tensor->data_type,         tensor->zero_point,
        (jlong)tensor->size,       tensor->texture_target,
        tensor->texture_format,    tensor->texture_width,
        tensor->texture_height,    tensor->texture_layers,
        (jlong)tensor->texel_size, handle_of(tensor->next_plane),
    };
    return fields[position];
}

/* Binding */

static void bind_object(JNIEnv *env, jclass native, jlong model, jboolean is_output, jint position, jint plane,
                        const glinfer_object *object) {
    glinfer_error error;
    glinfer_status status =
        is_output ? glinfer_set_output_object(pointer(model), (size_t)position, object, &error)
                  : glinfer_set_input_plane(pointer(model), (size_t)position, (size_t)plane, object, &error);
    throw_if(env, native, status, &error);
}

static glinfer_object host_memory(JNIEnv *env, jobject buffer, jlong size, jint data_type) {
    return (glinfer_object){
        .type = GLINFER_CPU_MEMORY,
        .data = (*env)->GetDirectBufferAddress(env, buffer),
        .size = (size_t)size,
        .data_type = (glinfer_data_type)data_type,
    };
}

NATIVE(void, bindSsbo, jlong model, jboolean is_output, jint position, jint plane, jint id, jint offset) {
    glinfer_object object = {.type = GLINFER_OPENGL_SSBO, .id = (uint32_t)id, .offset = (size_t)offset};
    bind_object(env, native, model, is_output, position, plane, &object);
}

NATIVE(void, bindTexture, jlong model, jboolean is_output, jint position, jint plane, jint id) {
    glinfer_object object = {.type = GLINFER_OPENGL_TEXTURE, .id = (uint32_t)id};
    bind_object(env, native, model, is_output, position, plane, &object);
}

NATIVE(void, bindBuffer, jlong model, jboolean is_output, jint position, jint plane, jobject buffer, jlong size,
       jint data_type) {
    glinfer_object object = host_memory(env, buffer, size, data_type);
    bind_object(env, native, model, is_output, position, plane, &object);
}

NATIVE(void, bindPicture, jlong model, jlong tensor, jobject buffer, jlong size, jint data_type, jint width,
       jint height) {
    glinfer_error error;
    glinfer_object object = host_memory(env, buffer, size, data_type);
    glinfer_status status =
        glinfer_set_host_picture(pointer(model), pointer(tensor), &object, (uint32_t)width, (uint32_t)height, &error);
    throw_if(env, native, status, &error);
}

NATIVE(void, setTransform, jlong model, jint position, jfloatArray matrix) {
    glinfer_error error;
    float values[16];
    (*env)->GetFloatArrayRegion(env, matrix, 0, 16, values);
    if ((*env)->ExceptionCheck(env)) return;
    throw_if(env, native, glinfer_set_input_transform(pointer(model), (size_t)position, values, &error), &error);
}

NATIVE(void, setParameter, jlong model, jbyteArray name, jdoubleArray values) {
    glinfer_error error;
    glinfer_status status = GLINFER_OK;
    size_t count = (size_t)(*env)->GetArrayLength(env, values);
    char *text = borrow_text(env, name);
    if (!text) return;
    jdouble *numbers = (*env)->GetDoubleArrayElements(env, values, NULL);
    if (numbers) {
        status = glinfer_set_parameter(pointer(model), text, numbers, count, &error);
        (*env)->ReleaseDoubleArrayElements(env, values, numbers, JNI_ABORT);
    }
    return_text(env, name, text);
    throw_if(env, native, status, &error);
}

/* Running */

NATIVE(void, run, jlong model) {
    glinfer_error error;
    throw_if(env, native, glinfer_run(pointer(model), &error), &error);
}

NATIVE(void, resetState, jlong model) {
    glinfer_error error;
    throw_if(env, native, glinfer_reset_state(pointer(model), &error), &error);
}

NATIVE(jlong, fence, jlong model) {
    glinfer_error error;
    void *sync;
    throw_if(env, native, glinfer_fence(pointer(model), &sync, &error), &error);
    return handle_of(sync);
}

NATIVE(void, waitOnGpu, jlong model, jlong sync) {
    glinfer_error error;
    throw_if(env, native, glinfer_wait_on_gpu(pointer(model), pointer(sync), &error), &error);
}

/* Checking a driver */

NATIVE(jbyteArray, doctor, jint context) {
    glinfer_error error;
    char report[16384];
    glinfer_status status = glinfer_doctor((glinfer_context)context, report, sizeof report, &error);
    if (!status) return bytes_of(env, report);
    throw_text(env, native, status, *report ? report : error.message);
    return NULL;
}
