"""`glinfer.pipeline`: a function that is traced once for each set of argument types, and then replayed."""

import functools
import inspect
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, Self, overload
from weakref import WeakSet

from ..core.errors import ArgumentError, StateError
from ..core.files import write_output
from ..core.limits import DeviceLimits
from ..delegate.runtime.environment import Environment
from ..delegate.runtime.gl.context import Context, context_for, default_context
from ..delegate.runtime.gpu_delegate import GpuDelegate
from ..delegate.runtime.lines import Profile
from ..delegate.runtime.open_sizes import OpenSizes
from ..delegate.runtime.report import Report, make_report
from ..delegate.runtime.settings import Settings, is_half
from ..delegate.runtime.tensors.handles import OpenGlTexture, allocation_of
from ..delegate.runtime.tensors.running import Recent
from ..delegate.runtime.tensors.tensor import GpuTensor, is_on_gpu
from ..interpreter.delegation import Schedule
from ..interpreter.graph import Graph
from ..interpreter.readers.container import check_no_model_at
from .arguments import Arguments, with_symbols
from .loaded import LoadedProgram
from .profiling import profile_of
from .program import trace_program
from .replay import MISSED, Replay, can_replay
from .saving import Saving
from .state import State, reset_all
from .structures import flatten
from .trace import active_trace

#: A pipeline stays loaded for this many sets of argument types.
_KEPT = 8
#: Threads that make a pipeline's first call together have to end up with one context.
_settling = threading.RLock()


class Pipeline:
    """What `pipeline` makes of a function. It is traced and compiled at the first call with each set of types."""

    _internal = ("environment", "options", "replay", "run", "sizes")

    def __init__(self, function: Callable[..., Any], context: Context | None = None, **options: Any) -> None:
        inspect.signature(GpuDelegate).bind(context, **options)
        functools.update_wrapper(self, function, updated=())
        #: As it was written, so that it can also run on NumPy arrays.
        self.function = function
        self._names = [p.name for p in inspect.signature(function).parameters.values() if p.kind < p.VAR_POSITIONAL]
        if "out" in inspect.signature(function).parameters:
            raise ArgumentError("a pipeline takes `out` itself, for its results: give the argument another name")
        if self._names[:1] == ["self"]:
            raise ArgumentError(
                "expected a function or a bound method, but got a method with no object: "
                "in __init__, write self.run = glinfer.pipeline(self.method)"
            )
        self._context, self.options = context, options
        self._delegate: GpuDelegate | None = None
        self._programs: Recent[LoadedProgram] = Recent(_KEPT, LoadedProgram.close)
        #: Also those of programs that are no longer loaded.
        self._states: WeakSet[State] = WeakSet()
        self.sizes = OpenSizes()
        #: Makes a call like the last one, once there have been two alike.
        self.replay: Replay | None = None
        self._last_types: object = None
        self._is_closed = False

    def __call__(self, /, *arguments: Any, out: Any = None, **keywords: Any) -> Any:
        """Queues a run, and gives GpuTensors in place of the function's arrays. Nothing waits.

        `out` is a texture, GpuTensor or array for the first result, or a tuple of them and None for the first few.
        """
        if not (trace := active_trace()):
            result = self.replay(arguments, keywords, out) if self.replay else MISSED
            return self.run(arguments, keywords, out) if result is MISSED else result
        if out is not None:
            raise ArgumentError("expected `out` only for the outermost pipeline, but got one inside a pipeline")
        with trace.states_used() as states:
            result = self.function(*arguments, **keywords)
        self._states.update(states)
        return result

    @property
    def context(self) -> Context:
        """The context that it runs in. If none was given, the first call or the first look at this settles it."""
        return self.environment().context

    def report(self) -> Report:
        """Its ops and dispatches are those of the last call."""
        programs = self._programs.values.values()
        last = [executable for program in programs for executable in program.compiled.values.values()][-1:]
        schedules = [Schedule(0, Graph([], [], [], []), [each.partition], {}) for each in last if each.partition]
        results = sum(pool.size * len(pool.buffers) for program in programs for pool in program.pools)
        return make_report(self.environment(), schedules, last, results)

    def profile(self, /, *arguments: Any, out: Any = None, **keywords: Any) -> Profile:
        """The time and the memory of the last call, by line of the function. It changes no state and no result.

        It runs on blank inputs. If the data decides a `cond`, pass the arguments of a call, which it makes first.
        """
        is_call = bool(arguments or keywords or out is not None)
        if is_call:
            self(*arguments, out=out, **keywords)
        if not self._programs.values:
            raise StateError("expected a pipeline that has been called, or the arguments of a call, but got neither")

        def measure(context: Context) -> Profile:
            sources = self._arguments(context, arguments, keywords).locations if is_call else None
            return profile_of(self.environment(), [*self._programs.values.values()][-1], sources)

        return self.context.reserved(measure)

    def reset(self) -> None:
        """Gives each state that it has used its initial value again."""
        reset_all(self._states)

    def save(self, path: str | os.PathLike[str], /, *examples: Any, out: Any = None, **keywords: Any) -> None:
        """Writes a plan for the C library, for calls like this one. Parameters start at the examples' values.

        A `glinfer.Picture` stands for a texture of any size, and needs no GL. The plan runs on any ES 3.1 device, with
        programs for each family of GPU. If the pipeline has `limits`, it is for those alone.
        """
        if self._is_closed:
            raise StateError("the pipeline is closed")
        limits, objects = self.options.get("limits"), [*examples, *keywords.values(), out]
        settings = Settings(limits or DeviceLimits(), is_half(self.options.get("precision", "float32")))

        def compile_plan(context: Context | None) -> bytes:
            saving = Saving(self.function, self._named(examples, keywords), [*keywords], out, context)
            return saving.to_file(settings, for_any_gpu=limits is None)

        needs_gl = any(map(is_on_gpu, flatten(objects)))
        content = self.environment(*objects).context.within(compile_plan) if needs_gl else compile_plan(None)
        check_no_model_at(path := os.path.expanduser(path))
        write_output(path, content)

    def close(self) -> None:
        """Frees its weights and working memory. Results that were given out stay valid."""
        self._is_closed, self.replay = True, None
        self._programs.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Callable[..., Any], dict[str, Any], list[State]]:
        """Nothing on the GPU is pickled: the copy settles a context of its own, and is traced again."""
        return _picklable(self.function), self.options, [*self._states]

    def __setstate__(self, parts: tuple[Callable[..., Any], dict[str, Any], list[State]]) -> None:
        function, options, states = parts
        Pipeline.__init__(self, function, **options)
        self._states.update(states)

    @functools.cached_property
    def _undecorated(self) -> Callable[..., Any]:
        """Calls `function`, under a name by which pickle can find it."""
        function = self.function

        @functools.wraps(function)
        def undecorated(*arguments: Any, **keywords: Any) -> Any:
            return function(*arguments, **keywords)

        undecorated.__qualname__ += "._undecorated"
        return undecorated

    def run(self, given: tuple[Any, ...], keywords: dict[str, Any], out: Any, *, on_host: bool = False) -> Any:
        """With `on_host` the results are new NumPy arrays."""
        environment = self.environment(*given, *keywords.values(), out)

        def run(context: Context) -> Any:
            arguments = self._arguments(context, given, keywords)

            def load() -> LoadedProgram:
                types = (
                    with_symbols(arguments.types, self.sizes)
                    if environment.settings.has_open_sizes
                    else arguments.types
                )
                program = trace_program(self.function, types, [*keywords], environment.settings, lambda: context)
                self._states.update(program.states)
                return LoadedProgram(environment, program)

            if (known := self._programs.values.get(arguments.types)) and not known.program.is_current():
                self._programs.values.pop(arguments.types).close()
            self.replay, loaded = None, self._programs.get(arguments.types, load)
            result = loaded.run(arguments, out, on_host)
            is_repeated, self._last_types = arguments.types == self._last_types, arguments.types
            if is_repeated and can_replay(loaded):
                self.replay = Replay(environment, loaded, arguments, [*keywords], out, on_host)
            return result

        return environment.context.reserved(run)

    def _arguments(self, context: Context, given: tuple[Any, ...], keywords: dict[str, Any]) -> Arguments:
        return Arguments(context, self._named(given, keywords))

    def _named(self, given: tuple[Any, ...], keywords: dict[str, Any]) -> list[tuple[str, Any]]:
        names = [*self._names, *(f"input {i}" for i in range(len(self._names), len(given)))]
        return [*zip(names, given, strict=False), *keywords.items()]

    def environment(self, *objects: object) -> Environment:
        """The first call settles the context."""
        if self._is_closed:
            raise StateError("the pipeline is closed")
        if not self._delegate:
            with _settling:
                self._delegate = self._delegate or GpuDelegate(self._context or context_of(objects), **self.options)
        return self._delegate.environment


