"""Runs a script in a fresh process, for what cannot be undone in this one."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

#: Each script starts with `run(gpu)`, which checks one run of the model y = 2x + 1 that is given as argv[1].
_PRELUDE = """
import sys
import numpy as np
import glinfer

def run(gpu):
    net = glinfer.Interpreter(sys.argv[1], experimental_delegates=[gpu])
    net.allocate_tensors()
    net.set_tensor(0, np.float32([1, 2, 3]))
    net.invoke()
    assert net.get_tensor(net.get_output_details()[0]["index"]).tolist() == [3, 5, 7]
    return net
"""


def start(script, model, *, launcher=(), **environment):
    """The script can import `support`, and modules beside the model. A variable that is given as None is removed."""
    folders = str(Path(__file__).parents[1]), str(model.parent), os.environ.get("PYTHONPATH")
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, folders)), **environment}
    return subprocess.Popen(
        [*launcher, sys.executable, "-c", _PRELUDE + textwrap.dedent(script), str(model)],
        env={name: value for name, value in variables.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """What it printed. It has to end well, and with no complaint from Python."""
    try:
        printed, complaints = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0 and "Traceback" not in complaints and "Exception" not in complaints, complaints
    return printed


def run_script(script, model, **options):
    return finish(start(script, model, **options))
