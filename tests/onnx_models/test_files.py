"""ONNX files as such: external data, limits, damage, metadata, and sizes that are left open."""

import os
import pickle
import random
import sys
import tracemalloc

import numpy as np
import onnx
import pytest

import glinfer
from glinfer.core.sizes import symbol, variants
from glinfer.interpreter.entry import Entry
from support.onnx_cases import CASES
from support.onnx_files import Given, assert_agree, edited, graph, ints, judge, node, on_cpu, on_gpu, prepared, w, x

CONV = node("Conv", x(1, 3, 8, 8), w(4, 3, 3, 3), w(4), pads=[1, 1, 1, 1])


def with_external_data(folder, location="weights.bin"):
    """The data is always in weights.bin, whatever the model says."""
    folder.mkdir(exist_ok=True)
    model, path = onnx.load_from_string(CONV.content), folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        entry.value = location if entry.key == "location" else entry.value
    path.write_bytes(model.SerializeToString())
    return path


def test_external_data_is_read_and_goes_along_with_a_pickle(tmp_path, context):
    path = with_external_data(tmp_path)
    assert_agree(on_gpu(path, CONV.inputs, context), CONV.expected())
    interpreter = glinfer.Interpreter(path)
    interpreter.allocate_tensors()
    assert_agree([interpreter.get_signature_runner()(in0=CONV.inputs[0])["out0"]], CONV.expected())
    pickled = pickle.dumps(glinfer.Model(path))
    (tmp_path / "weights.bin").unlink()
    with pickle.loads(pickled) as copy:
        assert_agree([copy(*CONV.inputs)], CONV.expected())


@pytest.mark.parametrize("location", ["../other/weights.bin", "..\\other\\weights.bin", "{}", "C:weights.bin", "", "."])
def test_external_data_elsewhere_is_refused(tmp_path, location):
    outside = with_external_data(tmp_path / "other").with_name("weights.bin")
    with pytest.raises(glinfer.ModelError, match="in the model's folder"):
        glinfer.Model(with_external_data(tmp_path / "own", location.format(outside)))


@pytest.mark.skipif(sys.platform == "win32", reason="it makes links and a pipe")
def test_links_may_lead_only_to_where_the_model_is(tmp_path):
    real, linked = with_external_data(tmp_path / "blobs"), with_external_data(tmp_path / "snapshot")
    data = linked.with_name("weights.bin")
    data.unlink()
    os.mkfifo(data)
    with pytest.raises(glinfer.ModelError, match="not a regular file"):
        glinfer.Model(linked)
    data.unlink()
    data.symlink_to(real.with_name("weights.bin"))
    with pytest.raises(glinfer.ModelError, match="leads out"):
        glinfer.Model(linked)
    linked.unlink()
    linked.symlink_to(real)
    assert_agree(on_cpu(linked, CONV.inputs), CONV.expected())


def test_external_data_that_is_not_there_is_named(tmp_path):
    path = with_external_data(tmp_path)
    with pytest.raises(glinfer.ModelError, match=r"'weights\.bin': pass the model's path"):
        glinfer.Model(path.read_bytes())
    with pytest.raises(glinfer.ModelError, match="max_file_bytes"):
        glinfer.Interpreter(path, limits=glinfer.ModelLimits(max_file_bytes=path.stat().st_size + 10))
    (tmp_path / "weights.bin").write_bytes(bytes(20))
    with pytest.raises(glinfer.ModelError, match="damaged"):
        glinfer.Model(path)
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(glinfer.ModelError, match=r"could not open .*weights\.bin"):
        glinfer.Model(path)


def unchecked(case):
    """A file that ONNX Runtime would not run. Its outputs are floats."""
    for entry in case.model.graph.output:
        entry.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return case.model.SerializeToString()


_ENDLESS = "y = Loop(, go, a) <body = b (int64 i, bool c, float[3] h) => (bool c, float[3] h) { n = Identity(i) }>"
TOO_LARGE = [
    ("max_memory_bytes", node("ConstantOfShape", ints(1 << 20, 1 << 20))),
    ("max_memory_bytes", node("Expand", w(1), ints(1 << 20, 1 << 20))),
    ("max_memory_bytes", node("Resize", x(1, 1, 2, 2), None, None, ints(1, 1, 2, 1 << 40))),
    ("max_memory_bytes", node("Pad", x(2), ints(0, 1 << 40), mode="wrap")),
    ("max_memory_bytes", node("AveragePool", x(1, 1, 2), kernel_shape=[2], pads=[0, 1 << 40])),
    ("max_rank", node("Reshape", x(2), ints(*[1] * 8, 2))),
    ("max_iterations", graph("endless", _ENDLESS, a=x(3), go=np.bool_(True))),
]


