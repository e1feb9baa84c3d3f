"""The Python values that a function reaches besides its arguments: globals, closures, and attributes of those.

A trace turns them into constants. A pipeline therefore looks at them again before each run, and `cond` checks that
neither of its sides changes one. They are found in the function's bytecode, and in that of the application's own
functions that it names.
"""

import dis
import functools
import inspect
import sysconfig
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import ArgumentError

_MISSING = object()
_PACKAGE = __name__.partition(".")[0]
_PLAIN = (bool, int, float, str, bytes, np.generic)
_LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
#: A larger list, dict or array would take too long to compare before each run. Only its identity is watched.
_MOST_ITEMS = 1024
_MOST_DEPTH = 8
#: CPython's `Py_TPFLAGS_IMMUTABLETYPE`.
_IMMUTABLE_TYPE = 1 << 8
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")


class Place(NamedTuple):
    """A variable, an attribute, an item, or the contents of a container."""

    name: str
    read: Callable[[], object]
    #: Whether the function both counts it up, as by `+=`, and uses its value.
    is_running_total: bool = False


class Snapshot:
    """What a function's places hold at one moment."""

    def __init__(self, function: Callable[..., Any], operands: Iterable[object] = ()) -> None:
        finder = _Finder(function, operands)
        self._values = [(place, place.read()) for place in finder.places.values()]

    def changed(self) -> list[Place]:
        return [place for place, old in self._values if not _is_same(place.read(), old)]

    def is_current(self) -> bool:
        for place, old in self._values:  # noqa: SIM110 (this runs before each frame, and a loop is quicker)
            if (new := place.read()) is not old and not _is_same(new, old):
                return False
        return True

    def forget_own_changes(self) -> None:
        """Call it after the function has run. What the function changes itself, such as a log, is no setting."""
        changed = self.changed()
        if total := next((place for place in changed if place.is_running_total), None):
            raise ArgumentError(
                f"the function changes {total.name} and uses it, but it runs only once, when it is traced: "
                "keep that in a glinfer.State, or pass it as an argument"
            )
        self._values = [(place, old) for place, old in self._values if place not in changed]


class _Contents(NamedTuple):
    items: tuple[object, ...]


def _is_same(new: object, old: object) -> bool:
    if new is old:
        return True
    if type(new) is not type(old):
        return False
    if isinstance(new, _Contents) and isinstance(old, _Contents):
        return len(new.items) == len(old.items) and all(map(_is_same, new.items, old.items))
    if type(new) is tuple and isinstance(old, tuple):
        return _is_same(_Contents(new), _Contents(old))
    return isinstance(new, _PLAIN) and bool(new == old)


class _Path(NamedTuple):
    """A variable, and the attributes and constant keys that follow it, as in `self.options["gain"]`."""

    variable: str
    steps: tuple[tuple[bool, Any], ...]


class _Uses(NamedTuple):
    paths: tuple[_Path, ...]
    attributes: frozenset[str]
    running_totals: frozenset[str]


@functools.lru_cache(maxsize=256)
def _uses_in(code: CodeType) -> _Uses:
    """Of the code and of the functions that are defined in it."""
    paths: list[tuple[str, list[tuple[bool, Any]]]] = []
    attributes, loads, updates = set(), Counter[str](), Counter[str]()
    for instructions in map(list, map(dis.get_instructions, _nested(code))):
        steps: list[tuple[bool, Any]] | None = None
        for before, now, after in zip([None, *instructions], instructions, [*instructions[1:], None], strict=False):
            is_variable = now.opname.partition("_")[2].startswith(("GLOBAL", "DEREF", "FAST"))
            names = now.argval if isinstance(now.argval, tuple) else [now.argval]
            if is_variable or now.opname.endswith(("_ATTR", "_METHOD")):
                loads.update(names if now.opname.startswith("LOAD") else ())
            if now.opname.startswith("STORE") and _follows_in_place_operator(instructions, now):
                updates.update(names[:1])
            if now.opname.endswith(("_ATTR", "_METHOD")):
                attributes.add(now.argval)
            if is_variable:
                paths += [(name, steps := []) for name in names]
            elif steps is not None and now.opname in _ATTRIBUTE_LOADS:
                steps.append((False, now.argval))
            elif steps is not None and after and now.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and _is_index(after):
                steps.append((True, now.argval))
            elif not (before and _is_index(now) and before.opname in ("LOAD_CONST", "LOAD_SMALL_INT")):
                steps = None
    totals = frozenset(name for name, count in updates.items() if loads[name] > count)
    return _Uses(tuple({_Path(name, tuple(steps)): None for name, steps in paths}), frozenset(attributes), totals)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_index(instruction: dis.Instruction) -> bool:
    return instruction.opname == "BINARY_SUBSCR" or (instruction.opname, instruction.argrepr) == ("BINARY_OP", "[]")


