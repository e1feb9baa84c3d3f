"""The inference thread, and the two slots that it and the render thread pass back and forth."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import glinfer

from .faces import Box
from .gl_thread import GlThread
from .graphics import Framebuffer, Size, Texture, finish, read_pixels
from .networks import Detector, Network, Segmenter
from .settings import Background, Settings
from .stats import Stats


class Models(NamedTuple):
    segmenter: Path
    detector: Path


class Slot:
    """A frame, together with what the models found in it."""

    mask: Texture

    def __init__(self, scope: ExitStack, size: Size) -> None:
        self.picture = Texture(scope, size)
        self.faces: list[Box] = []
        #: What the models were asked for. None until the slot is first used.
        self.settings: Settings | None = None


class Inference:
    """The render thread draws from `front` and fills `back`, which is the inference thread's while `is_busy`."""

    def __init__(self, scope: ExitStack, models: Models, size: Size, stats: Stats, on_done: Callable[[], None]) -> None:
        self.front, self.back = Slot(scope, size), Slot(scope, size)
        self._stats = stats
        self._thread = GlThread(scope, "inference", on_done)
        self._task: Future[None] | None = self._thread.post(lambda: self._load(models))

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    def submit(self, settings: Settings) -> None:
        """Hands `back` over. The fence follows the copy into its picture, and the last draw that read its mask."""
        slot, ready = self.back, glinfer.Fence()
        slot.settings = settings
        self._task = self._thread.post(lambda: self._run(slot, settings, ready))

    def swap_if_done(self) -> bool:
        """Says whether `front` is new, and raises what the thread raised. It never waits."""
        if not (self._task and self._task.done()):
            return False
        self._task.result()
        self._task = None
        if self.back.settings is None:  # the task was to load the models
            return False
        self.front, self.back = self.back, self.front
        return True

    # The rest runs on the inference thread.

    def _load(self, models: Models) -> None:
        scope = self._thread.scope
        self._segmenter, self._detector = Segmenter(scope, models.segmenter), Detector(scope, models.detector)
        self._framebuffer = Framebuffer(scope)
        for slot in self.front, self.back:
            slot.mask = Texture(scope, self._segmenter.mask_size)
        finish()

    def _run(self, slot: Slot, settings: Settings, ready: glinfer.Fence) -> None:
        zero_copy, wants_mask = settings.zero_copy, settings.background != Background.KEEP
        networks: list[Network] = [self._segmenter] * wants_mask + [self._detector] * settings.faces
        moved = -sum(network.bytes_moved() for network in networks)
        ready.wait_on_gpu()

        with self._stage("input", zero_copy):
            if zero_copy:
                for network in networks:
                    network.feed_texture(slot.picture)
            elif networks:
                self._framebuffer.aim_at(slot.picture)
                pixels = read_pixels(slot.picture.size)
                moved += pixels.nbytes
                for network in networks:
                    network.feed_pixels(pixels)

        with self._stage("models", zero_copy):
            self._segmenter.write_to(slot.mask if zero_copy else None)
            for network in networks:
                network.run()

        with self._stage("output", zero_copy):
            slot.faces = self._detector.faces() if settings.faces else []
            if wants_mask and not zero_copy:
                slot.mask.upload(pixels := self._segmenter.mask_pixels())
                moved += pixels.nbytes

        self._stats.record(("bytes", zero_copy), moved + sum(network.bytes_moved() for network in networks))
        self._stats.count("inference")

    @contextlib.contextmanager
    def _stage(self, name: str, zero_copy: bool) -> Iterator[None]:
        """Waits for the GPU, to time it. The last wait must stay: it keeps unfinished work from the render thread."""
        with self._stats.timing((name, zero_copy)):
            yield
            finish()