@pytest.mark.parametrize(("limit", "case"), TOO_LARGE)
def test_limits_apply_before_memory_is_allocated(limit, case):
    with pytest.raises(glinfer.ModelError, match=limit):
        glinfer.Interpreter(None, unchecked(case), limits=glinfer.ModelLimits(max_iterations=99)).allocate_tensors()


def test_unsupported_ops_are_listed_at_once():
    branch = "b () => (float[2, 2] r) { r = RandomNormalLike(a) }"
    text = f"d = Det(a) e = my.Own(d) y = If(c) <then_branch = {branch}, else_branch = {branch}>"
    with pytest.raises(glinfer.ModelError, match=r"not supported: Det, RandomNormalLike, my\.Own$"):
        glinfer.Model(unchecked(graph("unsupported", text, a=x(2, 2), c=np.bool_(True))))


@pytest.mark.parametrize("opset", [6, 1000])
def test_an_opset_out_of_range_is_refused(opset):
    with pytest.raises(glinfer.ModelError, match=f"opset from 7 to .*, but got {opset}"):
        glinfer.Model(unchecked(node("Relu", x(2), opset=opset)))


def test_the_missing_package_is_named(monkeypatch):
    content = CONV.content
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(glinfer.ModelError, match=r"pip install 'glinfer\[onnx\]'"):
        glinfer.Model(content)


def test_every_truncation_is_a_model_error():
    content = node("Add", x(3), w(3)).content
    content = edited(content, lambda model: model.opset_import.pop())
    for length in range(len(content)):
        with pytest.raises(glinfer.ModelError):
            glinfer.Interpreter(model_content=content[:length]).allocate_tensors()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_flipped_bytes_raise_only_our_own_errors():
    chance, limits, refused = random.Random(0), glinfer.ModelLimits(max_memory_bytes=1 << 24, max_tensors=5000), 0
    for content in (case.content for case in CASES):
        for _ in range(int(os.environ.get("GLINFER_FUZZ_ROUNDS", 6))):
            damaged = bytearray(content)
            # The nodes are at the start of a file and the shapes at its end. Between them are mostly weights.
            damaged[chance.randrange(-120, 250) % len(content)] ^= 1 << chance.randrange(8)
            try:
                interpreter = glinfer.Interpreter(model_content=damaged, limits=limits)
                interpreter.allocate_tensors()
                interpreter.invoke()
            except glinfer.GlinferError:
                refused += 1
    assert refused > len(CASES)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("names", "{0: 'cat', 1: 'hot dog'}"),
        ("id2label", '{"1": "hot dog", "0": "cat"}'),
        ("classes", '["cat", "hot dog"]'),
        ("labels", "cat,hot dog"),
        ("labels", "cat\nhot dog\n"),
    ],
)
def test_labels_come_from_the_metadata(key, value):
    model = glinfer.Model(edited(CONV.content, lambda model: model.metadata_props.add(key=key, value=value)))
    assert (model.labels, model.metadata) == (["cat", "hot dog"], {key: value.encode()})


def test_labels_that_cannot_be_read_are_left_out():
    content = edited(CONV.content, lambda model: model.metadata_props.add(key="names", value="{0: open('x')}"))
    assert glinfer.Model(content).labels is None


def opened(content, *axes):
    def leave_open(model):
        for axis in axes:
            model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"size{axis}"

    return edited(content, leave_open)


def test_open_sizes_come_from_the_arguments(context):
    content = opened(CONV.content, 0, 2, 3)
    with glinfer.Model(content, context=context) as model:
        assert (model.inputs[0].shape, model.input_size) == ((-1, 3, -1, -1), None)
        for picture in (w(1, 3, 5, 6), w(2, 3, 7, 4)):
            assert_agree([model(picture)], judge(content, [picture]))


@pytest.mark.parametrize("shape", [(1, 3, 6, 8), (1, 1, 4, 8)])
def test_input_size_knows_the_layout(shape):
    assert glinfer.Model(node("Conv", x(*shape), w(2, shape[1], 1, 1)).content).input_size == shape[2:]


