"""What each engine is timed on: one signature of a file, and inputs that suit it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import glinfer

from ..timing import median_milliseconds

#: A decoder is timed with a cache of 512 that is full.
POSITIONS = 512


class Workload(NamedTuple):
    path: Path
    signature: str
    precision: str
    #: The runs between one upload and one download.
    runs: int
    seconds: float

    def milliseconds(self, stream: Callable[[], object]) -> float:
        """`stream` uploads the inputs, makes all the runs and downloads the outputs."""
        return median_milliseconds(stream, self.seconds) / self.runs

    def inputs(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The inputs that each stream uploads, and the caches, which are outputs too and stay on the GPU."""
        runner = glinfer.Interpreter(self.path).get_signature_runner(self.signature)
        details, outputs = runner.get_input_details(), runner.get_output_details()
        tokens = int(details["input_pos"]["shape"][0]) if "input_pos" in details else 0
        fed, caches, rng = {}, {}, np.random.default_rng(0)
        for name, entry in details.items():
            shape, dtype = tuple(entry["shape"]), np.dtype(entry["dtype"])
            if dtype.kind == "f":
                values = rng.random(shape)
            elif name == "input_pos":
                values = np.arange(POSITIONS - tokens, POSITIONS)
            elif name == "param_tensor":  # litert-torch's export_hf takes the range of positions in this too.
                values = np.reshape([POSITIONS - tokens, POSITIONS, POSITIONS, 0, 0, 0, 0], shape)
            elif name in ("tokens", "args_0"):
                values = rng.integers(100, size=shape)
            else:  # A mask that hides nothing.
                values = np.ones(shape)
            (caches if name in outputs else fed)[name] = values.astype(dtype)
        return fed, caches
