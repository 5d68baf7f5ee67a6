"""How often the subject who fails first has the higher prediction. Tied predictions count a half."""

from functools import partial

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.metrics.observed import Observed
from simstudy.metrics.result import Result
from simstudy.metrics.scores import Scores
from simstudy.survival.jit import kernel


def auc(scores: Scores) -> Result:
    observed, ranks = scores.observed, scores.ranks
    cases, controls = observed.case_weights, observed.control_weights
    all_cases, all_controls = class_totals(observed)
    outranked = ranks.below(controls)
    value = cases @ outranked / (all_cases * all_controls)

    def influence() -> np.ndarray:
        as_case = cases * (outranked - value * all_controls)
        as_control = controls * ((1 - value) * all_cases - ranks.below(cases))
        return observed.influence((as_case + as_control) * (len(cases) / (all_cases * all_controls)))

    return Result(min(value, 1.0), influence)


def class_totals(observed: Observed) -> tuple[float, float]:
    """The weight of the cases and of the controls."""
    cases, controls = observed.case_weights.sum(), observed.control_weights.sum()
    if not (cases and controls):
        raise NotEstimable(f"there are no {'controls' if cases else 'cases'} at the horizon")
    return cases, controls


def harrell_c(scores: Scores) -> Result:
    cases = scores.observed.cases.astype(np.float64)
    return _concordance(
        scores, [(cases, np.ones(len(cases)), False), (cases, 1.0 * scores.observed.competing, True)]
    )


def uno_c(scores: Scores) -> Result:
    observed = scores.observed
    cases = np.flatnonzero(observed.cases)
    pairings = [(observed.case_weights, observed.weights * observed.competing, True)]
    for rows, sets in observed.parts:
        members, weights = np.zeros(len(observed)), np.zeros(len(observed))
        members[rows] = 1
        followed = sets.censoring.before(observed.time[cases])
        weights[cases] = observed.weights[cases] / followed
        pairings.append((weights, members, False))
    return _concordance(scores, pairings)


def _concordance(scores: Scores, pairings: list[tuple[np.ndarray, np.ndarray, bool]]) -> Result:
    """A pairing holds the weights of cases, those of controls, and whether these leave before the case.

    The influence is the infinitesimal jackknife of Therneau and Atkinson, which takes the weights as fixed.
    """
    rows, stage = scores.observed.sequence
    pairings = [(cases[rows], controls[rows], earlier) for cases, controls, earlier in pairings]
    pair_sums = partial(_pair_sums, stage, scores.ranks.rank[rows], len(scores.ranks.distinct))
    as_case = np.zeros((2, len(stage)))
    for cases, controls, earlier in pairings:
        pair_sums(earlier, cases, controls, as_case)
    concordant, pairs = as_case.sum(axis=1)
    if not pairs:
        raise NotEstimable("no pair of subjects is comparable by the horizon")
    value = min(concordant / pairs, 1.0)

    def influence() -> np.ndarray:
        as_control = np.zeros_like(as_case)  # here the pairs that it outranks are the discordant ones
        for cases, controls, earlier in pairings:
            pair_sums(not earlier, controls, cases, as_control)
        result = np.empty(len(rows))
        result[rows] = as_case[0] - value * as_case[1] + (1 - value) * as_control[1] - as_control[0]
        return result / pairs

    return Result(value, influence)


@kernel
def _pair_sums(
    stage: np.ndarray,
    rank: np.ndarray,
    size: int,
    earlier: bool,
    own: np.ndarray,
    other: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Pairs each row with those of `earlier` (else later) stages, at the weight `own` times `other`.

    Adds the weight of the pairs that it outranks to `sums[0]`, and of all its pairs to `sums[1]`.
    """
    tree, tied = np.zeros(size + 1), np.zeros(size)  # a Fenwick tree of the weight by rank, and its leaves
    start, stop, step = (0, len(stage), 1) if earlier else (len(stage) - 1, -1, -1)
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
        below, node = 0.5 * tied[rank[i]], rank[i]
        while node > 0:
            below += tree[node]
            node &= node - 1
        sums[0, i] += own[i] * below
        sums[1, i] += own[i] * total
