/* A frame that stays on the GPU: it is rendered into a texture, a model makes a mask of it, and the two are drawn.
 * The picture has the scene, the mask, and the scene tinted by the mask, side by side.
 *
 *     glinfer compile model.tflite -o model.glplan --picture rgba8 --output-def rgba8
 *     make build/render_and_run
 *     build/render_and_run model.glplan picture.ppm
 *
 * It draws into a pbuffer, so that it needs no screen. With a window, only make_context and save would differ.
 */
#include "output_file.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>
#include <glinfer.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 320, HEIGHT = 240, PANELS = 3 };

static const char COVER_VIEWPORT[] =
    "#version 310 es\n"
    "out vec2 corner;\n"
    "void main() {\n"
    "    corner = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0;\n"
    "    gl_Position = vec4(corner * 2.0 - 1.0, 0.0, 1.0);\n"
    "}\n";

/* A head and shoulders against the sky. Row 0 is the top, as a model expects. */
static const char SCENE[] =
    "#version 310 es\n"
    "precision highp float;\n"
    "in vec2 corner;\n"
    "out vec4 colour;\n"
    "vec3 ball(vec3 behind, vec2 centre, vec2 radii, vec3 paint) {\n"
    "    float away = length((corner - centre) / radii);\n"
    "    return mix(paint * (1.0 - 0.35 * away * away), behind, smoothstep(0.97, 1.0, away));\n"
    "}\n"
    "void main() {\n"
    "    vec3 c = mix(vec3(0.55, 0.75, 0.95), vec3(0.9, 0.9, 0.85), corner.y);\n"
    "    c = ball(c, vec2(0.5, 0.62), vec2(0.06, 0.15), vec3(0.8, 0.6, 0.5));\n"
    "    c = ball(c, vec2(0.5, 1.05), vec2(0.33, 0.4), vec3(0.2, 0.25, 0.45));\n"
    "    c = ball(c, vec2(0.5, 0.33), vec2(0.135, 0.22), vec3(0.25, 0.15, 0.1));\n"
    "    c = ball(c, vec2(0.5, 0.4), vec2(0.115, 0.2), vec3(0.95, 0.73, 0.6));\n"
    "    c = ball(c, vec2(0.455, 0.37), vec2(0.018, 0.013), vec3(0.15));\n"
    "    c = ball(c, vec2(0.545, 0.37), vec2(0.018, 0.013), vec3(0.15));\n"
    "    colour = vec4(ball(c, vec2(0.5, 0.51), vec2(0.04, 0.014), vec3(0.7, 0.3, 0.3)), 1.0);\n"
    "}\n";

static const char RESULT[] =
    "#version 310 es\n"
    "precision highp float;\n"
    "layout(binding = 0) uniform highp sampler2D scene;\n"
    "layout(binding = 1) uniform highp sampler2D mask;\n"
    "in vec2 corner;\n"
    "out vec4 colour;\n"
    "void main() {\n"
    "    vec2 point = vec2(fract(corner.x * 3.0), 1.0 - corner.y);\n"
    "    vec3 seen = texture(scene, point).rgb, share = texture(mask, point).rrr;\n"
    "    vec3 panels[3] = vec3[](seen, share, mix(vec3(0.1, 0.6, 0.3), seen, share));\n"
    "    colour = vec4(panels[int(corner.x * 3.0)], 1.0);\n"
    "}\n";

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
    const EGLint needs[] = {
        EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_ALPHA_SIZE, 8, EGL_NONE};
    const EGLint size[] = {EGL_WIDTH, PANELS * WIDTH, EGL_HEIGHT, HEIGHT, EGL_NONE};
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1, EGL_NONE};
    EGLConfig config;
    EGLint count = 0;
    require(eglChooseConfig(display, needs, &config, 1, &count) && count, "EGL has no pbuffers for OpenGL ES 3");
    EGLSurface surface = eglCreatePbufferSurface(display, config, size);
    EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, version);
    require(context && eglMakeCurrent(display, surface, surface, context), "EGL cannot make an OpenGL ES 3.1 context");
}

static void attach(GLuint program, GLenum stage, const char *source) {
    GLuint shader = glCreateShader(stage);
    glShaderSource(shader, 1, &source, NULL);
    glCompileShader(shader);
    glAttachShader(program, shader);
    glDeleteShader(shader);
}

static GLuint make_program(const char *fragment) {
    GLuint program = glCreateProgram();
    GLint is_linked;
    attach(program, GL_VERTEX_SHADER, COVER_VIEWPORT);
    attach(program, GL_FRAGMENT_SHADER, fragment);
    glLinkProgram(program);
    glGetProgramiv(program, GL_LINK_STATUS, &is_linked);
    require(is_linked, "the driver rejected a shader");
    return program;
}

/* It stays bound to its unit: glinfer puts back whatever it changes. */
static glinfer_object make_texture(GLenum unit, GLsizei width, GLsizei height) {
    glinfer_object texture = {.type = GLINFER_OPENGL_TEXTURE};
    glGenTextures(1, &texture.id);
    glActiveTexture(unit);
    glBindTexture(GL_TEXTURE_2D, texture.id);
    glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, width, height);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_WRAP_S, GL_CLAMP_TO_EDGE);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_WRAP_T, GL_CLAMP_TO_EDGE);
    return texture;
}

static GLuint make_framebuffer(GLuint texture) {
    GLuint framebuffer;
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
    return framebuffer;
}

static void draw(GLuint program, GLuint framebuffer, GLsizei width) {
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glViewport(0, 0, width, HEIGHT);
    glUseProgram(program);
    glDrawArrays(GL_TRIANGLES, 0, 3);
}

static void save(const char *path) {
    static unsigned char pixels[HEIGHT][PANELS * WIDTH][4];
    glReadPixels(0, 0, PANELS * WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    require(!glGetError(), "GL reported an error");
    output_file out;
    require(open_output(&out, path), "the picture cannot be written");
    fprintf(out.file, "P6 %d %d 255\n", PANELS * WIDTH, HEIGHT);
    for (int y = HEIGHT; y--;)
        for (int x = 0; x < PANELS * WIDTH; x++) fwrite(pixels[y][x], 1, 3, out.file);
    require(close_output(&out), "the picture cannot be written");
}

int main(int argc, char **argv) {
    require(argc == 3, "usage: render_and_run PLAN PICTURE.ppm");
    if (!check_output(argv[2], argv[1])) return 1;
    make_context();

    glinfer_model *model;
    glinfer_error error;
    require(!glinfer_create_from_file(argv[1], GLINFER_CURRENT_CONTEXT, &model, &error), error.message);
    const glinfer_tensor *output = glinfer_output(model, 0);
    require(output && output->texture_format == GL_RGBA8, "expected a plan compiled with --output-def rgba8");

    glinfer_object scene = make_texture(GL_TEXTURE0, WIDTH, HEIGHT);
    glinfer_object mask = make_texture(GL_TEXTURE1, (GLsizei)output->texture_width, (GLsizei)output->texture_height);
    require(!glinfer_set_input_object(model, 0, &scene, &error), error.message);
    require(!glinfer_set_output_object(model, 0, &mask, &error), error.message);
    GLuint offscreen = make_framebuffer(scene.id);
    GLuint scene_program = make_program(SCENE), result_program = make_program(RESULT);

    /* An application does these three things for each frame. None of them waits for the GPU. */
    draw(scene_program, offscreen, WIDTH);
    require(!glinfer_run(model, &error), error.message);
    draw(result_program, 0, PANELS * WIDTH);

    save(argv[2]);
    glinfer_destroy(model);
    return 0;
}
