"""Spares the driver from compiling a model again for each input size.

The first size gets shaders with all its sizes as constants, which are the fastest. At a later size each layer keeps its
tiling if that is still a good one, and the numbers in which its shader then differs become uniforms. That program is
compiled once, and serves every size that differs in the same numbers. `torch.compile` finds dynamic shapes in this way.
"""

import functools
from collections import defaultdict
from collections.abc import Callable

from ...core.plan import Plan, Program
from ...interpreter.graph import Shape
from ..compiler.codegen.sharing import STATEMENTS, Numbers, Outline, outline_of, program_for, serves
from ..compiler.layers import layers_of
from ..compiler.options import Layer
from .linking import Compiled

Shapes = tuple[Shape, ...]
#: By tiling and outline, the numbers that a layer's shader has had. Those that changed no program are left out.
_Versions = dict[tuple[tuple[int, ...], Outline], tuple[Numbers, ...]]


class DynamicSizes:
    """What one sequence of ops has been compiled to, at all its sizes."""

    def __init__(self) -> None:
        #: Most models have only one size, so its plan is not taken apart until there is a second.
        self._first: Plan | None = None
        self._constant_shapes: set[Shapes] = set()
        self._layers: dict[Layer, None] = {}
        #: For each layer, whatever its tiling.
        self._versions: dict[tuple[int, int], _Versions] = defaultdict(dict)

    def compile(self, shapes: Shapes, compile_with: Callable[[tuple[Layer, ...]], Compiled]) -> Compiled:
        """`compile_with` takes the earlier layers, and compiles the ops for inputs of these shapes."""
        if not (self._first or self._layers):
            self._constant_shapes.add(shapes)
            compiled = compile_with(())
            self._first = compiled.plan.without_data()
            return compiled
        if shapes in self._constant_shapes:
            return compile_with(())
        if self._first:
            self._share(self._first)
            self._first = None
        compiled = compile_with(tuple(self._layers))
        self._share(compiled.plan)
        return compiled

    def forget_first(self) -> None:
        """Makes the next size the first, as this one never ran. Scripts often allocate before their only resize."""
        self._first = None

    def _share(self, plan: Plan) -> None:
        """Gives its steps programs that serve the earlier sizes too."""

        @functools.cache
        def outlined(program: Program, uniforms: int) -> tuple[Outline, Numbers]:
            return outline_of(program, uniforms, STATEMENTS)

        layers, made = layers_of(plan), functools.cache(program_for)
        self._layers |= dict.fromkeys(layers.values())
        for step in plan.steps:
            if not (step.program and step.label in layers):
                continue
            outline, numbers = outlined(step.program, len(step.uniforms))
            outlines = self._versions[layers[step.label][:2]]
            key = layers[step.label].tiling, outline
            if key not in outlines:
                outlines[key] = (_with_known_sizes_marked(outline, numbers, outlines),)
            versions = _fewest_that_serve(outlines[key], numbers)
            if shared := made(outline, versions):
                outlines[key] = max(outlines[key], versions, key=len)
                shared.apply(step, numbers)


def _fewest_that_serve(versions: tuple[Numbers, ...], numbers: Numbers) -> tuple[Numbers, ...]:
    """So a size that comes again gets the program that it had before."""
    starts = (versions[:count] for count in range(1, len(versions) + 1))
    return next((start for start in starts if serves(start, numbers)), (*versions, numbers))


def _with_known_sizes_marked(outline: Outline, numbers: Numbers, others: _Versions) -> Numbers:
    """A version that differs wherever the layer's other shaders have varied in a line that this one has too.

    So a layer that takes another tiling gets uniforms at once, and is not compiled again at the next size.
    """
    columns = {
        place: column
        for (_, other), versions in others.items()
        for place, column in zip(other.places, zip(*versions, strict=True), strict=True)
        if len(set(column)) > 1
    }
    names = {column: f"size {number}" for number, column in enumerate(columns.values())}
    marks = {place: names[column] for place, column in columns.items()}
    return tuple(map(marks.get, outline.places, numbers)) if marks else numbers
