"""A camera app with the parts of an Android one. docs/camera-app.md is the guide.

The first run fetches MediaPipe's models (Apache-2.0) and NASA's public-domain portrait with pip. The picture is black
until the first mask is ready. `--segmenter` takes any model from RGB [1, H, W, 3], 0 to 1, to a mask [1, H, W, 1], and
`--detector` either BlazeFace. A model with an op that needs the CPU fits in no pipeline, so it needs `--host-copy`.

`--headless` writes H.264 at the source's rate with no sound, in which an odd side gains a pixel; or numbered PNGs into
a new or empty folder; or the last frame as a PNG.

The window's title gives how many of the source's frames went through the models, the time from the copy of the last
frame until the render thread had its result, and the bytes that the app moved through the host. The models' own uploads
and downloads come on top of those.

The camera waits for its own fence before it queues a buffer, and for a fence after the last read before it fills one
again. The inference thread waits on the GPU for the frame's fence, and on the host for its own before it asks for a
draw.

A pause ends the three threads, gives up a webcam, and deletes the GL objects and shared contexts. It waits for a model
that is loading or running. glfw ties a context to its window, so X replaces the window too. The app does not watch for
a real reset of the GPU.
"""

import os

# PyOpenGL would otherwise turn on synchronous debug output, which slows every GL call.
os.environ.setdefault("PYOPENGL_ERROR_DEBUG_OUTPUT", "0")


class AppError(Exception):
    """The user is told, and the app ends."""
