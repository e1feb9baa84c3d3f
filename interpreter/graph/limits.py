"""How large a model may be. The defaults are far above real models; they stop damaged ones early."""

from dataclasses import dataclass

from ...core.errors import ModelError


@dataclass(frozen=True, kw_only=True)
class ModelLimits:
    """How large a model may be, for `Interpreter(limits=...)`. A model beyond any of these is refused."""

    max_file_bytes: int = 4 << 30
    #: In all subgraphs together.
    max_ops: int = 200_000
    max_tensors: int = 1_000_000
    max_rank: int = 8
    #: The sizes of a subgraph's tensors added up, whether or not they are alive at the same time.
    max_memory_bytes: int = 16 << 30
    #: How deeply subgraphs may call one another.
    max_nesting: int = 16
    #: Of one run of one WHILE op.
    max_iterations: int = 1_000_000

    def check(self, name: str, needed: int) -> None:
        """Raises if `needed` is more than the limit of this name."""
        if needed > (limit := getattr(self, name)):
            raise ModelError(f"the model needs {needed:,}, but ModelLimits.{name} is {limit:,}")
