"""Gives each size that depends on data an upper bound and a count, so that every op has static shapes.

A tensor with n rows, for some n up to 100, becomes a tensor with 100 rows of which the first n are valid, and an int32
scalar that holds n. For an x with 100 rows:

    at = WHERE(keep)                            at, n = PaddedWhere(keep)
    rows = GATHER_ND(x, at)       becomes       rows = GATHER_ND(x, SELECT_V2(range(100) < n, at, 0))
    total = SUM(rows)                           total = SUM(SELECT_V2(range(100) < n, rows, 0))

The padding may hold anything, NaN included. So an op that could fail on it, or mix it into valid values, first
replaces it with a harmless value. A graph's output has zeros there, and is listed in `Graph.counts`.

Where the file's ops would raise because two counts disagree or an index is past a count, the padded ops go on, as
shaders do. If some op cannot work on padded tensors, the ops that lead up to it stay as they are.

| Module | Job |
|---|---|
| `rewrite` | Walks the graph, and undoes the regions that cannot be bounded |
| `builder` | Appends ops |
| `sizes` | Arithmetic on counts, with their ranges |
| `shape_arithmetic` | Follows counts through the file's own integer ops |
| `padded` | Padded tensors, their masks, and the table of rules |
| The others | The rule for each op, by family |
"""

from . import creation, elementwise, indexing, reductions, reshaping, slicing  # noqa: F401
from .rewrite import bound_sizes

__all__ = ["bound_sizes"]
