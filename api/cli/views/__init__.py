"""Shows a model's outputs for what they are. The same code runs in NumPy for a picture, and on the GPU for a video."""
