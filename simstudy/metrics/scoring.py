"""Tables of metrics for one model, and of the differences between two."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.errors import InputError
from simstudy.metrics.catalog import (
    Metric,
    MetricChoices,
    check_threshold,
    find_metrics,
    supporting,
    warn_not_estimable,
)
from simstudy.metrics.inputs import observe, pair
from simstudy.metrics.observed import Competing
from simstudy.metrics.scores import Difference, Scores, Smoother
from simstudy.survival.checks import require_same_index
from simstudy.survival.outcome import Outcome


def score(
    risk: Any,
    y: Any,
    horizon: Any,
    cause: int = 1,
    metrics: MetricChoices | None = None,
    *,
    competing: Competing = "account",
    censoring_groups: Any = None,
    times: Any = None,
    threshold: float | None = None,
    smoother: Smoother = "spline",
    expected: Any = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """How good predicted risks are, against censored outcomes.

    Parameters
    ----------
    risk
        A row for each of `y`, paired by position, and a column for each horizon or each of `times`.
    y
        The times and events, from `outcome`.
    horizon
        One time, or a list.
    cause
        The event code of interest.
    metrics
        Their names, or `Metric`s of your own. By default all that the arguments allow: `integrated_brier`
        needs `times` and `net_benefit` a `threshold`, and some refuse delayed entry or weights.
    competing
        "account" gives the real-world risk. "censor" takes the other causes as censorings, and gives the net
        risk.
    censoring_groups
        A label for each row. Censoring is then estimated within each group.
    times
        The increasing times of the columns of risk curves. They include every horizon.
    threshold
        The risk above which one would act, for net benefit.
    smoother
        "spline" or "loess": the calibration curve, on which ICI and its relatives rest.
    expected
        From `metrics.expected_events`. It selects the Poisson calibration intercept and slope.
    level
        The confidence level.

    Returns
    -------
    pandas.DataFrame
        `value`, `se`, `lower` and `upper` by metric, or for a list of horizons by horizon and metric. A
        metric that the data do not define is NaN; a warning and `attrs["reasons"]` say why.

    Examples
    --------
    >>> y = ss.outcome([1, 2, 6, 7], [1, 2, 0, 0])
    >>> ss.score([0.5, 0.5, 0.5, 0.5], y, horizon=5, metrics=["auc", "brier"]).value.tolist()
    [0.5, 0.25]
    """
    require_same_index(risk=risk, censoring_groups=censoring_groups, expected=expected)
    outcomes = observe(y, horizon, cause, competing, censoring_groups)
    chosen = _chosen(metrics, times, threshold, outcomes[0].outcome)
    scored = pair(risk, outcomes, _only_rank(chosen), times, threshold, smoother, expected)
    estimates = [scores.estimate(metric, level) for scores in scored for metric in chosen.values()]
    rows = [(e.value, e.se, e.lower, e.upper) for e in estimates]
    return _table(
        rows, ["value", "se", "lower", "upper"], tuple(chosen), scored, several=np.ndim(horizon) > 0
    )


def compare(
    first: Any,
    second: Any,
    y: Any,
    horizon: Any,
    cause: int = 1,
    metrics: MetricChoices | None = None,
    *,
    competing: Competing = "account",
    censoring_groups: Any = None,
    times: Any = None,
    threshold: float | None = None,
    smoother: Smoother = "spline",
    level: float = 0.95,
) -> pd.DataFrame:
    """The paired difference in metrics between two models' predictions for the same subjects.

    It takes both models as fixed, so it suits subjects that neither was fitted to.

    Parameters
    ----------
    first
        One model's risks, as for `score`.
    second
        The other's.
    y
        The times and events, from `outcome`.
    horizon
        The time by which risks are predicted, in the unit of the times.
    cause
        The event code of interest.
    metrics
        Their names; by default all that the arguments allow.
    competing
        "account" gives the real-world risk. "censor" takes the other causes as censorings, and gives the net
        risk.
    censoring_groups
        A label for each row. Censoring is then estimated within each group.
    times
        The increasing times of the columns of risk curves. They include every horizon.
    threshold
        The risk above which one would act, for net benefit.
    smoother
        "spline" or "loess": the calibration curve, on which ICI and its relatives rest.
    level
        The confidence level.

    Returns
    -------
    pandas.DataFrame
        By metric: `first`, `second`, their difference `value`, and its `se`, `lower`, `upper` and `p_value`.
    """
    require_same_index(first=first, second=second, censoring_groups=censoring_groups)
    outcomes = observe(y, horizon, cause, competing, censoring_groups)
    chosen = _chosen(metrics, times, threshold, outcomes[0].outcome)
    ones, others = (
        pair(risk, outcomes, _only_rank(chosen), times, threshold, smoother) for risk in (first, second)
    )
    rows = []
    for one, other in zip(ones, others, strict=True):
        rows += [one.minus(other, metric, level) for metric in chosen.values()]
        one.reasons = other.reasons | one.reasons
    return _table(rows, list(Difference._fields), tuple(chosen), ones, several=np.ndim(horizon) > 0)


def _chosen(
    metrics: MetricChoices | None, times: Any, threshold: float | None, outcome: Outcome
) -> dict[str, Metric]:
    if metrics is None:
        given = {"integrated_brier": times, "net_benefit": threshold}
        metrics = [name for name in supporting(outcome) if given.get(name, True) is not None]
    chosen = find_metrics(metrics)
    if not chosen:
        raise InputError("metrics is empty; name at least one, or leave it out for all")
    if "net_benefit" in chosen:
        check_threshold(threshold)
    for name, metric in chosen.items():
        if metric.needs == "curves" and times is None:
            raise InputError(f"{name} needs risk curves: give times, and a column of risk for each")
    return chosen


def _only_rank(chosen: dict[str, Metric]) -> bool:
    return all(metric.needs == "ranking" for metric in chosen.values())


@lru_cache(maxsize=64)
def _index(names: tuple[str, ...], title: str | None = None) -> pd.Index:
    """Making one costs more than scoring a small sample."""
    return pd.Index(list(names), name=title)


def _table(
    rows: list[Any], columns: list[str], names: tuple[str, ...], scored: list[Scores], several: bool
) -> pd.DataFrame:
    if several:
        horizons = [scores.observed.horizon for scores in scored]
        index = pd.MultiIndex.from_product([horizons, names], names=["horizon", "metric"])
    else:
        index = _index(names, "metric").view()
    table = pd.DataFrame(np.array(rows), index, _index(tuple(columns)).view(), copy=False)
    table.attrs["reasons"] = {
        f"{name} at {scores.observed.horizon:g}" if several else name: reason
        for scores in scored
        for name, reason in scores.reasons.items()
    }
    warn_not_estimable(table.attrs["reasons"], stacklevel=3)
    return table
