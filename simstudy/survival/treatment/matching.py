"""Greedy matching of pairs on the logit of the propensity, within a caliper."""

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.survival import support
from simstudy.survival.jit import kernel
from simstudy.survival.outcome import Outcome
from simstudy.survival.treatment.arms import Target


def matched_pairs(outcome: Outcome, score: np.ndarray, target: Target, caliper: float) -> np.ndarray:
    """Shape (pairs, 2): a control's row and a treated subject's. `caliper` is in SDs of `score`.

    From the highest score down, each of the treated gets the nearest unused control. Of two equally near, it
    gets the lower. Subjects with equal scores come in an order that is shuffled, and the same however the
    rows are sorted: in a file that is sorted by time, the order of the rows would choose by the outcome.
    """
    support.MATCHING.check(outcome.fields)
    width, score = caliper * score.std(ddof=1), score.round(10)
    order = score.argsort()
    if (np.diff(score[order]) == 0).any():
        order = np.lexsort((outcome.event, outcome.time, target.treated, score))
        order = np.random.default_rng(0).permutation(order)
        order = order[score[order].argsort(kind="stable")]
    controls, treated = (order[target.members(arm)[order]] for arm in (0, 1))
    partner = _nearest_unused(score[controls], score[treated], width)
    found = partner >= 0
    if not found.any():
        raise NotEstimable("positivity fails: no treated subject has a control within the caliper")
    return np.column_stack([controls[partner[found]], treated[found]])


@kernel
def _nearest_unused(controls: np.ndarray, treated: np.ndarray, width: float) -> np.ndarray:
    """Both ascend. Unused controls above the current score wait on a stack, with the nearest on top."""
    partner, above = np.full(len(treated), -1), np.empty(len(controls), np.int64)
    below, waiting = len(controls) - 1, 0
    for i in range(len(treated) - 1, -1, -1):
        while below >= 0 and controls[below] > treated[i]:
            above[waiting] = below
            below, waiting = below - 1, waiting + 1
        down = treated[i] - controls[below] if below >= 0 else np.inf
        up = controls[above[waiting - 1]] - treated[i] if waiting else np.inf
        if down <= min(up, width) and below >= 0:
            partner[i], below = below, below - 1
        elif up <= width and waiting:
            partner[i], waiting = above[waiting - 1], waiting - 1
    return partner
