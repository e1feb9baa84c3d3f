"""Each call of glinfer.h, with an application's GL objects, and LiteRT as the judge."""

from concurrent.futures import ThreadPoolExecutor
from ctypes import c_void_p, cast
from importlib.metadata import version

import numpy as np
import pytest
from OpenGL import GL

import glinfer
from glinfer.core.plan_format import to_bytes
from support.c_library import CModel, Refusal, ffi
from support.gl_host import external_view
from support.gl_layouts import BHWC4, DHWC4, define, pack
from support.gl_models import doubler, segmenter
from support.gl_objects import make_buffer, make_texture, read_buffer, read_texture
from support.gl_state import busy_application, count_objects, snapshot
from support.models import ModelBuilder
from support.operands import Q8, RESOURCE, f, i32, of
from support.oracle import assert_agree, oracle, run
from support.plans import VERSION_1, every_field
from support.systems import not_on_windows

IMAGE = np.random.default_rng(0).random((1, 12, 16, 3), np.float32)
(MASK,) = run(oracle(segmenter()), [IMAGE])
PHOTO = np.random.default_rng(1).integers(0, 256, (20, 44, 4), np.uint8)


def test_buffers_at_offsets_in_a_busy_application(lib, gl, compiled):
    plan, source, result = compiled(segmenter()), make_buffer(IMAGE, offset=12), make_buffer(MASK.nbytes, offset=4)
    with busy_application():
        before = snapshot()
        with CModel(lib, plan) as model:
            model.run([source], [result])
        assert snapshot() == before
    assert_agree(read_buffer(result, np.float32, MASK.shape), MASK)


def test_a_texture_of_another_target_leaves_no_gl_error(lib, es, compiled):
    layers = make_texture("RGBA8", (2, 12, 16))
    with CModel(lib, compiled(segmenter(), "--picture", "rgba8")) as model, pytest.raises(Refusal, match="another"):
        model.bind("input", 0, layers)
    assert not GL.glGetError()


def test_describes_tensors(lib, es, compiled):
    m = ModelBuilder()
    x, y = m.add(of(Q8, 2, 5), "näme"), m.add(f(1, 3, 7, 2))
    with CModel(lib, compiled(m.build(m.op("ADD", x, x), m.op("NEG", y)), "--output-def", "1=rg16f").read_bytes()) as c:
        assert (lib.glinfer_input_count(c.handle), lib.glinfer_output_count(c.handle)) == (2, 2)
        assert lib.glinfer_input(c.handle, 2) == lib.glinfer_output(c.handle, 2) == ffi.NULL
        x, y = lib.glinfer_input(c.handle, 0), lib.glinfer_output(c.handle, 1)
        assert (ffi.string(x.name).decode(), list(x.shape[0 : x.rank]), x.size) == ("näme", [2, 5], 10)
        assert (x.data_type, x.layout, x.object_type) == (lib.GLINFER_INT8, lib.GLINFER_BHWC, lib.GLINFER_OPENGL_SSBO)
        assert (x.scale, x.zero_point) == (np.float32(1 / 120), -3)
        assert (y.texture_target, y.texture_format) == (GL.GL_TEXTURE_2D, GL.GL_RG16F)
        assert (y.texture_width, y.texture_height, y.texture_layers) == (7, 3, 1)


def test_enums_are_those_of_python(lib):
    for member in (*glinfer.DataType, *glinfer.DataLayout, *glinfer.ObjectType):
        assert getattr(lib, "GLINFER_" + member.name) == member


@pytest.mark.parametrize("layout", [BHWC4, DHWC4])
def test_layouts_and_types(lib, es, compiled, layout):
    x = np.arange(2 * 3 * 6, dtype=np.float32).reshape(1, 2, 3, 6)
    plan = compiled(doubler(*x.shape), "--input-def", layout.name, "--output-def", f"y=float16,{layout.name}")
    result = np.empty(48, np.float16)
    with CModel(lib, plan) as model:
        model.run([make_buffer(pack(x, layout, np.nan))], [result])
    np.testing.assert_array_equal(result, pack(2 * x + 1, layout))


@pytest.mark.parametrize(("format", "mutable"), [("RGBA16F", False), ("RGBA16F", True), ("R32F", True), ("R8", False)])
def test_textures(lib, es, compiled, format, mutable):
    plan = compiled(segmenter(), "--input-def", "rgb32f", "--output-def", format + ",mutable" * mutable)
    result = make_texture(format, (12, 16), mutable=mutable)
    with CModel(lib, plan) as model:
        model.run([make_texture("RGB32F", IMAGE[0])], [result])
    white, step = {"RGBA16F": (1, 2**-10), "R32F": (1, 2e-5), "R8": (255, 0.51 / 255)}[format]
    np.testing.assert_allclose(read_texture(result, format)[..., 0] / white, MASK[0, ..., 0], rtol=0, atol=step)


