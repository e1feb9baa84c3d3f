"""Puts each shader of some models through Mesa's compilers for Mali, Adreno and the Raspberry Pi 4.

The figures are static counts, not speeds. The first run fetches Mesa and qemu into the user's cache folder.
"""

import argparse
import functools
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.models import MEDIAPIPE, path_of
from glinfer import GlinferError
from glinfer.core.limits import DeviceLimits
from glinfer.interpreter.graph import printable

from . import compilers
from .compilers import GPUS, CompilerError, Statistics
from .cycles import Cycles, added, cycles_by_shader
from .plans import bound_bytes, limits_of, plan_of, shaders_of

ROW = "{:<28} {:<12} {:>7} {:>6} {:>6} {:>13} {:>9} {:>9} {:>9} {:>9} {:>5} {:>9} {:>10}"
HEADINGS = "model,GPU,shaders,spill,failed,spills:fills,registers,slowest s,MB f32,MB f16,ratio,M cycles,arithmetic"


def gpu_list(text: str) -> list[str]:
    if set(names := text.split(",")) - set(GPUS):
        raise argparse.ArgumentTypeError(f"expected some of {','.join(GPUS)}, but got {text!r}")
    return list(dict.fromkeys(names))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mobile", description=__doc__)
    parser.add_argument(
        "models", nargs="*", default=[*MEDIAPIPE, "mobilenet_v2"], help=".tflite files, or names from models.py"
    )
    parser.add_argument("--gpus", type=gpu_list, default=list(GPUS), help=f"default: {','.join(GPUS)}")
    parser.add_argument("--precision", choices=["float32", "float16"], default="float32", help="of the shaders")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--portable", action="store_true", help="one plan for any ES 3.1 device (the default)")
    form.add_argument("--targeted", action="store_true", help="a plan for each GPU")
    parser.add_argument("--shaders", action="store_true", help="add a line for each shader")
    parser.add_argument("--verbose", action="store_true", help="the same, with the compiler's own summary")
    parser.add_argument("--jobs", type=int, default=2, help="compilers to run at once (default: 2)")
    return parser.parse_args()


def summary(model: str, gpu: str, results: list[Statistics], cycles: Cycles, single: int, half: int) -> str:
    return ROW.format(
        model,
        gpu,
        len(results),
        sum(each.spills > 0 for each in results),
        sum(each.failed for each in results),
        f"{sum(each.spills for each in results)}:{sum(each.fills for each in results)}",
        max((each.registers for each in results), default=0),
        f"{max((each.seconds for each in results), default=0):.1f}",
        f"{single / 1e6:.2f}",
        f"{half / 1e6:.2f}",
        f"{half / max(single, 1):.0%}",
        *(f"{count / 1e6:.2f}" if cycles.total else "-" for count in (cycles.total, cycles.arithmetic)),
    )


def detail(label: str, result: Statistics, cycles: Cycles | None, verbose: bool) -> str:
    if result.failed:
        return f"    FAILED {printable(label)}: {result.text}"
    bounds = cycles and ", ".join(f"{name} {count / 1e3:.0f}" for name, count in cycles._asdict().items())
    return (
        f"    {result.registers:3} registers {result.spills:4}:{result.fills:<4} spills:fills "
        f"{result.instructions:6} instructions {result.seconds:5.1f} s  {printable(label)}"
        + (f"\n        thousands of cycles: {bounds}" if bounds else "")
        + (f"\n        {result.text}" if verbose else "")
    )


def measure(options: argparse.Namespace) -> bool:
    """Whether every shader compiled."""
    compilers.install()
    form = "targeted" if options.targeted else "portable"
    print(f"Mesa {compilers.mesa_version()}, {form} plans, {options.precision}")
    print(ROW.format(*HEADINGS.split(",")))
    totals: dict[str, list[Statistics]] = {gpu: [] for gpu in options.gpus}
    total_cycles: dict[str, list[Cycles]] = {gpu: [] for gpu in options.gpus}
    total_bytes = {gpu: [0, 0] for gpu in options.gpus}
    limits = {gpu: limits_of(gpu) if options.targeted else DeviceLimits() for gpu in options.gpus}
    with ThreadPoolExecutor(max(options.jobs, 1)) as pool:
        for model in options.models:
            plan = functools.cache(functools.partial(plan_of, path_of(model)))
            shaders = {gpu: shaders_of(plan(limits[gpu], options.precision)) for gpu in options.gpus}
            every = pool.map(compilers.statistics, shaders, map(list, shaders.values()))
            for gpu, results in zip(shaders, every, strict=True):
                sizes = [bound_bytes(plan(limits[gpu], precision)) for precision in ("float32", "float16")]
                by_source = dict(zip(shaders[gpu], results, strict=True))
                cycles = cycles_by_shader(gpu, plan(limits[gpu], options.precision), by_source)
                print(summary(printable(Path(model).stem), gpu, results, added(cycles.values()), *sizes), flush=True)
                for source, result in by_source.items():
                    if options.shaders or options.verbose or result.failed:
                        print(detail(shaders[gpu][source], result, cycles.get(source), options.verbose))
                totals[gpu] += results
                total_cycles[gpu] += cycles.values()
                total_bytes[gpu] = [so_far + size for so_far, size in zip(total_bytes[gpu], sizes, strict=True)]
    if len(options.models) > 1:
        for gpu, results in totals.items():
            print(summary("all", gpu, results, added(total_cycles[gpu]), *total_bytes[gpu]))
    return not any(result.failed for results in totals.values() for result in results)


if __name__ == "__main__":
    try:
        sys.exit(0 if measure(parse()) else 1)
    except (CompilerError, GlinferError) as error:
        sys.exit(f"error: {error}")
