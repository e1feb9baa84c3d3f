"""Opens a saved plan, and makes objects for its inputs."""

import argparse
from typing import TypeVar

from ..core.errors import ArgumentError
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.gl.plan_file import Port
from ..delegate.runtime.tensors.tensor import GpuTensor
from ..interpreter.graph import printable
from ..pipelines.loaded_plan import LoadedPlan, PlanSignature, load_plan
from ..pipelines.plan_objects import format_of, new_tensor
from .terminal import share_done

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


def new_input(context: Context, port: Port, size: tuple[int, int]) -> GpuTensor:
    """An object that the plan takes as it is. `size` is that of a picture which may have any."""
    format = format_of(port)
    if format.texture and format.texture.is_external:
        raise ArgumentError(f"{printable(port.name)} is an external texture: compile the plan with --picture rgba8")
    if format.texture and not format.texture.width:
        height, width = (-(-length // 2) for length in size) if port.plane else size
        texture = format.texture._replace(width=width, height=height)
        format = format._replace(shape=(1, height, width, texture.texel.channels), texture=texture)
    return new_tensor(context, format)


def _chosen(signatures: dict[str, T], options: argparse.Namespace) -> T:
    if options.signature not in (None, *signatures):
        raise ArgumentError(f"expected one of the signatures {[*signatures]}, but got {options.signature!r}")
    return signatures[next(iter(signatures)) if options.signature is None else options.signature]
