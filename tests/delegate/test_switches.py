import pytest

import glinfer
from glinfer.delegate.compiler.passes import PASSES, SWITCHES
from support.cases import check
from support.networks import NETWORKS
from support.oracle import HALF_TOLERANCE, TOLERANCE

#: A network that each switch acts on. The interpreter's tests have the graph rewrites.
ACTS_ON = {
    "constants": "tied_weights",
    "patterns": "large_3x3",
    "winograd": "large_3x3",
    "winograd_pools": "pooled_3x3",
    "upsampling": "u_net_join",
    "zero_channels": "padded_frames",
    "layouts": "group_norm_block",
    "norms": "post_norm_block",
    "attention": "post_norm_block",
    "dense": "pre_norm_block",
    "joined_norms": "post_norm_block",
    "joined_products": "pre_norm_block",
    "resize_last": "segmentation_head",
    "linear_chains": "segmentation_head",
    "gathers": "warp",
    "siblings": "conditioned",
    "top_k": "best_few",
    "thin_products": "thin_products",
    "in_place": "cache_update",
    "mediump": "large_3x3_twice",
    "bytes": "quantised_chain",
    "precision": "large_3x3_twice",
    "placement": "joined_heads",
    "guards": "costly_branch",
    "fusion": "blaze_block",
    "windows_before": "blaze_block",
    "windows_after": "inverted_residual",
    "excite": "squeeze_and_excite",
    "split_sums": "deep_sum",
    "strips": "lone_windows",
    "stages": "small_arithmetic",
    "shared_programs": "unrolled_rnn",
    "schedule": "branches",
    "memory": "chain",
}
#: They need a pipeline, other limits or a large image, and are tested with those.
TESTED_ELSEWHERE = {"drawing", "loop_maps", "stencils", "chains", "large_tensors", "wide_windows"}


def checked(context, name, half=False):
    """The network's shaders in their order, and the memory that it takes."""
    options = {"precision": "float16", "limits": glinfer.DeviceLimits(compute_units=1)} if half else {}
    options |= {"limits": glinfer.DeviceLimits(compute_units=1)} if name == "quantised_chain" else {}
    options |= {"limits": glinfer.DeviceLimits(compute_units=1, family="desktop")} if name == "lone_windows" else {}
    with glinfer.GpuDelegate(context, **options) as gpu:
        check(NETWORKS[name], [gpu], HALF_TOLERANCE if half else TOLERANCE)
        return [step.program for loaded in gpu.loaded() for step in loaded.steps], gpu.report().memory_bytes


@pytest.mark.slow
@pytest.mark.parametrize("switch", sorted(SWITCHES - TESTED_ELSEWHERE))
def test_results_are_right_with_an_optimisation_on_and_off(context, monkeypatch, switch):
    monkeypatch.setenv("GLINFER_DISABLE", "chains")  # a chain would take these small networks whole
    on = checked(context, ACTS_ON[switch], half=switch in ("precision", "mediump"))
    monkeypatch.setenv("GLINFER_DISABLE", f"chains,{switch}")
    assert checked(context, ACTS_ON[switch], half=switch in ("precision", "mediump")) != on


@pytest.mark.parametrize(
    ("name", "dispatches"),
    [("blaze_block", 1), ("inverted_residual", 2), ("stem", 1), ("keras_prelu", 1), ("squeeze_and_excite", 2)],
)
def test_blocks_fuse(context, monkeypatch, name, dispatches):
    monkeypatch.setenv("GLINFER_DISABLE", "chains")
    assert len(checked(context, name)[0]) == dispatches


def test_an_unknown_switch_is_named_and_stops_nothing(context, monkeypatch):
    monkeypatch.setenv("GLINFER_DISABLE", "winograd,fuzion")
    with pytest.warns(UserWarning, match=r"fusion.*but got \['fuzion'\]"):
        checked(context, "chain")


@pytest.mark.parametrize(("level", "steps", "shaders"), [("0", 0, 0), ("1", 2, 0), ("2", 2, 2)])
def test_the_debug_variable_shows_steps_and_then_shaders(context, monkeypatch, capsys, level, steps, shaders):
    monkeypatch.setenv("GLINFER_DEBUG", level)
    monkeypatch.setenv("GLINFER_DISABLE", "chains")
    checked(context, "inverted_residual")
    shown = capsys.readouterr().err
    assert (shown.count("glinfer: dispatch"), shown.count("void main()")) == (steps, shaders)


@pytest.mark.parametrize(("words", "stages"), [("lowering,fusion", 2), ("passes", 1 + len(PASSES))])
def test_the_debug_variable_prints_the_ir_even_on_a_warm_start(context, monkeypatch, capsys, words, stages):
    checked(context, "stem")
    monkeypatch.setenv("GLINFER_DEBUG", words)
    checked(context, "stem")
    shown = capsys.readouterr().err
    assert shown.count("glinfer: after") == shown.count("= conv(") == stages


def test_an_unknown_pass_is_named(context, monkeypatch):
    monkeypatch.setenv("GLINFER_DEBUG", "fuzion")
    with pytest.raises(glinfer.GlinferError, match=r"fusion.*but got \['fuzion'\]"):
        checked(context, "chain")
