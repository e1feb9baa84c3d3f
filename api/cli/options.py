"""The options that several commands share, and the model and device that they name."""

import argparse
import contextlib
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..core.errors import ArgumentError
from ..interpreter.entry import Entry, Opened
from ..interpreter.graph import Tensor
from ..interpreter.readers.input_pictures import Normalisation, choose_normalisation
from ..interpreter.readers.metadata import TensorMetadata, tensor_metadata
from .terminal import Result, busy

if TYPE_CHECKING:
    from ..delegate.runtime.gpu_delegate import GpuDelegate


def add_model_options(parser: argparse.ArgumentParser, also: str = "") -> None:
    parser.add_argument("model", metavar="MODEL", help=f"a .tflite or .onnx file, or a MediaPipe .task bundle{also}")
    parser.add_argument("--member", metavar="NAME", help="the model to take from a bundle that has several")
    parser.add_argument("--signature", metavar="KEY", help="the signature to use in place of the first subgraph")
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        metavar="[INPUT=]SIZES",
        help="resize an input, as in 1,256,256,3. INPUT is a name or a position, and 0 by default",
    )
    parser.add_argument("--precision", choices=("float32", "float16"), default="float32", help="(default: float32)")
    parser.add_argument("--device", type=int, metavar="N", help="one of `glinfer devices` (default: the best)")


def add_picture_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "pictures", "Pixels are normalised as the model's metadata says, or else to 0..1 or to the tensor's bytes."
    )
    group.add_argument("--value-range", type=float, nargs=2, metavar=("BLACK", "WHITE"), help="such as -1 1")
    group.add_argument("--mean", type=_numbers, metavar="M[,M,M]", help="subtracted from 0..1, or from --value-range")
    group.add_argument("--std", type=_numbers, metavar="S[,S,S]", help="divides after that")
    group.add_argument("--bgr", action="store_true", help="give the model blue, green, red")


def _numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers with commas between them, but got {text!r}") from None


def keyed(entry: Entry, texts: list[str], *, is_output: bool = False) -> dict[int, str]:
    """The values of a repeated `[KEY=]VALUE` option, by position."""
    values: dict[int, str] = {}
    for text in texts:
        key, _, value = text.rpartition("=")
        position = entry.position(key or "0", is_output=is_output)
        if position in values:
            raise ArgumentError(
                f"expected one value for each tensor, but got {values[position]!r} and {value!r}: "
                f"say which is meant, as in 1={value}"
            )
        values[position] = value
    return values


def read_entry(options: argparse.Namespace) -> Entry:
    entry = Entry(options.model, options.member, options.signature)
    for position, sizes in keyed(entry, options.shape).items():
        if not re.fullmatch(r"[0-9]{1,9}([,x][0-9]{1,9})*", sizes):
            raise ArgumentError(f"expected --shape to be sizes such as 1,256,256,3, but got {sizes!r}")
        entry.shapes[position] = tuple(map(int, re.split("[,x]", sizes)))
    return entry


def normalisation_for(entry: Entry, position: int, options: argparse.Namespace) -> Normalisation:
    given = tuple(options.value_range) if options.value_range else None, options.mean, options.std
    metadata = TensorMetadata() if any(given) else tensor_metadata(entry, position, is_output=False)
    return choose_normalisation(entry.graph.inputs[position], metadata, *given)


@contextlib.contextmanager
def gpu_for(options: argparse.Namespace, *, tune: bool = False) -> Iterator["GpuDelegate"]:
    # Only now, so that the commands that need no GL work without it.
    from ..delegate.runtime.gl.context import Context
    from ..delegate.runtime.gpu_delegate import GpuDelegate

    with (
        contextlib.closing(Context.headless(options.device)) as context,
        GpuDelegate(context, precision=options.precision, tune=tune) as gpu,
    ):
        yield gpu


def load(entry: Entry, gpu: "GpuDelegate | None", *, keep_all: bool = False) -> Opened:
    with busy("Loading the model"):
        return entry.open(gpu, keep_all=keep_all)


def describe_device(gpu: "GpuDelegate") -> Result:
    return {"renderer": gpu.context.renderer, "is_software": gpu.context.is_software}


def describe_tensor(tensor: Tensor) -> Result:
    return {"name": tensor.name, "shape": list(tensor.shape), "dtype": tensor.dtype.name}
