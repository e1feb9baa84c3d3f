"""`glinfer run` on a video, through PyAV. One thread decodes, one drives the GPU, and one encodes."""
