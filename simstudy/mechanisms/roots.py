"""A root by bisection, which spares every worker the import of scipy."""

from collections.abc import Callable


def rising_root(function: Callable[[float], float], low: float, high: float) -> float:
    """Where a rising function is 0, or else the nearer end."""
    while high - low > 1e-12 * max(1, abs(low)):
        middle = (low + high) / 2
        low, high = (middle, high) if function(middle) < 0 else (low, middle)
    return float(low + high) / 2
