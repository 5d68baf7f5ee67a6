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
    """`value`, `se`, `lower` and `upper` by metric, or for a list of horizons by horizon and metric.

    `risk` has a row for each of `y`, paired by position, and a column for each horizon or each of `times`.
    `metrics` defaults to all that the arguments allow: `integrated_brier` needs `times`, and `net_benefit`
    a `threshold`. `competing="censor"` takes the other causes as censorings. `expected`, from
    `metrics.expected_events`, selects the Poisson calibration intercept and slope.

    A metric that the data do not define is NaN; a warning and the table's `attrs["reasons"]` say why.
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
    """Two models' predictions for the same subjects, with the arguments of `score`.

    The columns are `first`, `second`, their difference `value`, and its paired `se`, `lower`, `upper` and
    `p_value`. These take both models as fixed, so they suit subjects that neither was fitted to.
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
