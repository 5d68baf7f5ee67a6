"""From risk sets to the `Comparisons` of a Cox model."""

from typing import NamedTuple

import numpy as np

from simstudy.survival.jit import kernel
from simstudy.survival.likelihood import NOBODY, Carried, Comparisons
from simstudy.survival.risk_sets import RiskSets


class Arrangement(NamedTuple):
    """The sorted rows, with the cases first among ties. `places` holds the sorted row at each position."""

    comparisons: Comparisons
    places: np.ndarray
    case_slots: np.ndarray


def arrange(sets: RiskSets, cause: int, efron: bool) -> Arrangement:
    """The cases' weights are relative to the mean weight, as the solver's tolerances are for counts."""
    weights = sets.weights / sets.weights.mean() if sets.has_weights else None
    places, case_slots, *fields = _cases_first(
        sets.order, sets.event, sets.slot, sets.bounds, weights, cause, efron
    )
    absent = NOBODY
    if sets.has_entry:
        absent = Carried(*_not_yet_entered(sets.by_entry, sets.entered, places, case_slots, fields[-1]))
    return Arrangement(Comparisons._make([*fields, absent]), places, case_slots)


@kernel
def _cases_first(
    order: np.ndarray,
    event: np.ndarray,
    slot: np.ndarray,
    strata: np.ndarray,
    weights: np.ndarray | None,
    cause: int,
    efron: bool,
) -> tuple[np.ndarray, ...]:
    """`places`, the cases' slots, and the fields of `Comparisons` but the last."""
    n, count = len(order), 0
    for i in range(n):
        count += event[i] == cause
    places, rows, cases = np.arange(n), np.empty(n, np.uint64), np.empty(count + 1, np.int64)
    k, bounds = 0, strata.copy()
    for stratum in range(bounds.shape[1] - 1):
        # Without a branch, which the data would make unpredictable.
        for i in range(np.uint64(bounds[0, stratum]), np.uint64(bounds[0, stratum + 1])):
            rows[i], cases[np.uint64(k)] = order[i], i
            k += event[i] == cause
        bounds[1, stratum + 1] = k
    first, after, case_slots = (
        np.empty(count, np.uint64),
        np.empty(count, np.uint64),
        np.empty(count, np.int64),
    )
    share, own, mass = np.zeros(count), np.ones(count), np.ones(count)
    k = 0
    while k < count:
        start, u, tied = cases[k], slot[cases[k]], 1
        while start and slot[start - 1] == u:
            start -= 1
        while k + tied < count and slot[cases[k + tied]] == u:
            tied += 1
        if weights is not None:
            total = 0.0
            for m in range(k, k + tied):
                own[m] = mass[m] = weights[cases[m]]
                total += own[m]
            for m in range(k, k + tied * efron):
                mass[m] = total / tied
        for rank in range(tied):
            i, j = cases[k], start + rank
            rows[i], rows[j], places[i], places[j] = rows[j], rows[i], places[j], places[i]
            case_slots[k], cases[k], first[k], after[k] = u, j, start, start + tied
            k += 1
    if efron:
        for k in range(count):
            share[k] = (cases[k] - np.int64(first[k])) / (after[k] - first[k])
    return places, case_slots, rows, cases[:count].view(np.uint64), first, after, share, own, mass, bounds


@kernel
def _not_yet_entered(
    by_entry: np.ndarray, entered: np.ndarray, places: np.ndarray, case_slots: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The fields of `Carried`: for each stratum, those who enter after its first case, the latest first."""
    position = np.empty(len(places), np.uint64)
    for i in range(len(places)):
        position[places[i]] = i
    members, upto = np.empty(len(places), np.uint64), np.empty(len(case_slots), np.uint64)
    starts, count = np.zeros((bounds.shape[1], 3), np.int64), 0
    for stratum in range(bounds.shape[1] - 1):
        i = bounds[0, stratum + 1] - 1
        for k in range(bounds[1, stratum + 1] - 1, bounds[1, stratum] - 1, -1):
            while entered[by_entry[i]] > case_slots[k]:  # the case itself has entered, which ends this
                members[count] = position[by_entry[i]]
                count, i = count + 1, i - 1
            upto[k] = count - starts[stratum, 0]
        starts[stratum + 1, 0] = count
        starts[stratum + 1, 1] = starts[stratum + 1, 2] = bounds[1, stratum + 1]
    return members[:count], np.ones(count), upto, np.full(len(upto), -1.0), starts
