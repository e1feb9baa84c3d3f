"""A GpuTensor of a delegate's: as an array, in the report, and as the target of a picture."""

import numpy as np
import pytest

import glinfer
from glinfer import GlinferError, GpuTensor
from support.gl_layouts import BHWC4, HOST, SSBO, TEXTURE, Holder, define, random_values
from support.gl_models import doubler, load
from support.gl_objects import make_framebuffer, make_texture
from support.models import single_op
from support.operands import F32, of, quantised

OWNED = define(user_provided=False)
SHAPE = (1, 3, 5, 3)
MOBILENET = quantised("uint8", 1 / 128, 128)


def moved(gpu):
    report = gpu.report()
    return report.bytes_uploaded, report.bytes_downloaded


def on_host(array):
    return GpuTensor(array, define(array.dtype.name, kind=HOST), array.shape)


@pytest.mark.parametrize(("dtype", "kind"), [("float32", "ssbo"), ("float16", "RGBA16F"), ("uint8", "host")])
def test_numpy_takes_a_tensor(es, dtype, kind):
    x = random_values(dtype, SHAPE)
    tensor = Holder(x, kind, BHWC4).tensor()
    assert tensor.dtype == x.dtype and np.argmax(tensor) == x.argmax() > 0
    for array in (np.asarray(tensor), np.array(tensor), tensor.__array__(), tensor.__array__(None, copy=True)):
        np.testing.assert_array_equal(array, x, strict=True)
    np.testing.assert_array_equal(tensor.__array__(np.float64), x.astype(np.float64), strict=True)
    np.testing.assert_array_equal(np.reshape(tensor, -1), x.reshape(-1), strict=True)
    with pytest.raises(ValueError, match="only by a copy") as raised:
        tensor.__array__(copy=False)
    assert isinstance(raised.value, GlinferError)


@pytest.mark.parametrize("kind", [SSBO, TEXTURE])
def test_the_report_counts_copies_of_the_tensors_that_it_gave_out(context, kind):
    x = random_values("float32", SHAPE)
    gpu, net = load(doubler(*SHAPE), context)
    gpu.set_input_object(0, None, define(kind=kind, user_provided=False))
    gpu.set_output_object(0, None, define(kind=kind, user_provided=False))
    source, result = gpu.get_input_object(0), gpu.get_output_object(0)
    glinfer.convert(on_host(x), source)
    net.invoke()
    glinfer.convert(result, source)
    assert moved(gpu) == (x.nbytes, 0)
    assert np.argmax(result) == x.argmax()
    result.reshape(-1).numpy()
    glinfer.convert(result, on_host(x.astype(np.float16)))
    assert moved(gpu) == (x.nbytes, 2.5 * x.nbytes)


def test_each_delegate_that_has_a_tensor_counts_it_once(es):
    x = random_values("float32", SHAPE)
    (first, _), (second, _), (other, _) = (load(doubler(*SHAPE), es) for _ in range(3))
    mine, unbound = Holder(x).tensor(), Holder(x).tensor()
    earlier_view = mine.reshape(-1)
    first.set_input_object(0, mine)
    first.set_output_object(0, mine)
    second.set_input_object(0, first.get_output_object(0))
    for tensor in (mine, earlier_view, second.get_input_object(0), unbound):
        tensor.numpy()
    assert moved(first) == moved(second) == (0, 3 * x.nbytes) and moved(other) == (0, 0)


def test_pictures_in_host_memory_are_counted(es):
    gpu, _ = load(doubler(*SHAPE), es)
    gpu.set_input_object(0, x := np.zeros(SHAPE, np.float32))
    glinfer.image_to_tensor(make_texture("RGBA8", (3, 5)), gpu.get_input_object(0))
    assert moved(gpu) == (0, x.nbytes)
    glinfer.draw(gpu.get_input_object(0), framebuffer=make_framebuffer(5, 3))
    assert moved(gpu) == (x.nbytes, x.nbytes)


def reverser(type):
    return single_op("REVERSE_V2", of(type, *SHAPE), [0])


@pytest.mark.parametrize("is_mine", [False, True])
@pytest.mark.parametrize(
    ("type", "low", "high"), [(MOBILENET, -1, 127 / 128), (quantised("int8", 1, -128), 0, 255)], ids=["uint8", "int8"]
)
def test_floats_for_a_quantised_input_get_its_real_range_by_default(es, type, low, high, is_mine):
    gpu, _ = load(reverser(type), es)
    mine, pixels = Holder.empty("float32", SHAPE).tensor(), random_values("uint8", (3, 5, 4))
    gpu.set_input_object(0, *([mine] if is_mine else [None, OWNED]))
    into = mine if is_mine else gpu.get_input_object(0)
    for picture in (make_texture("RGBA8", pixels), pixels):
        glinfer.image_to_tensor(picture, into.reshape(SHAPE))
        np.testing.assert_allclose(into.numpy()[0], low + (high - low) * (pixels[..., :3] / 255), 1e-6, 1e-6)


def test_an_input_of_16_bits_does_not_tell_its_range(es):
    gpu, _ = load(reverser(quantised("int16", 1 / 128)), es)
    gpu.set_input_object(0, None, OWNED)
    with pytest.raises(glinfer.GlinferError, match=r"expected value_range.* real range -256 to 256"):
        glinfer.image_to_tensor(make_texture("RGBA8", (3, 5)), gpu.get_input_object(0))


@pytest.mark.parametrize(
    ("type", "dtype", "options"),
    [
        (MOBILENET, "float32", {"value_range": (0, 1)}),
        (MOBILENET, "float32", {"mean": 0, "std": 1}),
        (quantised("uint8", 1 / 256), "float32", {}),
        (quantised("int8", 0.98 / 255, -128), "float16", {}),
        (quantised("int16", 1 / 32767), "float32", {}),
        (F32, "float32", {}),
    ],
)
def test_a_range_that_suits_or_is_stated_stays(es, type, dtype, options):
    gpu, _ = load(reverser(type), es)
    gpu.set_input_object(0, None, define(dtype, user_provided=False))
    pixels, into = random_values("uint8", (3, 5, 4)), gpu.get_input_object(0)
    glinfer.image_to_tensor(make_texture("RGBA8", pixels), into, **options)
    np.testing.assert_allclose(into.numpy()[0], pixels[..., :3] / 255, atol=1e-3 if dtype == "float16" else 1e-6)
