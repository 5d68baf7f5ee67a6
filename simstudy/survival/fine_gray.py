"""Fine-Gray regression on arrays, with the sandwich variance of Fine and Gray (1999) in linear time."""

from typing import Any

import numpy as np

from simstudy.survival import support
from simstudy.survival.cox import CoxFit
from simstudy.survival.jit import kernel
from simstudy.survival.likelihood import Carried
from simstudy.survival.outcome import Outcome
from simstudy.survival.proportional import ColumnNames
from simstudy.survival.risk_model import Capabilities
from simstudy.survival.risk_sets import RiskSets
from simstudy.survival.withheld import Withheld

# How a subject moves the weights: by Fine and Gray's large-sample form, or by the derivative of G* or of Y/S.
_AS_PUBLISHED, _THROUGH_CENSORING, _THROUGH_RISK_SETS = range(3)


class SubdistributionFit(CoxFit):
    """A Cox model in which some subjects are kept at risk with weights. Its variances are sandwiches."""

    capabilities = Capabilities(net=False)

    def _keep(self, outcome: Outcome) -> None:
        super()._keep(outcome)
        self.is_robust = True


class FineGrayFit(SubdistributionFit):
    """Breslow's Cox model, with subjects kept at risk after a competing event at T, weighted K(t)/K(T).

    K is the chance of being under observation, within strata. Without delayed entry it is G*(t-), the product
    of 1 - c/Y. With it, it is Geskus' G(t-) H(t), which is proportional to Y(t)/S(t-). With `groups`, codes
    from `group_codes`, K is estimated within each group. `predict_risk` is the cumulative incidence.
    """

    _groups: Any = Withheld()
    _places: Any = Withheld()

    def __init__(
        self,
        outcome: Outcome,
        X: Any,
        cause: int = 1,
        groups: np.ndarray | None = None,
        names: ColumnNames = None,
    ) -> None:
        support.FINE_GRAY.check(outcome.fields)
        comparisons, self._places, _ = self._arrange(outcome, cause, "breslow")
        sets, bounds = outcome.sets, comparisons.bounds
        each = [sets] if groups is None else [sets.among(groups == code) for code in np.unique(groups)]
        self._groups = [(own, self._competing(own, bounds)) for own in each]
        carried = Carried.joined([comparisons.carried, *(kept for _, kept in self._groups)])
        self._solve(X, comparisons._replace(carried=carried), names)

    def _competing(self, sets: RiskSets, bounds: np.ndarray) -> Carried:
        chance = sets.observed_share() if sets.has_entry else sets.product_limit(sets.censored, sets.at_risk)
        if sets.has_entry and (lost := np.isinf(chance[self.case_slots])).any():
            stratum = bounds[1].searchsorted(lost.argmax(), "right") - 1
            sets.follow_up(None, stratum).require(self.case_times[lost.argmax()])
        subjects = self._places, sets.event, sets.slot, sets.weights if sets.has_weights else None
        return Carried(*_carry(*subjects, self.cause, chance, sets.at_risk, self.case_slots, bounds))

    def _residuals(self, Z: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Adds each subject's influence through the estimate of K."""
        fit, result, outcome = self.solution, super()._residuals(Z, means), self.outcome
        form = _AS_PUBLISHED if outcome.weights is None else _THROUGH_CENSORING
        for sets, kept in self._groups:
            _add_weighting(
                result,
                Z,
                means,
                (kept.members, kept.inverse * fit.risk[kept.members]),
                (self.case_slots, kept.weight * fit.jumps),
                (self._places, sets.event, sets.entered, sets.slot, sets.weights),
                (sets.at_risk, sets.events if sets.has_entry else sets.censored, sets.bounds[1]),
                _THROUGH_RISK_SETS if sets.has_entry else form,
            )
        return result


@kernel
def _carry(
    places: np.ndarray,
    event: np.ndarray,
    slot: np.ndarray,
    weights: np.ndarray | None,
    cause: int,
    chance: np.ndarray,
    at_risk: np.ndarray,
    case_slots: np.ndarray,
    bounds: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The fields of `Carried`, with a group for each stratum. As in crr, K is 0 once nobody is at risk."""
    members, starts, count = np.empty(len(places), np.uint64), np.zeros((bounds.shape[1], 3), np.int64), 0
    upto, weight = np.empty(len(case_slots), np.uint64), np.empty(len(case_slots))
    for stratum in range(bounds.shape[1] - 1):
        passed = count
        for i in range(np.uint64(bounds[0, stratum]), np.uint64(bounds[0, stratum + 1])):
            row, members[np.uint64(count)] = np.uint64(places[i]), i
            weight_of_row = 1.0 if weights is None else weights[row]
            count += (event[row] != 0) & (event[row] != cause) & (weight_of_row > 0)
        for k in range(bounds[1, stratum], bounds[1, stratum + 1]):
            u = case_slots[k]
            while passed < count and slot[members[passed]] < u:
                passed += 1
            upto[k], weight[k] = passed - starts[stratum, 0], chance[u] if at_risk[u] > 0 else 0.0
        starts[stratum + 1, 0] = count
        starts[stratum + 1, 1] = starts[stratum + 1, 2] = bounds[1, stratum + 1]
    inverse = np.empty(count)
    for m in range(count):
        inverse[m] = 1 / chance[slot[members[m]]]
    return members[:count], inverse, upto, weight, starts


@kernel
def _add_weighting(
    residuals: np.ndarray,
    Z: np.ndarray,
    means: np.ndarray,
    competing: tuple,
    cases: tuple,
    subjects: tuple,
    slots: tuple,
    form: int,
) -> None:
    """Adds one group's part. `leaving` are the censored or, under delayed entry, the events.

    q(u) is the derivative of the score in the log of a factor of K between the slot u and the next. It is a
    sum over the competing events up to u times one over the cases after u.
    """
    (members, risk), (case_slots, jumps) = competing, cases
    (places, event, entered, slot, weights), (at_risk, leaving, starts) = subjects, slots
    size, member_slots = len(at_risk), slot[members]
    risks, hazard, z_risks, mean_hazard = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    _sums_up_to(risk, member_slots, starts, risks)
    _sums_after(jumps, case_slots, starts, hazard)
    share, staying_share = np.zeros(size), np.zeros(size)
    for u in range(size):
        share[u] = 1 / at_risk[u] if at_risk[u] > 0 else 0.0
        staying_share[u] = 1 / (at_risk[u] - leaving[u]) if at_risk[u] > leaving[u] else 0.0
    own, total = np.empty(size), np.zeros(size + 1)
    for j in range(len(Z)):
        _sums_up_to(risk * Z[j][members], member_slots, starts, z_risks)
        _sums_after(jumps * means[j], case_slots, starts, mean_hazard)
        before = running = 0.0
        for u in range(size):
            q = risks[u] * mean_hazard[u] - z_risks[u] * hazard[u]
            if form == _THROUGH_RISK_SETS:
                own[u] = q * staying_share[u]
                running += before * share[u] - own[u]
            else:
                own[u] = -before * share[u] if form == _AS_PUBLISHED else -q * staying_share[u]
                running -= own[u] * leaving[u] * share[u]
            total[u + 1], before = running, q
        out = residuals[j]
        for i in range(len(places)):
            row = np.uint64(places[i])
            last, leaves = np.uint64(slot[i]), (event[row] != 0) == (form == _THROUGH_RISK_SETS)
            out[i] += weights[row] * (
                leaves * own[last] + total[last + np.uint64(1)] - total[np.uint64(entered[row])]
            )


@kernel
def _sums_up_to(values: np.ndarray, slots: np.ndarray, starts: np.ndarray, sums: np.ndarray) -> None:
    """Fills in, for each slot, the sum of the values at it and before it in its stratum."""
    sums[:] = 0.0
    for m in range(len(values)):
        sums[np.uint64(slots[m])] += values[m]
    for stratum in range(len(starts) - 1):
        total = 0.0
        for u in range(np.uint64(starts[stratum]), np.uint64(starts[stratum + 1])):
            sums[u] = total = total + sums[u]


@kernel
def _sums_after(values: np.ndarray, slots: np.ndarray, starts: np.ndarray, sums: np.ndarray) -> None:
    """Fills in, for each slot, the sum of the values after it in its stratum."""
    sums[:] = 0.0
    for m in range(len(values)):
        sums[np.uint64(slots[m])] += values[m]
    for stratum in range(len(starts) - 1):
        total, end = 0.0, starts[stratum + 1]
        for back in range(end - starts[stratum]):
            u = np.uint64(end - 1 - back)
            sums[u], total = total, total + sums[u]
