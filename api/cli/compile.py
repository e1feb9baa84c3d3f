"""Write a model as a plan, which libglinfer runs from C with no Python."""

import argparse
import contextlib
import re
from dataclasses import replace

from ..converters.object_def import DataLayout, DataType
from ..converters.texture_formats import TEXELS, TEXTURE_2D, TEXTURE_EXTERNAL_OES, TextureFormat
from ..core.errors import ArgumentError
from ..core.files import check_outputs, write_output
from ..core.limits import DeviceLimits
from ..core.plan import Plan
from ..delegate.litert.embedding import embed_plan
from ..delegate.runtime.export import PictureSpec, TensorSpec, export_plan
from ..delegate.runtime.plan_files import plan_file
from ..delegate.runtime.settings import Settings
from ..interpreter.entry import Entry
from ..interpreter.graph import Shape
from ..interpreter.readers.input_pictures import Normalisation, picture_axes
from .options import add_model_options, add_picture_options, gpu_for, keyed, normalisation_for, read_entry
from .plans import describe_plan, show_plan
from .terminal import Result, busy, harmless

_DEF_WORDS = (
    "a type (float32, float16, uint8, int8, int32), a layout (bhwc, bhwc4, dhwc4), a texture format (r, rg, rgb or "
    "rgba with 8, 16f, 32f, 8ui, 8i or 32i), and `mutable` for a texture made with glTexImage"
)
_PICTURE_WORDS = "a texture format or `external`, then any of WIDTHxHEIGHT, letterbox, flip and mirror"


