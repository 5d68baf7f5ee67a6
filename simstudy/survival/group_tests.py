"""Tests that groups have the same incidence (Gray) or the same hazard (log-rank) of one cause."""

from itertools import pairwise
from typing import Any

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.survival import support
from simstudy.survival.checks import check_cause, group_codes
from simstudy.survival.jit import kernel
from simstudy.survival.normal import ChiSquared, chi_squared
from simstudy.survival.outcome import Outcome
from simstudy.survival.risk_sets import RiskSets


def gray_test(y: Any, group: Any, cause: int = 1) -> ChiSquared:
    """Gray's (1988) test that groups have the same cumulative incidence, with rho = 0.

    With strata it sums their scores and variances.

    Parameters
    ----------
    y
        The times and events, from `outcome`.
    group
        A label of any type for each row.
    cause
        The event code of interest.

    Returns
    -------
    ChiSquared
        With `statistic`, `df` and `p_value`.
    """
    outcome = Outcome.of(y)
    return gray(outcome, group_codes(group, len(outcome))[0], check_cause(cause))


def logrank_test(y: Any, group: Any, cause: int = 1) -> ChiSquared:
    """The log-rank test that groups have the same hazard of one cause, with the others censored.

    With strata it sums their scores and variances. With weights or clusters the variance is robust.

    Parameters
    ----------
    y
        The times and events, from `outcome`.
    group
        A label of any type for each row.
    cause
        The event code of interest.

    Returns
    -------
    ChiSquared
        With `statistic`, `df` and `p_value`.
    """
    outcome = Outcome.of(y)
    return logrank(outcome, group_codes(group, len(outcome))[0], check_cause(cause))


def gray(outcome: Outcome, codes: np.ndarray, cause: int) -> ChiSquared:
    """`gray_test` of the groups with these `group_codes`."""
    support.GRAY_TEST.check(outcome.fields)
    sets = outcome.sets
    counts = _counts(sets, codes, cause)
    if outcome.strata is None:
        return _quadratic_form(*_gray(*counts))
    starts = np.flatnonzero(sets.events).searchsorted(sets.bounds[1]).tolist()
    parts = [_gray(*(table[start:end] for table in counts)) for start, end in pairwise(starts)]
    return _quadratic_form(*(np.sum(part, axis=0) for part in zip(*parts, strict=True)))


def logrank(outcome: Outcome, codes: np.ndarray, cause: int) -> ChiSquared:
    """`logrank_test` of the groups with these `group_codes`."""
    support.LOGRANK_TEST.check(outcome.fields)
    at_risk, cases, _ = _counts(outcome.sets, codes, cause)
    ones = np.ones(at_risk.shape[1])
    total, events = at_risk @ ones, cases @ ones
    shares = at_risk.T / total
    score = (cases.T - shares * events).sum(axis=1)
    if outcome.is_robust:
        unit = outcome.sets.weights.mean()  # the tolerances are for counts
        influence = _score_influence(outcome, codes, cause, shares) / unit
        if influence.shape[1] <= len(score):
            raise NotEstimable(f"a robust test of {len(score)} groups needs more clusters than that")
        return _quadratic_form(score / unit, influence @ influence.T)
    spread = events * (total - events) / np.maximum(total - 1, 1)
    return _quadratic_form(score, np.diag(shares @ spread) - (shares * spread) @ shares.T)


def _score_influence(outcome: Outcome, codes: np.ndarray, cause: int, shares: np.ndarray) -> np.ndarray:
    """By group and cluster. `shares` are the groups' of those at risk, at the slots that have events."""
    sets, by_slot = outcome.sets, np.zeros((len(shares), len(outcome.sets.times)))
    by_slot[:, sets.events > 0] = shares
    hazard, is_case, group = sets.count(cause) / sets.at_risk, sets.event == cause, codes[sets.order]
    martingale = sets.influence(-hazard, np.ones(len(hazard)), is_case)
    residuals = [
        martingale * (group == code) - sets.influence(-hazard * share, share, is_case)
        for code, share in enumerate(by_slot)
    ]
    return outcome.by_cluster(np.array(residuals), sets.order)


def _counts(sets: RiskSets, codes: np.ndarray, cause: int) -> tuple[np.ndarray, ...]:
    groups = int(codes.max()) + 1
    if groups < 2:
        raise NotEstimable("there is only one group")
    if not sets.count(cause).any():
        raise NotEstimable(f"no events of cause {cause}")
    rows = sets.event, sets.late_entered, sets.slot, sets.own_weights
    return _by_group(codes[sets.order], groups, *rows, sets.events, cause)


