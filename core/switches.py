"""An off switch for each optimisation: `GLINFER_DISABLE=winograd,fusion`."""

import os

from .errors import ArgumentError

SWITCHES = {
    "transposes": "cancel the TRANSPOSE pairs of channels-first exports",
    "dilation": "turn SPACE_TO_BATCH, convolution, BATCH_TO_SPACE into a dilated convolution",
    "fusion": "compute a value in the dispatch that makes its input, or in the one that reads it",
    "windows_before": "compute a depthwise convolution, pool or resize inside the 1×1 convolution that reads it",
    "windows_after": "compute a depthwise convolution or pool inside the convolution that feeds it",
    "excite": "compute a squeeze-and-excite branch in one dispatch",
    "split_sums": "share a convolution's sum among the threads of a group",
    "winograd": "use Winograd's method for large 3×3 convolutions",
    "upsampling": "fold a nearest-neighbour doubling into the 3×3 convolution that reads it",
    "memory_reuse": "let intermediate tensors that are never alive together share memory",
}


def disabled() -> frozenset[str]:
    names = frozenset(os.environ.get("GLINFER_DISABLE", "").replace(",", " ").split())
    if unknown := names - SWITCHES.keys():
        raise ArgumentError(
            f"expected GLINFER_DISABLE to name some of {', '.join(SWITCHES)}, but got {sorted(unknown)}"
        )
    return names


def enabled(name: str) -> bool:
    return name not in disabled()
