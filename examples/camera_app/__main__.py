"""Blurs or replaces the background of a camera's picture, and boxes the faces in it."""

import argparse
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import glinfer

from .. import assets
from . import AppError
from .activity import KEYS, Activity
from .effects import BACKGROUNDS, Settings
from .recording import Recorder
from .renderer import Renderer
from .sources import Source


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    try:
        source = Source(options.source or assets.portrait(), loops=not options.headless, limit=options.frames)
        segmenter = options.segmenter or assets.model("selfie_segmentation")
        detector = options.detector or assets.model("face_detection_short_range")
        background = options.background or ("replace" if options.backdrop else "blur")
        settings = Settings(segmenter, detector, options.backdrop, background, options.faces, options.zero_copy)
        renderer = Renderer(source, settings, mirror=options.mirror, every_frame=bool(options.headless))
        if options.headless:
            surface = Recorder(options.headless, source.size, source.rate)
        else:
            from .window import Window  # only now, as a server has no glfw

            surface = Window(source.size)
            print(KEYS)
        with closing(surface), Activity(surface, renderer) as activity:
            while activity.step():
                pass
    except (AppError, glinfer.GlinferError, assets.AssetError, OSError) as error:
        raise SystemExit(f"camera_app: {error}") from None
    except ModuleNotFoundError as error:
        raise SystemExit(f"camera_app: this needs {error.name}: pip install '.[examples]'") from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    print(renderer.status())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m examples.camera_app", description=__doc__, epilog=KEYS)
    add = parser.add_argument
    add("source", nargs="?", type=Path, help="a picture, a video or a webcam, as /dev/video0 (default: a portrait)")
    add("--headless", type=Path, metavar="OUTPUT", help="write a video, a folder of PNGs or one PNG, with no window")
    add("--frames", type=int, metavar="N", help="stop after this many")
    add("--background", choices=BACKGROUNDS, help="(default: blur)")
    add("--backdrop", type=Path, metavar="PICTURE", help="replace the background with this")
    add("--no-faces", dest="faces", action="store_false", help="draw no boxes")
    add("--host-copy", dest="zero_copy", action="store_false", help="pass frames and masks through host memory")
    add("--mirror", action="store_true", help="swap left and right, as a front camera's preview does")
    add("--segmenter", type=Path, metavar="MODEL", help="(default: MediaPipe's selfie segmentation)")
    add("--detector", type=Path, metavar="MODEL", help="(default: MediaPipe's short-range BlazeFace)")
    return parser


if __name__ == "__main__":
    main()
