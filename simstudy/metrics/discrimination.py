"""How often the subject who fails first has the higher prediction. Tied predictions count a half."""

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.metrics.catalog import MetricValue
from simstudy.metrics.observed import Observed
from simstudy.metrics.scores import Scores
from simstudy.survival.jit import kernel

_LOW_BITS = 13  # a Fenwick tree of this many ranks stays in the cache


def auc(scores: Scores) -> MetricValue:
    observed, ranks = scores.observed, scores.ranks
    cases, controls = observed.case_weights, observed.control_weights
    all_cases, all_controls = class_totals(observed)
    outranked = ranks.below(controls)
    value = cases @ outranked / (all_cases * all_controls)

    def influence() -> np.ndarray:
        terms = ranks.below(cases)
        _auc_terms(cases, controls, outranked, terms, value, all_cases, all_controls)
        return observed.influence(terms)

    return MetricValue(min(value, 1.0), influence)


@kernel
def _auc_terms(
    cases: np.ndarray,
    controls: np.ndarray,
    controls_below: np.ndarray,
    cases_below: np.ndarray,
    auc: float,
    all_cases: float,
    all_controls: float,
) -> None:
    """Replaces `cases_below` by each subject's term in the AUC less its value, as a case or as a control."""
    for i in range(len(cases)):
        as_case = cases[i] * (controls_below[i] - auc * all_controls)
        as_control = controls[i] * ((1 - auc) * all_cases - cases_below[i])
        cases_below[i] = (as_case + as_control) * (len(cases) / (all_cases * all_controls))


def class_totals(observed: Observed) -> tuple[float, float]:
    """The weight of the cases and of the controls."""
    cases, controls = observed.case_weights.sum(), observed.control_weights.sum()
    if not (cases and controls):
        raise NotEstimable(f"there are no {'controls' if cases else 'cases'} at the horizon")
    return cases, controls


def harrell_c(scores: Scores) -> MetricValue:
    observed = scores.observed
    rows = observed.sequence[0]
    everyone = observed.outcome.relative_weights[rows]
    cases, competing = everyone * observed.cases[rows], everyone * observed.competing[rows]
    return _concordance(scores, [(cases, everyone, False), (cases, competing, True)])


def uno_c(scores: Scores) -> MetricValue:
    observed = scores.observed
    rows = observed.sequence[0]
    weights, is_case = observed.weights[rows], observed.cases[rows]
    cases = np.flatnonzero(is_case)
    case_times = observed.outcome.time[rows[cases]]
    pairings = [(weights * is_case, weights * observed.competing[rows], True)]
    for group, part in observed.parts:
        members, followed = np.zeros(len(rows)), np.zeros(len(rows))
        members[group] = observed.outcome.relative_weights[group]
        followed[cases] = weights[cases] / part.sets.censoring.before(case_times)
        pairings.append((followed, members[rows], False))
    return _concordance(scores, pairings)


def _concordance(scores: Scores, pairings: list[tuple[np.ndarray, np.ndarray, bool]]) -> MetricValue:
    """A pairing holds the weights of cases, those of controls, and whether these leave before the case.

    Weights follow `Observed.sequence`. The influence is the infinitesimal jackknife of Therneau and
    Atkinson, which takes them as fixed.
    """
    rows, stage = scores.observed.sequence
    counter = Pairs(stage, scores.ranks.rank[rows], len(scores.ranks.distinct))
    as_case = counter.sums(pairings)
    concordant, pairs = as_case.sum(axis=1)
    if not pairs:
        raise NotEstimable("no pair of subjects is comparable by the horizon")
    value = min(concordant / pairs, 1.0)

    def influence() -> np.ndarray:
        # Here the pairs that a row outranks are the discordant ones.
        as_control = counter.sums([(controls, cases, not earlier) for cases, controls, earlier in pairings])
        result = np.empty(len(rows))
        result[rows] = as_case[0] - value * as_case[1] + (1 - value) * as_control[1] - as_control[0]
        return result / pairs

    return MetricValue(value, influence)


class Pairs:
    """Rows come by rising `stage`, and rows of one stage form no pair. `rank` counts from 0 to below `size`.

    Many ranks are cut into bands. One pass orders the pairs of different bands, and another, over the rows
    sorted by band, those within each.
    """

    def __init__(self, stage: np.ndarray, rank: np.ndarray, size: int) -> None:
        self._stage, self._whole = stage, np.array([0, len(stage)])
        self._banded = size > 1 << 16  # below that, one tree is quicker
        self._band = (rank >> _LOW_BITS * self._banded).astype(np.uint16)
        self._bands = (size >> _LOW_BITS * self._banded) + 1
        if self._banded:
            self._order = self._band.argsort(kind="stable")
            self._bounds = np.append(0, np.bincount(self._band).cumsum())
            self._within = stage[self._order], (rank % (1 << _LOW_BITS)).astype(np.uint16)[self._order]

    def sums(self, pairings: list[tuple[np.ndarray, np.ndarray, bool]]) -> np.ndarray:
        """For each row, the weight of the pairs that it outranks (ties count a half), and of all its pairs.

        A pairing holds each row's own weight, its weight as the other, and whether others are the earlier.
        """
        sums = np.zeros((2, len(self._stage)))
        for pairing in pairings:
            _add(
                self._stage,
                self._band,
                self._whole,
                self._bands,
                0.0 if self._banded else 0.5,
                *pairing,
                sums,
            )
        if self._banded:
            order, within = self._order, np.zeros(sums.shape)
            for own, other, earlier in pairings:
                _add(
                    *self._within,
                    self._bounds,
                    1 << _LOW_BITS,
                    0.5,
                    own[order],
                    other[order],
                    earlier,
                    within,
                )
            within[1][order] = within[0]
            sums[0] += within[1]
        return sums


@kernel
def _add(
    stage: np.ndarray,
    rank: np.ndarray,
    bounds: np.ndarray,
    size: int,
    tie: float,
    own: np.ndarray,
    other: np.ndarray,
    earlier: bool,
    sums: np.ndarray,
) -> None:
    """Adds the pairs within each run of rows between `bounds`."""
    for run in range(len(bounds) - 1):
        # A Fenwick tree of the weight by rank, and its leaves.
        tree, tied = np.zeros(size + 1), np.zeros(size)
        low, high = bounds[run], bounds[run + 1]
        start, stop, step = (low, high, 1) if earlier else (high - 1, low - 1, -1)
        j, total = start, 0.0
        for i in range(start, stop, step):
            if own[i] == 0:
                continue
            while stage[j] != stage[i]:
                weight = other[j]
                if weight != 0:
                    total += weight
                    tied[rank[j]] += weight
                    node = rank[j] + 1
                    while node <= size:
                        tree[node] += weight
                        node += node & -node
                j += step
            below, node = tie * tied[rank[i]], np.int64(rank[i])
            while node > 0:
                below += tree[node]
                node &= node - 1
            sums[0, i] += own[i] * below
            sums[1, i] += own[i] * total
