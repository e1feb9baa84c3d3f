"""An off switch for each optimisation: `GLINFER_DISABLE=winograd,fusion`."""

import os

from .errors import ArgumentError

SWITCHES = {
    "transposes": "cancel the TRANSPOSE pairs of channels-first exports",
    "dilation": "turn SPACE_TO_BATCH, convolution, BATCH_TO_SPACE into a dilated convolution",
}


def disabled() -> frozenset[str]:
    names = frozenset(os.environ.get("GLINFER_DISABLE", "").replace(",", " ").split())
    if unknown := names - SWITCHES.keys():
        raise ArgumentError(f"expected GLINFER_DISABLE to name some of {', '.join(SWITCHES)}, but got {sorted(unknown)}")
    return names


def enabled(name: str) -> bool:
    return name not in disabled()
