"""Blur all but the people in a picture, with no stop on the host: `python examples/background_blur.py -o blur.png`.

`--save blur.glplan` writes the same pipeline for C.
"""

import assets
import stage

import glinfer
from glinfer.tasks import Segmenter


def make_pipeline(**options):
    segmenter = Segmenter(assets.model("selfie_segmentation"), background="blur")

    @glinfer.pipeline(**options)
    def blur_background(frame):
        return {"picture": segmenter.draw(frame, segmenter(frame))}

    return blur_background


if __name__ == "__main__":
    stage.main(__doc__, make_pipeline)
