"""Our metrics as scikit-learn scorers."""

from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np

from simstudy.adapters.fitted import as_risk_model
from simstudy.core.errors import InputError
from simstudy.evaluation.predictions import Predictions
from simstudy.metrics.catalog import (
    METRICS,
    Metric,
    MetricChoice,
    check_threshold,
    find_metric,
    warn_not_estimable,
)
from simstudy.metrics.inputs import observe, pair
from simstudy.metrics.observed import Competing
from simstudy.metrics.scores import Smoother
from simstudy.models.outcome import outcome
from simstudy.survival.checks import check_horizon
from simstudy.survival.outcome import Outcome
from simstudy.survival.strata import InStrata, StratifiedModel


def scorer(
    metric: MetricChoice,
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
        Its name, or a `Metric` of your own.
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
    if isinstance(metric, list | tuple) or np.ndim(horizon):
        raise InputError(f"a scorer has one metric and one horizon; found {metric!r} and {horizon!r}")
    found = find_metric(metric)
    if isnan(found.best):
        raise InputError(f"a scorer must know which values of {found.name} are better; set its `best`")
    if found.name == "net_benefit":
        check_threshold(threshold)
    made = Scorer(found, check_horizon(horizon), cause, competing, threshold, smoother)
    # A search turns a scorer's errors into NaN, so mistakes in the options must come out now.
    one_row = outcome([1], [1])
    pair([0.5], observe(one_row, horizon, 1 if cause is None else cause, competing, None), smoother=smoother)
    return made


@dataclass(frozen=True)
class Scorer:
    metric: Metric
    horizon: float
    cause: int | None
    competing: Competing
    threshold: float | None
    smoother: Smoother

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        model, metric = as_risk_model(estimator), self.metric
        if not model.capabilities.gives(metric.needs):
            lack = "holds only at its horizon" if model.capabilities.risks else "only ranks"
            allowed = ", ".join(
                name for name, known in METRICS.items() if model.capabilities.gives(known.needs)
            )
            needs = "risk curves" if metric.needs == "curves" else "risks"
            raise InputError(f"{metric.name} needs {needs}, but this model {lack}; allowed: {allowed}")
        if (subjects := Outcome.of(y)).strata is not None:  # they choose the model's baselines
            model, X, y = (
                StratifiedModel(model),
                InStrata(X, subjects.strata),
                subjects.without("strata").to_array(),
            )
        (observed,) = observe(
            y, self.horizon, self.cause or model.capabilities.cause or 1, self.competing, None
        )
        predictions = Predictions.of(model, X, len(observed), self.horizon, curves=metric.needs == "curves")
        scores = predictions.against(observed, self.threshold, self.smoother)
        value = float(scores.attempt(metric).value)
        warn_not_estimable(scores.reasons)
        if metric.log_scale:
            return -abs(np.log(value / metric.best)) if value else -np.inf
        lowest, highest = metric.limits
        if metric.best in (lowest, highest):
            return value if metric.best == highest else -value
        return -abs(value - metric.best)
