"""The Python array API standard for traced arrays, as far as its sizes are static."""

from math import e, inf, nan, pi  # noqa: F401
from typing import NoReturn

from numpy import bool_ as bool  # noqa: F401
from numpy import float16, float32, float64, int8, int16, int32, int64, uint8, uint16  # noqa: F401

from ..dtypes import result_type  # noqa: F401
from .creation import *  # noqa: F403
from .elementary import *  # noqa: F403
from .elementwise import *  # noqa: F403
from .indexing import *  # noqa: F403
from .indexing import get_item as _get_item  # noqa: F401
from .indexing import set_item as _set_item  # noqa: F401
from .manipulation import *  # noqa: F403
from .products import *  # noqa: F403
from .reductions import *  # noqa: F403
from .sorting import *  # noqa: F403
from .types import *  # noqa: F403
from .types import Info as __array_namespace_info__  # noqa: F401

__array_api_version__ = "2024.12"
newaxis = None

_NUMPY_NAMES = {"array": "asarray", "concatenate": "concat", "cumsum": "cumulative_sum", "transpose": "permute_dims"}


def __getattr__(name: str) -> NoReturn:
    if name == "nonzero" or name.startswith("unique"):
        advice = "its size would depend on data. Keep a fixed number of rows, by xp.argsort or xp.where, and a count"
    elif name in _NUMPY_NAMES:
        advice = f"the standard's name is xp.{_NUMPY_NAMES[name]}"
    else:
        advice = "write it with the functions of the array API standard, without its extensions"
    raise AttributeError(f"a pipeline has no xp.{name}: {advice}")
