"""Round steps and times, for axes and tables."""

from math import floor, log10

import numpy as np


def round_step(span: float, most: int) -> float:
    """The least of 1, 2 or 5 times a power of ten that covers `span` in `most` steps."""
    power = 10.0 ** floor(log10(span / most))
    return next(size * power for size in (1, 2, 5, 10) if size * power * most >= span * (1 - 1e-9))


def round_times(horizon: float) -> np.ndarray:
    """A few times from 0, which end at the horizon."""
    for parts in (5, 4, 6, 7, 3):
        step = horizon / parts
        if step.is_integer() and (step == float(f"{step:.1g}") or step <= 60 and step % 6 == 0):  # months
            return np.linspace(0, horizon, parts + 1)
    step = round_step(horizon, 7)
    return np.append(np.arange(0, horizon - step / 2, step).round(12), horizon)
