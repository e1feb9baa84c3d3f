"""Which tensor is bound, when, and how data gets from one place to the next."""

import numpy as np
import pytest
from OpenGL import GL

import glinfer
from glinfer import GlinferError, GpuDelegate
from glinfer.delegate.runtime.gl.programs import program_cache
from glinfer.delegate.runtime.tensors.running import converters_of
from support.gl_layouts import BHWC, BHWC4, DHWC4, HOST, SSBO, TEXTURE, Holder, define, random_values
from support.gl_models import doubler, get_output, load, segmenter, set_input
from support.gl_objects import make_buffer, make_framebuffer, make_program, make_texture, read_buffer, read_framebuffer
from support.gl_state import count_objects
from support.models import ModelBuilder
from support.operands import f
from support.oracle import assert_agree, oracle, run

OWNED = define(user_provided=False)


def test_keys(es):
    m = ModelBuilder()
    m.add(np.float32([0]))  # so that positions and indices differ
    a, b = m.add(f(2), "a"), m.add(f(2), "b")
    gpu, net = load(m.build(m.op("SUB", a, b), signature="main"), es)
    gpu.set_input_object("a", make_buffer(np.float32([10, 20])))
    details = net.get_input_details()[1]
    for value, (key, signature) in enumerate(
        [(1, None), ("b", None), (details, None), ("b", "main"), (np.int32(1), "main")]
    ):
        gpu.set_input_object(key, make_buffer(np.float32([value, value])), signature=signature)
        net.invoke()
        assert get_output(net).tolist() == [10 - value, 20 - value]
    for key, message in [
        (2, "not a tensor index"),
        (-1, "from 0 to 1"),
        ("c", r"\(a, b\)"),
        (net.get_output_details()[0], "details of"),
    ]:
        with pytest.raises(GlinferError, match=message):
            gpu.set_input_object(key, None)
    with pytest.raises(GlinferError, match="signatures"):
        gpu.set_input_object(0, None, signature="other")


def test_each_signature_has_its_own_bindings(es):
    m = ModelBuilder()
    other = m.subgraph()
    other.returns(other.op("NEG", other.add(f(2), "x")), signature="negate")
    gpu, net = load(m.build(m.op("ABS", m.add(f(2), "x")), signature="absolute"), es)
    gpu.set_output_object(0, target := make_buffer(8), signature="negate")
    net.get_signature_runner("negate")(x=np.float32([1, -2]))
    net.get_signature_runner("absolute")(x=np.float32([-5, -6]))
    assert read_buffer(target, np.float32, 2).tolist() == [-1, 2]


def test_binding_before_allocating_and_back_to_the_host(es):
    gpu, net = load(doubler(3), es, allocate=False)
    gpu.set_input_object("x", make_buffer(np.float32([1, 2, 3])))
    net.allocate_tensors()
    net.invoke()
    assert get_output(net).tolist() == [3, 5, 7]
    gpu.set_input_object("x", None)
    assert run(net, [np.float32([0, 0, 1])])[0].tolist() == [1, 1, 3]


def test_set_tensor_and_get_tensor_reach_a_bound_object(es):
    x = random_values("float16", (1, 3, 5, 6))
    gpu, net = load(doubler(*x.shape), es)
    source = Holder.empty("float16", x.shape, "RGBA16F", BHWC4)
    gpu.set_input_object(0, source.object)
    set_input(net, x.astype(np.float32))
    source.assert_holds(x)
    assert_agree(net.get_tensor(net.get_input_details()[0]["index"]), x.astype(np.float32))


def test_swapping_objects_compiles_and_allocates_nothing(es):
    gpu, net = load(doubler(1, 4, 6, 3), es)
    first = gpu.loaded()[0].runner
    buffers, textures = [make_buffer(288, offset) for offset in (0, 4)], [make_texture("RGBA8", (4, 6)) for _ in "ab"]
    gpu.set_input_object(0, buffers[0])
    assert gpu.loaded()[0].runner is first

    def frames():
        for source in (*textures, *buffers, None):
            gpu.set_input_object(0, source)
            net.invoke()
        return program_cache(es).compilations, count_objects(), gpu.report().memory_bytes

    assert frames() == frames()


