"""What `GLINFER_DEBUG` prints, on stderr. It takes words with commas between them.

`1` lists the steps of each plan that is loaded, and `2` adds their shaders. `lowering` or the name of a pass prints the
compiler's IR after that stage, and `passes` after each.
"""

import os
import sys

from .plan import Plan, StepKind


def debug_words() -> frozenset[str]:
    return frozenset(os.environ.get("GLINFER_DEBUG", "").replace(",", " ").split())


def show(plan: Plan) -> None:
    words = debug_words()
    for step in plan.steps if words & {"1", "2"} else ():
        groups = f", {step.arguments[0].value} groups" if step.kind == StepKind.DISPATCH else ""
        if step.kind == StepKind.REPEAT:
            groups = f", the next {step.repeated} steps, {step.arguments[0].value} times"
        overlap = "" if step.barrier else ", beside the one before"
        print(f"glinfer: {step.kind.name.lower()} {step.label}{groups}{overlap}", file=sys.stderr)
        if step.program and "2" in words:
            print(step.program.source, file=sys.stderr)
