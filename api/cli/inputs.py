"""The files on the command line, as a model's inputs."""

import argparse
import io
import tokenize
from pathlib import Path

import numpy as np

from ..core.arrays import Array
from ..core.errors import ArgumentError
from ..interpreter.entry import Entry, random_input
from ..interpreter.graph import Shape, Tensor, printable
from ..interpreter.readers.input_pictures import Normalisation, picture_axes, to_tensor
from ..media.images import decode_image, fit_image
from ..media.paths import is_video
from .options import keyed, normalisation_for
from .terminal import note


class InputReader:
    """It changes the entry's open sizes to those of the files, unless `--shape` has set them."""

    def __init__(self, entry: Entry, options: argparse.Namespace) -> None:
        self._entry = entry
        self._options = options
        self._resized = set(keyed(entry, options.shape))
        self._noted: set[int] = set()

    def read(self, paths: list[str]) -> list[Array]:
        self.check_count(paths)
        return [self.read_one(position, path) for position, path in enumerate(paths)]

    def check_count(self, paths: list[str]) -> None:
        tensors = self._entry.graph.inputs
        if len(paths) != len(tensors):
            names = ", ".join(printable(tensor.name) for tensor in tensors)
            raise ArgumentError(f"expected a file for each of {len(tensors)} inputs ({names}), but got {len(paths)}")

    def read_or_draw(self, paths: list[str]) -> list[Array]:
        """With no files, the same random values each time."""
        if paths:
            return self.read(paths)
        tensors = self._entry.open().inputs  # which refuses sizes beyond the limits
        return [random_input(tensor, tensor.shape, seed=0) for tensor in tensors]

    def read_one(self, position: int, path: str) -> Array:
        content = Path(path).read_bytes()
        if content.startswith(np.lib.format.MAGIC_PREFIX):
            array = _fit_array(_decode_array(content, path), *self._wanted(position), path)
        else:
            rgba = decode_image(content, path, "an image or a .npy file")
            array = self._fit_picture(rgba, position, path)
        self._entry.shapes[position] = array.shape
        return array

    def picture_input(self, position: int, size: Shape, path: str) -> tuple[Tensor, Normalisation]:
        """The input, with the shape that it has for a picture of this height and width."""
        tensor, wanted = self._wanted(position)
        axes = picture_axes((1, *wanted[1:]) if wanted[:1] == (-1,) else wanted)
        channels = 1 if not axes or axes[2] is None else tensor.shape[axes[2]]
        if not axes or channels not in (1, 3, 4) or 0 in wanted:
            raise ArgumentError(
                f"expected a .npy file for {printable(tensor.name)}, whose shape {list(wanted)} is not that of one "
                f"picture, but got the {'video' if is_video(path) else 'image'} {path!r}"
            )
        own_sizes = dict(zip(axes[:2], size, strict=False))
        tensor.shape = tuple(
            own_sizes.get(axis, tensor.shape[axis]) if length == -1 else length for axis, length in enumerate(wanted)
        )
        self._entry.graph.limits.check("max_memory_bytes", tensor.extent)
        normalisation = normalisation_for(self._entry, position, self._options)
        if normalisation.origin == "default" and tensor.dtype.kind == "f" and position not in self._noted:
            self._noted.add(position)
            note("the model does not say how to normalise pixels, so they go from 0 to 1: see --value-range")
        return tensor, normalisation

    def _wanted(self, position: int) -> tuple[Tensor, Shape]:
        """A copy of the input, and its shape with -1 for the sizes that a file may set."""
        tensor = self._entry.graph.inputs[position].copy()
        tensor.shape = self._entry.shapes[position]
        is_open = -1 in tensor.shape_signature and position not in self._resized
        return tensor, tensor.shape_signature if is_open else tensor.shape

    def _fit_picture(self, rgba: Array, position: int, path: str) -> Array:
        tensor, normalisation = self.picture_input(position, rgba.shape, path)
        axes = picture_axes(tensor.shape)
        assert axes
        channels = 1 if axes[2] is None else tensor.shape[axes[2]]
        pixels = fit_image(rgba, tensor.shape[axes[0]], tensor.shape[axes[1]], channels)
        if self._options.bgr and channels > 1:
            pixels = pixels[..., [2, 1, 0, 3][:channels]]
        return to_tensor(normalisation.apply(pixels), tensor)


def read_array_or_picture(path: str) -> Array:
    """A `.npy` file as it is, or a picture as RGB floats (1, H, W, 3) from 0 to 1."""
    content = Path(path).read_bytes()
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        return _decode_array(content, path)
    rgba = decode_image(content, path, "an image or a .npy file")
    return fit_image(rgba, rgba.shape[0], rgba.shape[1], 3)[None]


def _decode_array(content: bytes, path: str) -> Array:
    try:
        array: Array = np.load(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError, SyntaxError, tokenize.TokenError) as error:
        raise ArgumentError(f"could not read the array in {path!r}: {error}") from error
    return array


def _fit_array(array: Array, tensor: Tensor, wanted: Shape, path: str) -> Array:
    """The batch axis may be left out. Floats for a quantised tensor are real values."""
    name = printable(tensor.name)
    fitted = array[None] if array.ndim == len(wanted) - 1 else array
    if len(wanted) != fitted.ndim or any(a not in (-1, b) for a, b in zip(wanted, fitted.shape, strict=True)):
        raise ArgumentError(f"expected the shape {list(wanted)} for {name}, but {path!r} has {list(array.shape)}")
    if array.dtype.kind == "f" and tensor.quantization:
        return tensor.quantization.to_stored(fitted, tensor.dtype)
    if array.dtype.kind in "iu" and tensor.dtype.kind in "iu":
        return _fit_integers(fitted, tensor, path)
    if array.dtype.kind == tensor.dtype.kind:
        return fitted.astype(bytes if tensor.dtype.kind == "S" else tensor.dtype)
    raise ArgumentError(f"expected values of {tensor.dtype} for {name}, but {path!r} has {array.dtype}")


def _fit_integers(array: Array, tensor: Tensor, path: str) -> Array:
    """What they mean follows from the two types alone, so that a dark picture is read as a bright one is."""
    name, given, wanted = printable(tensor.name), array.dtype, tensor.dtype
    if given.itemsize == wanted.itemsize == 1 and given != wanted:
        shift, verb = (128, "added") if given.kind == "i" else (-128, "subtracted")
        note(f"{path!r} has {given} and {name} takes {wanted}, so 128 is {verb}")
        return np.asarray(array.astype(np.int16) + shift).astype(wanted)
    # Black is not 0 in int8, nor is white 255 in int16, so there pixels and stored values would be confused.
    could_be_pixels = (wanted == np.int8 and given != wanted) or (wanted == np.int16 and given.kind == "u")
    if tensor.quantization and could_be_pixels:
        raise ArgumentError(
            f"expected {wanted} (stored values){', uint8 (pixels)' * (wanted == np.int8)} or floats (real values) "
            f"for the quantised {name}, but {path!r} has {given.name}, which could be pixels or stored values"
        )
    if not np.array_equal(converted := array.astype(wanted), array):
        raise ArgumentError(
            f"expected values of {wanted} for {name}, but those of {path!r} go from {array.min()} to {array.max()}"
        )
    return converted
