"""`glinfer.load_plan`: a saved plan, called as its pipeline or its model was."""

import os
import time
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ..core.errors import ArgumentError
from ..delegate.runtime.gl.context import Context, default_context
from ..delegate.runtime.gl.plan_file import PlanFile
from ..delegate.runtime.tensors.tensor import GpuTensor
from ..interpreter.graph import printable
from .arguments import Arguments, is_input
from .plan_calls import KEY, fixed_text, plain_call, read_call
from .plan_objects import PlanObject
from .structures import flatten, unflatten
from .trace import active_trace

#: The pause, in seconds, after a poll that found no progress.
_PAUSE = 0.001


class PlanSignature:
    """One way to call a plan. It has the inputs, outputs and parameters of one signature."""

    def __init__(self, context: Context, file: PlanFile, position: int) -> None:
        self._context, self._file, self._position = context, file, position
        file.select(position)
        self.inputs, self.outputs, self._saved = file.inputs(), file.outputs(), file.saved_parameters()
        if text := file.metadata(KEY):
            self.call = read_call(text, self.inputs, self.outputs, [*self._saved])
        else:
            self.call = plain_call(self.inputs, self.outputs, {name: each.size for name, each in self._saved.items()})
        self._sources = [PlanObject(context, file, port) for port in self.inputs]
        self._sinks = [PlanObject(context, file, port) for port in self.outputs]

    def __call__(self, /, *arguments: Any, out: Any = None, **keywords: Any) -> Any:
        if active_trace():
            raise ArgumentError("a plan is compiled already, so it cannot be part of a pipeline: call it outside")
        given = self._by_name(arguments, keywords)
        inputs = [each for name, like in self.call.inputs.items() for each in _inputs_in(name, given[name], like)]
        targets = [] if out is None else [*out] if isinstance(out, list | tuple) else [out]
        count = len(self.outputs) - len(self.call.changed)
        if len(targets) > count:
            raise ArgumentError(
                f"expected at most {count} objects as `out`, one for each result, but got {len(targets)}"
            )
        targets += [None] * (count - len(targets)) + [self._to_change(inputs, at) for at in self.call.changed]
        return unflatten(self.call.result, iter(self.run(inputs, targets, given)))

    def run(self, inputs: list[Any], targets: list[Any], parameters: dict[str, Any]) -> list[Any]:
        """From an object for each input and plane, and one or None for each output, to all the outputs."""

        def run(context: Context) -> list[Any]:
            kept = self.bind(inputs)
            for position, (name, saved) in enumerate(self._saved.items()):
                values = self._numbers(name, parameters[name], saved.size) if name in parameters else saved.tolist()
                self._file.set_parameter(position, values)
            sinks = enumerate(zip(self._sinks, targets, strict=True))
            results = [sink.bind_output(target, at in self.call.bools) for at, (sink, target) in sinks]
            self._file.run()
            del kept
            return [result() for result in results]

        return self._context.within(run)

    def bind(self, inputs: list[Any]) -> list[object]:
        """The outputs then have their sizes. The context is entered."""
        self._context.resources.collect()
        self._file.select(self._position)
        return [source.bind_input(value) for source, value in zip(self._sources, inputs, strict=True)]

    def _by_name(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        call = self.call
        if len(arguments) > len(call.positions):
            raise ArgumentError(f"expected at most the arguments {call.positions}, but got {len(arguments)}")
        given = dict(zip(call.positions, arguments, strict=False))
        if twice := [name for name in keywords if name in given]:
            raise ArgumentError(f"expected each argument once, but got {twice} both by position and by name")
        given |= keywords
        known = [*call.inputs, *call.parameter_shapes, *call.fixed]
        for name, value in given.items():
            if name not in known:
                raise ArgumentError(f"expected the arguments that the plan was saved with, {known}, but got {name!r}")
            if name in call.fixed and (is_input(value) or fixed_text(value) != call.fixed[name]):
                saved = printable(f"{name}={call.fixed[name]}")
                raise ArgumentError(f"the plan was saved for {saved}, but got {value!r}: save another")
        if missing := [name for name in call.inputs if name not in given]:
            raise ArgumentError(f"expected the inputs {[*call.inputs]}, but got nothing for {missing}")
        return given

    def _numbers(self, name: str, value: Any, count: int) -> list[float]:
        shape = self.call.parameter_shapes[name]
        if is_input(value) and not isinstance(value, np.ndarray):
            raise ArgumentError(f"expected numbers for the parameter {printable(name)}, but got {type(value).__name__}")
        numbers = value.tolist() if isinstance(value, np.ndarray) else value
        is_numbers = Arguments(self._context, [(name, numbers)]).parameters  # it refuses what float32 would spoil
        if not is_numbers or (np.shape(numbers) != shape and (len(shape) > 1 or np.size(numbers) != count)):
            raise ArgumentError(f"expected numbers of the shape {shape} for {printable(name)}, but got {value!r}")
        return [*map(float, np.ravel(numbers))]

    def _to_change(self, inputs: list[Any], position: int) -> Any:
        given, name = inputs[position], printable(self.inputs[position].name)
        if not isinstance(given, GpuTensor | np.ndarray):
            raise ArgumentError(
                f"the plan changes {name} in place, so expected a GpuTensor or an array, but got {type(given).__name__}"
            )
        return given


class LoadedPlan:
    """What `load_plan` gives. Calling it runs the plan's first signature."""

    def __init__(self, context: Context, file: PlanFile) -> None:
        #: The context that it runs in.
        self.context = context
        self._file = file
        self._signatures: dict[str, PlanSignature] = {}

    def __call__(self, /, *arguments: Any, out: Any = None, **keywords: Any) -> Any:
        """Queues a run, and gives GpuTensors in the structure of the pipeline's result. `out` is as for a pipeline."""
        return next(iter(self.signatures.values()))(*arguments, out=out, **keywords)

    @property
    def signatures(self) -> dict[str, Any]:
        """A function for each signature, by its name. They share the weights and the variables."""
        self.wait()
        return dict(self._signatures)

    def poll(self) -> float:
        """The share of the loading that is done, which is 1 once the plan is ready. Call it once a frame until then."""
        return self.context.reserved(self._poll)

    def wait(self, on_progress: Callable[[float], object] | None = None) -> None:
        """Blocks until the plan is ready. `on_progress` is given each new share."""
        last = None
        while not self._signatures:
            if (share := self.poll()) == last:
                time.sleep(_PAUSE)
            elif on_progress:
                on_progress(share)
            last = share

    def reset(self) -> None:
        """Gives the states and variables of every signature their initial values again."""
        self.wait()
        self.context.reserved(lambda _: self._file.reset())

    def close(self) -> None:
        """Frees its weights and working memory, or gives up loading. Results that were given out stay valid."""
        self._signatures.clear()
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _poll(self, context: Context) -> float:
        share = self._file.poll()
        if share == 1 and not self._signatures:
            names = enumerate(self._file.signatures())
            self._signatures = {name: PlanSignature(context, self._file, position) for position, name in names}
        return share


def load_plan(
    path: str | os.PathLike[str],
    *,
    context: Context | None = None,
    background: bool = False,
    on_progress: Callable[[float], object] | None = None,
) -> LoadedPlan:
    """Opens a `.glplan` file with the C library. A plan holds shader code, so trust it as you would a library.

    The default context is the thread's current one, or else the headless one that pipelines share. `on_progress` is
    given the share of the loading that is done, up to 1. With `background` it returns at once: see `poll`.

    A plan is not traced again, so it differs from its pipeline:

    - An array or a GpuTensor needs the example's shape, and floats for floats or the same type of integer. Any layout
      will do.
    - A texture needs the example's format. An array of its texels serves too, with RGB bytes for RGBA8.
    - A bool, a str or None may be left out, and is refused with another value.
    - `out` takes arrays and GpuTensors, and a texture only where `save` had one. Without it, such a result is a
      GpuTensor of texels.
    - A named tuple as the result has the same name and fields, but is of a class of its own.

    A plan from `glinfer compile`, or from an earlier release, takes its inputs and then its parameters, in order or by
    name, and gives its only output or a tuple. A quantised input takes real values as floats, or stored ones in its own
    type. A quantised output has its `quantization`, and a float32 array as `out` gets its real values.
    """
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"expected the path of a plan, but got {type(path).__name__}")
    if not isinstance(context, Context | None):
        raise ArgumentError(f"expected context to be None or a glinfer.Context, but got {context!r}")
    if background and on_progress:
        raise ArgumentError("expected no on_progress with background=True: the plan's poll() gives the progress")
    home = context or default_context()
    plan = LoadedPlan(home, home.reserved(lambda _: PlanFile(home, os.path.expanduser(path), uses_thread=background)))
    try:
        if not background:
            plan.wait(on_progress)
    except BaseException:
        plan.close()
        raise
    return plan


def _inputs_in(name: str, value: Any, like: Any) -> list[Any]:
    """The arrays and textures of one argument, which has to be built as the example was."""
    if like is True:
        return [value]
    is_there = [item is not None for item in value] if isinstance(value, list | tuple) else None
    if is_there != [item is not None for item in like]:
        got = type(value).__name__ if is_there is None else f"one of {sum(is_there)}"
        raise ArgumentError(f"expected {printable(name)} to be a tuple of {len(flatten(like))} inputs, but got {got}")
    return [item for item in value if item is not None]