def sampled_by_python(texture, **options):
    tensor = glinfer.GpuTensor(make_buffer(IMAGE.nbytes), define(), IMAGE.shape)
    glinfer.image_to_tensor(texture, tensor, **options)
    return run(oracle(segmenter()), [tensor.numpy()])[0]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("rgba8", {}),
        ("rgba8,flip --bgr --value-range -1 1", {"flip": True, "channels": "bgr", "value_range": (-1, 1)}),
        ("rgba8,44x20,letterbox,mirror --std 1,2,4", {"letterbox": True, "mirror": True, "std": (1, 2, 4)}),
    ],
)
def test_pictures(lib, es, compiled, flags, options):
    photo, result = make_texture("RGBA8", PHOTO), np.empty_like(MASK)
    with CModel(lib, compiled(segmenter(), "--picture", *flags.split())) as model:
        model.run([photo], [result])
    assert_agree(result, sampled_by_python(photo, **options))


def test_a_picture_for_a_quantised_input_is_its_bytes(lib, es, compiled):
    m = ModelBuilder()
    content, result = m.build(m.op("RESHAPE", m.add(of(Q8, 1, 20, 44, 3)), [20, 44, 3])), np.empty((20, 44, 3), np.int8)
    with CModel(lib, compiled(content, "--picture", "rgba8")) as model:
        model.run([make_texture("RGBA8", PHOTO)], [result])
    np.testing.assert_array_equal(result, PHOTO[..., :3].astype(int) - 128)


@not_on_windows("an external texture needs EGL")
def test_an_external_texture_follows_its_transform(lib, es, compiled):
    quarter_turn = [0, 1, 0, 0, -1, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0, 1]
    photo, result = make_texture("RGBA8", PHOTO), np.empty_like(MASK)
    with CModel(lib, compiled(segmenter(), "--picture", "external")) as model:
        for transform in (None, quarter_turn):
            camera = external_view(photo, (44, 20), transform)
            if transform:
                model.call("set_input_transform", 0, transform)
            model.run([camera], [result])
            assert_agree(result, sampled_by_python(camera))
        with pytest.raises(Refusal, match="finite"):
            model.call("set_input_transform", 0, [np.nan] * 16)


def test_variables_start_at_their_initial_values_and_last(lib, compiled):
    m = ModelBuilder()
    start = m.subgraph()
    start.op("ASSIGN_VARIABLE", start.op("VAR_HANDLE", out=RESOURCE, shared_name="sum"), [10.0, 20.0])
    m.op("CALL_ONCE", out=(), init_subgraph_index=start.returns().index)
    handle = m.op("VAR_HANDLE", out=RESOURCE, shared_name="sum")
    total = m.op("ADD", m.op("READ_VARIABLE", handle, shape=(2,)), m.add(f(2)))
    m.op("ASSIGN_VARIABLE", handle, total)
    result = np.empty(2, np.float32)
    with CModel(lib, compiled(m.build(total)), "HEADLESS") as model:
        for expected in ([11, 22], [12, 24]):
            model.run([np.float32([1, 2])], [result])
            assert result.tolist() == expected


def test_a_shared_context_on_another_thread(lib, es, compiled):
    source, result, done = make_buffer(IMAGE), make_buffer(MASK.nbytes), ffi.new("void **")
    drawn = GL.glFenceSync(GL.GL_SYNC_GPU_COMMANDS_COMPLETE, 0)
    GL.glFlush()

    def infer():
        model.call("wait_on_gpu", ffi.cast("void *", cast(drawn, c_void_p).value))
        model.run([source], [result])
        model.call("fence", done)

    with CModel(lib, compiled(segmenter()), "SHARED") as model, ThreadPoolExecutor() as threads:
        threads.submit(infer).result()
        inferred = cast(int(ffi.cast("uintptr_t", done[0])), GL.GLsync)
        GL.glWaitSync(inferred, 0, GL.GL_TIMEOUT_IGNORED)
        assert_agree(read_buffer(result, np.float32, MASK.shape), MASK)
        GL.glDeleteSync(drawn)
        GL.glDeleteSync(inferred)
        with pytest.raises(Refusal, match="BAD_ARGUMENT: expected a GLsync"):
            model.call("wait_on_gpu", done[0])


