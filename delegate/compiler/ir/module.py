"""The unit of compilation. Lowering gives it its values, and the passes fill in the rest."""

import enum
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ....core.plan import ARENA, Buffer, Slot
from ....interpreter.graph import Op
from .storage import Storage, TextureType
from .value import Input, Value
from .views import Reshape, View, reshape, unreshaped


class Producer(NamedTuple):
    """A primitive that runs before a group's main value, in the same dispatch."""

    primitive: Value
    #: The end of the primitive's epilogue, which is kept in shared memory for the rest of the kernel.
    result: Value


class Guard(NamedTuple):
    """A value is needed only if a stored bool has this truth."""

    flag: Value
    truth: bool


class Splits(NamedTuple):
    """How a chain shares out its work, beyond its tiles."""

    #: Whether the taps of large windows are shared among threads.
    windows: bool = False
    #: The last convolution's slices go to so many work groups, each of which computes all that comes before it.
    blocks: int = 1


@dataclass(eq=False)
class FusionGroup:
    """The values that one dispatch computes. Only its results reach memory."""

    #: One value, the outputs of a `MultiOutput`, or those of its stages that others read.
    results: list[Value]
    #: In the order in which they follow from each other.
    members: list[Value] = field(default_factory=list)
    #: The member whose elements the threads are laid over. None in a group of maps and views alone.
    main: Value | None = None
    producers: list[Producer] = field(default_factory=list)
    #: The fusion rule that added the producers.
    rule: str = ""
    #: The stored values that it reads, and the constants that need a storage block of their own.
    reads: set[Value] = field(default_factory=set)
    #: The small groups that it runs one after another, if passes/stages.py made it.
    stages: list["FusionGroup"] = field(default_factory=list)
    #: The groups that it takes a tile through, if passes/chains.py made it.
    layers: list["FusionGroup"] = field(default_factory=list)
    splits: Splits = field(default_factory=Splits)
    guard: Guard | None = None
    label: str = ""
    #: Groups of the same level do not depend on each other, so they run with no barrier between them.
    level: int = 0

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def first_primitive(self) -> Value | None:
        """That of the first producer, or else the main value."""
        return self.producers[0].primitive if self.producers else self.main

    def members_behind(self, value: Value) -> list[Value]:
        """The members that are computed for this value, itself among them."""
        needed, found = {value}, []
        for member in reversed(self.members):
            if member in needed:
                needed.update(member.inputs)
                found.append(member)
        return found

    @property
    def dependencies(self) -> set[Value]:
        return self.reads | {self.guard.flag} if self.guard else self.reads


class Fallback(enum.IntEnum):
    """How much an op gives up because the device could not run a group that it was part of."""

    NONE = 0
    #: No pattern and no fusion rule applies to its values.
    PLAIN = 1
    #: Its inputs and outputs are stored too, so it is compiled just as the support check tried it.
    UNFUSED = 2


@dataclass(eq=False)
class Module:
    inputs: dict[Slot, Input]
    outputs: dict[Slot, Value]
    #: Values that fusion has to store, besides the outputs.
    pinned: list[Value] = field(default_factory=list)
    fallbacks: Mapping[Op | None, Fallback] = field(default_factory=dict)
    #: The inputs and outputs that are textures.
    textures: dict[Slot, TextureType] = field(default_factory=dict)
    #: The elements of all its `Parameter` values.
    parameter_count: int = 0
    #: For each output that is updated in place, the input that is copied to it before the first dispatch.
    copies: dict[Slot, Slot] = field(default_factory=dict)
    #: For the body of a loop, where the values of its slots lie.
    places: dict[Slot, Storage] = field(default_factory=dict)
    #: A loop's body adds its tensors to the end of the arena of the module around it.
    arena: Buffer = field(default_factory=lambda: Buffer(0, name=ARENA))
    guards: dict[Value, Guard] = field(default_factory=dict)
    storage: dict[Value, Storage] = field(default_factory=dict)
    #: The groups that are settled before fusion.
    chains: list[FusionGroup] = field(default_factory=list)
    groups: list[FusionGroup] = field(default_factory=list)

    def values(self) -> list[Value]:
        """Each comes after its inputs."""
        return in_order([*self.outputs.values(), *self.pinned, *self.storage])

    def may_optimise(self, value: Value) -> bool:
        return not self.fallbacks.get(value.op)

    def rewrite(self, replacement: Callable[[Value], Value | None], *, is_optional: bool = True) -> None:
        """Offers each value, inputs first. `replacement` gives one of the same shape and type, or None to keep it.

        An optional rewrite is not offered the values of ops that have fallen back. Reshapes that come to follow each
        other are merged, since one that changes the channels would end an epilogue.
        """
        replacements: dict[Value, Value] = {}
        for value in self.values():
            replace_inputs(value, replacements)
            if is_optional and not self.may_optimise(value):
                continue
            is_reshaped_twice = isinstance(value, Reshape) and isinstance(value.source, Reshape)
            new = reshape(unreshaped(value), value.shape) if is_reshaped_twice else replacement(value)
            if new and new is not value:
                assert (new.shape, new.type) == (value.shape, value.type), "a rewrite changed a shape or a type"
                for made in reversed(attribute_to(value.op, [new])):
                    # A view may be stored in place of what it reads, so it needs the same range.
                    originals = (value, *made.inputs) if isinstance(made, View) else (value,)
                    made.keeps_float32 |= any(original.keeps_float32 for original in originals)
                replacements[value] = new
        self.replace(replacements)

    def replace(self, replacements: Mapping[Value, Value]) -> None:
        """Makes all that read one of these values read its replacement, which has its shape and type."""
        if not replacements:
            return
        for value in self.values():
            replace_inputs(value, replacements)
        self.outputs = {slot: replacements.get(value, value) for slot, value in self.outputs.items()}
        self.pinned = [replacements.get(value, value) for value in self.pinned]


def replace_inputs(value: Value, replacements: Mapping[Value, Value]) -> None:
    if not replacements.keys().isdisjoint(value.inputs):
        value.set_uses([use._replace(value=replacements.get(use.value, use.value)) for use in value.uses])


def in_order(results: Iterable[Value]) -> list[Value]:
    """All that `results` follow from, each after its inputs. There is no recursion, as a graph may be very deep."""
    ordered: dict[Value, None] = {}
    pending = list(results)[::-1]
    while pending:
        for source in pending[-1].inputs:
            if source not in ordered:
                pending.append(source)
                break
        else:
            ordered[pending.pop()] = None
    return list(ordered)


def users_of(values: Iterable[Value]) -> defaultdict[Value, list[Value]]:
    """A value that reads another twice is listed twice."""
    users = defaultdict(list)
    for value in values:
        for source in value.inputs:
            users[source].append(value)
    return users


def attribute_to(op: Op | None, results: Iterable[Value]) -> list[Value]:
    """Records the op of the new values behind `results`, and gives those values."""
    pending, found = list(results), []
    while pending:
        if (value := pending.pop()).inputs and value.op is None:
            value.op = op
            found.append(value)
            pending += value.inputs
    return found
