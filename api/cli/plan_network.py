"""A saved plan, made ready to take frames of one size."""

import argparse
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..converters.texture_formats import TEXELS_BY_FORMAT, TEXTURE_EXTERNAL_OES, Texel
from ..core.errors import ArgumentError
from ..core.plan import TEXTURE_2D, Plan, SlotKind
from ..core.quantization import Quantization
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.gl.plan_file import Port
from ..delegate.runtime.tensors.tensor import GpuTensor
from ..interpreter.graph import Tensor, printable
from ..interpreter.readers.input_pictures import choose_normalisation, picture_axes
from ..interpreter.readers.metadata import TensorMetadata
from ..native.plans import read_plans
from ..pipelines import xp
from ..pipelines.array import TracedArray
from ..pipelines.loaded_plan import LoadedPlan, PlanSignature, load_plan
from ..pipelines.plan_objects import format_of, is_picture, new_tensor
from .outputs import given_labels
from .terminal import note, share_done
from .views.scene import Scene, Size, Yuv
from .views.view import OutputInfo, Subject

T = TypeVar("T")


def check_options(options: argparse.Namespace) -> None:
    if getattr(options, "cpu", False) or options.shape or options.member or options.precision != "float32":
        raise ArgumentError(
            "expected no --cpu, --shape, --member or --precision with a plan, which is compiled already"
        )


def open_plan(options: argparse.Namespace, context: Context) -> tuple[LoadedPlan, PlanSignature]:
    with share_done("Loading the plan") as show:
        plan = load_plan(options.model, context=context, on_progress=show)
    return plan, _chosen(plan.signatures, options)


def new_input(context: Context, port: Port, size: Size) -> GpuTensor:
    """An object that the plan takes as it is. `size` is that of a picture which may have any."""
    format = format_of(port)
    if format.texture and format.texture.is_external:
        raise ArgumentError(f"{printable(port.name)} is an external texture: compile the plan with --picture rgba8")
    if format.texture and not format.texture.width:
        height, width = (-(-length // 2) for length in size) if port.plane else size
        texture = format.texture._replace(width=width, height=height)
        format = format._replace(shape=(1, height, width, texture.texel.channels), texture=texture)
    return new_tensor(context, format)


def read_plan(options: argparse.Namespace) -> Plan:
    """Refuses a plan that cannot take a picture, before any file is opened for it."""
    check_options(options)
    plan = _chosen({each.name: each for each in read_plans(Path(options.model).read_bytes())}, options)
    inputs = [slot for slot in plan.slots if not slot.is_output and not slot.plane]
    if len(inputs) != 1:
        names = ", ".join(printable(slot.name) for slot in inputs)
        raise ArgumentError(f"expected a plan with one input, for the picture, but got {len(inputs)} ({names})")
    for slot in plan.slots:
        is_unknown = slot.format not in TEXELS_BY_FORMAT if slot.kind == SlotKind.TEXTURE else not slot.contents.layout
        if is_unknown or slot.kind == SlotKind.FRAMEBUFFER or slot.target == TEXTURE_EXTERNAL_OES:
            raise ArgumentError(
                f"expected {printable(slot.name)} to be a tensor or a texture that the command can make, but it is "
                "external or has no stated format: compile the plan with --picture rgba8"
            )
    return plan


class PlanNetwork:
    def __init__(self, _: Plan, options: argparse.Namespace, size: Size, context: Context) -> None:
        self._plan, self._signature = open_plan(options, context)
        self._bgr, first = options.bgr, self._signature.inputs[0]
        given = tuple(options.value_range) if options.value_range else None, options.mean, options.std
        self._takes_texture = _takes_pixels(first)
        if self._takes_texture and (any(given) or options.bgr):
            raise ArgumentError("expected no --value-range, --mean, --std or --bgr: the plan normalises pixels itself")
        with context:
            self._inputs = [new_input(context, port, size) for port in self._signature.inputs]
            self.targets: list[Any] = [each.object if self._takes_texture else each for each in self._inputs]
            self._signature.bind(self.targets)
            self._outputs = [new_tensor(context, format_of(port)) for port in self._signature.outputs]
        held = self._inputs[0]
        tensor = Tensor(0, first.name, held.shape, held.dtype, quantization_of(held))
        self._normalisation = choose_normalisation(tensor, TensorMetadata(), *given)
        if not (self._takes_texture or any(given)) and held.dtype.kind == "f":
            note("the plan does not say how to normalise pixels, so they go from 0 to 1: see --value-range")
        shape = tuple(first.tensor.shape[0 : first.tensor.rank])
        axes = picture_axes(shape) if all(shape) else None
        self.subject = Subject(
            [
                OutputInfo(port.name, each.shape, each.dtype.kind == "f" or bool(each.quantization))
                for port, each in zip(self._signature.outputs, self._outputs, strict=True)
            ],
            (shape[axes[0]], shape[axes[1]]) if axes else size,
            (0, 1),
            given_labels(options),
            options.min_score,
            options.top,
        )

    def prepare(self, scene: Scene) -> list[TracedArray]:
        shape = self._inputs[0].shape
        if not self._takes_texture:
            return [scene.as_input(shape, self._normalisation, self._bgr)]
        texel, size = TEXELS_BY_FORMAT[self._signature.inputs[0].tensor.texture_format], (shape[1], shape[2])
        if len(self._inputs) == 1:
            pictures = [scene.resized(size, channels="l" if texel.channels == 1 else "rgba"[: texel.channels])]
        else:
            yuv = (scene.yuv or Yuv())._replace(bits=8)
            luma, chroma = (layer.of_picture(scene.resized(size)) for layer in yuv.layers)
            pictures = [luma, chroma] if len(self._inputs) == 2 else [luma, chroma[..., :1], chroma[..., 1:]]
        return [_as_texels(picture, texel) for picture in pictures]

    def run(self) -> list[Any]:
        return self._signature.run(self.targets, self._outputs, {})

    def close(self) -> None:
        self._plan.close()


def quantization_of(tensor: GpuTensor) -> Quantization | None:
    return Quantization((tensor.quantization[0],), (tensor.quantization[1],)) if tensor.quantization else None


def _chosen(signatures: dict[str, T], options: argparse.Namespace) -> T:
    if options.signature not in (None, *signatures):
        raise ArgumentError(f"expected one of the signatures {[*signatures]}, but got {options.signature!r}")
    return signatures[next(iter(signatures)) if options.signature is None else options.signature]


def _takes_pixels(port: Port) -> bool:
    """Whether it is the texture of `--picture` or of a pipeline, with a texel for each pixel."""
    shape, _, _, texture, *_ = format_of(port)
    if not texture or texture.target != TEXTURE_2D:
        return False
    return is_picture(port) or shape == (1, texture.height, texture.width, texture.texel.channels)


def _as_texels(picture: TracedArray, texel: Texel) -> TracedArray:
    return xp.round(picture * 255).astype(np.uint8) if texel.is_integer else picture
