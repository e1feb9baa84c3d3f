"""What `glinfer doctor` runs: a small model for each kind of kernel, as a plan, with its result on the CPU."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from glinfer.converters.texture_formats import TEXELS, TextureFormat
from glinfer.core.limits import DeviceLimits
from glinfer.core.plan import Plan, Program, Texture
from glinfer.delegate.runtime.export import TensorSpec, export_plan
from glinfer.delegate.runtime.settings import Settings
from glinfer.interpreter.entry import Entry
from glinfer.vision.pixels import PixelOptions
from glinfer.vision.plan_inputs import picture_spec
from glinfer.vision.textures import Framing
from support.models import ModelBuilder
from support.networks import conv, depthwise
from support.operands import F32, f, i32, w, weights

SUMS = 31
#: Mobile GPUs compute exp and rsqrt to fewer bits than a desktop does, and may truncate to float16.
SINGLE, HALF, MEDIUM, BYTE = 1e-4, 4e-3, 1e-2, 1e-2


class Check(NamedTuple):
    name: str
    plan: Plan
    tolerance: float
    #: From the inputs to the outputs.
    reference: Callable

    def sums(self):
        """As native/doctor.c makes the inputs and adds up the outputs."""
        slots = list(enumerate(self.plan.slots))
        inputs = [_input(slot, position) for position, slot in slots if not slot.is_output]
        sums = np.zeros(SUMS)
        for (position, _), output in zip(slots[len(inputs) :], self.reference(inputs), strict=True):
            random = _scrambled(position, output.size)
            weighted = (256.0 + (random & 255)) * np.where(random & 256, -1, 1) * output.reshape(-1)
            sums += np.bincount(np.arange(output.size) % SUMS, weighted, SUMS)
        return sums


def _scrambled(position, count):
    number = (np.arange(count, dtype=np.uint32) + np.uint32((position << 24) + 1)) * np.uint32(2654435761)
    number = (number ^ number >> 15) * np.uint32(2246822519)
    return number ^ number >> 13


def _input(slot, position):
    words = _scrambled(position, slot.size // 4).reshape(slot.contents.shape)
    return np.float32((words >> 8) / (1 << 23) - 1) if slot.contents.data_type == 1 else words.view(np.int32)


def convolution(m):
    return conv(m, m.add(f(1, 13, 11, 6)), 10, 3, stride=2, activation="RELU6")


def depthwise_block(m):
    x = m.add(f(1, 13, 10, 8))
    return m.op("ADD", conv(m, depthwise(m, x), 8), x)


def winograd(m):
    return conv(m, m.add(f(1, 48, 48, 16)), 4, 3)


def dense(m):
    return m.op("FULLY_CONNECTED", f(40, 64), weights("int8", 24, 64, axis=0), w(24))


def attention(m):
    scores = m.op("BATCH_MATMUL", f(2, 20, 8), f(2, 24, 8), adj_y=True)
    return m.op("BATCH_MATMUL", m.op("SOFTMAX", scores), f(2, 24, 8))


def layer_norm(m):
    x = m.add(f(9, 200))
    centred = m.op("SUB", x, m.op("MEAN", x, [-1], keep_dims=True))
    variance = m.op("MEAN", m.op("SQUARE", centred), [-1], keep_dims=True)
    return m.op("MUL", centred, m.op("RSQRT", m.op("ADD", variance, 1e-5)))


def reduction(m):
    return m.op("MEAN", f(2, 24, 24, 16), [1, 2])


def integers(m):
    a, b = m.add(i32(25, 7)), m.add(i32(25, 7))
    mixed = m.op("BITWISE_XOR", a, m.op("RIGHT_SHIFT", b, 5))
    return m.op("ADD", m.op("FLOOR_DIV", mixed, 7), m.op("FLOOR_MOD", b, 1000))


def halves(m):
    """The sum is large enough to be stored as float16, and is stored because it is read in two places."""
    x = m.op("TANH", m.op("ADD", f(1, 64, 64, 8), f(1, 64, 64, 8)))
    return m.op("MAX_POOL_2D", m.op("ADD", x, m.op("REVERSE_V2", x, [1])), window=2, stride=2)


def half_products(m):
    """Only the second convolution multiplies in float16, since nothing bounds the first one's input."""
    return conv(m, conv(m, m.add(f(1, 5, 5, 4)), 32, activation="RELU6"), 32)


def _entry(make):
    m = ModelBuilder()
    return Entry(m.build(make(m)))


def _plan(entry, inputs=None, outputs=None, *, half=False, target=None):
    limits = DeviceLimits.of(target) if target else DeviceLimits()
    return export_plan(entry, Settings(limits, half), inputs or {}, outputs or {})


def _of_model(name, make, tolerance, mark="", **options):
    """`mark` is in a shader only if the compiler chose the kernel that the check is for."""
    entry = _entry(make)
    plan = _plan(entry, **options)
    assert any(re.search(mark, program.source) for program in plan.programs), f"{name} has no {mark}"
    return Check(name, plan, tolerance, lambda inputs: entry.open().run(inputs))


def _of_texture():
    """One plan stores a picture in a texture, and another samples it at half the size."""
    texel = TEXELS["RGBA8"]
    store = _plan(_entry(lambda m: m.op("ABS", f(1, 12, 16, 4))), outputs={0: TensorSpec(texel=texel)})
    picture = picture_spec(TextureFormat(texel, 16, 12), PixelOptions(), Framing())
    sample = _plan(_entry(lambda m: m.op("RESHAPE", f(1, 6, 8, 4), [-1], out=F32)), {0: picture})
    texture = Texture(texel.internal_format, 16, 12)
    steps = [
        replace(step, textures=tuple(use._replace(owner=texture) for use in step.textures))
        for plan in (store, sample)
        for step in plan.steps_with_fixed_parameters()
    ]

    def reference(inputs):
        return [(np.round(np.abs(inputs[0]) * 255) / 255).reshape(6, 2, 8, 2, 4).mean((1, 3))]

    return Check("textures", Plan([store.slots[0], sample.slots[1]], steps=steps), BYTE, reference)


def _compact(source):
    """With no comments, indentation or empty lines."""
    return re.sub(r"(?m)^\s+", "", re.sub(r" *//.*", "", source))


def make_checks():
    checks = [
        _of_model("convolution", convolution, SINGLE),
        _of_model("depthwise convolution", depthwise_block, SINGLE),
        # A portable plan does not use the next two kernels here. One for a named GPU still loads on any other.
        _of_model("Winograd convolution", winograd, SINGLE, "transform_run", target="adreno-630"),
        _of_model("dense with int8 weights", dense, SINGLE, "out uvec4 bits", target="adreno-630"),
        _of_model("attention", attention, SINGLE, "peak_of"),
        _of_model("layer norm", layer_norm, SINGLE),
        _of_model("reduction", reduction, SINGLE, "shared "),
        _of_model("integer and bit ops", integers, 0),
        _of_model("float16 storage", halves, HALF, r"\bpackHalf2x16", half=True),
        _of_model("float16 arithmetic", half_products, MEDIUM, "mediump", half=True, target="mali-g57"),
        _of_texture(),
    ]
    for step in (step for check in checks for step in check.plan.steps if step.program):
        step.program = Program(_compact(step.program.source), step.program.vertex)
    return checks
