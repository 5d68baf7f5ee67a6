"""Our metrics as scikit-learn scorers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.metrics.catalog import METRICS, check_names, check_threshold
from simstudy.metrics.formulas import curve_times
from simstudy.metrics.inputs import observe, pair
from simstudy.metrics.observed import Competing
from simstudy.metrics.result import warn_not_estimable
from simstudy.metrics.scores import Smoother
from simstudy.models.unwrap import as_risk_model
from simstudy.survival.horizon import check_horizon
from simstudy.survival.outcome import outcome


def scorer(
    metric: str,
    horizon: float,
    cause: int | None = None,
    *,
    competing: Competing = "account",
    threshold: float | None = None,
    smoother: Smoother = "spline",
) -> "Scorer":
    """A metric as the `scoring` of `GridSearchCV` or `cross_val_score`, for which higher is always better.

    Losses such as `brier` and `ici` are negated. The calibration intercept and slope and the log of O/E
    become minus their distance from perfect.

    Parameters
    ----------
    metric
        Its name.
    horizon
        The time by which risks are predicted, in the unit of the times.
    cause
        The event code of interest; by default the model's own, else 1.
    competing
        "account" gives the real-world risk. "censor" takes the other causes as censorings, and gives the net
        risk.
    threshold
        The risk above which one would act, for net benefit.
    smoother
        "spline" or "loess": the calibration curve, on which ICI and its relatives rest.

    Returns
    -------
    callable
    """
    if not isinstance(metric, str) or np.ndim(horizon):
        raise InputError(f"a scorer has one metric and one horizon; found {metric!r} and {horizon!r}")
    check_names(metric)
    if metric == "net_benefit":
        check_threshold(threshold)
    made = Scorer(metric, check_horizon(horizon), cause, competing, threshold, smoother)
    # A search turns a scorer's errors into NaN, so mistakes in the options must come out now.
    one_row = outcome([1], [1])
    pair([0.5], observe(one_row, horizon, 1 if cause is None else cause, competing, None), smoother=smoother)
    return made


@dataclass(frozen=True)
class Scorer:
    metric: str
    horizon: float
    cause: int | None
    competing: Competing
    threshold: float | None
    smoother: Smoother

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        model, metric = as_risk_model(estimator), METRICS[self.metric]
        times = curve_times(self.horizon) if metric.needs == "curves" else np.array([self.horizon])
        if hasattr(model, "predict_risk"):
            predictions = model.predict_risk(X, times)
        elif metric.needs == "ranking":
            predictions = model.predict_ranking(X)
        else:
            ranking = ", ".join(name for name, known in METRICS.items() if known.needs == "ranking")
            raise InputError(f"{self.metric} needs risks, but this model only ranks; allowed: {ranking}")
        cause = self.cause or getattr(model, "cause", None) or 1
        outcomes = observe(y, self.horizon, cause, self.competing, None)
        (scores,) = pair(
            predictions, outcomes, metric.needs == "ranking", times, self.threshold, self.smoother
        )
        value = float(scores.attempt(self.metric).value)
        warn_not_estimable(scores.reasons)
        if metric.log_scale:
            return -abs(np.log(value)) if value else -np.inf
        higher_is_better = metric.best == metric.limits[1]
        return value if higher_is_better else -abs(value - metric.best)
