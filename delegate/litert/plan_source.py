"""The notes in a plan that tie it to the model it was compiled from. `native/plugin/source.c` reads them."""

from collections.abc import Sequence

from ...core.plan import Plan
from ...interpreter.entry import Entry
from ...native import lib
from .fingerprints import ExpectedModel
from .support import entries_of, tied_by_variables

# What a subgraph has in place of the position of its signature in the plan.
_CALLED, _NOT_COMPILED, _SHARES_VARIABLES = -1, -2, -3


def describe_source(entries: Sequence[Entry], plans: Sequence[Plan]) -> dict[str, str]:
    """Each note is numbers with spaces between them. "source model" has the count of subgraphs, and these for each.

    Its count of tensors and its first two checksums. The position of its signature. The count of its inputs, and the
    tensor index of each. The count of its outputs, and for each the tensor index and the axis on which it is padded,
    or -1.

    "source checksums" has the other checksums: all those of one aspect, and then all those of the next.
    """
    model = entries[0].model
    roles = dict.fromkeys(entries_of(model), _NOT_COMPILED)
    roles |= {entry.subgraph: position for position, entry in enumerate(entries)}
    roles |= dict.fromkeys(tied_by_variables(model, {entry.subgraph for entry in entries}), _SHARES_VARIABLES)
    fingerprints = ExpectedModel(entries[0].content).fingerprints
    numbers = [len(model.subgraphs)]
    for index, fingerprint in enumerate(fingerprints):
        role = roles.get(index, _CALLED)
        numbers += [fingerprint.tensor_count, *fingerprint.checksums[0 : lib.GI_OPTIONS], role]
        numbers += _tensors(entries[role], plans[role]) if role >= 0 else (0, 0)
    later = [each.checksums[aspect] for aspect in range(lib.GI_OPTIONS, lib.GI_ASPECTS) for each in fingerprints]
    return {"source model": " ".join(map(str, numbers)), "source checksums": " ".join(map(str, later))}


def _tensors(entry: Entry, plan: Plan) -> list[int]:
    inputs, outputs = entry.graph.inputs, entry.graph.outputs
    axes = [-1] * len(outputs)
    if sum(slot.is_output for slot in plan.slots) > len(outputs):
        graph = entry.graph_for_delegate()
        axes = [graph.counts[tensor][0] if tensor in graph.counts else -1 for tensor in graph.outputs[: len(outputs)]]
    pairs = [number for tensor, axis in zip(outputs, axes, strict=True) for number in (tensor.index, axis)]
    return [len(inputs), *(tensor.index for tensor in inputs), len(outputs), *pairs]
