"""The sizes of the convolution kernel: the problem, a tiling of it, and the layout that follows from both."""

from typing import Any, NamedTuple

import numpy as np

from ....core.limits import DeviceLimits


class EpilogueWindow(NamedTuple):
    """A depthwise convolution or pool in the convolution's epilogue."""

    height: int
    width: int
    row_stride: int
    column_stride: int
    row_span: int
    column_span: int
    #: Of inputs and weights, for one slice of its result.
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
    #: The loads that one slice of the input takes (more than 1 if a window is fused in), and those of the epilogue.
    input_loads: int
    finish_loads: int
    window: EpilogueWindow | None
    #: Whether the weights are float16.
    half: bool
    #: Whether it multiplies pairs of float16s. An input slice is then eight channels.
    in_pairs: bool = False
    #: Whether the height or the width is a symbol, so that no tile can count on a small image.
    is_resizable: bool = False

    @property
    def pixels(self) -> int:
        return self.batch * self.height * self.width

    @property
    def depth(self) -> int:
        """The length of the sum in slices: K of the matrix product."""
        return self.taps * self.input_slices


class Tiling(NamedTuple):
    """Each field is a number, or an array with one for each of many tilings."""

    #: One thread's pixels, and its share of each chunk of the sum.
    thread_pixels: Any
    thread_k: Any
    #: How many threads lie along the pixels, the output slices (one each) and the sum (split-K).
    pixel_threads: Any
    slices: Any
    k_threads: Any
    #: Whether a chunk's inputs, and its weights too, pass through shared memory.
    share_input: Any
    share_weights: Any
    #: With a window in the epilogue, the tile of its result that a work group computes.
    tile_height: Any = 0
    tile_width: Any = 0
    #: The rows of that tile that one thread computes together. They divide its height.
    strip: Any = 1


class Layout:
    """What follows from a tiling. Offsets and strides count the vec4s of `scratch`, the group's shared memory."""

    def __init__(self, problem: Problem, tiling: Tiling) -> None:
        t = self.tiling = tiling
        self.halo_height: Any
        self.halo_width: Any
        self.threads = t.pixel_threads * t.slices * t.k_threads
        self.block_pixels = t.pixel_threads * t.thread_pixels
        self.chunk = t.k_threads * t.thread_k
        self.chunks = -(-problem.depth // self.chunk)
        self.blocks = -(-problem.slices // t.slices)
        self.tiles = self._lay_tiles(problem)
        self.groups = problem.sets * self.tiles * self.blocks

        self.pixels_a_pass = np.maximum(self.threads // self.chunk, 1)
        self.input_passes = t.share_input * -(-self.block_pixels // self.pixels_a_pass)
        self.weight_passes = t.share_weights * -(-4 * self.chunk * t.slices // self.threads)
        #: Inputs with a fused window are loaded in a loop and not prefetched, which keeps the code short.
        self.prefetches = (t.share_input > 0) & (problem.input_loads == 1)

        # Rows are spaced so that eight neighbouring threads read eight different banks.
        spacing = np.where(t.k_threads == 1, 1 - self.chunk % 2, (t.k_threads - self.chunk) % 8)
        self.input_stride = self.chunk + spacing
        self.weights_at = t.share_input * self.block_pixels * self.input_stride
        staged = self.weights_at + t.share_weights * 4 * self.chunk * t.slices
        results = self.block_pixels * t.slices
        self.part_stride = results + (t.slices - results) % 8
        self.halo_at = (t.k_threads > 1) * t.k_threads * self.part_stride
        self.scratch = np.maximum(staged, self.halo_at + self.halo_height * self.halo_width * t.slices)

    def fits(self, limits: DeviceLimits) -> Any:
        """Whether the kernel can run with the tiling at all, which may have been chosen for another size."""
        loops = self.chunks * (self.input_passes + 2) <= limits.max_loop_iterations // 2
        return (16 * self.scratch <= limits.max_shared_bytes) & loops

    def _lay_tiles(self, problem: Problem) -> Any:
        """A window reads its tile and a halo. The patch is the part of those that can lie inside the image."""
        window, t = problem.window, self.tiling
        if not window:
            self.halo_height = self.halo_width = 0
            return -(-problem.pixels // self.block_pixels)
        self.halo_height, self.halo_width = _halo_size(window, t.tile_height, t.tile_width)
        self.patch_height, self.patch_width = patch_size(problem, window, t.tile_height, t.tile_width)
        self.tiles_down, self.tiles_across = -(-window.height // t.tile_height), -(-window.width // t.tile_width)
        return problem.batch * self.tiles_down * self.tiles_across


def patch_size(problem: Problem, window: EpilogueWindow, tile_height: Any, tile_width: Any) -> tuple[Any, Any]:
    height, width = _halo_size(window, tile_height, tile_width)
    if problem.is_resizable:
        return height, width
    return np.minimum(height, problem.height), np.minimum(width, problem.width)


def _halo_size(window: EpilogueWindow, tile_height: Any, tile_width: Any) -> tuple[Any, Any]:
    return (tile_height - 1) * window.row_stride + window.row_span, (
        tile_width - 1
    ) * window.column_stride + window.column_span
