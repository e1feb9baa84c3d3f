"""What fusion has to know about a graph before it decides anything."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from ..ir.assertions import Assert
from ..ir.attention import MergeSplits
from ..ir.constants import Constant
from ..ir.maps import Map
from ..ir.norms import RowNorm
from ..ir.value import Input, MultiOutput, Output, Primitive, Value
from ..ir.views import Reshape, View

#: Bounds the values in one shader, which keeps the driver's compiler quick.
MOST_MEMBERS = 48
#: With so few elements, a dispatch costs far more than computing a value several times over.
TINY = 256
#: A norm's scale and shift, and the reshapes around them.
_MOST_AFTER_NORM = 6
#: The maps from an activation's result back to its input. With no bound, a long run of maps takes quadratic time.
_DEEPEST_ACTIVATION = 4


class Dataflow:
    def __init__(self, results: Collection[Value], disabled: frozenset[str]) -> None:
        """`results` are the values that have to be stored, and `disabled` names the switches that are off."""
        self.disabled = disabled
        #: The computed values, each after its inputs.
        self.values = [value for value in _by_depth(results) if not isinstance(value, Input | Constant)]
        #: None stands for the reader of a result, outside the graph.
        self.users: dict[Value, list[Value | None]] = defaultdict(list, {result: [None] for result in results})
        for value in self.values:
            for source in value.inputs:
                self.users[source].append(value)
        #: For a primitive or window, itself. For a map or view, the one of those in whose epilogue it could run.
        self.epilogue_of: dict[Value, Value] = {}
        #: The views that unfold into few enough calls to be inlined. Views of views of one tensor multiply.
        self.inlinable_views: dict[Value, int] = {}
        #: The tiny maps outside any epilogue whose code is short enough to be repeated.
        self.tiny_maps: set[Value] = set()
        self._survey()
        self._find_tiny_maps()

    def maps_only_for(self, result: Value, most: int) -> set[Value]:
        """The result, and the maps outside any epilogue that are read only at its own index on the way to it."""
        found: list[Value] = [result] if isinstance(result, Map) else []
        reads: Counter[Value] = Counter()
        for value in found:
            for source in (use.value for use in value.uses if use.same_index):
                reads[source] += 1
                is_plain = isinstance(source, Map) and not (source.iterations or source in self.epilogue_of)
                if is_plain and reads[source] == len(self.users[source]) and len(found) < most:
                    found.append(source)
        return set(found)

    def views_only_for(self, readers: set[Value]) -> set[Value]:
        """The views of one input that only these values read, directly or through others of those views."""
        found, pending = set(readers), [source for value in readers for source in value.inputs]
        while pending:
            view = pending.pop()
            is_plain = view in self.inlinable_views and len(view.inputs) == 1 and view not in self.epilogue_of
            if is_plain and view not in found and found.issuperset(self.users[view]):
                found.add(view)
                pending.append(view.source)
        return found - readers

    def _survey(self) -> None:
        rank = {value: position for position, value in enumerate(self.values)}
        for value in self.values:
            if not isinstance(value, Map | View | MergeSplits | Output | MultiOutput):
                self.epilogue_of[value] = value
            elif not isinstance(value, Assert) and (candidates := self._producers_behind(value)):
                # A primitive gains more from an epilogue than a window does. The latest has all other operands ready.
                self.epilogue_of[value] = max(candidates, key=lambda v: (isinstance(v, Primitive), rank[v]))
            if isinstance(value, View):
                calls = sum(self.inlinable_views.get(source, 0) + 1 for source in value.inputs)
                if calls <= MOST_MEMBERS:
                    self.inlinable_views[value] = calls

    def _find_tiny_maps(self) -> None:
        """Counts the calls that each value unfolds into. One that has too many is taken to be stored."""
        calls: dict[Value, int] = {}
        for value in self.values:
            if (
                isinstance(value, Map | View)
                and value.nominal_size <= TINY
                and not (value in self.epilogue_of or value.iterations)
            ):
                lanes = value.lanes if isinstance(value, View) and not value.keeps_slices else 1
                if (count := 1 + lanes * sum(calls.get(source, 0) for source in value.inputs)) <= MOST_MEMBERS:
                    calls[value] = count
        self.tiny_maps = {value for value in calls if isinstance(value, Map)}

    def _producers_behind(self, value: Value) -> list[Value]:
        """The primitives and windows in whose epilogue `value` could run.

        Each comes from an input that `value` reads at its own index. That input may have no other readers than `value`
        and the maps that lead to it. In x × sigmoid(x), x qualifies, since its other reader is the sigmoid. Failing
        those, the input may lie behind such maps, as x does in Keras's PReLU, relu(x) - a × relu(-x).
        """
        readers = [value]
        for _ in range(_DEEPEST_ACTIVATION):
            inputs = [use.value for reader in readers for use in reader.uses if use.same_index]
            if sources := [each for each in inputs if each in self.epilogue_of]:
                break
            readers = [each for each in inputs if type(each) is Map and len(self.users[each]) == 1]
        leading: list[Value | None] = [value]
        if any(len(self.users[source]) > 1 for source in sources):
            for user in leading:
                if isinstance(user, Map) and len(leading) < MOST_MEMBERS:
                    leading += [use.value for use in user.uses if use.same_index and isinstance(use.value, Map)]
        return [self.epilogue_of[source] for source in sources if all(user in leading for user in self.users[source])]


def norm_behind(value: Value) -> RowNorm | None:
    """The norm that this value is, or that it follows from by reshapes and by maps with constants."""
    for _ in range(_MOST_AFTER_NORM):
        if not isinstance(value, Map | Reshape):
            break
        computed = [use for use in value.uses if not isinstance(use.value, Constant)]
        if len(computed) != 1 or not computed[0].same_index:
            return None
        value = computed[0].value
    return value if isinstance(value, RowNorm) else None


def _by_depth(results: Iterable[Value]) -> list[Value]:
    """Sorts by the longest chain of primitives and windows behind a value, and then by the maps and views after it."""
    depths: dict[Value, tuple[int, int]] = {}
    pending = list(results)
    while pending:
        value = pending[-1]
        if missing := [source for source in value.inputs if source not in depths]:
            pending += missing
            continue
        heavy, light = max((depths[source] for source in value.inputs), default=(0, 0))
        depths[pending.pop()] = (heavy, light + 1) if isinstance(value, Map | View) else (heavy + bool(value.inputs), 0)
    return sorted(depths, key=depths.__getitem__)
