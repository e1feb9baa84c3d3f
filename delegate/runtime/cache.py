"""The compiler behind the disk cache, so that a second start skips it.

An entry's key is a digest of all that the compiler reads: the ops, their weights, the options and its own source.
"""

import functools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from blake3 import blake3

from ...core.arrays import Array
from ...core.disk_cache import MAX_BYTES, DiskCache, Parts
from ...core.hashing import hasher_for
from ...core.plan import Plan
from ...core.plan_format import to_bytes
from ...core.sizes import variants
from ...interpreter.graph import Op, Tensor
from ..compiler import compile as compiler
from .settings import Settings, print_if_asked, stages_to_print

#: Handing fewer bytes than this to other threads takes longer than hashing them.
_LARGE = 1 << 18
_OWN_ENTRY_BYTES = 8 << 20
#: A tensor that has reached the delegate no longer changes, so its weights are hashed once.
_digests: WeakKeyDictionary[Tensor, bytes] = WeakKeyDictionary()


def unsupported_reasons(ops: Sequence[Op], settings: Settings) -> list[str | None]:
    """For each op, why the GPU cannot take it, or None if it can."""
    cache, options = _cache("reasons", settings), settings.compile_options(tuned=False)
    key = _key(ops) if cache else ""
    if entry := cache.get(key):
        return list(json.loads(bytes(entry)))
    reasons = [compiler.why_unsupported(op, options) for op in ops]
    cache.put({key: [json.dumps(reasons).encode()]})
    return reasons


def compiled_plan(ops: Sequence[Op], ends: compiler.Ends, settings: Settings) -> Plan:
    """What `compile_ops` gives. A tuner keeps its own cache, of tilings."""
    compile_ops = functools.partial(compiler.compile_ops, ops, ends, settings.compile_options())
    if settings.tuner:
        settings.tuner.train(lambda: compile_ops().steps_with_fixed_parameters())
    if stages_to_print() or settings.tuner or not settings.cache_dir:
        return compile_ops(print_if_asked)
    cache, textures = _cache("plans", settings), [*map(ends.textures.get, (*ends.inputs, *ends.outputs))]
    key, weights = _key(ops, ends.inputs, ends.outputs, ends.parameters) + repr(textures), _weights_of(ops)
    if not (plan := _load(cache, key, weights)):
        _store(cache, key, plan := compile_ops(), weights)
    return plan


def namespace(*settings: object) -> str:
    """For a DiskCache whose entries follow from these settings and from the compiler itself."""
    return blake3(repr((_code_version(), *settings)).encode()).hexdigest()


def _cache(of_what: str, settings: Settings) -> DiskCache:
    options = settings.compile_options()
    inputs = (
        options.limits,
        options.half,
        sorted(options.disabled),
        options.shares_weights,
    )
    return DiskCache(settings.cache_dir, namespace(of_what, *inputs, sorted(p.source for p in options.rejected)))


@functools.cache
def _code_version() -> str:
    """Changes with any file of the compiler, or of the two folders that it may import."""
    folder = Path(compiler.__file__).parent
    folders = folder, folder.parents[1] / "core", folder.parents[1] / "interpreter"
    return repr(sorted(source for root in folders for source in _sources_in(root)))


def _sources_in(folder: Path | str) -> Iterator[tuple[str, int, int]]:
    """The path, size and date of each. With `Path.rglob` this takes five times as long."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith((".py", ".glsl")):
                yield entry.path, entry.stat().st_size, entry.stat().st_mtime_ns
            elif entry.name != "__pycache__" and entry.is_dir():
                yield from _sources_in(entry.path)


def _weights_of(ops: Sequence[Op]) -> list[Array]:
    """The bytes of the ops' constants, in an order that the key settles."""
    arrays = (tensor.data for op in ops for tensor in op.given_inputs if tensor.data is not None)
    return [np.ravel(data).view(np.uint8) for data in arrays if data.dtype.kind in "fiu"]


