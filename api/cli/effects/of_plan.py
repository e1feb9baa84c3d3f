"""A saved plan. Its first input takes the frames, and any others the other files."""

import argparse
from typing import Any

import numpy as np

from ... import vision
from ...converters.texture_formats import TEXELS_BY_FORMAT
from ...core.errors import ArgumentError
from ...core.plan import TEXTURE_2D
from ...core.quantization import Quantization
from ...delegate.runtime.gl.context import Context
from ...delegate.runtime.gl.plan_file import Port
from ...delegate.runtime.tensors.tensor import GpuTensor
from ...interpreter.graph import Tensor, printable
from ...interpreter.readers.input_pictures import choose_normalisation
from ...interpreter.readers.metadata import TensorMetadata
from ...pipelines import xp
from ...pipelines.pipeline import Pipeline
from ...pipelines.plan_objects import format_of, is_picture
from ..inputs import read_array_or_picture
from ..jobs import holds_array, need_pyav
from ..plan_network import new_input, open_plan
from ..settings import SavedPlan, settings_of
from ..terminal import note
from .effect import Effect, Found, Wanted
from .of_model import as_input
from .results import split_result

#: A model's picture may overshoot black and white by this much.
_OVERSHOOT = 0.25


class PlanEffect(Effect):
    name = "picture"
    is_traceable = False

    def __init__(
        self, source: SavedPlan, options: argparse.Namespace, others: list[str], wanted: Wanted, context: Context
    ) -> None:
        super().__init__(wanted)
        self._plan, self._signature = open_plan(options, context)
        self._settings, inputs = settings_of(options), self._signature.inputs
        if unknown := [name for name in self._settings if name not in self._signature.call.parameter_shapes]:
            known = ", ".join(map(printable, self._signature.call.parameter_shapes)) or "it has none"
            raise ArgumentError(f"expected --set to name a parameter of the plan ({known}), but got {unknown[0]!r}")
        first = [port for port in inputs if not port.plane]
        if len(first) != 1 + len(others):
            names = ", ".join(printable(port.name) for port in first)
            raise ArgumentError(f"expected a file for each of the plan's inputs ({names}), but got {1 + len(others)}")
        self._frames, *rest = (
            _PictureInput([port for port in inputs if port.position == each.position], options, context)
            for each in first
        )
        if self._frames.takes_pixels and (options.value_range or options.mean or options.std or options.bgr):
            raise ArgumentError("expected no --value-range, --mean, --std or --bgr: the plan normalises pixels itself")
        self._others: list[Any] = []
        for path, each in zip(others, rest, strict=True):
            content = read_array_or_picture(path)
            self._others += [content] if holds_array(path) else each.fill(content, None)
        #: A pipeline's picture goes from 0 to 1, but a model's output may hold anything.
        self._is_in_doubt = source.is_of_model

    def __call__(self, frame: Any, seconds: Any) -> tuple[Any, Found]:
        ports = self._signature.outputs
        inputs = self._frames.fill(frame, self.yuv) + self._others
        outputs = self._signature.run(inputs, [None] * len(ports), self._settings)
        names = [port.name or str(position) for position, port in enumerate(ports)]
        picture, found = split_result(dict(zip(names, outputs, strict=True)), frame.shape[1:3], self.wanted)
        if picture is not None and self._is_in_doubt:
            _check_range(_real_values(picture))
            self._is_in_doubt = False
        if not self.wanted.arrays:
            found = {name: _real_values(each) if each.quantization else each for name, each in found.items()}
        return picture, found

    def reset(self) -> None:
        self._plan.reset()


class _PictureInput:
    """An input that takes a picture: a texture, the textures of its planes, or a tensor."""

    def __init__(self, ports: list[Port], options: argparse.Namespace, context: Context) -> None:
        self._ports, self._options, self._context = ports, options, context
        shape, _, _, texture, *_ = format_of(ports[0])
        #: Whether it is the texture of `--picture` or of a pipeline, with a texel for each pixel.
        self.takes_pixels = bool(texture and texture.target == TEXTURE_2D) and (
            is_picture(ports[0])
            or bool(texture and shape == (1, texture.height, texture.width, texture.texel.channels))
        )
        self._made_for: object = None
        self._objects: list[GpuTensor] = []
        self._filling: Pipeline | None = None

    def fill(self, picture: Any, yuv: Any) -> list[Any]:
        """From RGB floats (1, H, W, 3) to the objects to bind. Planes get the colours of `yuv`."""
        size = picture.shape[1], picture.shape[2]
        if not self._filling or self._made_for != (size, yuv):
            with self._context:
                self._objects = [new_input(self._context, port, size) for port in self._ports]
            self._filling = Pipeline(self._texels(yuv) if self.takes_pixels else self._values(), self._context)
            self._made_for = size, yuv
        targets = [each.object if self.takes_pixels else each for each in self._objects]
        self._filling(picture, out=targets)
        return targets

    def _values(self) -> Any:
        (held,), options = self._objects, self._options
        given = tuple(options.value_range) if options.value_range else None, options.mean, options.std
        tensor = Tensor(0, self._ports[0].name, held.shape, held.dtype, _quantization_of(held))
        normalisation = choose_normalisation(tensor, TensorMetadata(), *given)
        if held.dtype.kind == "f" and not (any(given) or self._filling):
            note("the plan does not say how to normalise pixels, so they go from 0 to 1: see --value-range")
        return lambda picture: [as_input(picture, tensor.shape, normalisation, options.bgr)]

    def _texels(self, yuv: Any) -> Any:
        texel, count = TEXELS_BY_FORMAT[self._ports[0].tensor.texture_format], len(self._ports)
        size = self._objects[0].shape[1:3]
        channels = "rgb" if count > 1 else "l" if texel.channels == 1 else "rgba"[: texel.channels]
        if count > 1:
            need_pyav()
            from ...video.formats import Yuv
            from ...video.planes import samples_of

        def texels(picture: Any) -> list[Any]:
            planes = [vision.image_to_tensor(picture, size, channels=channels, antialias=True, border="replicate")[0]]
            if count > 1:
                luma, chroma = (each / 255 for each in samples_of(planes[0], (yuv or Yuv())._replace(bits=8)))
                planes = [luma, chroma] if count == 2 else [luma, chroma[..., :1], chroma[..., 1:]]
            return [xp.astype(xp.round(each * 255), np.uint8) if texel.is_integer else each for each in planes]

        return texels


def _quantization_of(tensor: GpuTensor) -> Quantization | None:
    return Quantization((tensor.quantization[0],), (tensor.quantization[1],)) if tensor.quantization else None


def _real_values(tensor: GpuTensor) -> Any:
    return Tensor(0, "", tensor.shape, tensor.dtype, _quantization_of(tensor)).real_values(tensor.numpy())


def _check_range(values: Any) -> None:
    if values.dtype != np.uint8 and not -_OVERSHOOT <= values.min() <= values.max() <= 1 + _OVERSHOOT:
        raise ArgumentError(
            f"expected the plan's picture to go from 0 to 1, but got {values.min():.3g} to {values.max():.3g}: "
            "run the model itself, or a task that was saved with `out`"
        )