@pytest.mark.parametrize("side", ["input", "output"])
@pytest.mark.parametrize("kind", [SSBO, TEXTURE])
def test_a_replaced_object_is_deleted_unless_it_is_held(es, side, kind):
    gpu, net = load(doubler(1, 4, 6, 4), es)
    bind, get = getattr(gpu, f"set_{side}_object"), getattr(gpu, f"get_{side}_object")
    exists = GL.glIsBuffer if kind == SSBO else GL.glIsTexture
    owned = define(layout=BHWC4, kind=kind, user_provided=False)
    bind(0, None, owned)
    held = get(0)
    run(net, [x := random_values("float32", held.shape)])
    names = set()
    for _ in range(5):
        bind(0, None, owned)
        net.invoke()
        names.add(current := get(0).object.id)
        assert set(filter(exists, names)) == {current}
    bind(0, None)
    assert not any(map(exists, names))
    assert_agree(held.numpy(), x if side == "input" else 2 * x + 1)


def test_plans_for_other_formats_share_the_weights(es):
    gpu, _ = load(segmenter(), es)
    before = gpu.loaded()[0]
    gpu.set_input_object(0, make_texture("RGBA8", (12, 16)))
    after = gpu.loaded()[0]
    assert after.runner is not before.runner and set(after.runner.buffers) & set(before.runner.buffers)
    assert all(getattr(part.owner, "data", None) is None for step in after.steps for part in step.ranges)


def test_resizing(es):
    gpu, net = load(segmenter(8, 8), es)
    gpu.set_input_object(0, make_buffer(x := random_values("float32", (1, 8, 8, 3))))
    gpu.set_output_object(0, None, OWNED)
    old_output = gpu.get_output_object(0)
    net.resize_tensor_input(0, [1, 9, 13, 3])
    with pytest.raises(GlinferError, match=r"needs 1404 bytes, but buffer \d+ has 768"):
        net.allocate_tensors()
    gpu.set_input_object(0, None)
    large = random_values("float32", (1, 9, 13, 3))
    assert_agree(run(net, [large])[0], run(oracle(segmenter(9, 13)), [large])[0])
    assert gpu.get_output_object(0).shape == (1, 9, 13, 1)
    with pytest.raises(GlinferError, match="resized"):
        old_output.numpy()

    compilations = program_cache(es).compilations
    net.resize_tensor_input(0, [1, 8, 8, 3])
    net.allocate_tensors()
    assert program_cache(es).compilations == compilations
    assert_agree(run(net, [x])[0], run(oracle(segmenter(8, 8)), [x])[0])


@pytest.mark.parametrize(
    ("dtype", "layout", "kind"),
    [
        ("float32", BHWC, SSBO),
        ("float16", DHWC4, SSBO),
        ("float32", BHWC4, TEXTURE),
        ("float16", BHWC, TEXTURE),
        ("float32", BHWC4, HOST),
    ],
)
def test_objects_that_the_delegate_allocates(desktop_context, dtype, layout, kind):
    x = np.arange(90, dtype=np.float32).reshape(1, 3, 5, 6)
    gpu, net = load(doubler(*x.shape), desktop_context)
    gpu.set_output_object(0, None, define(dtype, layout, kind, user_provided=False))
    output = gpu.get_output_object(0)
    assert not output.numpy().any()
    before = gpu.report().bytes_downloaded
    set_input(net, x)
    net.invoke()
    assert (gpu.report().bytes_downloaded == before) == (kind != HOST)
    np.testing.assert_array_equal(output.numpy(), (2 * x + 1).astype(dtype), strict=True)
    assert_agree(get_output(net), 2 * x + 1)
    assert gpu.report().bytes_downloaded >= before + x.nbytes
    with pytest.raises(GlinferError, match="x is in host memory"):
        gpu.get_input_object(0)


def test_one_model_feeds_another_until_it_is_closed(context):
    (first, first_net), (second, second_net) = load(doubler(2, 3), context), load(doubler(6), context)
    first.set_output_object(0, None, define("float16", BHWC4, user_provided=False))
    second.set_input_object(0, first.get_output_object(0))
    set_input(first_net, np.float32([[0, 1, 2], [3, 4, 5]]))
    first_net.invoke()
    second_net.invoke()
    assert get_output(second_net).tolist() == [3, 7, 11, 15, 19, 23]
    assert first.report().bytes_downloaded == second.report().bytes_uploaded == 0
    first.close()
    with pytest.raises(GlinferError, match="its delegate was closed"):
        second_net.invoke()