def test_a_borrowed_context_has_to_be_current(lib, context, compiled):
    plan = compiled(segmenter())
    for kind in ("CURRENT", "SHARED"):
        with pytest.raises(Refusal, match="BAD_STATE: no GL context is current"):
            CModel(lib, plan, kind)
    with context, CModel(lib, plan) as model, ThreadPoolExecutor() as threads:
        assert "not current on this thread" in str(threads.submit(model.run).exception())


def test_a_headless_model_takes_only_host_memory(lib, es, compiled):
    with CModel(lib, compiled(segmenter()), "HEADLESS") as model:
        with pytest.raises(Refusal, match="image needs host memory in a headless context"):
            model.bind("input", 0, make_buffer(IMAGE))
        with pytest.raises(Refusal, match="BAD_STATE: a headless context shares no fences"):
            model.call("fence", ffi.new("void **"))


def test_refuses_other_objects_by_name_and_keeps_the_old(lib, es, compiled):
    with CModel(lib, compiled(segmenter(), "--output-def", "rgba16f").read_bytes()) as model:
        with pytest.raises(Refusal, match="BAD_STATE: image needs a buffer or host memory, but got nothing"):
            model.run()
        result = make_texture("RGBA16F", (12, 16))
        model.run([IMAGE.copy()], [result])
        for side, position, thing, fields, message in [
            ("input", 0, IMAGE, {"data_type": lib.GLINFER_UINT8}, "image was compiled for FLOAT32, but got UINT8"),
            ("input", 0, IMAGE, {"layout": lib.GLINFER_DHWC4}, "compiled for BHWC, but got DHWC4"),
            ("input", 0, IMAGE, {"type": 0}, "expected a glinfer_object_type"),
            ("input", 0, IMAGE, {"offset": 4}, "an offset only with an SSBO"),
            ("input", 0, IMAGE, {"data": ffi.NULL}, "2304 bytes of host memory, but got 0"),
            ("input", 0, make_buffer(100), {}, "needs 2304 bytes, but buffer .* has 100"),
            ("input", 0, result, {}, "needs a buffer or host memory, but got a texture"),
            ("input", 1, IMAGE, {}, "an input, below 1, but got 1"),
            ("output", 0, make_texture("RGBA8", (12, 16)), {}, "format RGBA16F, but texture .* has RGBA8"),
            ("output", 0, make_texture("RGBA16F", (16, 12)), {}, "16 x 12 x 1, but texture .* is 12 x 16"),
            ("output", 0, make_texture("RGBA16F", (12, 16), mutable=True), {}, "glTexStorage"),
        ]:
            with pytest.raises(Refusal, match="BAD_ARGUMENT: .*" + message):
                model.bind(side, position, thing, **fields)
        with pytest.raises(Refusal, match="only an external texture has a transform"):
            model.call("set_input_transform", 0, [0] * 16)
        model.run()
    np.testing.assert_allclose(read_texture(result, "RGBA16F")[..., :1], MASK[0], rtol=0, atol=2**-10)


def test_a_letterbox_refuses_a_picture_of_another_size(lib, es, compiled):
    plan = compiled(segmenter(), "--picture", "rgba8,64x48,letterbox")
    with CModel(lib, plan) as model, pytest.raises(Refusal, match="64 x 48 x 1, but texture"):
        model.bind("input", 0, make_texture("RGBA8", PHOTO))


def test_null_arguments(lib):
    null, made = ffi.NULL, ffi.new("glinfer_model **", ffi.cast("glinfer_model *", 1))
    statuses = [
        lib.glinfer_create_from_file(null, 0, made, null),
        lib.glinfer_create_from_memory(null, 9, 0, made, null),
        lib.glinfer_create_from_memory(b"GLPL", 4, 0, null, null),
        lib.glinfer_create_with_cache(null, 9, 0, null, made, null),
        lib.glinfer_create_with_cache(b"GLPL", 4, 0, null, null, null),
        lib.glinfer_select_signature(null, b"", null),
        lib.glinfer_set_input_plane(null, 0, 0, null, null),
        lib.glinfer_set_parameter(null, b"gain", [1], 1, null),
        lib.glinfer_reset_state(null, null),
        lib.glinfer_set_input_object(null, 0, null, null),
        lib.glinfer_set_output_object(null, 0, null, null),
        lib.glinfer_set_input_transform(null, 0, null, null),
        lib.glinfer_run(null, null),
        lib.glinfer_fence(null, null, null),
        lib.glinfer_wait_on_gpu(null, null, null),
    ]
    assert set(statuses) == {lib.GLINFER_BAD_ARGUMENT}
    assert made[0] == lib.glinfer_input(null, 0) == lib.glinfer_output(null, 0) == null
    assert lib.glinfer_metadata(null, b"precision") == lib.glinfer_signature(null, 0) == null
    assert lib.glinfer_parameter_at(null, 0) == null
    lib.glinfer_destroy(null)