def test_an_input_of_undeclared_rank_takes_any_shape(context):
    content = edited(node("Softmax", x(3)).content, lambda m: m.graph.input[0].type.tensor_type.ClearField("shape"))
    with glinfer.Model(content, context=context) as model:
        for values in (w(5), w(2, 3, 4)):
            assert_agree([model(values)], judge(content, [values]))


def test_a_cache_may_be_empty_at_first(context):
    content = opened(
        graph("cache", "all = Concat<axis = 0>(past, new) y = Neg(all)", past=x(2, 3), new=x(1, 3)).content, 0
    )
    with glinfer.Model(content, context=context) as model:
        for inputs in ([w(length, 3), w(1, 3)] for length in (0, 1)):
            assert_agree([model(*inputs)], judge(content, inputs))
            assert not model.report().cpu_ops


def test_weights_are_rearranged_once_for_all_sizes():
    entry = Entry(opened(CONV.content, 2, 3))
    graphs = [entry.graph_for_delegate([(1, 3, size, size)]) for size in (4, 6, 8)]
    weights = [next(op for op in each.ops if op.kind == "CONV_2D").inputs[1].data for each in graphs]
    assert weights[0] is weights[1] is weights[2]


def test_open_sizes_stay_symbols_so_that_shaders_serve_other_sizes():
    text = """c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(a, weights) up = Resize(c, , scales)
        left, right = Split<axis = 1, num_outputs = 2>(up) inner = Slice(left, one, last, two)
        shape = Shape<end = 3>(inner) sizes = Concat<axis = 0>(shape, last) y = Reshape(inner, sizes)"""
    settings = {"scales": np.float32([1, 1, 2, 2]), "one": ints(1), "two": ints(2), "last": ints(-1)}
    entry = Entry(opened(graph("any size", text, a=x(1, 3, 8, 8), weights=w(4, 3, 3, 3), **settings).content, 2, 3))
    (result,) = entry.graph_for_delegate([(1, 3, symbol(8, 16, 102), symbol(6, 12, 104))]).outputs
    assert [*map(variants, result.shape[2:])] == [(6, 14, 100), (6, 12, 104)]


def test_reading_takes_little_more_memory_than_the_file(tmp_path):
    (path := tmp_path / "large.onnx").write_bytes(node("MatMul", x(1, 2048), w(2048, 2048)).content)
    tracemalloc.start()
    Entry(path).graph_for_delegate()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * path.stat().st_size


def test_a_convolutional_network_has_transposes_only_at_its_ends():
    text = """c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(a, first) n = BatchNormalization(c, v, v, v, variance)
        r = PRelu(n, slope) p = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]>(r)
        mean = GlobalAveragePool(p) gate = HardSigmoid(mean) g = Mul(p, gate) left, right = Split<axis = 1,
        num_outputs = 2>(g) e = Pad<mode = "edge">(left, pads) d = Conv<group = 4>(e, depthwise)
        both = Concat<axis = 1>(d, right) i = InstanceNormalization(both, v, v) s = Softmax<axis = 1>(i)
        up = Resize<mode = "cubic">(s, , scales) sum = Add(up, r) y = Conv(sum, last)"""
    weights = {"first": w(8, 3, 3, 3), "depthwise": w(4, 1, 5, 5), "last": w(2, 8, 1, 1), "slope": w(8, 1, 1)}
    settings = {"pads": ints(0, 0, 2, 2, 0, 0, 2, 2), "scales": np.float32([1, 1, 2, 2])}
    case = graph("network", text, a=x(1, 3, 16, 24), v=w(8), variance=w(8) + 2, **weights, **settings)
    kinds = [op.kind for op in prepared(case).ops]
    assert [i for i, kind in enumerate(kinds) if kind == "TRANSPOSE"] == [0, len(kinds) - 1]
    assert_agree(on_cpu(case.content, case.inputs), case.expected())


def test_a_branch_that_does_not_suit_the_sizes_raises_only_if_it_is_taken(context):
    text = """y = If(c) <then_branch = t () => (float[?] r) { r = Neg(a) },
        else_branch = e () => (float[?] n) { n = Reshape(a, shape) }>"""
    content = unchecked(graph("if", text, a=x(3), c=Given(np.array(True)), shape=ints(4)))
    with glinfer.Model(content, context=context) as model:
        assert model(np.ones(3, np.float32), np.array(True)).tolist() == [-1, -1, -1]
        with pytest.raises(glinfer.GlinferError, match="expected the condition to be True"):
            model(np.ones(3, np.float32), np.array(False))
