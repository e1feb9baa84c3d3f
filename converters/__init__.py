"""Between tensors and the application's GL objects: layouts, types, images in and pictures out."""
