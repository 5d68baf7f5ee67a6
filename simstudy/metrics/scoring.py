"""Tables of metrics for one model, and of the differences between two."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.errors import InputError
from simstudy.metrics.catalog import METRICS, check_names, check_threshold
from simstudy.metrics.inputs import observe, pair
from simstudy.metrics.observed import Competing
from simstudy.metrics.result import warn_not_estimable
from simstudy.metrics.scores import Scores, Smoother
from simstudy.survival.normal import critical_value, wald_p_value
from simstudy.survival.outcome import require_same_index


def score(
    risk: Any,
    y: Any,
    horizon: Any,
    cause: int = 1,
    metrics: str | Iterable[str] | None = None,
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
        Their names. By default all that the arguments allow: `integrated_brier` needs `times`, and
        `net_benefit` a `threshold`.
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
    names = _names(metrics, times, threshold)
    require_same_index(risk=risk, censoring_groups=censoring_groups, expected=expected)
    outcomes = observe(y, horizon, cause, competing, censoring_groups)
    scored = pair(risk, outcomes, _only_rank(names), times, threshold, smoother, expected)
    estimates = [scores.estimate(name, level) for scores in scored for name in names]
    rows = [(e.value, e.se, e.lower, e.upper) for e in estimates]
    return _table(rows, ["value", "se", "lower", "upper"], names, scored, several=np.ndim(horizon) > 0)


def compare(
    first: Any,
    second: Any,
    y: Any,
    horizon: Any,
    cause: int = 1,
    metrics: str | Iterable[str] | None = None,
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
    names, z = _names(metrics, times, threshold), critical_value(level)
    require_same_index(first=first, second=second, censoring_groups=censoring_groups)
    outcomes = observe(y, horizon, cause, competing, censoring_groups)
    ones, others = (
        pair(risk, outcomes, _only_rank(names), times, threshold, smoother) for risk in (first, second)
    )
    rows = []
    for one, other in zip(ones, others, strict=True):
        for name in names:
            a, b = one.attempt(name), other.attempt(name)
            value = a.value - b.value
            se = (
                float(np.linalg.norm(a.influence() - b.influence()))
                if a.influence and b.influence
                else np.nan
            )
            p_value = 1.0 if value == se == 0 else wald_p_value(value, se)
            rows.append((a.value, b.value, value, se, value - z * se, value + z * se, p_value))
        one.reasons = other.reasons | one.reasons
    columns = ["first", "second", "value", "se", "lower", "upper", "p_value"]
    return _table(rows, columns, names, ones, several=np.ndim(horizon) > 0)


def _names(metrics: str | Iterable[str] | None, times: Any, threshold: float | None) -> tuple[str, ...]:
    if metrics is None:
        given = {"integrated_brier": times, "net_benefit": threshold}
        metrics = [name for name in METRICS if given.get(name, True) is not None]
    names = check_names(metrics)
    if not names:
        raise InputError("metrics is empty; name at least one, or leave it out for all")
    if "net_benefit" in names:
        check_threshold(threshold)
    if "integrated_brier" in names and times is None:
        raise InputError("integrated_brier needs risk curves: give times, and a column of risk for each")
    return names


def _only_rank(names: tuple[str, ...]) -> bool:
    return all(METRICS[name].needs == "ranking" for name in names)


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