@overload
def pipeline(function: Callable[..., Any], /, **options: Any) -> Pipeline: ...
@overload
def pipeline(**options: Any) -> Callable[[Callable[..., Any]], Pipeline]: ...
def pipeline(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Makes a function over arrays one GPU plan, with the models and vision functions that it calls.

    As a decorator it may take the options of `GpuDelegate`: `@pipeline(precision="float16")`.

    Without `context`, the first call settles the context: that of a GL argument, or else the current one, or else a
    headless one that pipelines share. A pipeline that is called inside another is inlined. The last eight traces stay
    loaded.

    There may be 1,024 numbers among the parameters, and up to 32 cost no dispatch. Each call looks at the globals,
    closures and attributes that the function or your own helpers name, and traces again if one has changed. Lists,
    dicts and arrays are compared up to 1,024 items. If the function changes a GpuTensor or an array in place, the
    caller's is changed, as in NumPy. For any other argument that raises.

    An int16, uint16 or int64 result comes as int32, unless `out` is an array, which waits for the GPU. In an RGBA
    texture, RGB is opaque. Floats for a texture that are computed from bytes and never scaled down raise.

    pickle stores the function by name, so define it at the top of a module, which the worker imports. To send your own
    models, bind them with `functools.partial`. cloudpickle, which Ray and joblib use, also takes closures and lambdas.
    It is tested, and Ray itself is not. The copy settles a context of its own, so make its first call inside `with
    Context.headless(device):` to choose a GPU. Register any custom op in the worker too.
    """
    if isinstance(function, Context):
        function, options = None, options | {"context": function}
    return functools.partial(Pipeline, **options) if function is None else Pipeline(function, **options)


def _picklable(function: Callable[..., Any]) -> Callable[..., Any]:
    """pickle stores a function by its name, which after `@pipeline` is the name of the pipeline.

    Storing the pipeline by that name would fail in Ray's workers, which cannot import the main script.
    """
    named = sys.modules.get(getattr(function, "__module__", ""))
    for name in getattr(function, "__qualname__", "").split("."):
        named = getattr(named, name, None)
    return named._undecorated if isinstance(named, Pipeline) and named.function is function else function


def context_of(objects: Any) -> Context:
    """Where one of them lives, or else the thread's current context, or else one that all pipelines share."""
    for item in objects:
        for obj in item if isinstance(item, list | tuple) else (item,):
            if isinstance(obj, GpuTensor) and obj.home:
                return context_for(obj.home)
            if isinstance(obj, OpenGlTexture):
                allocation = allocation_of(obj)
                return context_for(allocation.context if allocation else None)
    return default_context()
