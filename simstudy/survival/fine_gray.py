"""Fine-Gray regression on arrays, with the sandwich variance of Fine and Gray (1999) in linear time."""

from typing import Any

import numpy as np

from simstudy.survival import support
from simstudy.survival.cox import CoxFit
from simstudy.survival.jit import kernel
from simstudy.survival.likelihood import Carried, Comparisons
from simstudy.survival.outcome import Outcome
from simstudy.survival.penalised import Penalty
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
        penalty: Penalty | None = None,
    ) -> None:
        support.FINE_GRAY.check(outcome.fields)
        comparisons, self._places, _ = self._arrange(outcome, cause, "breslow")
        sets, bounds = outcome.sets, comparisons.bounds
        each = [sets] if groups is None else [sets.among(groups == code) for code in np.unique(groups)]
        self._groups = [(own, self._competing(own, bounds)) for own in each]
        carried = Carried.joined([comparisons.carried, *[kept for _, kept in self._groups]])
        self._solve(X, Comparisons._make([*comparisons[:-1], carried]), names, penalty)

    def _competing(self, sets: RiskSets, bounds: np.ndarray) -> Carried:
        chance = sets.observed_share() if sets.has_entry else sets.product_limit(sets.censored, sets.at_risk)
        if sets.has_entry and (lost := np.isinf(chance[self.case_slots])).any():
            stratum = bounds[1].searchsorted(lost.argmax(), "right") - 1
            sets.follow_up(None, stratum).require(self.case_times[lost.argmax()])
        subjects = self._places, sets.event, sets.slot, sets.own_weights
        return Carried(*_carry(*subjects, self.cause, chance, sets.at_risk, self.case_slots, bounds))

    def _residuals(self, Z: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Adds each subject's influence through the estimate of K."""
        fit, result, outcome = self.solution, super()._residuals(Z, means), self.outcome
        form = _AS_PUBLISHED if outcome.weights is None else _THROUGH_CENSORING
        form = form if outcome.entry is None else _THROUGH_RISK_SETS
        for sets, kept in self._groups:
            subjects = self._places, sets.event, sets.late_entered, sets.slot, sets.own_weights
            slots = sets.at_risk, sets.events if sets.has_entry else sets.censored, sets.bounds
            _add_weighting(
                result, Z, means, fit.risk, fit.jumps, kept, self.case_slots, *subjects, *slots, form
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
    risk: np.ndarray,
    jumps: np.ndarray,
    kept: Carried,
    case_slots: np.ndarray,
    places: np.ndarray,
    event: np.ndarray,
    entered: np.ndarray | None,
    slot: np.ndarray,
    weights: np.ndarray | None,
    at_risk: np.ndarray,
    leaving: np.ndarray,
    bounds: np.ndarray,
    form: int,
) -> None:
    """Adds one group's part. `leaving` are the censored or, under delayed entry, the events.

    q(u) is the derivative of the score in the log of a factor of K between the slot u and the next. It is a
    sum over the competing events up to u times one over the cases after u.
    """
    size, members, starts = len(at_risk), kept.members, kept.starts
    gone, to_come = (
        _reached(slot[members], starts[:, 0], bounds[1]),
        _reached(case_slots, starts[:, 1], bounds[1]),
    )
    member_risk, case_jumps = kept.inverse * risk[members], kept.weight * jumps
    risks, hazard = (
        _sums_up_to(member_risk, starts[:, 0])[gone],
        _sums_after(case_jumps, starts[:, 1])[to_come],
    )
    # A leaver's own term is q(u - 1) or q(u) times `of_own`.
    # All who are at risk get q(u - 1) times `of_before`, and that term times `of_leavers`.
    of_own, of_before, of_leavers = np.empty(size), np.zeros(size), np.empty(size)
    for u in range(size):
        share = 1 / at_risk[u] if at_risk[u] > 0 else 0.0
        staying_share = 1 / (at_risk[u] - leaving[u]) if at_risk[u] > leaving[u] else 0.0
        if form == _THROUGH_RISK_SETS:
            of_own[u], of_before[u], of_leavers[u] = staying_share, share, -1.0
        else:
            of_own[u], of_leavers[u] = (
                -(share if form == _AS_PUBLISHED else staying_share),
                -leaving[u] * share,
            )
    leaves = np.empty(len(places))
    for i in range(len(places)):
        leaves[i] = (event[np.uint64(places[i])] != 0) == (form == _THROUGH_RISK_SETS)
    own, total = np.empty(size), np.zeros(size + 1)
    for j in range(len(Z)):
        z_risks = _sums_up_to(_times_at(member_risk, Z[j], members), starts[:, 0])
        mean_hazard, running, before = _sums_after(case_jumps * means[j], starts[:, 1]), 0.0, 0.0
        out, through = residuals[j], total[1:]
        for u in range(size):
            q = risks[u] * mean_hazard[to_come[u]] - z_risks[gone[u]] * hazard[u]
            own[u] = term = (before if form == _AS_PUBLISHED else q) * of_own[u]
            running += term * of_leavers[u] + (0.0 if entered is None else before * of_before[u])
            through[u], before = running, q
        for i in range(len(places)):
            row, last = np.uint64(places[i]), np.uint64(slot[i])
            term = leaves[i] * own[last] + through[last]
            term -= 0.0 if entered is None else total[np.uint64(entered[row])]
            out[i] += term * (1.0 if weights is None else weights[row])


@kernel
def _times_at(factors: np.ndarray, values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """factors * values[positions], which numba is slow at."""
    result = np.empty(len(positions))
    for m in range(len(positions)):
        result[m] = factors[m] * values[positions[m]]
    return result


@kernel
def _reached(slots: np.ndarray, starts: np.ndarray, slot_starts: np.ndarray) -> np.ndarray:
    """For each slot, where to read the sums below. `starts` are the strata's among the ascending `slots`."""
    counts = np.zeros(slot_starts[-1], np.uint64)
    for u in slots:
        counts[u] += 1
    for stratum in range(len(starts) - 1):
        total = np.uint64(starts[stratum] + stratum)
        for u in range(slot_starts[stratum], slot_starts[stratum + 1]):
            counts[u] = total = total + counts[u]
    return counts


@kernel
def _sums_up_to(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For each stratum in turn: the sums of its first 0, 1, ... values."""
    sums = np.zeros(len(values) + len(starts) - 1)
    for stratum in range(len(starts) - 1):
        own, out, total = (
            values[starts[stratum] : starts[stratum + 1]],
            sums[starts[stratum] + stratum + 1 :],
            0.0,
        )
        for m in range(len(own)):
            out[m] = total = total + own[m]
    return sums


@kernel
def _sums_after(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For each stratum in turn: the sums of all but its first 0, 1, ... values."""
    sums = np.zeros(len(values) + len(starts) - 1)
    for stratum in range(len(starts) - 1):
        own, out, total = (
            values[starts[stratum] : starts[stratum + 1]],
            sums[starts[stratum] + stratum :],
            0.0,
        )
        for m in range(len(own) - 1, -1, -1):
            out[m] = total = total + own[m]
    return sums