def _follows_in_place_operator(instructions: list[dis.Instruction], store: dis.Instruction) -> bool:
    earlier = (each for each in reversed(instructions) if each.offset < store.offset and each.opname != "SWAP")
    last = next(earlier, None)
    return last is not None and last.opname == "BINARY_OP" and last.argrepr.endswith("=")


class _Finder:
    def __init__(self, function: Callable[..., Any], operands: Iterable[object]) -> None:
        self.places: dict[Hashable, Place] = {}
        self._seen: set[Hashable] = set()
        #: The package of the outermost function, which is the application's even if it is installed.
        self._package: str | None = None
        self._call(function, [*operands], {}, 0)

    def _call(self, function: Any, arguments: list[object], keywords: dict[str, object], depth: int) -> None:
        """`arguments` and `keywords` are those that are bound already, such as `self`."""
        if isinstance(function, functools.partial):
            self._call(function.func, [*function.args, *arguments], function.keywords | keywords, depth)
        elif isinstance(function, MethodType):
            self._call(function.__func__, [function.__self__, *arguments], keywords, depth)
        elif isinstance(function, FunctionType) and self._is_own(function):
            self._body(function, arguments, keywords, depth)
        elif (wrapped := _attribute(function, "__wrapped__")) is not _MISSING:  # as a pipeline or a decorator has
            self._call(wrapped, arguments, keywords, depth)
        elif isinstance(method := _attribute(type(function), "__call__"), FunctionType):
            self._call(method, [function, *arguments], keywords, depth)

    def _is_own(self, function: FunctionType) -> bool:
        package = str(function.__globals__.get("__name__")).partition(".")[0]
        if package == _PACKAGE:
            return False
        self._package = self._package or package
        return package == self._package or not function.__code__.co_filename.startswith(_LIBRARY_FOLDERS)

    def _body(self, function: FunctionType, arguments: list[object], keywords: dict[str, object], depth: int) -> None:
        code, key = function.__code__, (function, *map(id, arguments))
        if key in self._seen:
            return
        self._seen.add(key)
        positional = code.co_varnames[: code.co_argcount]
        given = dict(zip(positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
        given |= (function.__kwdefaults__ or {}) | dict(zip(positional, arguments, strict=False)) | keywords
        cells, uses = dict(zip(code.co_freevars, function.__closure__ or (), strict=True)), _uses_in(code)
        for name, steps in uses.paths:
            if name in given:
                value = given[name]
            elif name in cells:
                value = self._watch(id(cells[name]), name, functools.partial(_cell_contents, cells[name]), uses)
            elif name not in code.co_varnames + code.co_cellvars:
                read = functools.partial(function.__globals__.get, name, _MISSING)
                value = self._watch((id(function.__globals__), name), name, read, uses)
            else:
                continue
            self._follow(value, name, steps, uses, depth + 1)

    def _follow(self, value: Any, name: str, steps: tuple[tuple[bool, Any], ...], uses: _Uses, depth: int) -> None:
        if depth > _MOST_DEPTH or value is _MISSING or value is None or isinstance(value, _PLAIN):
            return
        is_container = isinstance(value, dict | list | tuple | set | np.ndarray)
        if steps and steps[0][0] and isinstance(value, dict | list | tuple):
            key, name = steps[0][1], f"{name}[{steps[0][1]!r}]"
            item = self._watch((id(value), repr(key)), name, functools.partial(_item, value, key), uses)
            self._follow(item, name, steps[1:], uses, depth)
        elif steps and not steps[0][0] and not is_container:
            self._member(value, name, steps[0][1], steps[1:], uses, depth)
        elif is_container:
            self._container(value, name, uses, depth)
        elif not isinstance(value, ModuleType) and (id(value), uses) not in self._seen:
            # It is passed on or given another name, so any of the attributes that the code names may be its own.
            self._seen.add((id(value), uses))
            self._call(value, [], {}, depth)
            for attribute in uses.attributes:
                if self._may_gain_attributes(value) or _attribute(value, attribute) is not _MISSING:
                    self._member(value, name, attribute, (), uses, depth + 1)

    def _member(
        self, owner: Any, name: str, attribute: str, steps: tuple[tuple[bool, Any], ...], uses: _Uses, depth: int
    ) -> None:
        value, name = _attribute(owner, attribute), f"{name}.{attribute}"
        if isinstance(value, functools.cached_property) or (isinstance(owner, ModuleType) and value is _MISSING):
            return  # it appears on first use, which is no change
        is_inherited = not isinstance(owner, type | ModuleType) and attribute not in getattr(owner, "__dict__", ())
        if is_inherited and isinstance(value, FunctionType | property):
            self._call(value.fget if isinstance(value, property) else value, [owner], {}, depth)
            return
        self._watch((id(owner), attribute), name, _reader(owner, attribute, value), uses)
        self._follow(value, name, steps, uses, depth)

    def _may_gain_attributes(self, owner: object) -> bool:
        """Not glinfer's own objects, nor compiled classes and libraries' functions, of which code names many."""
        kind = owner if isinstance(owner, type) else type(owner)
        if str(kind.__module__).partition(".")[0] == _PACKAGE:
            return False
        return not kind.__flags__ & _IMMUTABLE_TYPE if kind is owner else not self._is_fixed(owner)

    def _container(self, value: Any, name: str, uses: _Uses, depth: int) -> None:
        if (value.size if isinstance(value, np.ndarray) else len(value)) > _MOST_ITEMS:
            return
        if isinstance(value, np.ndarray):
            self.places[id(value)] = Place(name, value.tobytes)
            return
        if not isinstance(value, tuple):
            self.places[id(value)] = Place(name, functools.partial(_contents, value))
        for item in value.values() if isinstance(value, dict) else value:
            self._follow(item, f"an item of {name}", (), uses, depth + 1)

    def _watch(self, key: Hashable, name: str, read: Callable[[], object], uses: _Uses) -> object:
        """Adds the place unless its value is fixed, and gives that value."""
        if not self._is_fixed(value := read()):
            is_total = isinstance(value, _PLAIN) and name.rpartition(".")[2] in uses.running_totals
            self.places[key] = Place(name, read, is_total or self.places.get(key, Place(name, read)).is_running_total)
        return value

    def _is_fixed(self, value: object) -> bool:
        """Modules, classes and the functions of libraries are taken to stay as they are."""
        is_foreign_function = isinstance(value, FunctionType) and not self._is_own(value)
        return is_foreign_function or isinstance(value, ModuleType | type | np.ufunc) or inspect.isbuiltin(value)


def _reader(owner: object, name: str, value: object) -> Callable[[], object]:
    """For an attribute that has this value now. `_attribute` takes 3 µs, so a plain lookup stands in where it can."""
    if not isinstance(owner, type) and name in getattr(owner, "__dict__", ()):
        return functools.partial(vars(owner).get, name, _MISSING)
    kind: Any = type(owner)
    is_plain = kind.__getattribute__ in (object.__getattribute__, type.__getattribute__)
    if is_plain and not (hasattr(kind, "__getattr__") or hasattr(type(value), "__get__")):
        return functools.partial(getattr, owner, name, _MISSING)
    return functools.partial(_attribute, owner, name)


def _cell_contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _item(container: Any, key: object) -> object:
    try:
        return dict.get(container, key, _MISSING) if isinstance(container, dict) else container[key]
    except (IndexError, TypeError):
        return _MISSING


def _contents(container: Any) -> _Contents:
    return _Contents((*container, *container.values()) if isinstance(container, dict) else (*container,))


def _attribute(owner: object, name: str) -> object:
    """Without running any of the owner's code: reading the `value` of a State would wait for the GPU."""
    value = inspect.getattr_static(owner, name, _MISSING)
    return getattr(owner, name, _MISSING) if inspect.ismemberdescriptor(value) else value
