/* The face tracker that Python saved, run on the application's own textures with one call a frame.
 *
 *     python examples/landmarks.py face photo.ppm --save face.glplan
 *     make build/face_tracker
 *     build/face_tracker face.glplan mesh.ppm photo.ppm photo.ppm photo.ppm
 *
 * Binary PPM files stand in for a camera, and have the size of the photo that the plan was saved with. After the last
 * frame it writes that frame's picture, and prints its points if they show a face.
 */
#include "output_file.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>
#include <glinfer.h>
#include <stdio.h>
#include <stdlib.h>

/* The pipeline's results, in its order. */
enum { PICTURE, LANDMARKS, COUNT, OUTPUTS };

static void require(int is_fine, const char *problem) {
    if (is_fine) return;
    fprintf(stderr, "%s\n", problem);
    exit(1);
}

static void make_context(void) {
    EGLDisplay display = eglGetDisplay(EGL_DEFAULT_DISPLAY);
    if (!eglInitialize(display, NULL, NULL)) {
        display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, NULL);
        require(eglInitialize(display, NULL, NULL), "EGL has no display");
    }
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1, EGL_NONE};
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
    require(context && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context),
            "EGL cannot make an OpenGL ES 3.1 context");
}

/* A texture or an SSBO, as the plan describes it. */
static glinfer_object make_object(const glinfer_tensor *tensor) {
    glinfer_object object = {.type = tensor->object_type};
    if (object.type == GLINFER_OPENGL_TEXTURE) {
        glGenTextures(1, &object.id);
        glBindTexture(GL_TEXTURE_2D, object.id);
        glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, (GLsizei)tensor->texture_width, (GLsizei)tensor->texture_height);
    } else {
        glGenBuffers(1, &object.id);
        glBindBuffer(GL_SHADER_STORAGE_BUFFER, object.id);
        glBufferData(GL_SHADER_STORAGE_BUFFER, (GLsizeiptr)(tensor->size + 3) / 4 * 4, NULL, GL_DYNAMIC_READ);
    }
    return object;
}

static void load_frame(const char *path, GLuint texture, int width, int height, unsigned char (*pixels)[4]) {
    FILE *file = fopen(path, "rb");
    require(file != NULL, "a frame cannot be read");
    int across, down, white;
    int has_header = fscanf(file, "P6 %d %d %d", &across, &down, &white) == 3 && fgetc(file) != EOF;
    require(has_header && white == 255, "expected each frame to be a binary PPM of 8 bits, with no comments");
    require(across == width && down == height, "expected each frame to have the size that the plan was saved with");
    for (int i = 0; i < width * height; i++) {
        require(fread(pixels[i], 1, 3, file) == 3, "a frame is cut short");
        pixels[i][3] = 255;
    }
    fclose(file);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, width, height, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
}

static void save_picture(const char *path, GLuint texture, int width, int height, unsigned char (*pixels)[4]) {
    GLuint framebuffer;
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
    glReadPixels(0, 0, width, height, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    require(!glGetError(), "GL reported an error");
    output_file out;
    require(open_output(&out, path), "the picture cannot be written");
    fprintf(out.file, "P6 %d %d 255\n", width, height);
    for (int i = 0; i < width * height; i++) fwrite(pixels[i], 1, 3, out.file);
    require(close_output(&out), "the picture cannot be written");
}

static const void *map(GLuint buffer, size_t size) {
    glBindBuffer(GL_SHADER_STORAGE_BUFFER, buffer);
    const void *content = glMapBufferRange(GL_SHADER_STORAGE_BUFFER, 0, (GLsizeiptr)size, GL_MAP_READ_BIT);
    require(content != NULL, "GL cannot map a result");
    return content;
}

int main(int argc, char **argv) {
    require(argc > 3, "usage: face_tracker PLAN OUTPUT.ppm FRAME.ppm...");
    for (int i = 1; i < argc; i++)
        if (i != 2 && !check_output(argv[2], argv[i])) return 1;
    make_context();

    glinfer_model *tracker;
    glinfer_error error;
    require(!glinfer_create_from_file(argv[1], GLINFER_CURRENT_CONTEXT, &tracker, &error), error.message);
    const glinfer_tensor *input = glinfer_input(tracker, 0);
    require(input && input->texture_width && glinfer_output_count(tracker) == OUTPUTS,
            "expected a plan from examples/landmarks.py");
    int width = (int)input->texture_width, height = (int)input->texture_height;
    unsigned char (*pixels)[4] = calloc((size_t)width * (size_t)height, 4);
    require(pixels != NULL, "out of memory");

    glinfer_object frame = make_object(input), outputs[OUTPUTS];
    require(!glinfer_set_input_object(tracker, 0, &frame, &error), error.message);
    for (size_t i = 0; i < OUTPUTS; i++) {
        outputs[i] = make_object(glinfer_output(tracker, i));
        require(!glinfer_set_output_object(tracker, i, &outputs[i], &error), error.message);
    }

    /* The face's region stays on the GPU from one frame to the next, and so does the choice to run the detector. */
    for (int i = 3; i < argc; i++) {
        load_frame(argv[i], frame.id, width, height, pixels);
        require(!glinfer_run(tracker, &error), error.message);
    }

    /* Nothing has been read back until here. An application would draw the texture instead. */
    save_picture(argv[2], outputs[PICTURE].id, width, height, pixels);
    size_t size = glinfer_output(tracker, LANDMARKS)->size;
    const float *points = map(outputs[LANDMARKS].id, size);
    const GLint *count = map(outputs[COUNT].id, sizeof *count);
    for (size_t i = 0; *count && i + 2 < size / sizeof *points; i += 3)
        printf("%.3f %.3f %.3f\n", points[i], points[i + 1], points[i + 2]);

    glinfer_destroy(tracker);
    free(pixels);
    return 0;
}
