"""Two arms' risks or times lost, and their comparison."""

from math import exp, log, sqrt
from typing import NamedTuple, Protocol

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.survival.normal import critical_value, wald_p_value
from simstudy.survival.outcome import Outcome
from simstudy.survival.questions import Comparison, Quantity


class Arms(NamedTuple):
    """The `values` of arm 0 and arm 1, with their variances and covariance.

    An estimator with one influence for both arms keeps it `by_cluster`, of shape (arms, clusters).
    """

    values: tuple[float, float]
    variances: tuple[float, float]
    covariance: float = 0.0
    by_cluster: np.ndarray | None = None

    @staticmethod
    def of(values: np.ndarray, influence: np.ndarray, outcome: Outcome) -> "Arms":
        """From influences of shape (arms, subjects)."""
        by_cluster = outcome.by_cluster(influence)
        (control, covariance), (_, treated) = (by_cluster @ by_cluster.T).tolist()
        return Arms((float(values[0]), float(values[1])), (control, treated), covariance, by_cluster)

    def arm(self, arm: int, level: float) -> Estimate:
        """With a Wald interval, as an augmented estimate need not lie between 0 and 1."""
        value, se = self.values[arm], sqrt(self.variances[arm])
        return Estimate(value, se, value - critical_value(level) * se, value + critical_value(level) * se)

    def compared(self, comparison: Comparison, level: float) -> Estimate:
        """Arm 1 against arm 0. A ratio's interval and p-value come from its log."""
        control, treated = self.values
        if comparison == "difference":
            value, (below, above) = treated - control, (1.0, 1.0)
        elif control > 0 and treated > 0:
            value, (below, above) = log(treated / control), self.values
        else:
            raise NotEstimable("an arm has no events by that time, or an estimate that is not above 0")
        variance = (
            self.variances[0] / below**2
            + self.variances[1] / above**2
            - 2 * self.covariance / (below * above)
        )
        se = sqrt(max(variance, 0.0))
        margin, p_value = critical_value(level) * se, wald_p_value(value, se)
        if comparison == "ratio":
            return Estimate(exp(value), exp(value) * se, exp(value - margin), exp(value + margin), p_value)
        return Estimate(value, se, value - margin, value + margin, p_value)

    def in_band(self, comparison: Comparison, pointwise_level: float) -> Estimate:
        """Without a p-value, which would be that of one time alone."""
        found = self.compared(comparison, pointwise_level)
        return Estimate(found.value, found.se, found.lower, found.upper)


class ArmEstimator(Protocol):
    def at(self, time: float, quantity: Quantity = "risk") -> Arms: ...


class Target(NamedTuple):
    """Masks of the subjects: who is `treated`, and who is in the `subgroup` that is asked about.

    The effect is that in all of the subgroup, or with `of_treated` in its treated.
    """

    treated: np.ndarray
    subgroup: np.ndarray
    of_treated: bool

    @property
    def population(self) -> np.ndarray:
        return self.subgroup & self.treated if self.of_treated else self.subgroup

    def members(self, arm: int) -> np.ndarray:
        return self.subgroup & (self.treated == arm)

    def require_both_arms(self, outcome: Outcome) -> None:
        for arm in (0, 1):
            if not outcome.relative_weights[self.members(arm)].any():
                raise NotEstimable(f"nobody is in arm {arm}")

    def require_follow_up(self, outcome: Outcome, arm: int, time: float) -> None:
        """Past the arm's own follow-up, no weight can stand in for those who were lost."""
        rows = self.members(arm) & (outcome.relative_weights > 0)
        last = outcome.time[rows].max()
        if last < time and not outcome.event[rows & (outcome.time == last)].all():
            raise NotEstimable(f"in arm {arm}, time {time:.10g} is past follow-up, which ends at {last:.10g}")
