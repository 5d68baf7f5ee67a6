"""One model's predictions against censored outcomes. Arrays in, numbers out; `scoring` is the user's face."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from math import exp
from typing import Literal, NamedTuple

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.metrics.catalog import MetricChoice, MetricValue, find_metric
from simstudy.metrics.formulas import cloglog
from simstudy.metrics.loess import loess
from simstudy.metrics.observed import Observed
from simstudy.metrics.ranks import Ranks
from simstudy.metrics.secondary import spline_risk
from simstudy.survival import support
from simstudy.survival.averages import Distribution
from simstudy.survival.entry_dependence import entry_index
from simstudy.survival.normal import critical_value, wald_p_value

Smoother = Literal["spline", "loess"]

_MOST_DEPENDENCE = 0.075  # at which a true calibration slope of 1 would come out near 0.9


class Difference(NamedTuple):
    first: float
    second: float
    value: float
    se: float
    lower: float
    upper: float
    p_value: float


@dataclass(eq=False)
class Scores:
    """One model's metrics on demand, which share their work. It trusts its arrays, as `score` does not.

    Parameters
    ----------
    observed
        The subjects' outcomes, whose rows the arrays follow.
    risk
        The risk by the horizon or, for the metrics that only rank, any finite score.
    curves
        Risks with a column for each of `times`.
    times
        They ascend, and end at the horizon.
    threshold
        The risk above which one would act, for net benefit.
    smoother
        "spline" or "loess": the calibration curve, on which ICI and its relatives rest.
    expected
        Each subject's predicted cumulative hazard. It selects the Poisson calibration.

    Attributes
    ----------
    reasons
        Why each NaN is one.
    """

    observed: Observed
    risk: np.ndarray
    curves: np.ndarray | None = None
    times: np.ndarray | None = None
    threshold: float | None = None
    smoother: Smoother = "spline"
    expected: np.ndarray | None = None
    by_cause: Callable[[], np.ndarray] | None = field(default=None, init=False, repr=False)
    reasons: dict[str, str] = field(default_factory=dict, init=False)

    def result(self, metric: MetricChoice) -> MetricValue:
        """One metric. Raises `NotEstimable` or `NotConverged`."""
        metric = find_metric(metric)
        metric.check(self.observed.outcome)
        self.observed.require_follow_up()
        self.require_independent_entry()
        found, outcome = metric.result(self), self.observed.outcome
        if outcome.cluster is not None and (by_subject := found.influence):
            found.influence = lambda: outcome.by_cluster(by_subject())
        return found

    def require_independent_entry(self) -> None:
        """Raises `NotEstimable` if the weights would confuse the predictions with the times of entry."""
        if self.observed.outcome.entry is not None and self._entry_dependence > _MOST_DEPENDENCE:
            raise NotEstimable(
                "entry depends on the predictions"
                + (
                    "; give censoring_groups in which it does not"
                    if self.observed.groups is None
                    else ", even within its groups"
                )
            )

    @cached_property
    def _entry_dependence(self) -> float:
        """A log hazard ratio for each SD of their rank; 0 if it could be chance."""
        rank = self.ranks.below(np.ones(len(self.risk)))
        index = entry_index(self.observed.outcome, rank[:, None], self.observed.groups)
        if index is None or self.observed.groups is None:
            return 0.0 if index is None else float(index.std())
        groups = self.observed.groups
        return float(
            (index - (np.bincount(groups, index) / np.maximum(np.bincount(groups), 1))[groups]).std()
        )

    def attempt(self, metric: MetricChoice) -> MetricValue:
        """As `result`, but NaN in place of those exceptions."""
        try:
            return self.result(metric)
        except (NotEstimable, NotConverged) as error:
            self.reasons[find_metric(metric).name] = str(error)
            return MetricValue(np.nan)

    def values(self, names: Iterable[MetricChoice]) -> np.ndarray:
        """Point estimates alone, which is quicker."""
        return np.array([self.attempt(metric).value for metric in names], np.float64)

    def estimate(self, metric: MetricChoice, level: float = 0.95) -> Estimate:
        """With the standard error and interval, where the metric has them."""
        metric = find_metric(metric)
        result = self.attempt(metric)
        value, se = float(result.value), result.standard_error()
        margin = critical_value(level) * se
        if metric.log_scale and value > 0:
            return Estimate(value, se, value * exp(-margin / value), value * exp(margin / value))
        low, high = metric.limits
        return Estimate(value, se, max(value - margin, low), min(value + margin, high))

    def minus(self, other: "Scores", metric: MetricChoice, level: float = 0.95) -> Difference:
        """This model's metric less another's on the same subjects, paired where the metric has influences."""
        first, second = self.attempt(metric), other.attempt(metric)
        value, se = first.value - second.value, np.nan
        if first.influence and second.influence:
            se = float(np.linalg.norm(first.influence() - second.influence()))
        margin = critical_value(level) * se
        p_value = 1.0 if value == se == 0 else wald_p_value(value, se)
        return Difference(first.value, second.value, value, se, value - margin, value + margin, p_value)

    def distance_to(self, curve: np.ndarray, metric: MetricChoice) -> float:
        """A metric that `is_distance`, with another `curve` in place of the predictions."""
        other = copy(self)
        other.distances = Distribution(np.abs(self.smoothed - curve), self.observed.shares)
        return other.result(metric).value

    @cached_property
    def risks_by_cause(self) -> np.ndarray:
        """In a study's `prediction`: the method's risks, with a column for each cause."""
        if self.by_cause is None:
            raise NotEstimable("only a study's prediction estimand has the risks of every cause")
        return self.by_cause()

    @cached_property
    def ranks(self) -> Ranks:
        """The order of the predictions."""
        return Ranks(self.risk)

    @cached_property
    def index(self) -> np.ndarray:
        """The complementary log-log of each risk."""
        return cloglog(self.risk)

    @cached_property
    def smoothed(self) -> np.ndarray:
        """The calibration curve at each subject's prediction."""
        if self.smoother == "loess":
            support.LOESS.check(self.observed.outcome.fields)
            return loess(self.risk, self.observed.pseudo_values)
        return spline_risk(self.observed, self.index)

    @cached_property
    def distances(self) -> Distribution:
        """From the predictions to the calibration curve."""
        return Distribution(np.abs(self.smoothed - self.risk), self.observed.shares)
