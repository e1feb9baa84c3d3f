"""A scene whose frames can be told apart, and tiny models that find what is in it.

Frame n has a red square at a place of its own, and n in the green channel of every pixel.
"""

import queue
import threading
import time
from dataclasses import replace

import numpy as np
from OpenGL import GL
from PIL import Image

import glinfer
from examples.camera_app.activity import Activity
from examples.camera_app.effects import Settings
from examples.camera_app.recording import Recorder
from examples.camera_app.renderer import Renderer
from support.models import ModelBuilder
from support.operands import f

WIDTH, HEIGHT = SIZE = 128, 96
SIDE = 16
BACKDROP = 0, 200, 255
#: Only a test that has hung waits this long, in seconds.
PATIENCE = 60


def square(n):
    left, top = SIDE * (n % 7), SIDE * (n % 5)
    return np.s_[top : top + SIDE, left : left + SIDE]


def scene(n):
    pixels = np.full((HEIGHT, WIDTH, 4), (0, n, 90, 255), np.uint8)
    pixels[..., 2] += 60 * (np.indices((HEIGHT, WIDTH)).sum(0) // 2 % 2).astype(np.uint8)
    pixels[square(n)][..., ::2] = 255, 0
    return pixels


def replaced(picture):
    """What the app should show: the red parts of the frame let the picture through."""
    red = picture[::2, ::2, 0] / np.float32(255)
    person = (2 * np.array(Image.fromarray(red).resize(SIZE, Image.Resampling.BILINEAR)) - 0.5).clip(0, 1)[..., None]
    return person * picture[..., :3] + (1 - person) * BACKDROP


def looks_like(shown, want):
    """GL may keep as few as 8 bits of a filter's weights, and the ramp doubles the error that comes of it."""
    return np.abs(shown[..., :3] - np.float32(want[..., :3])).max() <= 3


def number_of(shown):
    """The frame that is shown, which has to be under its own mask. None for a black picture."""
    if not shown[..., :3].any():
        return None
    n = int(shown[np.unravel_index(shown[..., 0].argmax(), shown.shape[:2])][1])
    assert looks_like(shown, replaced(scene(n))), f"frame {n} is not under its own mask"
    return n


class Moving:
    """A source with the scene's frames. A number has to fit in a byte."""

    size, rate, is_live = SIZE, 200, False

    def __init__(self, limit=None):
        self.count, self._limit = 0, limit

    def read(self):
        if self.count == self._limit:
            return None
        self.count += 1
        return scene((self.count - 1) % 256)

    def pause(self):
        pass


class Fed(Moving):
    """The frames that the test puts into `numbers`, until it puts None. `reads` counts the camera's requests."""

    is_live = True

    def __init__(self):
        super().__init__()
        self.numbers, self.reads = queue.Queue(), 0

    def read(self):
        self.reads += 1
        return None if (n := self.numbers.get(timeout=PATIENCE)) is None else scene(n)


#: A run of the gated segmenter takes one permit, and so lasts as long as the test likes.
permits = threading.Semaphore(0)


@glinfer.custom_op("WaitForPermit", shapes=lambda shape, options: [shape])
def _wait_for_permit(x, options):
    assert permits.acquire(timeout=PATIENCE)
    return x


def segmenter(gated=False):
    """The red channel, at half the scene's size."""
    m = ModelBuilder()
    red = m.op("CONV_2D", m.add(f(1, HEIGHT // 2, WIDTH // 2, 3)), np.float32([[[[1, 0, 0]]]]), np.float32([0]))
    return m.build(m.op("WaitForPermit", red) if gated else red)


def detector():
    """Shaped like BlazeFace. A red cell of the finer grid is a face of the cell's size."""
    m = ModelBuilder()
    cells = m.op("AVERAGE_POOL_2D", m.add(f(1, 64, 64, 3)), window=8, stride=8)

    def head(weights, bias):
        found = m.op("CONV_2D", cells, np.float32(weights).reshape(-1, 1, 1, 3), np.float32(bias))
        fine = m.op("RESHAPE", found, np.int32([1, 128, len(bias) // 2]))
        return m.op("CONCATENATION", fine, np.full((1, 96, len(bias) // 2), -9, np.float32), axis=1)

    return m.build(head(np.zeros((32, 3)), [0, 0, 8, 8] * 8), head([[9, 0, 0], [0, 0, 0]], [0, -9]))


def write_models(folder, gated=False):
    """Gives the settings that use them, with a plain backdrop and no boxes."""
    settings = Settings(folder / "segmenter.tflite", folder / "detector.tflite", folder / "backdrop.png", "replace")
    settings.segmenter.write_bytes(segmenter(gated))
    settings.detector.write_bytes(detector())
    Image.new("RGB", (5, 3), BACKDROP).save(settings.backdrop)
    return replace(settings, faces=False)


def read_screen(size):
    pixels = np.empty((size[1], size[0], 4), np.uint8)
    GL.glReadPixels(0, 0, *size, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, pixels)
    return pixels[::-1]


class Screen(Recorder):
    """Keeps what is drawn in `shown`, and writes no file."""

    def __init__(self, size=SIZE):
        self.size, self.shown = size, []

    def swap(self):
        self.shown.append(read_screen(self.size))

    def show_status(self, status):
        pass

    def wait_for_events(self):
        time.sleep(0.002)
        return []

    def recreate(self):
        pass


def wait_until(activity, condition):
    """Plays the main loop."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert activity.step() or condition(), "the app ended first"
        assert time.monotonic() < deadline


def record(settings, count=1, size=SIZE, mirror=False):
    """All that is drawn of that many frames, and the renderer's status."""
    screen, renderer = Screen(size), Renderer(Moving(count), settings, mirror=mirror, every_frame=True)
    with Activity(screen, renderer) as activity:
        wait_until(activity, lambda: not activity.step())
    return screen.shown, renderer.status()
