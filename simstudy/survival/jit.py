"""How kernels are compiled.

The largest arrays are allocated by a kernel's caller: numpy asks for huge pages and numba does not, and at a
million rows its page faults can take longer than the work.
"""

from collections.abc import Callable
from typing import Any

from numba import njit

from simstudy._compat import cache_if_possible

# These let sums vectorise. The other fast-math flags assume that there is no NaN or infinity.
_FLAGS = {"reassoc", "contract", "arcp"}

# They also let processors round differently. So a later candidate wins only if it is this many times the
# best so far, and near-ties fall alike on every machine.
CLEARLY_MORE = 1 + 1e-9


def kernel(function: Callable[..., Any], flags: set[str] = _FLAGS) -> Any:
    """Compiles on first use and caches on disk. Division by zero gives infinity or NaN, as in numpy."""
    compiled = njit(function, nogil=True, error_model="numpy", fastmath=flags)
    cache_if_possible(compiled)
    return compiled


def kernel_in_order(function: Callable[..., Any]) -> Any:
    """Its sums keep the order in which they are written, in the vectorised part of a loop and in the rest."""
    return kernel(function, {"contract"})