def _store(cache: DiskCache, key: str, plan: Plan, weights: list[Array]) -> None:
    """The entry is a length and a plan file with no constants, a length and a list of their places, and the small ones.

    A constant that lies in the model as it is needs no copy. Any other large one gets an entry of its own, so that a
    warm start can let go of each in turn.
    """
    starts = np.array([each.ctypes.data for each in weights], np.int64)
    ends = starts + np.array([each.size for each in weights], np.int64)
    places: list[list[int]] = []
    small, large = [], dict[str, Parts]()
    for name, data in ((buffer.name, buffer.data) for buffer in plan.buffers if buffer.data is not None):
        holders = np.flatnonzero((starts <= data.ctypes.data) & (data.ctypes.data + data.size <= ends)).tolist()
        places.append([holders[0], data.ctypes.data - int(starts[holders[0]])] if holders else [])
        if not holders and data.size >= _OWN_ENTRY_BYTES:
            large[name] = [data.data]
        elif not holders:
            small.append(data.data)
    heads = to_bytes(plan, with_data=False), json.dumps(places).encode()
    framed = [part for head in heads for part in (len(head).to_bytes(8, "little"), head)]
    entries: dict[str, Parts] = {key: [*framed, *small], **large}
    if sum(len(part) for parts in entries.values() for part in parts) <= MAX_BYTES:  # or it would only displace others
        cache.put(entries)


def _load(cache: DiskCache, key: str, weights: list[Array]) -> Plan | None:
    from ...native.plans import read_plans  # only now, as a plan can be compiled with no extension and no cache

    if not (entry := cache.get(key)):
        return None
    heads = []
    for _ in range(2):
        end = 8 + int.from_bytes(entry[:8], "little")
        heads.append(bytes(entry[8:end]))
        entry = entry[end:]
    (plan,) = read_plans(heads[0])
    for buffer, place in zip((each for each in plan.buffers if each.is_constant), json.loads(heads[1]), strict=True):
        if place:
            buffer.data = weights[place[0]][place[1] :][: buffer.size]
        elif buffer.size < _OWN_ENTRY_BYTES:
            buffer.data, entry = np.frombuffer(entry, np.uint8, buffer.size), entry[buffer.size :]
        elif own_entry := cache.get(buffer.name):
            buffer.data = np.frombuffer(own_entry, np.uint8)
        else:
            return None
    return plan


def _key(ops: Sequence[Op], *ends: Sequence[Tensor]) -> str:
    """Of these ops, weights included, between these lists of tensors. The tensors' names play no part."""
    numbers: dict[Tensor, int] = {}

    def numbered(tensors: Sequence[Tensor | None]) -> list[int | None]:
        return [None if tensor is None else numbers.setdefault(tensor, len(numbers)) for tensor in tensors]

    def wiring(op: Op) -> tuple[object, ...]:
        callees = [([*map(wiring, g.ops)], numbered(g.inputs), numbered(g.outputs)) for g in op.subgraphs]
        return (
            op.kind,
            op.index,  # which the message of an assertion names
            op.origin,  # which the labels of the steps name
            op.options,
            op.custom_options,
            op.intermediates,
            numbered(op.inputs),
            numbered(op.outputs),
            callees,
        )

    structure = repr(([*map(wiring, ops)], [*map(numbered, ends)]))
    _digest([tensor for tensor in numbers if tensor not in _digests])
    return blake3(b"".join([structure.encode(), *(_digests[tensor] for tensor in numbers)])).hexdigest()


def _digest(tensors: list[Tensor]) -> None:
    """Adds them to `_digests`. With SHA-256 this would be most of a warm start."""
    contents = [b"" if t.data is None or t.dtype.hasobject else np.ravel(t.data).view(np.uint8).data for t in tensors]
    plain, threaded = blake3(), hasher_for(sum(len(content) for content in contents if len(content) >= _LARGE))
    for tensor, content in zip(tensors, contents, strict=True):
        hasher = threaded if len(content) >= _LARGE else plain
        hasher.reset()
        described = [*map(variants, tensor.shape)], [each.tolist() for each in tensor.variants if tensor.follows_sizes]
        hasher.update(repr((described, tensor.dtype.str, tensor.quantization, tensor.data is None)).encode())
        _digests[tensor] = hasher.update(content).digest()
