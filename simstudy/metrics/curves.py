"""The data behind calibration plots, ROC curves and decision curves. Arguments are as for `score`."""

from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.errors import InputError, NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.metrics.catalog import check_threshold, warn_not_estimable
from simstudy.metrics.discrimination import class_totals
from simstudy.metrics.formulas import benefit
from simstudy.metrics.inputs import observe, pair
from simstudy.metrics.observed import Competing
from simstudy.metrics.overall import benefit_above
from simstudy.metrics.scores import Scores, Smoother
from simstudy.survival.averages import Distribution, weighted_mean
from simstudy.survival.checks import check_times, group_codes, require_same_index
from simstudy.survival.risk_sets import group_members


def calibration_groups(
    risk: Any,
    y: Any,
    horizon: float,
    cause: int = 1,
    *,
    groups: Any = None,
    competing: Competing = "account",
    censoring_groups: Any = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The observed risk against the predicted one, in groups.

    Parameters
    ----------
    risk
        Each row's predicted risk by the horizon.
    y
        The times and events, from `outcome`.
    horizon
        The time by which risks are predicted, in the unit of the times.
    cause
        The event code of interest.
    groups
        A label for each row, or a number of equal groups by predicted risk: by default the most, up to 10,
        that average 100 subjects and 10 cases. Tied predictions stay together, so there may be fewer.
    competing
        "account" gives the real-world risk. "censor" takes the other causes as censorings, and gives the net
        risk.
    censoring_groups
        A label for each row. Censoring is then estimated within each group.
    level
        The confidence level.

    Returns
    -------
    pandas.DataFrame
        By group: `n`, `cases`, the mean (`predicted`) and `median` risk, and `observed` with its interval.
    """
    require_same_index(risk=risk, groups=groups, censoring_groups=censoring_groups)
    scores = _scores(risk, y, horizon, cause, competing, censoring_groups, by_groups=True)
    risk, observed = scores.risk, scores.observed
    if groups is None:
        groups = max(1, min(10, len(risk) // 100, observed.cases.sum() // 10))
    if np.ndim(groups):
        codes, labels = group_codes(groups, len(risk), "groups")
    elif isinstance(groups, int | np.integer) and groups >= 1:
        share_below = scores.ranks.below(observed.outcome.relative_weights) / len(risk)
        used, codes = np.unique(
            np.minimum(share_below * groups, groups - 1).astype(np.int64), return_inverse=True
        )
        labels = list(range(1, len(used) + 1))
    else:
        raise InputError(f"groups must be a whole number from 1, or a label for each row; found {groups!r}")

    rows, reasons = [], {}
    for label, member in zip(labels, group_members(codes), strict=True):
        group, shares = observed.take(member), None
        try:
            found, shares = group.risk_estimate(level), group.shares
        except NotEstimable as error:
            found, reasons[f"group {label}"] = Estimate(), str(error)
        counts = len(member), observed.cases[member].sum()
        predicted = weighted_mean(risk[member], shares), Distribution(risk[member], shares).quantile(0.5)
        rows.append((*counts, *predicted, found.value, found.se, found.lower, found.upper))
    warn_not_estimable(reasons, stacklevel=2)
    columns = ["n", "cases", "predicted", "median", "observed", "se", "lower", "upper"]
    return pd.DataFrame(rows, pd.Index(labels, name="group"), columns)


def calibration_curve(
    risk: Any,
    y: Any,
    horizon: float,
    cause: int = 1,
    *,
    smoother: Smoother = "spline",
    competing: Competing = "account",
    censoring_groups: Any = None,
) -> pd.DataFrame:
    """The smoothed observed risk against the predicted one. It may raise `NotEstimable`.

    Parameters
    ----------
    risk
        Each row's predicted risk by the horizon.
    y
        The times and events, from `outcome`.
    horizon
        The time by which risks are predicted, in the unit of the times.
    cause
        The event code of interest.
    smoother
        "spline" or "loess": the calibration curve, on which ICI and its relatives rest.
    competing
        "account" gives the real-world risk. "censor" takes the other causes as censorings, and gives the net
        risk.
    censoring_groups
        A label for each row. Censoring is then estimated within each group.

    Returns
    -------
    pandas.DataFrame
        `observed` at each distinct `predicted`, ascending.
    """
    scores = _scores(risk, y, horizon, cause, competing, censoring_groups, smoother=smoother)
    smoothed = np.empty(len(scores.ranks.distinct))
    smoothed[scores.ranks.rank] = scores.smoothed
    return pd.DataFrame({"predicted": scores.ranks.distinct, "observed": smoothed})


def roc_curve(
    risk: Any,
    y: Any,
    horizon: float,
    cause: int = 1,
    *,
    competing: Competing = "account",
    censoring_groups: Any = None,
) -> pd.DataFrame:
    """The time-dependent ROC curve, whose area is `auc`. It may raise `NotEstimable`.

    Parameters
    ----------
    risk
        Each row's score, higher for higher risk.
    y
        The times and events, from `outcome`.
    horizon
        The time by which risks are predicted, in the unit of the times.
    cause
        The event code of interest.
    competing
        "account" gives the real-world risk. "censor" takes the other causes as censorings, and gives the net
        risk.
    censoring_groups
        A label for each row. Censoring is then estimated within each group.

    Returns
    -------
    pandas.DataFrame
        The `false_positive_rate` and `true_positive_rate` above each `threshold`, from (0, 0) to (1, 1).
    """
    scores = _scores(risk, y, horizon, cause, competing, censoring_groups, ranking=True)
    class_totals(scores.observed)

    def rate(weights: np.ndarray) -> np.ndarray:
        above = np.bincount(scores.ranks.rank, weights)[::-1].cumsum()
        return np.append(0, above / above[-1])

    return pd.DataFrame(
        {
            "threshold": np.append(scores.ranks.distinct[::-1], -np.inf),
            "false_positive_rate": rate(scores.observed.control_weights),
            "true_positive_rate": rate(scores.observed.case_weights),
        }
    )


def decision_curve(
    risk: Any,
    y: Any,
    horizon: float,
    cause: int = 1,
    *,
    thresholds: Any = None,
    competing: Competing = "account",
    censoring_groups: Any = None,
) -> pd.DataFrame:
    """The net benefit of acting on predictions. That of treating no one is 0.

    Parameters
    ----------
    risk
        Each row's predicted risk by the horizon.
    y
        The times and events, from `outcome`.
    horizon
        The time by which risks are predicted, in the unit of the times.
    cause
        The event code of interest.
    thresholds
        The risks above which one would act; by default from 0.01 to 0.99.
    competing
        "account" gives the real-world risk. "censor" takes the other causes as censorings, and gives the net
        risk.
    censoring_groups
        A label for each row. Censoring is then estimated within each group.

    Returns
    -------
    pandas.DataFrame
        By `threshold`, the model's `net_benefit` and that of `treat_all`. It is NaN where too few above a
        threshold are followed to the horizon.
    """
    scores = _scores(risk, y, horizon, cause, competing, censoring_groups)
    thresholds = np.arange(1, 100) / 100 if thresholds is None else check_times(thresholds, "thresholds")
    rows, undefined = [], []
    for threshold in map(check_threshold, thresholds.tolist()):
        try:
            value = benefit_above(scores.observed, scores.risk, threshold)
        except NotEstimable:
            value = np.nan
            undefined.append(threshold)
        rows.append((threshold, value, benefit(scores.observed.risk, threshold)))
    if undefined:
        where = f"net benefit at {len(undefined)} thresholds, the lowest {min(undefined):g}"
        warn_not_estimable({where: "follow-up above the threshold ends before the horizon"}, stacklevel=2)
    return pd.DataFrame(rows, columns=["threshold", "net_benefit", "treat_all"])


def _scores(
    risk: Any,
    y: Any,
    horizon: float,
    cause: int,
    competing: Competing,
    censoring_groups: Any,
    by_groups: bool = False,
    **options: Any,
) -> Scores:
    if np.ndim(horizon):
        raise InputError(f"a curve is for one horizon; found {horizon!r}")
    require_same_index(risk=risk, censoring_groups=censoring_groups)
    outcomes = observe(y, horizon, cause, competing, censoring_groups)
    outcomes[0].require_follow_up()
    scores = pair(risk, outcomes, **options)[0]
    if not by_groups:
        scores.require_independent_entry()
    return scores