def add_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="such as model.glplan")
    parser.add_argument(
        "--for-this-device",
        action="store_true",
        help="use all that it can do (default: any GPU, with programs for each family)",
    )
    parser.add_argument("--target", metavar="GPU", help="tile for one GPU, such as mali-g57, adreno-630 or videocore-6")
    parser.add_argument("--tune", action="store_true", help="also time several ways to run each kernel on it")
    parser.add_argument("--all-signatures", action="store_true", help="put each into the plan, over shared weights")
    parser.add_argument(
        "--embed", action="store_true", help="write a copy of the model that holds the plan, for the LiteRT plugin"
    )
    for flag, metavar, text in (
        ("--input-def", "[INPUT=]WORDS", f"with commas between them: {_DEF_WORDS} (default: its own type, in bhwc)"),
        ("--output-def", "[OUTPUT=]WORDS", "the same for an output"),
        ("--picture", "[INPUT=]WORDS", f"resize and normalise a texture into an input: {_PICTURE_WORDS}"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=text)
    add_picture_options(parser)


def execute(options: argparse.Namespace) -> Result:
    from ..delegate.litert.plan_source import describe_source  # only now, so that `run --cpu` needs no C extension

    if not options.for_this_device and (options.tune or options.device is not None):
        raise ArgumentError("expected --for-this-device with --tune and with --device")
    if options.for_this_device and options.target is not None:
        raise ArgumentError("expected one of --target and --for-this-device, but got both")
    limits = DeviceLimits() if options.target is None else DeviceLimits.of(options.target)
    if not options.picture and (options.value_range or options.mean or options.std or options.bgr):
        raise ArgumentError("expected --picture with --value-range, --mean, --std and --bgr")
    if options.all_signatures and any(
        (options.signature, options.shape, options.input_def, options.output_def, options.picture)
    ):
        raise ArgumentError(
            "expected no --signature, --shape, --input-def, --output-def or --picture with --all-signatures"
        )
    if options.embed and (options.input_def or options.output_def or options.picture):
        raise ArgumentError("expected no --input-def, --output-def or --picture with --embed: LiteRT holds the tensors")
    check_outputs([options.output], [options.model])
    entry = read_entry(options)
    if options.embed and entry.graph.translate:
        raise ArgumentError("expected a .tflite model with --embed, which is for LiteRT, but got an ONNX one")
    defs = {position: _tensor_spec(words) for position, words in keyed(entry, options.input_def).items()}
    pictures = keyed(entry, options.picture)
    normalisations = {position: normalisation_for(entry, position, options) for position in pictures}
    specs = {i: _picture(words, entry.shapes[i], normalisations[i], options.bgr) for i, words in pictures.items()}
    outputs = {
        position: _tensor_spec(words) for position, words in keyed(entry, options.output_def, is_output=True).items()
    }
    if both := defs.keys() & pictures.keys():
        raise ArgumentError(f"expected either --input-def or --picture for input {min(both)}, but got both")

    settings, device = Settings(limits, half=options.precision == "float16"), options.target
    with contextlib.ExitStack() as stack, busy("Tuning" if options.tune else "Compiling"):
        if options.for_this_device:
            gpu = stack.enter_context(gpu_for(options, tune=options.tune))
            settings, device = gpu.environment.settings, stack.enter_context(gpu.context).renderer
        keys = list(entry.model.signatures) if options.all_signatures else []
        entries = [Entry(options.model, options.member, key) for key in keys] or [entry]
        settings = replace(settings, shares_weights=len(entries) > 1)
        versions: list[list[Plan]] = []

        def compile_for(settings: Settings) -> list[Plan]:
            versions.append(plans := [export_plan(each, settings, {**defs, **specs}, outputs) for each in entries])
            if not entry.graph.translate:  # LiteRT's delegates check a plan against its .tflite file
                plans[0].metadata |= describe_source(entries, plans)
            return plans

        content = plan_file(compile_for, settings, for_any_gpu=device is None)
    plan, *others = versions[0]
    if options.embed:
        content = embed_plan(entry.content, content)
    write_output(options.output, content)
    return {
        "output": options.output,
        "bytes": len(content),
        "device": device,
        "precision": options.precision,
        **describe_plan(plan, normalisations),
        "signatures": [each.name for each in (plan, *others) if each.name],
    }


def _tensor_spec(text: str) -> TensorSpec:
    words = text.upper().split(",")
    types = [DataType[word] for word in words if word in DataType.__members__]
    layouts = [DataLayout[word] for word in words if word in DataLayout.__members__]
    texels = [TEXELS[word] for word in words if word in TEXELS]
    is_mutable = "MUTABLE" in words and bool(texels)
    if sum(map(bool, (types, layouts, texels, is_mutable))) != len(words):
        raise ArgumentError(f"expected at most one each of {_DEF_WORDS}, but got {text!r}")
    return TensorSpec(next(iter(types), None), next(iter(layouts), None), next(iter(texels), None), is_mutable)


def _picture(text: str, shape: Shape, normalisation: Normalisation, bgr: bool) -> PictureSpec:
    # Only now, since the tracer imports the runtime, which the other commands and options can do without.
    from ..vision.pixels import PixelOptions
    from ..vision.plan_inputs import picture_spec
    from ..vision.textures import Framing

    format, *words = text.upper().split(",")
    sizes = [match for word in words if (match := re.fullmatch(r"([1-9][0-9]{0,4})X([1-9][0-9]{0,4})", word))]
    letterbox, flip, mirror = (word in words for word in ("LETTERBOX", "FLIP", "MIRROR"))
    width, height = map(int, sizes[0].groups()) if sizes else (1, 1)
    is_known = format in (*TEXELS, "EXTERNAL") and sum((bool(sizes), letterbox, flip, mirror)) == len(words)
    if not is_known or max(width, height) > 1 << 16:
        raise ArgumentError(f"expected --picture to be {_PICTURE_WORDS}, but got {text!r}")
    if letterbox and not sizes:
        raise ArgumentError(f"a letterbox depends on the picture's size: give it, as in {text},1280x720")
    target = TEXTURE_EXTERNAL_OES if format == "EXTERNAL" else TEXTURE_2D
    plane = TextureFormat(TEXELS.get(format, TEXELS["RGBA8"]), width, height, target=target)
    is_channels_first = picture_axes(shape) == (2, 3, 1)
    count = shape[1 if is_channels_first else -1] if shape else 0
    pixels = PixelOptions("bgra"[:count] if bgr and count > 2 else None, is_channels_first)
    value_range, mean, std, _ = normalisation
    return picture_spec(plane, pixels, Framing(None, letterbox, flip, mirror, value_range, mean, std))


def show(result: Result) -> list[str]:
    summary = (
        f"Wrote {result['output']}: {result['bytes']:,} bytes, {result['dispatches']} dispatches of "
        f"{result['precision']}, for {result['device'] or 'any OpenGL ES 3.1 device'}"
    )
    others = [f"It also holds the signature {harmless(name)}" for name in result["signatures"][1:]]
    return [harmless(summary), *show_plan(result), *others]
