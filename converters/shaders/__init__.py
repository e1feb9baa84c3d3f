"""The converters' GLSL templates. It is a package so that they are installed."""