@pytest.mark.parametrize("kind", [SSBO, TEXTURE, HOST])
@pytest.mark.parametrize("through_host", [False, True])
def test_an_output_that_is_its_own_input_is_read_as_it_was(context, kind, through_host):
    m = ModelBuilder()
    x = m.add(f(1, 1, 300, 4))
    y = m.op("REVERSE_V2", x, [2])
    gpu, net = load(m.build(y, m.op("ADD", x, m.op("HalveOnHost", y) if through_host else y)), context)
    gpu.set_input_object(0, None, define(layout=BHWC4, kind=kind, user_provided=False))
    gpu.set_output_object(0, gpu.get_input_object(0))
    set_input(net, value := random_values("float32", x.shape))
    for _ in range(3):
        net.invoke()
        assert_agree(get_output(net, 1), value + value[:, :, ::-1] / (1 + through_host))
        value = value[:, :, ::-1]
        assert_agree(get_output(net), value)


def test_two_objects_take_turns_as_a_recurrent_state(context):
    gpu, net = load(doubler(2), context)
    gpu.set_input_object(0, None, OWNED)
    gpu.set_output_object(0, None, OWNED)
    state, following = gpu.get_input_object(0), gpu.get_output_object(0)
    for _ in range(5):
        net.invoke()
        state, following = following, state
        gpu.set_input_object(0, state)
        gpu.set_output_object(0, following)
    assert state.numpy().tolist() == [31, 31]


def test_a_variable_stays_on_the_gpu(es):
    m = ModelBuilder()
    setup = m.subgraph()
    setup.op("ASSIGN_VARIABLE", setup.op("VAR_HANDLE", shared_name="sum"), np.float32([100, 200]))
    m.op("CALL_ONCE", init_subgraph_index=setup.returns().index)
    handle = m.op("VAR_HANDLE", shared_name="sum")
    total = m.op("ADD", m.op("READ_VARIABLE", handle, shape=(2,)), f(2))
    m.op("ASSIGN_VARIABLE", handle, total)
    gpu, net = load(m.build(total), es)
    gpu.set_input_object(0, make_buffer(np.float32([1, 2])))
    gpu.set_output_object(0, target := make_buffer(8))
    net.invoke()
    moved = gpu.report().bytes_uploaded
    net.invoke()
    net.invoke()
    assert read_buffer(target, np.float32, 2).tolist() == [103, 206]
    assert (gpu.report().bytes_uploaded, gpu.report().bytes_downloaded) == (moved, 0)


def test_bound_tensors_that_touch_cpu_ops_are_copied_and_reported(es):
    m = ModelBuilder()
    y = m.op("HalveOnHost", m.op("NEG", m.op("HalveOnHost", m.add(f(1, 3, 5, 4), "x"))))
    y.name = "y"
    gpu, net = load(m.build(y), es)
    x, target = random_values("float32", y.shape), Holder.empty("float32", y.shape, "RGBA32F", BHWC4)
    gpu.set_input_object(0, Holder(x, "RGBA32F", BHWC4).object)
    gpu.set_output_object(0, target.object)
    net.invoke()
    target.assert_holds(-x / 4)
    report = gpu.report()
    assert (report.bytes_uploaded, report.bytes_downloaded) == (2 * x.nbytes, 2 * x.nbytes)
    assert [op.name for op in report.gpu_ops] == ["NEG"]
    assert [(op.name, op.position) for op in report.cpu_ops] == [("HalveOnHost", 0), ("HalveOnHost", 2)]
    for text in (report.cpu_ops[0].reason, "x is downloaded for a CPU op", "y is uploaded", es.renderer):
        assert text and text in str(report)


def test_a_tensor_between_two_gpu_partitions_stays_there(context):
    m = ModelBuilder()
    large = m.op("NEG", f(100))
    gpu, net = load(m.build(m.op("ADD", large, m.op("HalveOnHost", m.op("SUM", large, [0])))), context)
    x = np.arange(100, dtype=np.float32)
    assert_agree(run(net, [x])[0], -x - 2475)
    assert (gpu.report().bytes_uploaded, gpu.report().bytes_downloaded) == (404, 404)


def test_outputs_that_no_op_makes(es):
    m = ModelBuilder()
    x = m.add(f(3))
    gpu, net = load(m.build(x, m.add(np.float32([7, 8, 9])), m.op("NEG", x), x), es)
    targets = [Holder.empty(dtype, (3,)) for dtype in ("float32", "float32", "float16", "float16")]
    for position, target in enumerate(targets):
        gpu.set_output_object(position, target.object, target.object_def)
    gpu.set_input_object(0, make_buffer(np.float32([1, 2, 3])))
    net.invoke()
    for target, values in zip(targets, ([1, 2, 3], [7, 8, 9], [-1, -2, -3], [1, 2, 3]), strict=True):
        target.assert_holds(np.array(values))


