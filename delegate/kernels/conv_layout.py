"""The sizes of the convolution kernel: what is asked, what is chosen, and what follows."""

from typing import Any, NamedTuple

import numpy as np


class Tail(NamedTuple):
    """A sliding window that is applied to the convolution's result in the same dispatch."""

    height: int
    width: int
    row_stride: int
    column_stride: int
    row_span: int
    column_span: int
    loads: int


class Problem(NamedTuple):
    """All that the choice of a tiling depends on, besides the device."""

    sets: int
    #: Of the result, for one set of weights.
    batch: int
    height: int
    width: int
    slices: int
    taps: int
    #: Input pixels for each pixel of the result.
    stride: int
    input_slices: int
    #: How many loads lie behind one slice of the input, and how many more it takes to finish one of the result.
    input_loads: int
    finish_loads: int
    tail: Tail | None
    #: Of the weights.
    half: bool

    @property
    def pixels(self) -> int:
        return self.batch * self.height * self.width

    @property
    def steps(self) -> int:
        return self.taps * self.input_slices


class Tiling(NamedTuple):
    """Each field is a number, or an array with one for each of many tilings."""

    #: What one thread takes on. Its steps are those of one chunk.
    thread_pixels: Any
    thread_steps: Any
    #: How many threads lie along the pixels, the output slices (one each) and the steps.
    pixel_threads: Any
    slices: Any
    step_threads: Any
    #: Whether a chunk's inputs, and its weights too, pass through shared memory.
    share_input: Any
    share_weights: Any
    #: The pixels of the tail that a group makes.
    tile_height: Any = 0
    tile_width: Any = 0


class Layout:
    """What follows from a tiling. Offsets and strides count the vec4s of `scratch`, the group's shared memory."""

    def __init__(self, problem: Problem, tiling: Tiling) -> None:
        t = self.tiling = tiling
        self.frame_height: Any
        self.frame_width: Any
        self.threads = t.pixel_threads * t.slices * t.step_threads
        self.block_pixels = t.pixel_threads * t.thread_pixels
        self.chunk = t.step_threads * t.thread_steps
        self.chunks = -(-problem.steps // self.chunk)
        self.blocks = -(-problem.slices // t.slices)
        self.tiles = self._lay_tiles(problem)
        self.groups = problem.sets * self.tiles * self.blocks

        self.pixels_a_pass = np.maximum(self.threads // self.chunk, 1)
        self.input_passes = t.share_input * -(-self.block_pixels // self.pixels_a_pass)
        self.weight_passes = t.share_weights * -(-4 * self.chunk * t.slices // self.threads)
        #: Inputs that take work to read are left in a loop, which keeps the code short.
        self.prefetches = (t.share_input > 0) & (problem.input_loads == 1)

        # Rows are spaced so that eight neighbouring threads meet eight different banks.
        spacing = np.where(t.step_threads == 1, 1 - self.chunk % 2, (t.step_threads - self.chunk) % 8)
        self.input_stride = self.chunk + spacing
        self.weights_at = t.share_input * self.block_pixels * self.input_stride
        staged = self.weights_at + t.share_weights * 4 * self.chunk * t.slices
        results = self.block_pixels * t.slices
        self.part_stride = results + (t.slices - results) % 8
        self.frame_at = (t.step_threads > 1) * t.step_threads * self.part_stride
        self.scratch = np.maximum(staged, self.frame_at + self.frame_height * self.frame_width * t.slices)

    def _lay_tiles(self, problem: Problem) -> Any:
        """The frame is all that a tile of the tail reads, and the patch is as much of that as fits the image."""
        tail, t = problem.tail, self.tiling
        if not tail:
            self.frame_height = self.frame_width = 0
            return -(-problem.pixels // self.block_pixels)
        self.frame_height, self.frame_width = _frame_size(tail, t.tile_height, t.tile_width)
        self.patch_height, self.patch_width = patch_size(problem, tail, t.tile_height, t.tile_width)
        self.tiles_down, self.tiles_across = -(-tail.height // t.tile_height), -(-tail.width // t.tile_width)
        return problem.batch * self.tiles_down * self.tiles_across


def patch_size(problem: Problem, tail: Tail, tile_height: Any, tile_width: Any) -> tuple[Any, Any]:
    height, width = _frame_size(tail, tile_height, tile_width)
    return np.minimum(height, problem.height), np.minimum(width, problem.width)


def _frame_size(tail: Tail, tile_height: Any, tile_width: Any) -> tuple[Any, Any]:
    return (tile_height - 1) * tail.row_stride + tail.row_span, (tile_width - 1) * tail.column_stride + tail.column_span
