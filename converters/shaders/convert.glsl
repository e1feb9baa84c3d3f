{{ "#extension GL_OES_EGL_image_external_essl3 : require" if source.texture and source.texture.is_external }}
// Copies a tensor from one format to another.
layout(location = 0) uniform ivec4 u[{{ vectors }}];
% include "reader.glsl"
% include "writer.glsl"
