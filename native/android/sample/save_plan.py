"""Saves the face tracker of examples/ for the sample's camera. `make android-plan` runs this with the asset's path."""

import sys

import landmarks
import numpy as np
import stage
from OpenGL import GL

import glinfer

GL_TEXTURE_EXTERNAL_OES = 0x8D65
#: The frames of CameraFeed.java, turned upright.
WIDTH, HEIGHT = 480, 640

if __name__ == "__main__":
    with glinfer.Context.headless(), landmarks.make_pipeline("face") as pipeline:
        # Saving needs only the kind and size of each texture, so this one never gets a picture.
        name = int(GL.glGenTextures(1))
        GL.glBindTexture(GL_TEXTURE_EXTERNAL_OES, name)
        camera = glinfer.OpenGlTexture(name, target=GL_TEXTURE_EXTERNAL_OES, size=(WIDTH, HEIGHT))
        pipeline.save(sys.argv[1], camera, out=stage.make_texture(np.zeros((HEIGHT, WIDTH, 4), np.uint8)))
