"""Fine-Gray regression on arrays, with the sandwich variance of Fine and Gray (1999) in linear time."""

from functools import cached_property
from typing import Any

import numpy as np

from simstudy.survival import support
from simstudy.survival.cox import CoxFit
from simstudy.survival.jit import kernel
from simstudy.survival.likelihood import Comparisons, cross_product
from simstudy.survival.outcome import Outcome
from simstudy.survival.proportional import ColumnNames
from simstudy.survival.risk_model import Capabilities


class SubdistributionFit(CoxFit):
    """A Cox model in which some subjects are kept at risk with weights. Its variances are sandwiches."""

    capabilities = Capabilities(net=False)

    def __getstate__(self) -> dict[str, Any]:
        """The sandwich needs the patients, whom a pickle leaves out."""
        return vars(self) | {"_covariance": self._covariance}

    @cached_property
    def _covariance(self) -> np.ndarray:
        fit = self.solution
        residuals = self._residuals(fit.Z, fit.means)
        return fit.inverse @ cross_product(residuals, np.ones(len(fit.risk))) @ fit.inverse

    def _log_hazard_variance(self, x: np.ndarray, time: float) -> float:
        influence = self.hazard_influence(x, self._shares(time))
        return influence @ influence


class FineGrayFit(SubdistributionFit):
    """Breslow's Cox model, with subjects kept at risk after a competing event at T, weighted G*(t-)/G*(T-).

    `predict_risk` is the cumulative incidence. With `groups`, codes from `group_codes`, G* is
    estimated within each group.
    """

    def __init__(
        self,
        outcome: Outcome,
        X: Any,
        cause: int = 1,
        groups: np.ndarray | None = None,
        names: ColumnNames = None,
    ) -> None:
        support.FINE_GRAY.check(outcome.fields)
        sets = outcome.sets
        arranged = self._arrange(sets, cause, "breslow")
        rows = arranged[0].view(np.int64)
        self._event = sets.unsorted(sets.event).take(rows)
        position = np.arange(len(sets), dtype=np.uint64)
        if groups is None:
            self._groups = [(position, sets)]
        else:
            position[rows] = position.copy()
            self._groups = [(position[members], own.sets) for members, own in outcome.within(groups)]
        self._carried = [
            _carry(
                members,
                self._event,
                cause,
                own.slot,
                own.times,
                own.fine_gray_censoring.values,
                self.case_times,
            )
            for members, own in self._groups
        ]
        carried, inverse, upto, weight = zip(*self._carried, strict=True)
        bounds = np.array([0, *map(len, carried)]).cumsum()
        added = np.concatenate(carried), np.concatenate(inverse), bounds, np.array(upto), np.array(weight)
        self._solve(X, Comparisons._make([*arranged, *added]), names, sets.follow_up())

    def _residuals(self, Z: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Adds each subject's influence through the estimate of G*."""
        fit, result = self.solution, super()._residuals(Z, means)
        for (members, own), (carried, inverse, _, weight) in zip(self._groups, self._carried, strict=True):
            subjects = members, self._event, own.slot, own.times, own.at_risk, own.censored
            competing = carried, inverse * fit.risk[carried]
            _add_censoring(result, Z, means, self.case_times, weight * fit.jumps, *competing, *subjects)
        return result


@kernel
def _carry(
    members: np.ndarray,
    event: np.ndarray,
    cause: int,
    slot: np.ndarray,
    times: np.ndarray,
    censoring: np.ndarray,
    case_times: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """One group's `carried`, `inverse`, `upto` and `weight`. As in crr, G* is 0 after its last time."""
    carried, slots, count = np.empty(len(members), np.uint64), np.empty(len(members), np.int64), 0
    for i in range(len(members)):
        carried[count], slots[count] = members[i], slot[i]
        count += (event[members[i]] != 0) & (event[members[i]] != cause)
    inverse = np.empty(count)
    for c in range(count):
        inverse[c] = 1 / censoring[slots[c]]
    upto, weight = np.empty(len(case_times), np.uint64), np.empty(len(case_times))
    u = c = 0
    for k in range(len(case_times)):
        while u < len(times) and times[u] < case_times[k]:
            u += 1
        while c < count and slots[c] < u:
            c += 1
        upto[k], weight[k] = c, censoring[u] if u < len(times) else 0.0
    return carried[:count], inverse, upto, weight


@kernel
def _add_censoring(
    residuals: np.ndarray,
    Z: np.ndarray,
    means: np.ndarray,
    case_times: np.ndarray,
    jumps: np.ndarray,
    carried: np.ndarray,
    risk: np.ndarray,
    members: np.ndarray,
    event: np.ndarray,
    slot: np.ndarray,
    times: np.ndarray,
    at_risk: np.ndarray,
    censored: np.ndarray,
) -> None:
    """Adds psi for one group. q(u) is a sum over competing events before u times one over cases from u on.

    `jumps` are weighted by G*(t-), and the `risk` of the carried by 1/G*(T-).
    """
    count, size = len(jumps), len(times)
    # For each time, how many of the carried and of the cases come strictly before it.
    gone, past = np.zeros(size + 1, np.uint64), np.empty(size, np.uint64)
    c = k = 0
    for i in range(len(members)):
        c += c < len(carried) and members[i] == carried[c]
        gone[slot[i] + 1] = c
    for u in range(size):
        while k < count and case_times[k] < times[u]:
            k += 1
        past[u] = k
    risks, hazard = np.zeros(len(carried) + 1), np.zeros(count + 1)
    for c in range(len(carried)):
        risks[c + 1] = risks[c] + risk[c]
    for k in range(count - 1, -1, -1):
        hazard[k] = hazard[k + 1] + jumps[k]
    z_risks, mean_hazard, own, expected = risks.copy(), hazard.copy(), np.empty(size), np.empty(size)
    for j in range(len(Z)):
        total = 0.0
        for c in range(len(carried)):
            total += risk[c] * Z[j, carried[c]]
            z_risks[c + 1] = total
        total = 0.0
        for k in range(count - 1, -1, -1):
            total += jumps[k] * means[j, k]
            mean_hazard[k] = total
        total = 0.0
        for u in range(size):
            share = 1 / at_risk[u]
            own[u] = (z_risks[gone[u]] * hazard[past[u]] - risks[gone[u]] * mean_hazard[past[u]]) * share
            total += own[u] * censored[u] * share
            expected[u] = total
        for i in range(len(members)):
            at = np.uint64(slot[i])
            residuals[j, members[i]] += (event[members[i]] == 0) * own[at] - expected[at]
