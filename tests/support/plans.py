"""Plans that are written by hand, and ways to damage a plan's file."""

import dataclasses
import random
import struct
import zlib

import numpy as np

from glinfer.converters.object_def import DTYPES
from glinfer.converters.texture_formats import TEXELS, TEXTURE_2D, TEXTURE_EXTERNAL_OES
from glinfer.core.plan import (
    Access,
    Buffer,
    Contents,
    NamedParameter,
    Origin,
    Plan,
    Program,
    Range,
    Slot,
    SlotKind,
    Step,
    StepKind,
    Texture,
    TextureUse,
    Uniform,
)

from .commands import ROOT

HEADER_SIZE = 20
VERSION_1 = ROOT / "tests" / "c" / "version_1.glplan"
VERSION_2 = ROOT / "tests" / "c" / "version_2.glplan"
VERSION_3 = ROOT / "tests" / "c" / "version_3.glplan"


def sound_plan(texel=TEXELS["RGBA32F"]):
    """It copies 2 × 3 texels to a buffer, and from there to a texture."""
    shape, size = (1, 2, 3, texel.channels), 6 * texel.channels * DTYPES[texel.data_type].itemsize
    source = Slot("x", SlotKind.MEMORY, False, size, contents=Contents(1, texel.data_type, 1, shape))
    target = Slot("y", SlotKind.TEXTURE, True, 0, TEXTURE_2D, texel.internal_format, 3, 2, 1)
    target.contents = Contents(2, texel.data_type, 2, shape)
    staged, pixels = Range(Buffer(512), 0, size), (Uniform(texel.pixel_format), Uniform(texel.pixel_type))
    program = Program("layout(local_size_x = 1) in; void main() {}")
    steps = [
        Step(StepKind.COPY, "copy", ranges=(Range(source, 0, size), staged)),
        Step(StepKind.UPLOAD, "upload", None, pixels, (staged,), (TextureUse(target, Access.TARGET),)),
        Step(StepKind.DISPATCH, "idle", program, (Uniform(1),) * 3),
    ]
    return Plan([source, target], [0] * 8, steps)


def every_field():
    """Two signatures that between them set every field of the format. Only the first has parameters and planes."""
    first, second = sound_plan(), sound_plan()
    picture = Contents(2, shape=(1, 2, 4, 3), scale=1.0)
    first.slots[1:1] = [
        Slot(name, SlotKind.TEXTURE, False, 0, TEXTURE_2D, TEXELS[texel].internal_format, contents=picture, plane=plane)
        for plane, (name, texel) in enumerate([("luma", "R8"), ("chroma", "RG8")])
    ]
    first.parameters = [-1, 2, 3, 0, 0, 0, 0, 0]
    first.named_parameters = [NamedParameter("box", 0, 2, True), NamedParameter("gain", 2, 1, False)]
    second.slots.insert(1, Slot("camera", SlotKind.TEXTURE, False, 0, TEXTURE_EXTERNAL_OES, transform=0))
    second.slots[1].contents = picture
    second.slots[0].contents = dataclasses.replace(second.slots[0].contents, scale=0.5, zero_point=-3)

    weights = Range(Buffer(512, np.arange(5, dtype=np.uint8), "weights"), 256, 16)
    state = Range(Buffer(12, np.ones(12, np.uint8), "state", is_state=True), 0, 12, written=True)
    scratch = tuple(TextureUse(Texture(TEXELS["RGBA8"].internal_format, 5, 7, n), Access.LINEAR) for n in (0, 3))
    for name, plan in (("first", first), ("zweite Signatür", second)):
        plan.name, plan.loop_budget, plan.metadata = name, 1000, {"author": "näme", "empty": ""}
        step = plan.steps[-1]
        step.ranges, step.textures, step.barrier = (weights, state), scratch, False
        step.uniforms = Uniform(-5), Uniform(1, Origin.PARAMETER, 2), Uniform(0, Origin.SHIFT, 1)
    second.steps[-1].indirect = Range(weights.owner, 4, 12)
    return [first, second]


