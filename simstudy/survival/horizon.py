"""Models that hold at one time only."""

from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.survival.outcome import check_times


def check_horizon(horizon: Any) -> float:
    if np.ndim(horizon) or isinstance(horizon, bool) or horizon is None:
        raise InputError(f"horizon must be one time; found {horizon!r}")
    return float(check_times(horizon, "horizon")[0])


def only_at(horizon: float, times: Any) -> np.ndarray:
    """`times` as a vector, all of which must be the horizon."""
    times = check_times(times)
    if other_times := times[np.abs(times - horizon) > 1e-12 * horizon].tolist():
        raise InputError(
            f"this model holds only at its horizon, {horizon:g}; fit another for time {other_times[0]:g}"
        )
    return times
