"""`glinfer run` with nothing to draw: a model's outputs as they are. With `--cpu` it needs no GL."""

import argparse
import contextlib

from ..core.files import write_output
from ..interpreter.entry import Entry
from .inputs import InputReader
from .jobs import Job
from .options import describe_device, gpu_for, load
from .outputs import Summariser, encode_outputs, given_labels
from .sinks import Sinks
from .terminal import Result, progress


def run_arrays(entry: Entry, options: argparse.Namespace, jobs: list[Job], sinks: Sinks) -> Result:
    reader, summariser = InputReader(entry, options), Summariser(entry, given_labels(options), options.top)
    result: Result = {"runs": []}
    with contextlib.ExitStack() as loaded:
        model = None
        for job in progress(jobs, "Running"):
            inputs = reader.read(job.inputs)
            if model is None or entry.shapes != [tensor.shape for tensor in model.inputs]:
                loaded.close()
                gpu = None if options.cpu else loaded.enter_context(gpu_for(options))
                model = load(entry, gpu)
                result |= describe_device(gpu) if gpu else {}
            outputs = list(zip(model.outputs, model.run(inputs), strict=True))
            result["runs"].append(summary := {"inputs": job.inputs, "outputs": summariser.summarise(outputs)})
            if sinks.write_line:
                sinks.write_line(summary)
            if job.output is not None:
                write_output(job.output, encode_outputs(outputs, job.output, entry.shapes))
    return result
