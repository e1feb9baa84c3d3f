"""Contexts and the GL objects that glinfer owns in them."""
