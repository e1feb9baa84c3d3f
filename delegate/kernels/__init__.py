"""The `main` functions of the shaders: how threads share the work of a dispatch."""
