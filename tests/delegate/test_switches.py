import pytest

import glinfer
from glinfer.core.switches import SWITCHES
from support.cases import check
from support.networks import NETWORKS

#: A network that each optimisation acts on. The interpreter's tests have the two graph rewrites.
ACTS_ON = {
    "fusion": "blaze_block",
    "windows_before": "blaze_block",
    "windows_after": "inverted_residual",
    "excite": "squeeze_and_excite",
    "split_sums": "deep_sum",
    "winograd": "large_3x3",
    "upsampling": "u_net_join",
    "memory_reuse": "chain",
}


def checked(context, name):
    """The network's shaders, and the memory that it takes."""
    with glinfer.GpuDelegate(context) as gpu:
        check(NETWORKS[name], [gpu])
        return [step.program for loaded in gpu._loaded() for step in loaded.steps], gpu.report().memory_bytes


@pytest.mark.parametrize("switch", sorted(SWITCHES.keys() - {"transposes", "dilation"}))
def test_results_are_right_with_an_optimisation_on_and_off(context, monkeypatch, switch):
    on = checked(context, ACTS_ON[switch])
    monkeypatch.setenv("GLINFER_DISABLE", switch)
    assert checked(context, ACTS_ON[switch]) != on


@pytest.mark.parametrize(
    ("name", "dispatches"), [("blaze_block", 1), ("inverted_residual", 2), ("stem", 1), ("squeeze_and_excite", 2)]
)
def test_blocks_fuse(context, name, dispatches):
    assert len(checked(context, name)[0]) == dispatches


def test_an_unknown_switch_is_named(context, monkeypatch):
    monkeypatch.setenv("GLINFER_DISABLE", "winograd,fuzion")
    with pytest.raises(glinfer.GlinferError, match=r"fusion.*but got \['fuzion'\]"):
        checked(context, "chain")


@pytest.mark.parametrize(("level", "steps", "shaders"), [("0", 0, 0), ("1", 2, 0), ("2", 2, 2)])
def test_the_debug_variable_shows_steps_and_then_shaders(context, monkeypatch, capsys, level, steps, shaders):
    monkeypatch.setenv("GLINFER_DEBUG", level)
    checked(context, "inverted_residual")
    shown = capsys.readouterr().err
    assert (shown.count("glinfer: dispatch"), shown.count("void main()")) == (steps, shaders)
