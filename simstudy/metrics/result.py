"""A metric's value, with an uncertainty that is computed only if asked for, or the reason why it has none."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(slots=True)
class MetricValue:
    """`influence` gives each subject's share of the error, scaled so that its norm is the standard error.

    Differences of influences give paired standard errors. `se` replaces the norm where the convention is
    another variance.
    """

    value: float
    influence: Callable[[], np.ndarray] | None = None
    se: Callable[[], float] | None = None

    def standard_error(self) -> float:
        if self.se is not None:
            return float(self.se())
        return np.nan if self.influence is None else float(np.linalg.norm(self.influence()))


def warn_not_estimable(reasons: Mapping[str, str], stacklevel: int = 1) -> None:
    """One warning for each distinct reason, naming the metrics that share it."""
    for reason in dict.fromkeys(reasons.values()):
        names = ", ".join(name for name in reasons if reasons[name] == reason)
        warnings.warn(f"not estimable: {names}: {reason}", RuntimeWarning, stacklevel + 1)
