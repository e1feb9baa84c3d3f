"""Tensors in GL objects, and the calls that convert and draw them."""