def _quadratic_form(score: np.ndarray, covariance: np.ndarray) -> ChiSquared:
    """Scores sum to 0, so one is dropped. A group never at risk at an event adds no degree of freedom."""
    sizes, directions = np.linalg.eigh(covariance[1:, 1:])
    noise = 1e-12 * max(sizes[-1], 1)
    if not (sizes[-1] > noise and sizes[0] > -noise):
        raise NotEstimable(
            "the test has no positive variance: too few are at risk in the groups at the events"
        )
    kept = sizes > noise
    along = (score[1:] @ directions)[kept]
    return chi_squared(along @ (along / sizes[kept]), len(along))


@kernel
def _by_group(
    group: np.ndarray,
    groups: int,
    event: np.ndarray,
    entered: np.ndarray | None,
    slot: np.ndarray,
    weights: np.ndarray | None,
    events: np.ndarray,
    cause: int,
) -> tuple[np.ndarray, ...]:
    """Those at risk, the cases and the competing events: shape (slots with any event, groups)."""
    row, size = np.empty(len(events), np.int64), 0
    for u in range(len(events)):
        size += events[u] > 0
        row[u] = size  # row 0 takes those censored before the first event
    at_risk, cases, competing = (
        np.zeros((size + 1, groups)),
        np.zeros((size + 1, groups)),
        np.zeros((size + 1, groups)),
    )
    for i in range(len(group)):
        u, k, weight = row[slot[i]], group[i], 1.0 if weights is None else weights[i]
        at_risk[u, k] += weight
        cases[u, k] += weight * (event[i] == cause)
        competing[u, k] += weight * ((event[i] != cause) & (event[i] != 0))
        if entered is not None:
            at_risk[row[entered[i] - 1] if entered[i] else 0, k] -= weight
    for u in range(size - 1, 0, -1):
        for k in range(groups):
            at_risk[u, k] += at_risk[u + 1, k]
    return at_risk[1:], cases[1:], competing[1:]


@kernel
def _gray(at_risk: np.ndarray, cases: np.ndarray, competing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The score forwards in time, then its covariance backwards. docs/estimators.md defines the letters."""
    size, groups = at_risk.shape
    S, h = np.ones((size + 1, groups)), np.zeros((size, groups))
    F, H, d1 = np.zeros(size + 1), np.zeros(size), np.zeros(size)
    score, own_F, R = np.zeros(groups), np.zeros(groups), np.zeros(groups)
    for u in range(size):
        all_R = 0.0
        for k in range(groups):
            y, R[k] = at_risk[u, k], 0.0
            if y > 0:
                h[u, k] = y / S[u, k]
                R[k] = h[u, k] * (1 - own_F[k])
                own_F[k] += cases[u, k] / h[u, k]
                S[u + 1, k] = (y - cases[u, k] - competing[u, k]) / h[u, k]
            H[u], d1[u], all_R = H[u] + h[u, k], d1[u] + cases[u, k], all_R + R[k]
        F[u + 1] = F[u] + d1[u] / H[u]
        for k in range(groups):
            score[k] += cases[u, k] - d1[u] * R[k] / all_R
    V, c, A = np.zeros((groups, groups)), np.zeros((groups, groups)), np.zeros(groups)
    for u in range(size - 1, -1, -1):
        dF = d1[u] / H[u]
        for k in range(groups):
            y, d2 = at_risk[u, k], competing[u, k]
            if y == 0:
                continue
            r = (1 - F[u + 1]) / S[u + 1, k] if S[u + 1, k] > 0 else 0.0
            if d2 > 0:
                weight = (r / h[u, k]) ** 2 * d2 * (1 - (d2 - 1) / max(y - 1, 1.0))
                for i in range(groups):
                    for j in range(groups):
                        V[i, j] += weight * c[k, i] * c[k, j]
            if dF > 0:
                others = H[u] * S[u, k] - 1
                weight = dF / h[u, k] * (1 - (d1[u] - 1) / others if others > 1e-9 else 1.0)
                hazard = dF / (1 - F[u]) if F[u] != 1 else 0.0
                for i in range(groups):
                    a = h[u, i] * ((i == k) - h[u, k] / H[u])
                    A[i] = a + (1 - r) * c[k, i]
                    c[k, i] += a * hazard
                for i in range(groups):
                    for j in range(groups):
                        V[i, j] += weight * A[i] * A[j]
    return score, V
