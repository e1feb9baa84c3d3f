"""`GLINFER_DEBUG=1` lists the steps of each plan that is loaded, on stderr. `2` adds their shaders."""

import os
import sys

from .plan import Plan, StepKind


def show(plan: Plan) -> None:
    level = os.environ.get("GLINFER_DEBUG", "0") or "0"
    for step in plan.steps if level != "0" else ():
        groups = f", {step.arguments[0].value} groups" if step.kind == StepKind.DISPATCH else ""
        overlap = "" if step.barrier else ", beside the one before"
        print(f"glinfer: {step.kind.name.lower()} {step.label}{groups}{overlap}", file=sys.stderr)
        if step.program and level != "1":
            print(step.program.source, file=sys.stderr)
