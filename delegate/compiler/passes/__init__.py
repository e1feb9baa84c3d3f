"""The passes between lowering and code generation, in their order.

`GLINFER_DEBUG=name` prints the IR after one, and `GLINFER_DISABLE=name` skips one that is optional.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..ir.module import Module
from ..options import CompileOptions
from .assertions import connect_assertions
from .chains import find_chains
from .constants import share_constants
from .dense import use_dense_kernel
from .fusion import fuse
from .fusion_rules import FUSION_RULES
from .guards import find_guards
from .large_tensors import move_into_textures
from .layouts import cancel_transposes
from .memory import plan_memory
from .norms import find_norms
from .numerics import protect_exact_values
from .patterns import PATTERNS, apply_patterns
from .placement import place_ends
from .precision import halve_weights
from .reductions import fit_reductions
from .repeats import drop_unread_results, move_maps_into_loops
from .schedule import schedule
from .siblings import join_siblings
from .stages import join_small_groups
from .stencils import fuse_stencils
from .top_k import shorten_sorts
from .updates import update_in_place


class Pass(NamedTuple):
    name: str
    run: Callable[[Module, CompileOptions], None]
    #: A pass that every plan needs is never skipped. With its switch off, it does its work in the plainest way.
    is_optional: bool = True


PASSES = (
    Pass("constants", share_constants),
    Pass("top_k", shorten_sorts),
    Pass("numerics", protect_exact_values, is_optional=False),
    Pass("layouts", cancel_transposes),
    Pass("stencils", fuse_stencils),
    Pass("norms", find_norms),
    Pass("reductions", fit_reductions, is_optional=False),
    Pass("patterns", apply_patterns),
    Pass("siblings", join_siblings),
    Pass("precision", halve_weights),
    Pass("dense", use_dense_kernel),
    Pass("in_place", update_in_place),
    Pass("loop_maps", move_maps_into_loops),
    Pass("loop_results", drop_unread_results, is_optional=False),
    Pass("assertions", connect_assertions, is_optional=False),
    Pass("large_tensors", move_into_textures),
    Pass("placement", place_ends, is_optional=False),
    Pass("guards", find_guards),
    Pass("chains", find_chains),
    Pass("fusion", fuse, is_optional=False),
    Pass("stages", join_small_groups),
    Pass("schedule", schedule, is_optional=False),
    Pass("memory", plan_memory, is_optional=False),
)

#: All that `CompileOptions.disabled` may name. docs/performance.md says what each does.
SWITCHES = frozenset(
    {entry.name for table in (PASSES, PATTERNS, FUSION_RULES) for entry in table}
    - {"assertions", "loop_results", "numerics", "reductions"}
    | {"bytes", "joined_norms", "joined_products", "mediump", "shared_programs", "split_sums", "strips"}
)
