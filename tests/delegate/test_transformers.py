"""Norms, attention and dense products take few dispatches and little memory. tests/ops checks each of their cases."""

from dataclasses import replace

import numpy as np
import pytest

import glinfer
from glinfer import DeviceLimits
from glinfer.core.errors import ModelError
from support import layers
from support.cases import Case, transformers
from support.cases.case import op
from support.gpu import check_on_gpu, on_gpu, plans_for
from support.models import ModelBuilder, serialise
from support.networks import NETWORKS
from support.operands import F16, F32, I32, blockwise, f, given, i32, of, quantised, real_blocks, w, weights
from support.oracle import HALF_TOLERANCE, assert_agree, oracle, run

ROOMY = DeviceLimits(max_storage_blocks=16, family="desktop", max_dispatch_products=1 << 40)


def dispatches(case, limits=ROOMY):
    (plan,) = plans_for(case.content, limits)
    return len([step for step in plan.steps if step.program])


def constant_bytes(content, limits=ROOMY):
    return sum(buffer.size for plan in plans_for(content, limits) for buffer in plan.buffers if buffer.data is not None)


@pytest.mark.parametrize("limits", [DeviceLimits(), ROOMY], ids=["least", "roomy"])
def test_a_norm_is_one_dispatch_and_a_large_one_two(limits):
    assert [dispatches(case, limits) for case in transformers.NORMS] == [1] * len(transformers.NORMS)
    assert [dispatches(case, limits) for case in transformers.LARGE_NORMS] == [2, 2]


@pytest.mark.parametrize("case", transformers.ATTENTION, ids=str)
def test_attention_is_one_dispatch(case):
    assert dispatches(case, replace(ROOMY, compute_units=1)) == 1


@pytest.mark.parametrize(
    ("name", "count"), [("pre_norm_block", 5), ("post_norm_block", 5), ("group_norm_block", 3), ("warp", 1)]
)
def test_blocks_fuse(name, count):
    assert dispatches(NETWORKS[name]) == count


def test_a_norm_of_a_global_pool_is_found(context):
    case = Case("", lambda m: layers.torch_norm(m, m.op("MEAN", f(1, 7, 7, 40), [1, 2]), [1]))
    assert dispatches(case) == 2
    check_on_gpu(case, context)


def test_a_norm_may_have_a_computed_scale_and_shift():
    assert dispatches(transformers.STYLED) == 1


def test_attention_with_its_channels_first_is_found():
    (plan,) = plans_for(transformers.CHANNELS_FIRST.content, ROOMY)
    assert len(plan.steps) <= 3 and not any("SOFTMAX" in step.label for step in plan.steps)


def test_scores_are_never_stored():
    (plan,) = plans_for(Case("", transformers.attention(4096, 4096, 64, 64, sets=(8,))).content, ROOMY)
    assert len(plan.steps) == 1 and not plan.buffers


def test_a_mask_is_not_stored_at_the_size_of_the_scores_with_five_blocks(context):
    case = Case("", transformers.attention(64, 64, change=lambda m, scores: m.op("ADD", scores, f(2, 1, 1, 64))))
    limits = DeviceLimits(max_storage_blocks=5)
    (plan,) = plans_for(case.content, limits)
    assert sum(buffer.size for buffer in plan.buffers) < 4 * 2 * 3 * 64 * 64
    check_on_gpu(case, context, limits=limits)


def test_keys_that_a_product_with_ones_repeats_for_each_head(context):
    def make(m):
        keys = m.op("MUL", f(2, 1, 9, 8), np.ones((2, 3, 9, 8), np.float32))
        return layers.attend(m, m.add(f(2, 3, 5, 8)), keys, m.add(f(2, 3, 9, 8)))

    check_on_gpu(Case("", make), context)


