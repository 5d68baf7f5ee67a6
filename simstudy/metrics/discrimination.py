"""How often the subject who fails first has the higher prediction. Tied predictions count a half."""

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.metrics.observed import Observed
from simstudy.metrics.pairs import Pairs
from simstudy.metrics.result import MetricValue
from simstudy.metrics.scores import Scores


def auc(scores: Scores) -> MetricValue:
    observed, ranks = scores.observed, scores.ranks
    cases, controls = observed.case_weights, observed.control_weights
    all_cases, all_controls = class_totals(observed)
    outranked = ranks.below(controls)
    value = cases @ outranked / (all_cases * all_controls)

    def influence() -> np.ndarray:
        as_case = cases * (outranked - value * all_controls)
        as_control = controls * ((1 - value) * all_cases - ranks.below(cases))
        return observed.influence((as_case + as_control) * (len(cases) / (all_cases * all_controls)))

    return MetricValue(min(value, 1.0), influence)


def class_totals(observed: Observed) -> tuple[float, float]:
    """The weight of the cases and of the controls."""
    cases, controls = observed.case_weights.sum(), observed.control_weights.sum()
    if not (cases and controls):
        raise NotEstimable(f"there are no {'controls' if cases else 'cases'} at the horizon")
    return cases, controls


def harrell_c(scores: Scores) -> MetricValue:
    observed = scores.observed
    rows = observed.sequence[0]
    cases, competing = 1.0 * observed.cases[rows], 1.0 * observed.competing[rows]
    return _concordance(scores, [(cases, np.ones(len(rows)), False), (cases, competing, True)])


def uno_c(scores: Scores) -> MetricValue:
    observed = scores.observed
    rows = observed.sequence[0]
    weights, is_case = observed.weights[rows], observed.cases[rows]
    cases = np.flatnonzero(is_case)
    case_times = observed.time[rows[cases]]
    pairings = [(weights * is_case, weights * observed.competing[rows], True)]
    for group, sets in observed.parts:
        members, followed = np.zeros(len(rows), bool), np.zeros(len(rows))
        members[group] = True
        followed[cases] = weights[cases] / sets.censoring.before(case_times)
        pairings.append((followed, 1.0 * members[rows], False))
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
