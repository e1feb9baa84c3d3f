"""Cuts long reductions into stages, and makes maps of the shortest.

Lowering leaves them whole, so that the passes before this one can match them.
"""

from ....core.sizes import Symbol
from ..ir.module import Module
from ..ir.reductions import LaneReduce, Reduce, in_stages
from ..ir.value import Value
from ..options import CompileOptions


def fit_reductions(module: Module, options: CompileOptions) -> None:
    module.rewrite(in_stages, is_optional=False)
    module.rewrite(_within_a_slice)


def _within_a_slice(value: Value) -> Value | None:
    if not (isinstance(value, Reduce) and value.axes == [len(value.shape) - 1]):
        return None
    channels = value.source.channels
    return None if isinstance(channels, Symbol) or channels > 4 else LaneReduce(value.kind, value.source)
