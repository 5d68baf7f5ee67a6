"""The metrics by name. Reading this table imports none of them."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf
from typing import Any, Literal

import numpy as np

from simstudy.core.errors import InputError, unknown
from simstudy.lazy import locate

Needs = Literal["ranking", "risk", "curves"]


@dataclass(frozen=True)
class Metric:
    """`place` is the function that computes it. `best` is the value of a perfect model."""

    label: str
    place: str
    best: float
    needs: Needs = "risk"
    limits: tuple[float, float] = (-inf, inf)
    log_scale: bool = False
    is_distance: bool = False  # from the predictions to the calibration curve
    arguments: tuple[Any, ...] = ()  # passed before the scores

    @cached_property
    def function(self) -> Callable[[Any], Any]:
        return partial(locate(f"metrics.{self.place}"), *self.arguments)


_SHARE = (0.0, 1.0)

# On censored data. Each function takes `Scores` and gives a `MetricValue`.
METRICS = {
    "harrell_c": Metric("Harrell's C", "discrimination:harrell_c", 1, "ranking", _SHARE),
    "uno_c": Metric("Uno's C", "discrimination:uno_c", 1, "ranking", _SHARE),
    "auc": Metric("AUC", "discrimination:auc", 1, "ranking", _SHARE),
    "brier": Metric("Brier score", "overall:brier", 0, limits=_SHARE),
    "integrated_brier": Metric("Integrated Brier score", "overall:integrated_brier", 0, "curves", _SHARE),
    "ipa": Metric("Index of prediction accuracy", "overall:ipa", 1, limits=(-inf, 1)),
    "r2_d": Metric("R²D", "overall:r2_d", 1, "ranking", _SHARE),
    "oe_ratio": Metric("O/E ratio", "calibration:oe_ratio", 1, log_scale=True),
    "calibration_intercept": Metric("Calibration intercept", "calibration:intercept", 0),
    "calibration_slope": Metric("Calibration slope", "calibration:slope", 1),
    "ici": Metric("ICI", "calibration:ici", 0, limits=_SHARE, is_distance=True),
    "e50": Metric("E50", "calibration:e50", 0, limits=_SHARE, is_distance=True),
    "e90": Metric("E90", "calibration:e90", 0, limits=_SHARE, is_distance=True),
    "emax": Metric("Emax", "calibration:emax", 0, limits=_SHARE, is_distance=True),
    "root_squared_bias": Metric(
        "Root squared bias", "calibration:root_squared_bias", 0, limits=_SHARE, is_distance=True
    ),
    "net_benefit": Metric("Net benefit", "overall:net_benefit", 1, limits=(-inf, 1)),
}

# Against each subject's true risk. Each function takes `TrueScores` and gives a number.
TRUE_METRICS = {
    "bias": Metric("Bias", "truth:bias", 0),
    "mae": Metric("Mean absolute error", "truth:mae", 0),
    "rmse": Metric("Root mean squared error", "truth:rmse", 0),
    "expected_auc": Metric("Expected AUC", "truth:auc", 1, "ranking"),
    "expected_brier": Metric("Expected Brier score", "truth:brier", 0),
    "expected_ipa": Metric("Expected index of prediction accuracy", "truth:ipa", 1),
    "expected_oe_ratio": Metric("Expected O/E ratio", "truth:oe_ratio", 1, log_scale=True),
    "expected_calibration_intercept": Metric("Expected calibration intercept", "truth:intercept", 0),
    "expected_calibration_slope": Metric("Expected calibration slope", "truth:slope", 1),
    "expected_net_benefit": Metric("Expected net benefit", "truth:net_benefit", 1),
    "true_ici": Metric("True ICI", "truth:ici", 0),
    "excess_brier": Metric("Brier score above the oracle's", "truth:excess_brier", 0),
    "auc_shortfall": Metric("AUC below the oracle's", "truth:auc_shortfall", 0, "ranking"),
}
DECILES = {
    f"bias_decile_{k}": Metric(f"Bias in decile {k} of true risk", "truth:decile_bias", 0, arguments=(k,))
    for k in range(1, 11)
}
TRUE_METRICS |= DECILES


def check_names(names: str | Iterable[str], known: Collection[str] = METRICS) -> tuple[str, ...]:
    """One name or several, without repeats."""
    names = tuple(dict.fromkeys([names] if isinstance(names, str) else names))
    for name in names:
        if name not in known:
            raise InputError(unknown("metric", name, known))
    return names


def check_threshold(threshold: float | None) -> float:
    if not isinstance(threshold, int | float | np.number) or not 0 <= threshold < 1:
        raise InputError(
            f"net benefit needs a threshold, the risk above which one would act; found {threshold!r}; "
            "allowed: a number from 0 to below 1"
        )
    return float(threshold)
