// Shows what paint.glsl made. A fragment shader may have no storage blocks, and so cannot read the tensor itself.
layout(binding = 0) uniform highp sampler2D picture;
in vec2 point;
layout(location = 0) out vec4 colour;

void main() { colour = texture(picture, point); }