@pytest.mark.parametrize(("shape", "axes"), [((3, 768), (1,)), ((1, 3000, 2, 4), (1, 3))])
def test_a_norm_is_accurate_with_a_large_mean_and_an_outlier(context, shape, axes):
    x = (1000 + np.random.default_rng(0).standard_normal(shape)).astype(np.float32)
    x.reshape(len(x), -1)[0, 0] = 5000
    (got,) = on_gpu(context, lambda m: layers.torch_norm(m, m.add(given(x)), axes))
    exact = x.astype(np.float64)
    want = (exact - exact.mean(axes, keepdims=True)) / np.sqrt(exact.var(axes, keepdims=True) + 1e-5)
    np.testing.assert_allclose(got, want, rtol=2e-5, atol=2e-4)  # an ulp of the input is 6e-5


def test_a_query_with_every_key_masked_is_not_a_number_as_in_a_softmax(context):
    mask = np.float32([[0], [-np.inf]])
    case = Case("", transformers.attention(2, 9, change=lambda m, scores: m.op("ADD", scores, mask), sets=(1,)))
    (got,) = on_gpu(context, case.make)
    assert np.isfinite(got[0, 0]).all() and np.isnan(got[0, 1]).all()


@pytest.mark.parametrize(
    ("packed", "bits"),
    [(of(F16, 256, 256).const, 16), (weights("int8", 256, 256, axis=0), 8), (weights("int4", 256, 256), 4)],
)
@pytest.mark.parametrize("kind", ["FULLY_CONNECTED", "CONV_2D"])
def test_weights_stay_packed(monkeypatch, packed, bits, kind):
    shape = (256, 256) if kind == "FULLY_CONNECTED" else (256, 2, 2, 64)
    content = Case("", transformers.with_weights(kind, f(1, 16, 16, 64), replace(packed, shape=shape), None)).content
    assert 0 <= constant_bytes(content) - 256 * 256 * bits // 8 <= 1024
    monkeypatch.setenv("GLINFER_DISABLE", "packed_weights")
    assert constant_bytes(content) >= 256 * 256 * 4


def test_equal_weights_in_different_packings_stay_apart(context):
    table = blockwise("int4", 32, 48, 16)  # its blocks are shorter than a word of int4, so it is stored as int8
    twin, real = replace(weights("int4", 32, 48), values=table.values), real_blocks(table)

    def make(m):
        return [m.op("EMBEDDING_LOOKUP", given([3, 9]), twin, out=F32), m.op("FULLY_CONNECTED", f(2, 48), table, None)]

    check_on_gpu(Case("", make).gives(lambda ids, x: [table.values[ids] / np.float32(7), x @ real.T]), context)


def large(rows):
    return f(1, rows, 64).within(-200, 200)


def finely_quantised(m, x, outputs):
    """A product whose sums are beyond float16 until they are scaled."""
    matrix = replace(weights("int8", outputs, 64), type=quantised("int8", 1e-5))
    return m.op("FULLY_CONNECTED", x, m.op("DEQUANTIZE", matrix), None, keep_num_dims=True)


def split_table(m):
    return finely_quantised(m, large(3), 3000)


def scaled_queries_and_keys(m):
    return layers.attend(m, *(finely_quantised(m, large(20), 16) for _ in range(3)))


def masked_rows(m):
    mask = given(np.float32([[0] * 20, [-1e9] * 20] * 10))
    return transformers.attention(20, 20, change=lambda m, scores: m.op("ADD", scores, mask), sets=(2,))(m)


@pytest.mark.parametrize(
    ("make", "blocks", "disabled"), [(split_table, 4, ""), (scaled_queries_and_keys, 4, ""), (masked_rows, 5, "fusion")]
)
def test_a_view_that_is_stored_keeps_its_range_in_float16(context, monkeypatch, make, blocks, disabled):
    monkeypatch.setenv("GLINFER_DISABLE", disabled)
    limits = replace(DeviceLimits.of("adreno-630"), max_storage_blocks=blocks, max_block_bytes=1 << 16)
    check_on_gpu(Case("", make), context, HALF_TOLERANCE, limits=limits, precision="float16")