def test_bad_arguments_for_signatures_parameters_and_planes(lib, es):
    texture = ffi.new("glinfer_object *", {"type": lib.GLINFER_OPENGL_TEXTURE, "id": make_texture("RG8", (1, 2)).id})
    with CModel(lib, to_bytes(*every_field())) as model:
        for name, *arguments, message in [
            ("select_signature", ffi.NULL, "`name`, but got NULL"),
            ("select_signature", b"third", '2 signatures, such as "first", but got "third"'),
            ("set_parameter", ffi.NULL, [1], 1, "`name`, but got NULL"),
            ("set_parameter", b"gain", ffi.NULL, 1, "`values`, but got NULL"),
            ("set_parameter", b"bias", [1], 1, r'parameters \(box, gain\), but got "bias"'),
            ("set_parameter", b"box", [1], 1, "2 values for box, but got 1"),
            *(("set_parameter", b"box", [1, x], 2, "32-bit integers for box") for x in (0.5, 2**31, np.nan)),
            ("set_input_plane", 1, 1, ffi.NULL, "`object`, but got NULL"),
            ("set_input_plane", 2, 0, texture, "an input, below 2, but got 2"),
            ("set_input_plane", 0, 1, texture, "a plane below 1, but got 1"),
            ("set_input_plane", 1, 2**64 - 1, texture, "a plane below 2, but got"),
            ("set_input_plane", 1, 0, texture, "luma needs .*R8, but texture .* has RG8"),
        ]:
            with pytest.raises(Refusal, match="BAD_ARGUMENT: .*" + message):
                model.call(name, *arguments)
        # The first signature is still selected.
        model.call("set_input_plane", 1, 1, texture)
        model.call("set_parameter", b"box", [-(2**31), 7], 2)
        assert ffi.string(lib.glinfer_parameter_at(model.handle, 1).name) == b"gain"
        assert lib.glinfer_parameter_at(model.handle, 2) == lib.glinfer_signature(model.handle, 2) == ffi.NULL


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_metadata(lib, es, compiled, precision):
    with CModel(lib, compiled(doubler(2), "--precision", precision).read_bytes()) as model:
        assert ffi.string(lib.glinfer_metadata(model.handle, b"precision")).decode() == precision
        assert ffi.string(lib.glinfer_metadata(model.handle, b"glinfer version")).decode() == version("glinfer")
        assert [lib.glinfer_metadata(model.handle, key) for key in (b"glinfer", b"", ffi.NULL)] == [ffi.NULL] * 3


def test_destroying_leaves_only_the_applications_objects(lib, es, compiled):
    plan = compiled(segmenter(), "--picture", "rgba8")
    photo, before = make_texture("RGBA8", PHOTO), count_objects()
    with CModel(lib, plan) as model:
        model.run([photo], [np.empty_like(MASK)])
        assert count_objects() != before
    assert count_objects() == before


def test_a_plan_of_version_1_still_runs(lib, gl):
    """Users keep their plans, so version_1.glplan is never made again.

    Its model has a picture `photo` and a tensor `x`, both [1, 2, 3, 3]. Its outputs are y = relu(x @ weights + bias)
    in memory, and photo + x in an RGBA32F texture.
    """
    weights, bias = np.float32([[1, -2], [0.5, 3], [-1, 0.25]]), np.float32([0.5, -1])
    x, photo = IMAGE[:, :2, :3].copy(), PHOTO[:2, :3]
    y, total = np.empty((1, 2, 3, 2), np.float32), make_texture("RGBA32F", (2, 3))
    with CModel(lib, VERSION_1) as model:
        model.run([make_texture("RGBA8", photo), x], [y, total])
        assert lib.glinfer_metadata(model.handle, b"glinfer version") == ffi.NULL
        assert ffi.string(lib.glinfer_signature(model.handle, 0)) == b""
    assert_agree(y, np.maximum(x @ weights + bias, 0))
    assert_agree(read_texture(total, "RGBA32F")[..., :3], np.float32(photo[..., :3] / 255 + x[0]))


def test_a_failed_assertion_is_returned_by_the_run_that_downloads(lib, es, compiled):
    m = ModelBuilder()
    plan = compiled(m.build(m.op("GATHER", np.float32([5, 6, 7]), i32(2), axis=0)))
    with CModel(lib, plan) as model:
        with pytest.raises(Refusal, match=r"op 0 \(GATHER\): expected indices from 0 to 2"):
            model.run([np.int32([0, 3])], [result := np.zeros(2, np.float32)])
        model.run([np.int32([0, 2])], [result])
    assert result.tolist() == [5, 7]
