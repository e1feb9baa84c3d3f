#version 310 es
#extension GL_OES_EGL_image_external_essl3 : require
// Copies the camera's frame. The transform expects y to point up, and the copy has its top in row 0, as a model wants.
precision highp float;
layout(binding = 0) uniform mediump samplerExternalOES camera;
uniform mat4 transform;
in vec2 point;
out vec4 colour;

void main() {
    colour = vec4(texture(camera, (transform * vec4(point.x, 1.0 - point.y, 0.0, 1.0)).xy).rgb, 1.0);
}
