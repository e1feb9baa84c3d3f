"""What ops are lowered to: a few kinds of value, each of which can write the GLSL for one of its elements."""
