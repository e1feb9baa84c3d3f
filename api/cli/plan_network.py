"""A saved plan, made ready to take frames of one size."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from ..converters.object_def import DTYPES, DataLayout, DataType, ObjectDef, ObjectType
from ..converters.texture_formats import TEXELS_BY_FORMAT, TEXTURE_EXTERNAL_OES, Texel
from ..core.errors import ArgumentError, DeviceError
from ..core.plan import TEXTURE_2D, Plan, Slot, SlotKind
from ..core.quantization import Quantization
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.gl.runner import Runner
from ..delegate.runtime.gl.textures import OwnedTexture
from ..delegate.runtime.tensors.allocation import allocate
from ..delegate.runtime.tensors.handles import OpenGlBuffer, OpenGlTexture
from ..delegate.runtime.tensors.tensor import GpuTensor
from ..interpreter.graph import Tensor, printable
from ..interpreter.readers.input_pictures import choose_normalisation, picture_axes
from ..interpreter.readers.metadata import TensorMetadata
from ..native.plans import read_plans
from ..pipelines import xp
from ..pipelines.array import TracedArray
from .outputs import given_labels
from .terminal import note
from .views.scene import Scene, Size, Yuv
from .views.view import OutputInfo, Subject


def read_plan(options: argparse.Namespace) -> Plan:
    if options.cpu or options.shape or options.member or options.precision != "float32":
        raise ArgumentError(
            "expected no --cpu, --shape, --member or --precision with a plan, which is compiled already"
        )
    plans = read_plans(Path(options.model).read_bytes())
    plan = next((each for each in plans if options.signature in (None, each.name)), None)
    if plan is None:
        raise ArgumentError(f"expected one of the signatures {[p.name for p in plans]}, but got {options.signature!r}")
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
    def __init__(self, plan: Plan, options: argparse.Namespace, size: Size, context: Context) -> None:
        if plan.loop_budget > context.limits.max_loop_iterations:
            raise DeviceError("the plan was compiled for a device with longer loops than this one: compile it here")
        self._context, self._size, self._bgr = context, size, options.bgr
        self._runner = Runner(context, plan)
        self._textures: list[OwnedTexture] = []
        self._inputs = [slot for slot in plan.slots if not slot.is_output]
        first, outputs = self._inputs[0], [slot for slot in plan.slots if slot.is_output]
        given = tuple(options.value_range) if options.value_range else None, options.mean, options.std
        self._takes_texture = _is_picture(first)
        if self._takes_texture and (any(given) or options.bgr):
            raise ArgumentError("expected no --value-range, --mean, --std or --bgr: the plan normalises pixels itself")
        self._normalisation = choose_normalisation(_tensor_of(first), TensorMetadata(), *given)
        with context:
            self.targets: list[Any] = [
                self._picture_for(slot) if self._takes_texture else self._tensor_for(slot) for slot in self._inputs
            ]
            self._outputs = [self._tensor_for(slot) for slot in outputs]
        if not (self._takes_texture or any(given)) and _tensor_of(first).dtype.kind == "f":
            note("the plan does not say how to normalise pixels, so they go from 0 to 1: see --value-range")
        shape = first.contents.shape
        axes = picture_axes(shape)
        self.subject = Subject(
            [
                OutputInfo(slot.name, each.shape, each.dtype.kind == "f" or bool(each.quantization))
                for slot, each in zip(outputs, self._outputs, strict=True)
            ],
            (shape[axes[0]], shape[axes[1]]) if axes else size,
            (0, 1),
            given_labels(options),
            options.min_score,
            options.top,
        )

    def prepare(self, scene: Scene) -> list[TracedArray]:
        first = self._inputs[0]
        if not self._takes_texture:
            return [scene.as_input(first.contents.shape, self._normalisation, self._bgr)]
        texel, size = TEXELS_BY_FORMAT[first.format], self._size_of(first)
        if len(self._inputs) == 1:
            pictures = [scene.resized(size, channels="l" if texel.channels == 1 else "rgba"[: texel.channels])]
        else:
            yuv = (scene.yuv or Yuv())._replace(bits=8)
            luma, chroma = (layer.of_picture(scene.resized(size)) for layer in yuv.layers)
            pictures = [luma, chroma] if len(self._inputs) == 2 else [luma, chroma[..., :1], chroma[..., 1:]]
        return [_as_texels(picture, texel) for picture in pictures]

    def run(self) -> list[Any]:
        with self._context:
            self._runner.run()
        return self._outputs

    def close(self) -> None:
        self._runner.close()
        for texture in self._textures:
            texture.close()

    def _size_of(self, slot: Slot) -> Size:
        height, width = (-(-length // 2) for length in self._size) if slot.plane else self._size
        return slot.height or height, slot.width or width

    def _picture_for(self, slot: Slot) -> OpenGlTexture:
        height, width = self._size_of(slot)
        target = slot.target or TEXTURE_2D
        self._textures.append(OwnedTexture(self._context, target, slot.format, (width, height, slot.layers or 1)))
        self._runner.bind_texture(slot, self._textures[-1].id)
        return OpenGlTexture(self._textures[-1].id, target=target, size=(width, height))

    def _tensor_for(self, slot: Slot) -> GpuTensor:
        held, is_texture = slot.contents, slot.kind == SlotKind.TEXTURE
        kind = ObjectType.OPENGL_TEXTURE if is_texture else ObjectType.OPENGL_SSBO
        object_def = ObjectDef(DataType(held.data_type), DataLayout(held.layout), kind)
        obj = self._picture_for(slot) if is_texture else allocate(self._context, held.shape, object_def)
        if isinstance(obj, OpenGlBuffer):
            self._runner.bind_buffer(slot, obj.id)
        tensor = GpuTensor(obj, object_def, held.shape, quantization=(held.scale, held.zero_point))
        tensor.home = self._context
        return tensor


def quantization_of(tensor: GpuTensor) -> Quantization | None:
    return Quantization((tensor.quantization[0],), (tensor.quantization[1],)) if tensor.quantization else None


def _is_picture(slot: Slot) -> bool:
    """Whether it is the texture of `--picture` or of a pipeline, with a texel for each pixel."""
    if slot.kind != SlotKind.TEXTURE or slot.target != TEXTURE_2D:
        return False
    texels = 1, slot.height, slot.width, TEXELS_BY_FORMAT[slot.format].channels
    return not (slot.contents.layout and slot.width) or slot.contents.shape == texels


def _tensor_of(slot: Slot) -> Tensor:
    held = slot.contents
    dtype = DTYPES[DataType(held.data_type)] if held.data_type else np.dtype(np.float32)
    quantization = Quantization((held.scale,), (held.zero_point,)) if held.scale and dtype.kind != "f" else None
    return Tensor(0, slot.name, held.shape, dtype, quantization)


def _as_texels(picture: TracedArray, texel: Texel) -> TracedArray:
    return xp.round(picture * 255).astype(np.uint8) if texel.is_integer else picture
