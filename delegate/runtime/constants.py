"""Weights belong to the context: it keeps each block of constants once, whichever models and pipelines read it."""

from weakref import WeakValueDictionary

from ...core.plan import Plan
from .gl.buffers import OwnedBuffer
from .gl.context import Context
from .pools import PoolRange, pool_constants


class ConstantStore:
    """A pool is freed with the last plan that reads any of it."""

    def __init__(self) -> None:
        self._places: dict[str, PoolRange] = {}
        self._pools: WeakValueDictionary[str, OwnedBuffer] = WeakValueDictionary()

    def load(self, context: Context, plan: Plan, *, immutable: bool) -> dict[str, OwnedBuffer]:
        """Uploads those of the plan's constants that the context lacks. Gives the buffers that the plan then names."""
        alive = dict(self._pools)
        self._places = {name: place for name, place in self._places.items() if place.pool.name in alive}
        new = pool_constants(plan, self._places)
        for pool in dict.fromkeys(place.pool for place in new.values()):
            alive[pool.name] = self._pools[pool.name] = OwnedBuffer(context, pool.size, pool.data, immutable=immutable)
            pool.data = None
        self._places |= new
        return alive
