"""Describes a plan: what a C program has to bind to it."""

import os
from collections.abc import Mapping

from ..converters.object_def import DataLayout, DataType
from ..converters.texture_formats import TEXELS_BY_FORMAT, TEXTURE_EXTERNAL_OES
from ..core.plan import Plan, Slot, SlotKind, count_dispatches
from ..core.plan_format import MAGIC
from ..interpreter.readers.input_pictures import Normalisation
from .terminal import Result, table


def is_plan(path: str) -> bool:
    if not os.path.isfile(path):  # a pipe can be read only once
        return False
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def describe_plan(plan: Plan, pictures: Mapping[int, Normalisation]) -> Result:
    """`pictures` says how the inputs at these positions are normalised, which a plan's file does not."""
    return {
        "dispatches": count_dispatches(plan.steps),
        "inputs": [_describe(slot, pictures.get(i)) for i, slot in enumerate(plan.slots) if not slot.is_output],
        "outputs": [_describe(slot, None) for slot in plan.slots if slot.is_output],
        "parameters": [
            {"name": name, "count": size, "data_type": "int32" if is_int else "float32"}
            for name, _, size, is_int in plan.named_parameters
        ],
    } | ({"sides": [plan.pictures[0].least, plan.pictures[0].most]} if plan.pictures else {})


def _describe(slot: Slot, picture: Normalisation | None) -> Result:
    held = slot.contents
    result: Result = {"name": slot.name, "shape": list(held.shape)} | ({"plane": slot.plane} if slot.plane else {})
    if picture:
        result |= {name: list(getattr(picture, name)) for name in ("value_range", "mean", "std")}
    elif held.data_type:
        result |= {"data_type": DataType(held.data_type).name.lower(), "layout": DataLayout(held.layout).name.lower()}
    if slot.kind == SlotKind.MEMORY:
        return result | {"bytes": slot.size}
    texel = TEXELS_BY_FORMAT.get(slot.format)
    format = "external" if slot.target == TEXTURE_EXTERNAL_OES else texel.name.lower() if texel else "unstated"
    return result | {"texture": {"format": format, "width": slot.width, "height": slot.height, "layers": slot.layers}}


def show_plan(plan: Result) -> list[str]:
    rows: list[tuple[object, ...]] = []
    for side in ("input", "output"):
        position = -1
        for tensor in plan[side + "s"]:
            position += "plane" not in tensor
            rows.append((side, position, tensor["name"], tensor["shape"], _holder(tensor)))
    rows += [("parameter", "", each["name"], [each["count"]], each["data_type"]) for each in plan["parameters"]]
    sides = "Frames may have sides from {} to {}. The shapes are those for the smallest."
    return table(rows, "  ") + ([sides.format(*plan["sides"])] if "sides" in plan else [])


def _holder(tensor: Result) -> str:
    if "bytes" in tensor:
        held = f"{tensor['data_type']} {tensor['layout']}" if "layout" in tensor else "data"
        size = f"{tensor['bytes']:,} bytes" if tensor["bytes"] else "its shape's size"
        return f"{held} in an SSBO or host memory of {size}"
    format, width, height, layers = tensor["texture"].values()
    texture = f"an {format} texture of " + (f"{width}x{height}" + f"x{layers}" * (layers > 1) if width else "any size")
    if "layout" in tensor:
        return f"{tensor['layout']} in {texture}"
    if "value_range" not in tensor:
        return f"a picture in {texture}"
    low, high = tensor["value_range"]
    mean, std = (",".join(f"{value:g}" for value in tensor[name]) for name in ("mean", "std"))
    return f"a picture in {texture}, as ({low:g}..{high:g} - {mean}) / {std}"