_TINT = """
layout(local_size_x = 1) in;
layout(binding = 0) uniform highp sampler2D luma;
layout(binding = 1) uniform highp sampler2D chroma;
layout(binding = 2, rgba8) writeonly uniform highp image2D result;
layout(std430, binding = 0) readonly buffer State { int frame; };
layout(location = 0) uniform ivec4 u[1];
void main() {
    ivec2 at = ivec2(gl_WorkGroupID), from = textureSize(luma, 0) - 1 - at;
    vec3 colour = vec3(texelFetch(luma, from, 0).r * intBitsToFloat(u[0].x), texelFetch(chroma, from / 2, 0).rg);
    imageStore(result, at, vec4(colour, float(frame * u[0].y + u[0].z) / 255.0));
}"""
_COUNT = (
    "layout(local_size_x = 1) in; layout(std430, binding = 0) buffer State { int frame; }; void main() { frame++; }"
)


def picture_plan(luma="R8", chroma="RG8"):
    """From two planes of any size to 3 × 2 texels of RGBA8: the last of the picture, turned by half a turn.

    Red is luma × `gain`, green and blue are chroma, and alpha is the frame's number × `ramp[0]` + `ramp[1]`.
    """
    picture, rgba = Contents(2, shape=(1, 2, 3, 4), scale=1.0), TEXELS["RGBA8"].internal_format
    planes = [
        Slot(name, SlotKind.TEXTURE, False, 0, TEXTURE_2D, TEXELS[texel].internal_format, contents=picture, plane=plane)
        for plane, (name, texel) in enumerate([("camera", luma), ("chroma", chroma)])
    ]
    result = Slot("result", SlotKind.TEXTURE, True, 0, TEXTURE_2D, rgba, 3, 2, 1, picture)
    state = Range(Buffer(4, np.zeros(4, np.uint8), "frame", is_state=True), 0, 4)
    textures = *(TextureUse(plane, Access.NEAREST) for plane in planes), TextureUse(result, Access.IMAGE)
    uniforms = tuple(Uniform(0, Origin.PARAMETER, index) for index in range(3))
    steps = [
        Step(StepKind.DISPATCH, "tint", Program(_TINT), tuple(map(Uniform, (3, 2, 1))), (state,), textures, uniforms),
        Step(StepKind.DISPATCH, "count", Program(_COUNT), (Uniform(1),) * 3, (state._replace(written=True),)),
    ]
    named = [NamedParameter("gain", 0, 1, False), NamedParameter("ramp", 1, 2, True)]
    return Plan([*planes, result], [int(np.float32(1).view(np.int32)), 1, 0], steps, named_parameters=named)


def tinted(luma, chroma, gain=1, alpha=0):
    """What `picture_plan` gives for planes of bytes."""
    full = np.dstack([luma * gain, chroma.repeat(2, 0).repeat(2, 1)[: len(luma), : luma.shape[1]], 0 * luma + alpha])
    return np.uint8(full[::-1, ::-1][:2, :3])


def with_body(plan, body):
    """The file with other bytes after its header, and a length and a checksum that fit them."""
    return plan[:8] + struct.pack("<QI", len(body), zlib.crc32(body)) + body


def mutants(plan, count, seed):
    """Mostly of the words that are not text. The header is repaired, so that the parser gets to see them."""
    rng, body = random.Random(seed), plan[HEADER_SIZE:]
    fields = [at for at in range(0, len(body), 4) if 0 in body[at : at + 4]]
    for _ in range(count):
        changed = bytearray(body)
        for _ in range(rng.choice((1, 1, 1, 2, 4))):
            at = rng.choice(fields) if rng.random() < 0.95 else 4 * rng.randrange(len(body) // 4)
            old, other = (struct.unpack_from("<I", body, start)[0] for start in (at, rng.choice(fields)))
            near = (old + 1, old - 1, old + 4, old + 256, old * 2, old ^ 1 << rng.randrange(32), other)
            struct.pack_into("<I", changed, at, rng.choice((*near, 0, 1, 2, 1 << 16, 1 << 31, -1)) % (1 << 32))
        if rng.random() < 0.1:
            at = rng.choice(fields)
            changed[at : at + rng.choice((0, 4, 8, len(body)))] = bytes(rng.choice((0, 1, 4)))
        yield with_body(plan, changed)
