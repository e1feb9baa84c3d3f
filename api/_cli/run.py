"""Run a model on images or .npy files. Print the top classes or a summary, and write a picture or the arrays."""

import argparse
import contextlib
from pathlib import Path

from ..core.errors import ArgumentError
from .files import check_output, write_output
from .inputs import InputReader
from .options import add_model_options, add_picture_options, describe_device, gpu_for, load, read_entry
from .outputs import Summariser, check_suffix, encode_outputs
from .terminal import Result, harmless, progress, table


def add_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="an image or a .npy file for each input, in order. A model with one input runs once for each file",
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="a .npz or .npy file, or a picture such as mask.png")
    parser.add_argument("--labels", metavar="FILE", help="class names, one to a line (default: the model's own)")
    parser.add_argument("--top", type=int, default=5, metavar="N", help="how many classes to print (default: 5)")
    parser.add_argument("--cpu", action="store_true", help="use the NumPy kernels, and no GL")
    add_picture_options(parser)


def execute(options: argparse.Namespace) -> Result:
    entry = read_entry(options)
    is_series = len(entry.graph.inputs) == 1 and len(options.inputs) > 1
    groups = [[path] for path in options.inputs] if is_series else [options.inputs]
    if options.top < 1:
        raise ArgumentError(f"expected --top to be 1 or more, but got {options.top}")
    if options.output is not None:
        if is_series:
            raise ArgumentError(f"expected the input of one run with -o, but got those of {len(groups)}")
        check_output(options.output, [options.model, options.labels, *options.inputs])
        check_suffix(options.output, len(entry.graph.outputs))
    reader = InputReader(entry, options)
    summariser = Summariser(entry, Path(options.labels).read_bytes() if options.labels else None, options.top)

    result: Result = {"renderer": None, "is_software": None, "runs": [], "output": options.output}
    with contextlib.ExitStack() as loaded:
        model = None
        for paths in progress(groups, "Running"):
            inputs = reader.read(paths)
            if model is None or entry.shapes != [tensor.shape for tensor in model.inputs]:
                loaded.close()
                gpu = None if options.cpu else loaded.enter_context(gpu_for(options))
                model = load(entry, gpu)
                result |= describe_device(gpu) if gpu else {}
            outputs = list(zip(model.outputs, model.run(inputs), strict=True))
            result["runs"].append({"inputs": paths, "outputs": summariser.summarise(outputs)})
    if options.output is not None:
        write_output(options.output, encode_outputs(outputs, options.output))
    return result


def show(result: Result) -> list[str]:
    lines = []
    for run in result["runs"]:
        lines += [harmless(run["inputs"][0])] * (len(result["runs"]) > 1)
        for output in run["outputs"]:
            lines += _show_output(output)
    return lines + [f"Wrote {harmless(result['output'] or '')}"] * bool(result["output"])


def _show_output(output: Result) -> list[str]:
    spread = ", ".join(f"{name} {output[name]:.4g}" for name in ("min", "mean", "max") if name in output)
    lines = [f"{harmless(output['name'])}  {output['dtype']} {output['shape']}  {spread}".rstrip()]
    if "top" in output:
        lines += table(((f"{c['score']:8.4f}", f"{c['index']:4}", c["label"] or "") for c in output["top"]), "  ")
    elif "labels" in output:
        lines.append("  " + ", ".join(harmless(label or "?") for label in output["labels"]))
    elif output.get("values"):
        lines.append(
            "  " + " ".join(f"{value:.4g}" if isinstance(value, float) else f"{value}" for value in output["values"])
        )
    return lines
