"""The converters' shaders before the reference compiler, which forgives less than a driver does."""

import itertools
import subprocess

import pytest

from glinfer import DataLayout, DataType, DeviceLimits
from glinfer.converters.draw_plan import Style, drawing_plan
from glinfer.converters.formats import Format, fitting_texture, make_format
from glinfer.converters.texture_formats import TEXELS, TEXTURE_EXTERNAL_OES, TextureFormat, can_store
from glinfer.delegate.runtime.tensors.running import conversion_plan
from glinfer.vision.pixels import PixelOptions
from glinfer.vision.textures import of_any_size, sampling_plan

LEAST = DeviceLimits()
EXTERNAL = TextureFormat(TEXELS["RGBA8"], 5, 3, target=TEXTURE_EXTERNAL_OES)


def texture(name, shape):
    texel = TEXELS[name]
    extent = fitting_texture(shape, texel.data_type, DataLayout.BHWC4)
    return extent._replace(texel=texel, is_storable=can_store(texel, filters_floats=True))


def formats(shape):
    for data_type, layout in itertools.product(DataType, DataLayout):
        yield Format(shape, data_type, layout)
    for name, texel in TEXELS.items():
        if texel.holds_tensors and texel.channels >= min(shape[-1], 4):
            yield make_format("", shape, texel.data_type, DataLayout.BHWC4, texture(name, shape))


def conversions():
    for shape in ((1, 3, 5, 1), (2, 3, 5, 6)):
        for format, data_type in itertools.product(formats(shape), (DataType.FLOAT32, DataType.INT32)):
            yield conversion_plan(LEAST, format, Format(shape, data_type))[0]
            yield conversion_plan(LEAST, Format(shape, data_type), format)[0]
    large, small_blocks = (1, 16, 16, 6), DeviceLimits(max_block_bytes=1024)
    yield conversion_plan(small_blocks, Format(large, layout=DataLayout.DHWC4), Format(large, DataType.UINT8))[0]
    camera = make_format("", (1, 3, 5, 3), DataType.FLOAT32, DataLayout.BHWC4, EXTERNAL)
    yield conversion_plan(LEAST, camera, Format(camera.shape))[0]
    yield drawing_plan(LEAST, camera, Style(), None)[0]


def samplings():
    shape = 1, 3, 3, 3
    pictures = [["RGBA8"], ["R16F"], ["SRGB8"], ["R8", "RG8"], ["R8", "R8", "R8"]]
    all_planes = [(EXTERNAL,), *(tuple(texture(name, (1, 1, 1, 3)) for name in names) for names in pictures)]
    image = make_format("", shape, DataType.FLOAT32, DataLayout.BHWC4, texture("RGBA16F", shape))
    for planes, target in itertools.product(all_planes, (Format(shape), Format(shape, DataType.INT8), image)):
        for options in (PixelOptions(), PixelOptions("bgl", channels_first=True, swap_chroma=True)):
            yield sampling_plan(LEAST, of_any_size(planes), target, options)[0]


def drawings():
    table, shape = bytes(48), (1, 3, 5, 4)
    styles = [
        Style(),
        Style(channels_first=True, smooth=True, flip=True, mirror=True),
        Style(channel=1),
        Style(channel=1, table=table),
        Style(channel=1, table=table, is_palette=True),
        Style(table=table, is_palette=True),
    ]
    sources = Format(shape), make_format("", shape, DataType.INT8, DataLayout.BHWC4, texture("RGBA8I", shape))
    targets = None, *(texture(name, shape) for name in ("RGBA8", "R32F", "RGBA32F"))
    for source, style, target in itertools.product(sources, styles, targets):
        yield drawing_plan(LEAST, source, style, target)[0]


@pytest.fixture(scope="module")
def shaders():
    """Each source, with the suffix that tells its stage."""
    found = {}
    for plan in itertools.chain(conversions(), samplings(), drawings()):
        for program in plan.programs:
            found |= {program.source: "frag", program.vertex: "vert"} if program.vertex else {program.source: "comp"}
    return found


@pytest.mark.toolchain
@pytest.mark.parametrize("version", ["310 es", "430"])
def test_every_variant_is_valid_glsl(shaders, version, tmp_path):
    names = []
    for source, stage in shaders.items():
        extension, body = source.split("\n", 1) if source.startswith("#extension") else ("", source)
        if extension and version == "430":
            continue
        names.append(f"{len(names)}.{stage}")
        text = f"#version {version}\n{extension}\nprecision highp float;\nprecision highp int;\n{body}"
        (tmp_path / names[-1]).write_text(text, encoding="ascii")
    result = subprocess.run(["glslangValidator", *names], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert [line for line in result.stdout.splitlines() if line not in names] == []
    assert result.returncode == 0 and len(names) > 200
