"""Times a loaded function step by step. It changes nothing of the caller's."""

import numpy as np

from ..converters.formats import Format
from ..core.errors import ArgumentError
from ..core.plan import aligned
from ..delegate.runtime.environment import Environment
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.lines import Profile, line_costs
from ..delegate.runtime.locations import Location
from ..delegate.runtime.tensors.new_objects import new_texture
from ..delegate.runtime.timing import warm_up
from .loaded import LoadedProgram

_MOST_RUNS = 20


def profile_of(environment: Environment, loaded: LoadedProgram, sources: list[Location] | None) -> Profile:
    """The context is reserved. With no `sources`, the inputs are blank, in the formats of the last call."""
    executable, program = [*loaded.compiled.values.values()][-1], loaded.program
    assert executable.partition and executable.current
    formats = [end.format for end in executable.current.endpoints]
    if sources is None and any(format.texture and format.texture.is_external for format in formats):
        raise ArgumentError("expected the arguments of a call, since nothing can stand in for an external texture")
    given = sources or []
    locations = [*given, *(_stand_in(environment.context, format) for format in formats[len(given) :])]
    inputs = dict(zip(program.inputs, locations, strict=False))
    states = [(buffer, buffer.read()) for buffer in program.state_buffers.values()]
    run = executable.connect(inputs, [*zip(executable.partition.outputs, locations[len(inputs) :], strict=True)])
    runner, _, steps = executable.current
    uploaded, downloaded, _ = runner.traffic
    try:
        run()
        runs = min(warm_up(runner.profile), _MOST_RUNS)
        return Profile(line_costs(steps, np.median([runner.profile() for _ in range(runs)], axis=0).tolist()))
    finally:
        runner.forget_host_arrays()
        environment.uploaded -= runner.traffic[0] - uploaded  # the report counts only the user's own calls
        environment.downloaded -= runner.traffic[1] - downloaded
        for buffer, values in states:
            buffer.write(values)


def _stand_in(context: Context, format: Format) -> Location:
    if not (texture := format.texture):
        return Location(format, np.zeros(aligned(format.nbytes, 4), np.uint8))
    return Location(format, new_texture(context, texture))
