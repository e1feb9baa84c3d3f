"""Compare the GPU with the CPU, tensor by tensor, and name the first op that diverges."""

import argparse

from ..core.errors import ArgumentError
from ..delegate.runtime.comparison import Difference, compare_ops, compare_outputs, delegated_ops, usual_tolerances
from .inputs import InputReader
from .options import add_model_options, add_picture_options, describe_device, describe_tensor, gpu_for, load, read_entry
from .terminal import Result, busy, harmless, progress, renderer_line, table


def add_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="as for `glinfer run` (default: random values)")
    parser.add_argument("--tolerance", type=float, metavar="SHARE", help="the relative error that still agrees")
    add_picture_options(parser)


def execute(options: argparse.Namespace) -> Result:
    if options.tolerance is not None and not options.tolerance >= 0:
        raise ArgumentError(f"expected --tolerance to be 0 or more, but got {options.tolerance}")
    entry = read_entry(options)
    inputs = InputReader(entry, options).read_or_draw(options.inputs)
    with gpu_for(options) as gpu:
        model, result = load(entry, gpu), describe_device(gpu)
        usual = usual_tolerances(model, half=options.precision == "float16")
        for_ops, for_outputs = usual if options.tolerance is None else [options.tolerance] * 2
        with busy("Comparing the outputs"):
            reference = entry.open()
            for side in (model, reference):  # no op makes strings, so they cannot differ
                side.outputs = [tensor for tensor in side.outputs if tensor.dtype.kind != "S"]
            outputs = compare_outputs(model, reference, inputs, for_outputs)
    with gpu_for(options) as gpu:
        model = load(entry, gpu, keep_all=True)
        by_op = progress(compare_ops(model, inputs, for_ops), "Comparing ops", len(delegated_ops(model)))
        tensors = [difference for differences in by_op for difference in differences]
    return result | {
        "diverges": any(difference.diverges for difference in tensors + outputs),
        "first_divergence": next((_describe(difference) for difference in tensors if difference.diverges), None),
        "tensors": list(map(_describe, tensors)),
        "outputs": list(map(_describe, outputs)),
    }


def _describe(difference: Difference) -> Result:
    tensor, op, error, tolerance, unit = difference
    maker = {"op": op.kind, "position": op.index} if op else {}
    verdict = {"error": error, "tolerance": tolerance, "unit": unit, "diverges": difference.diverges}
    return maker | describe_tensor(tensor) | verdict


def show(result: Result) -> list[str]:
    return [
        renderer_line(result),
        "Each GPU op, beside the CPU's on the same inputs:",
        *table(((t["position"], t["op"], t["shape"], *_verdict(t)) for t in result["tensors"]), "  "),
        "The outputs of the whole model:",
        *table(((t["name"], t["shape"], *_verdict(t)) for t in result["outputs"]), "  "),
        _conclusion(result),
    ]


def _verdict(tensor: Result) -> tuple[str, str]:
    error = f"{tensor['error']:.0f} steps" if tensor["unit"] == "steps" else f"{tensor['error']:.1e}"
    return error, f"DIVERGES: above {tensor['tolerance']:g}" * tensor["diverges"]


def _conclusion(result: Result) -> str:
    if first := result["first_divergence"]:
        return harmless(f"The first op that diverges is op {first['position']} ({first['op']}), in {first['name']}.")
    if result["diverges"]:
        return (
            "Each op agrees alone, but the outputs diverge: the model magnifies rounding errors, or an optimisation "
            "is at fault. GLINFER_DISABLE=fusion tells which."
        )
    return "The GPU agrees with the CPU." if result["tensors"] else "No op runs on the GPU."
