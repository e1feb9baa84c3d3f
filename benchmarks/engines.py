"""glinfer and its peers behind one interface, so that all are checked and timed alike."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import compiled_model
from ai_edge_litert import interpreter as litert

import glinfer
from glinfer import DataLayout, DataType, ObjectDef, ObjectType

ON_GPU = ObjectDef(DataType.FLOAT32, DataLayout.BHWC, ObjectType.OPENGL_SSBO, user_provided=False)

#: Takes the inputs from host arrays, runs this many times, and gives the outputs in host arrays.
Run = Callable[[list[np.ndarray], int], list[np.ndarray]]


class Engine(NamedTuple):
    #: For one run at a time.
    waiting: Run
    #: For many runs with their data on the GPU.
    streaming: Run | None = None


def through(net: Any) -> Run:
    """For anything with the interface of LiteRT's Interpreter."""
    net.allocate_tensors()
    sources, sinks = ([entry["index"] for entry in end] for end in (net.get_input_details(), net.get_output_details()))

    def run(inputs: list[np.ndarray], times: int) -> list[np.ndarray]:
        for source, values in zip(sources, inputs, strict=True):
            net.set_tensor(source, values)
        for _ in range(times):
            net.invoke()
        return [net.get_tensor(sink) for sink in sinks]

    return run


def bound(path: Path, **options: Any) -> tuple[glinfer.GpuDelegate, glinfer.Interpreter]:
    """With all inputs and outputs in buffers on the GPU."""
    gpu = glinfer.GpuDelegate(**options)
    net = glinfer.Interpreter(path, experimental_delegates=[gpu])
    for bind, details in (
        (gpu.set_input_object, net.get_input_details()),
        (gpu.set_output_object, net.get_output_details()),
    ):
        for position, entry in enumerate(details):
            bind(
                position,
                None,
                replace(ON_GPU, data_type=DataType.INT32) if entry["dtype"] in (np.int32, np.int64) else ON_GPU,
            )
    net.allocate_tensors()
    return gpu, net


@contextlib.contextmanager
def with_glinfer(path: Path, **options: Any) -> Iterator[Engine]:
    """The context is not held, so each call makes it current and releases it, as in an ordinary script."""
    with contextlib.closing(glinfer.Context.headless()) as context:
        on_host = glinfer.Interpreter(path, experimental_delegates=[glinfer.GpuDelegate(context, **options)])
        yield Engine(through(on_host), through(bound(path, context=context, **options)[1]))


@contextlib.contextmanager
def with_context_held(path: Path) -> Iterator[Engine]:
    with contextlib.closing(glinfer.Context.headless()) as context, context:
        on_host = glinfer.Interpreter(path, experimental_delegates=[glinfer.GpuDelegate()])
        yield Engine(through(on_host), through(bound(path)[1]))


@contextlib.contextmanager
def with_model(path: Path) -> Iterator[Engine]:
    with contextlib.closing(glinfer.Model(path)) as model:

        def run(inputs: list[np.ndarray], _: int) -> list[np.ndarray]:
            outputs = model(*inputs)
            return [*outputs] if isinstance(outputs, tuple) else [outputs]

        yield Engine(run)


@contextlib.contextmanager
def with_delegate(path: Path) -> Iterator[Engine]:
    """LiteRT's own Interpreter, which hands the model to glinfer."""
    with contextlib.closing(glinfer.load_delegate(model=path)) as gpu:
        yield Engine(through(litert.Interpreter(str(path), experimental_delegates=[gpu])))


@contextlib.contextmanager
def with_xnnpack(path: Path, threads: int) -> Iterator[Engine]:
    yield Engine(through(litert.Interpreter(str(path), num_threads=threads)))


@contextlib.contextmanager
def with_litert_gpu(path: Path, precision: str) -> Iterator[Engine]:
    """The CPU takes any ops that the accelerator refuses."""
    options = compiled_model.Options(compiled_model.HardwareAccelerator.GPU | compiled_model.HardwareAccelerator.CPU)
    options.gpu_options.enforce_f32 = precision == "float32"
    model = compiled_model.CompiledModel.from_file(str(path), options=options)
    sources, sinks = model.create_input_buffers(0), model.create_output_buffers(0)
    details = [sink.get_tensor_details() for sink in sinks]
    layouts = [(int(np.prod(each["shape"])), np.dtype(each["dtype"]).type) for each in details]

    def run(inputs: list[np.ndarray], times: int) -> list[np.ndarray]:
        for source, values in zip(sources, inputs, strict=True):
            source.write(values)
        for _ in range(times):
            model.run_by_index(0, sources, sinks)
        return [sink.read(*layout) for sink, layout in zip(sinks, layouts, strict=True)]

    yield Engine(run, run)


ENGINES: dict[str, Callable[[Path], contextlib.AbstractContextManager[Engine]]] = {
    "glinfer float32": with_glinfer,
    "glinfer float16": lambda path: with_glinfer(path, precision="float16"),
    "glinfer in its context": with_context_held,
    "glinfer Model": with_model,
    "glinfer in LiteRT": with_delegate,
    "glinfer tuned": lambda path: with_glinfer(path, tune=True),
    "LiteRT GPU float32": lambda path: with_litert_gpu(path, "float32"),
    "LiteRT GPU float16": lambda path: with_litert_gpu(path, "float16"),
    "XNNPACK": lambda path: with_xnnpack(path, 16),
}