def test_the_applications_shaders_write_the_input_and_read_the_output_with_no_barrier(gl):
    blocks = "layout(local_size_x = 64) in; layout(location = 0) uniform int frame;"
    blocks += "".join(
        f"layout(std430, binding = {i}) buffer B{i} {{ float {name}[]; }};" for i, name in enumerate("ab")
    )
    fill = make_program(blocks + "void main() { uint i = gl_GlobalInvocationID.x; a[i] = float(frame) + float(i); }")
    keep = make_program(blocks + "void main() { uint i = gl_GlobalInvocationID.x; b[uint(frame) * 4096u + i] = a[i]; }")
    gpu, net = load(doubler(4096), gl)
    pair, history = [make_buffer(4 * 4096) for _ in "ab"], make_buffer(20 * 4 * 4096)

    def dispatch(program, buffer, frame):
        GL.glUseProgram(program)
        GL.glUniform1i(0, frame)
        GL.glBindBufferBase(GL.GL_SHADER_STORAGE_BUFFER, 0, buffer.id)
        GL.glBindBufferBase(GL.GL_SHADER_STORAGE_BUFFER, 1, history.id)
        GL.glDispatchCompute(64, 1, 1)

    for frame in range(20):
        source, target = pair = pair[::-1]
        gpu.set_input_object(0, source)
        gpu.set_output_object(0, target)
        GL.glMemoryBarrier(GL.GL_SHADER_STORAGE_BARRIER_BIT)  # between the application's own read and its own write
        dispatch(fill, source, frame)
        net.invoke()
        dispatch(keep, target, frame)
    GL.glMemoryBarrier(GL.GL_BUFFER_UPDATE_BARRIER_BIT)
    want = 2 * np.add.outer(np.arange(20), np.arange(4096)) + 1
    np.testing.assert_array_equal(read_buffer(history, np.float32, want.shape), want)


def test_a_loop_from_texture_to_screen_moves_no_bytes(gl):
    content, screen = segmenter(), make_framebuffer(16, 12)
    gpu, net = load(content, gl)
    gpu.set_input_object(0, None, define(layout=BHWC4, user_provided=False))
    gpu.set_output_object(0, None, OWNED)

    def converter_traffic():
        return {runner: runner.traffic[:2] for runner, _ in converters_of(gl).values.values() if any(runner.traffic)}

    before = converter_traffic()
    for seed in (0, 1, 0):
        pixels = random_values("uint8", (12, 16, 4), seed)
        glinfer.image_to_tensor(make_texture("RGBA8", pixels.repeat(2, 0).repeat(2, 1)), gpu.get_input_object(0))
        net.invoke()
        glinfer.draw(gpu.get_output_object(0), framebuffer=screen)
        (mask,) = run(oracle(content), [pixels[None, ..., :3] / np.float32(255)])
        np.testing.assert_allclose(read_framebuffer(screen, 16, 12)[..., :1], 255 * mask[0], atol=1)
    assert converter_traffic().items() <= before.items()
    assert (gpu.report().bytes_uploaded, gpu.report().bytes_downloaded) == (0, 0)


def test_misuse_of_the_delegate_is_named(context):
    with pytest.raises(GlinferError, match="precision"):
        GpuDelegate(context, precision="half")
    with pytest.raises(GlinferError, match="expected tune to be True or False, but got 'no'"):
        GpuDelegate(context, tune="no")
    with pytest.raises(GlinferError, match=r"glinfer\.Context"):
        GpuDelegate("egl")
    with pytest.raises(GlinferError, match="None for no cache"):
        GpuDelegate(context, cache_dir=False)
    with pytest.raises(GlinferError, match="max_groups to be an integer above 0"):
        glinfer.DeviceLimits(max_groups=0)
    with pytest.raises(GlinferError, match="no model yet"):
        GpuDelegate(context).set_input_object(0, None)
    gpu, net = load(doubler(1), context)
    with pytest.raises(GlinferError, match="serves one interpreter"):
        glinfer.Interpreter(model_content=doubler(1), experimental_delegates=[gpu])
    with gpu:
        net.invoke()
    gpu.close()
    assert get_output(net).tolist() == [1]
    for call in (net.invoke, gpu.fence, lambda: gpu.set_input_object(0, None)):
        with pytest.raises(GlinferError, match="closed"):
            call()
