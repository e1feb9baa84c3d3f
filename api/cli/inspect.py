"""Show a model's inputs and outputs, which ops run where and why, its dispatches and its memory. Or describe a plan."""

import argparse
from collections import Counter
from pathlib import Path

from ..interpreter.entry import OpenSizesError
from ..interpreter.graph import Tensor
from .options import add_model_options, describe_device, describe_tensor, gpu_for, load, read_entry
from .plans import describe_plan, is_plan, show_plan
from .terminal import Result, harmless, renderer_line, table


def add_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)


def execute(options: argparse.Namespace) -> Result:
    if is_plan(options.model):
        return _describe_file(Path(options.model).read_bytes())
    entry = read_entry(options)
    inputs, outputs = entry.graph.inputs, entry.graph.outputs
    with gpu_for(options) as gpu:
        result = describe_device(gpu) | dict.fromkeys(("gpu_ops", "cpu_ops", "dispatches", "memory_bytes"))
        try:
            model = load(entry, gpu)
        except OpenSizesError:
            pass  # the inputs are still worth showing
        else:
            inputs, outputs, report = model.inputs, model.outputs, gpu.report()
            result["gpu_ops"] = [{"name": op.name, "position": op.position} for op in report.gpu_ops]
            result["cpu_ops"] = [
                {"name": op.name, "position": op.position, "reason": op.reason} for op in report.cpu_ops
            ]
            result |= {"dispatches": report.dispatches, "memory_bytes": report.memory_bytes}
    ends = {"inputs": list(map(_describe, inputs)), "outputs": list(map(_describe, outputs))}
    return ends | {"signatures": list(entry.model.signatures)} | result


def _describe_file(content: bytes) -> Result:
    from ..native.plans import read_plans  # only now, so that the other commands work without the extension

    plans = read_plans(content)
    buffers = {buffer for plan in plans for buffer in plan.buffers}
    return {
        "plan_format": int.from_bytes(content[4:8], "little"),
        "metadata": plans[0].metadata,
        "memory_bytes": None if plans[0].pictures else sum(buffer.size for buffer in buffers),
        "signatures": [{"name": plan.name} | describe_plan(plan, {}) for plan in plans],
    }


def _show_file(result: Result) -> list[str]:
    lines = [f"A plan of format {result['plan_format']}", *table(result["metadata"].items(), "  ")]
    for plan in result["signatures"]:
        name = f"Signature {harmless(plan['name'])}: " * bool(plan["name"])
        lines += [f"{name}{plan['dispatches']} dispatches", *show_plan(plan)]
    size = result["memory_bytes"]
    return [*lines, "GPU memory: " + ("it follows the size of the frames" if size is None else f"{size / 1e6:.2f} MB")]


def _describe(tensor: Tensor) -> Result:
    quantization = tensor.quantization
    return describe_tensor(tensor) | {
        "shape_signature": list(tensor.shape_signature if -1 in tensor.shape_signature else tensor.shape),
        "quantization": quantization
        and {"scales": list(quantization.scales), "zero_points": list(quantization.zero_points)},
    }


def show(result: Result) -> list[str]:
    if "plan_format" in result:
        return _show_file(result)
    lines = []
    for side in ("inputs", "outputs"):
        rows = [(i, t["name"], t["dtype"], t["shape"], _remarks(t)) for i, t in enumerate(result[side])]
        lines += [f"{side.title()}:", *table(rows, "  ")]
    if result["signatures"]:
        lines.append("Signatures: " + ", ".join(map(harmless, result["signatures"])))
    lines.append(renderer_line(result))
    if result["dispatches"] is None:
        return [*lines, "The model cannot run until its open sizes (-1) are given with --shape."]
    on_gpu = Counter(op["name"] for op in result["gpu_ops"]).most_common()
    on_cpu = Counter((op["name"], op["reason"]) for op in result["cpu_ops"]).most_common()
    return [
        *lines,
        f"GPU ops: {len(result['gpu_ops'])}",
        *table(((f"{count:4}", name) for name, count in on_gpu), "  "),
        f"CPU ops: {len(result['cpu_ops'])}",
        *table(((f"{count:4}", *why) for why, count in on_cpu), "  "),
        f"Dispatches: {result['dispatches']}",
        f"GPU memory: {result['memory_bytes'] / 1e6:.2f} MB",
    ]


def _remarks(tensor: Result) -> str:
    remarks = [f"open as {tensor['shape_signature']}"] * (-1 in tensor["shape_signature"])
    if quantization := tensor["quantization"]:
        (scale, *others), zero_point = quantization["scales"], quantization["zero_points"][0]
        remarks.append("quantised per channel" if others else f"scale {scale:.6g}, zero point {zero_point}")
    return "; ".join(remarks)
