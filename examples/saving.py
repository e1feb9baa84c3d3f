"""How the examples write a picture: never over an input, and so that a failure leaves the old file as it was."""

from pathlib import Path

from PIL import Image

import glinfer
from glinfer.core.files import check_outputs, replacing, writing


def save_picture(picture, path, *sources):
    """The suffix chooses the format. `sources` are the files that the example has read."""
    try:
        check_outputs([path], sources, "the output")
        if not (format := Image.registered_extensions().get(Path(path).suffix.lower())):
            raise SystemExit(f"expected the output to have a picture's suffix, such as .png, but got {str(path)!r}")
        with replacing(path) as temporary, writing(path):
            picture.save(temporary, format)
    except glinfer.GlinferError as error:
        raise SystemExit(str(error)) from None