def test_joined_products_keep_their_range_in_float16_with_no_fusion(context, monkeypatch):
    def make(m):
        x = m.add(large(3))
        return [finely_quantised(m, x, 1200) for _ in range(2)]

    monkeypatch.setenv("GLINFER_DISABLE", "fusion")
    check_on_gpu(Case("", make), context, HALF_TOLERANCE, limits=DeviceLimits.of("adreno-630"), precision="float16")


def test_a_gather_after_a_product_reads_all_of_its_table(context):
    def make(m):
        columns = m.op("CAST", m.op("RELU6", layers.linear(m, layers.rms_norm(m, m.add(f(2, 64))), 8)), out=I32)
        rows = np.int32([1, 0]).repeat(8).reshape(2, 8, 1)
        return m.op("GATHER_ND", f(2, 8), m.op("CONCATENATION", rows, m.op("RESHAPE", columns, [2, 8, 1]), axis=2))

    check_on_gpu(Case("", make), context)


def test_the_corners_of_transposed_boxes_are_not_mixed_up(context):
    def make(m):
        boxes = m.op("TRANSPOSE", m.op("ABS", f(4, 30)), [1, 0])
        return m.op("NON_MAX_SUPPRESSION_V4", boxes, f(30).within(0, 1), 10, 0.3, 0.0, out=[I32, I32])

    check_on_gpu(Case("", make), context)


def tied_embedding(table):
    def make(m):
        shared = m.add(table)
        rows = m.op("EMBEDDING_LOOKUP", i32(3).within(0, table.shape[0] - 1), shared, out=F32)
        return m.op("FULLY_CONNECTED", rows, shared, None)

    return make


def test_a_table_larger_than_a_block_is_split_and_stored_once(context):
    table, limits = blockwise("int4", 2500, 160, 32), DeviceLimits(max_block_bytes=1 << 17, max_storage_blocks=5)
    real = real_blocks(table)
    case = Case("", tied_embedding(table)).gives(lambda ids: real[ids] @ real.T)
    check_on_gpu(case, context, limits=limits)
    assert table.values.size / 2 < constant_bytes(case.content, limits) < table.values.size


@pytest.mark.parametrize(
    "case",
    [op("GATHER", w(900, 3, 20), i32(2, 30).within(0, 899), axis=0), op("FULLY_CONNECTED", f(2, 300), w(201, 300))],
)
def test_float_tables_are_split_too(context, case):
    check_on_gpu(case, context, limits=DeviceLimits(max_block_bytes=1 << 16))


def test_blockwise_weights_are_read_as_litert_reads_them():
    case = Case("", lambda m: m.op("EMBEDDING_LOOKUP", i32(6).within(0, 9), blockwise("int4", 10, 64, 32), out=F32))
    ours, theirs = glinfer.Interpreter(model_content=case.content), oracle(case.content)
    assert_agree(*(run(net, case.builder.draw_inputs())[0] for net in (ours, theirs)))
    got, want = (net.get_tensor_details()[1]["quantization_parameters"] for net in (ours, theirs))
    assert got["block_size"] == want["block_size"] == 32 and np.array_equal(got["scales"], want["scales"])


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [("blockSize", 24, "divide the rows"), ("scales", 0, "does not hold them"), ("blockShape", [2, 32], r"\[2, 32\]")],
)
def test_faulty_blockwise_parameters_are_named(field, value, message):
    m = ModelBuilder()
    model = m.returns(m.op("FULLY_CONNECTED", f(1, 64), blockwise("int4", 4, 64, 32), None)).tables()
    setattr(model.subgraphs[0].tensors[1].quantization.details, field, value)
    with pytest.raises(ModelError, match=message):
        glinfer.Interpreter(model_content=serialise(model))


def test_other_ops_refuse_blockwise_weights():
    with pytest.raises(ModelError, match="only in float FULLY_CONNECTED"):
        glinfer.Interpreter(model_content=op("ADD", f(4, 64), blockwise("int4", 4, 64, 32)).content)
