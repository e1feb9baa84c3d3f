"""Parameters that are too many for each shader to take as uniforms. Nothing is uploaded or waited for."""

from ...converters.endpoints import Endpoint, add_parameters
from ...converters.formats import quads
from ...core.plan import ALIGNMENT, Plan, Program, Range, Step, StepKind, Uniform

#: The most uniforms of one step. They fill exactly the distance between two places where a block may begin.
_AT_ONCE = ALIGNMENT // 4

_SHADER = """\
layout(local_size_x = {count}) in;
layout(location = 0) uniform ivec4 u[{vectors}];
layout(std430, binding = 0) writeonly buffer Target {{ int target[]; }};

void main() {{
    uint i = gl_LocalInvocationID.x;
    target[i] = u[i / 4u][i % 4u];
}}
"""


def add_parameter_steps(plan: Plan, target: Endpoint) -> None:
    """Adds a parameter for each element of an int32 tensor, and the steps that copy them into it."""
    uniforms = add_parameters(plan, bytes(target.format.nbytes))
    for first in range(0, len(uniforms), _AT_ONCE):
        part = uniforms[first : first + _AT_ONCE]
        program = Program(_SHADER.format(count=len(part), vectors=quads(len(part))))
        written = Range(target.owner, 4 * first, 4 * len(part), written=True)
        plan.steps.append(Step(StepKind.DISPATCH, "read parameters", program, (Uniform(1),) * 3, (written,), (), part))
