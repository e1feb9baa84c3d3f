"""The internal op of `glinfer.kernel`. It runs only on the GPU."""

from typing import NamedTuple

from ....core.arrays import Array
from ....core.errors import OpError
from ..nodes import Op
from .registry import define


class KernelArgument(NamedTuple):
    """An input of the op. That of an accessor is [batch, height, width, channels], and any other is flat."""

    name: str
    #: What the accessor gives, or the type of the variable.
    type: str
    is_accessor: bool


class KernelSource(NamedTuple):
    #: GLSL that declares the arguments and then defines `user_compute`. Its global names begin with `user_`.
    text: str
    arguments: tuple[KernelArgument, ...]
    #: Whether `user_compute` takes a slice after the row and the column.
    takes_slice: bool


@define("UserKernel", "plain* -> plain", lambda op, *_: op.options["shape"], internal=True, folds=False)
def user_kernel(op: Op, *inputs: Array) -> Array:
    raise OpError("a kernel is GLSL, so it cannot run on the CPU")
