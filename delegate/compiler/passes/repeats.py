"""The passes for loops. A body goes through all the passes once the module around it has."""

from collections.abc import Callable

from ....core.plan import Buffer, aligned
from ....core.sizes import lifted
from ..ir.constants import Constant
from ..ir.maps import Map
from ..ir.module import Module, users_of
from ..ir.repeats import PlaceTile, Repeat, is_tiled
from ..ir.storage import Storage, StorageType
from ..ir.value import Output, Parameter, Value
from ..ir.views import reshape, unreshaped
from ..options import CompileOptions


def move_maps_into_loops(module: Module, options: CompileOptions) -> None:
    """The maps that follow a tiled result are applied to each tile, so the result is written once, where it belongs."""
    for whole in filter(is_tiled, values := module.values()):
        assert isinstance(whole, Output)
        loop = whole.source
        assert isinstance(loop, Repeat)
        placed = loop.body.outputs[slot := loop.slots[whole.number]]
        tiles: dict[Value, Value] = {whole: placed.source}
        for value in values:
            others = [source for source in value.inputs if source not in tiles]
            is_map = type(value) is Map and value.shape == whole.shape and module.may_optimise(value)
            if is_map and len(others) < len(value.inputs) and all(map(_is_uniform, others)):
                assert isinstance(value, Map)
                operands = (tiles.get(source) or reshape(unreshaped(source), source.shape) for source in value.inputs)
                tiles[value] = Map(value.formula, *operands)
                tiles[value].op = value.op
        users, kept = users_of(values), {*module.outputs.values(), *module.pinned}
        last, *others = (value for value in tiles if value in kept or not tiles.keys() >= {*users[value]})
        if not others and last is not whole:
            assert isinstance(placed, PlaceTile)
            loop.body.outputs[slot] = moved = placed.of(tiles[last])
            loop.outputs[whole.number] = Output(loop, whole.number, whole.shape, moved.type)
            module.replace({last: loop.outputs[whole.number]})
            values = module.values()


def _is_uniform(value: Value) -> bool:
    return value.pixels == 1 and isinstance(unreshaped(value), Constant | Parameter)


def drop_unread_results(module: Module, options: CompileOptions) -> None:
    values = set(module.values())
    for loop in (value for value in values if isinstance(value, Repeat)):
        for output in loop.outputs:
            if output not in values and is_tiled(output):
                del loop.body.outputs[loop.slots[output.number]]
        loop.outputs = [output for output in loop.outputs if output in values]


def compile_bodies(module: Module, run_passes: Callable[[Module], None]) -> None:
    """The carries lie in one buffer at the start of an iteration, and at the same places in another at its end."""
    start = end = module.arena.size
    for group in module.groups:
        if not isinstance(loop := group.main, Repeat):
            continue
        body, before, after = loop.body, Buffer(0), Buffer(0)
        for slot, source in zip(body.inputs, loop.inputs, strict=True):
            if len(body.places) < 2 * loop.carries:
                carry, last = body.inputs[slot], loop.slots[len(body.places) // 2]
                body.places[slot] = Storage(carry, StorageType.VECTORS, before, before.size)
                body.places[last] = Storage(carry, StorageType.VECTORS, after, after.size)
                before.size = after.size = before.size + aligned(body.places[slot].size)
            else:
                body.places[slot] = module.storage[source]
        body.places |= {
            loop.slots[output.number]: module.storage[output] for output in loop.outputs if is_tiled(output)
        }
        body.arena, module.arena.size = module.arena, start
        run_passes(body)
        end = lifted(max, end, module.arena.size)
        for inner in body.groups:
            inner.label = f"{group.label.partition(':')[0]}.{inner.label}"
    module.arena.size = end
