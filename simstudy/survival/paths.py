"""Subjects' expected payoffs under cause-specific Cox models, with their derivatives in every hazard.

An event of the first cause pays its step's `payoff`: 1 for a risk, and the time left for time lost.
A pass backwards finds what is still to come after each step, and a pass forwards the derivatives. The work is
subjects times steps, but the memory is only a block of subjects times steps.
"""

from typing import NamedTuple

import numpy as np

from simstudy.survival.jit import kernel

_BLOCK = 96  # subjects


class Followed(NamedTuple):
    """What happened to the subjects, and a model of their censoring, for an augmented estimator.

    By subject: its `last` step at risk, which may lie past all, whether it then `is_case` or `is_lost`, its
    `relative` hazard of censoring, and the `weight` of its augmented payoff. `jumps` are by step.
    """

    last: np.ndarray
    is_case: np.ndarray
    is_lost: np.ndarray
    relative: np.ndarray
    weight: np.ndarray
    jumps: np.ndarray


class Paths(NamedTuple):
    """By subject: the `expected` payoff; the `augmented` one; and the `chance` of being followed to its end.

    Of their weighted sum, `by_hazard` holds the derivatives in each subject's log relative hazards, and
    `by_jump` those in the baseline jumps. They have a row for each cause, and then any for censoring.
    """

    expected: np.ndarray
    augmented: np.ndarray
    chance: np.ndarray
    by_hazard: np.ndarray
    by_jump: np.ndarray


def follow(
    relative: np.ndarray,
    jumps: np.ndarray,
    payoff: np.ndarray,
    weight: np.ndarray,
    followed: Followed | None = None,
) -> Paths:
    """`relative` is (causes, subjects), and `jumps` (causes, steps). `weight` is that of expected payoffs.

    Where a subject's jumps at one step sum to more than 1, they are scaled to sum to 1. The augmented payoff
    is the observed one over the chance of observing it, plus the martingale of censoring times the expected
    payoff to come (Ozenne, Scheike, Staerk and Gerds 2020).
    """
    rows, n = len(relative) + (followed is not None), len(weight)
    paths = Paths(np.zeros(n), np.zeros(n), np.ones(n), np.zeros((rows, n)), np.zeros((rows, len(payoff))))
    _follow(relative, jumps, payoff[: len(np.trim_zeros(payoff, "b"))], weight, followed, paths)
    return paths


@kernel
def _follow(
    relative: np.ndarray,
    jumps: np.ndarray,
    payoff: np.ndarray,
    weight: np.ndarray,
    followed: Followed | None,
    paths: Paths,
) -> None:
    steps, width = len(payoff), min(_BLOCK, len(weight))
    # Row u + 1 holds what is to come for a subject who is event-free after the step u.
    to_come, observed_to_come = (
        np.zeros((steps + 1, width)),
        np.zeros((1 if followed is None else steps + 1, width)),
    )
    total, exposed, displaced, gained = np.empty(width), np.zeros(width), np.empty(width), np.empty(width)
    for start in range(0, len(weight), width):
        size = min(width, len(weight) - start)
        block = relative[:, start : start + size].copy()
        for u in range(steps - 1, -1, -1):
            _total_hazard(block, jumps, u, total)
            paid = jumps[0, u] * payoff[u]
            for i in range(size):
                kept = max(1 - total[i], 0.0) * to_come[u + 1, i]
                to_come[u, i], gained[i] = block[0, i] * paid / max(total[i], 1.0) + kept, kept
            if followed is not None:
                _observe(followed, start, u, payoff[u], gained[:size], observed_to_come)
        paths.expected[start : start + size] = to_come[0, :size]
        paths.augmented[start : start + size] = observed_to_come[0, :size]
        reach = weight[start : start + size].copy()  # the derivative in what is to come
        for u in range(steps):
            _total_hazard(block, jumps, u, total)
            if followed is not None:
                _differentiate_censoring(
                    followed, start, u, total[:size], to_come, observed_to_come, exposed, paths
                )
            for i in range(size):
                scale, staying = 1 / max(total[i], 1.0), reach[i] + exposed[i]
                gained[i] = reach[i] * payoff[u] * scale
                # Any jump takes away what is to come; or where it is scaled, the cause's share of this one.
                scaled = gained[i] * block[0, i] * jumps[0, u] * scale
                displaced[i] = scaled if total[i] > 1 else staying * to_come[u + 1, i]
                reach[i] = staying * max(1 - total[i], 0.0)
            for cause in range(len(block)):
                if jumps[cause, u] != 0:
                    by_hazard, by_jump, pays = paths.by_hazard[cause][start:], 0.0, 1.0 * (cause == 0)
                    jump = jumps[cause, u]
                    for i in range(size):
                        slope = (pays * gained[i] - displaced[i]) * block[cause, i]
                        by_jump += slope
                        by_hazard[i] += slope * jump
                    paths.by_jump[cause, u] += by_jump


@kernel
def _total_hazard(relative: np.ndarray, jumps: np.ndarray, u: int, total: np.ndarray) -> None:
    for i in range(relative.shape[1]):
        total[i] = relative[0, i] * jumps[0, u]
    for cause in range(1, len(relative)):
        jump = jumps[cause, u]
        if jump != 0:
            for i in range(relative.shape[1]):
                total[i] += relative[cause, i] * jump


@kernel
def _observe(
    followed: Followed, start: int, u: int, payoff: float, kept: np.ndarray, result: np.ndarray
) -> None:
    """One step back of the augmented payoff. `kept` is what a subject expects if it has no event at u."""
    last, is_case, is_lost = followed.last[start:], followed.is_case[start:], followed.is_lost[start:]
    relative, jump = followed.relative[start:], followed.jumps[u]
    for i in range(len(kept)):
        hazard = relative[i] * jump
        ending = is_case[i] * payoff + is_lost[i] * kept[i]
        going_on = result[u + 1, i] / max(1 - hazard, 1e-12)
        result[u, i] = (ending if u == last[i] else going_on) - hazard * kept[i] if u <= last[i] else 0.0


@kernel
def _differentiate_censoring(
    followed: Followed,
    start: int,
    u: int,
    total: np.ndarray,
    to_come: np.ndarray,
    observed_to_come: np.ndarray,
    exposed: np.ndarray,
    paths: Paths,
) -> None:
    """One step on. `exposed` gets the derivative in what a subject expects if it has no event at u."""
    jump = followed.jumps[u]
    if jump == 0:
        exposed[:] = 0.0
        return
    last, is_lost, relative = followed.last[start:], followed.is_lost[start:], followed.relative[start:]
    weight, chance, by_hazard = followed.weight[start:], paths.chance[start:], paths.by_hazard[-1][start:]
    by_jump = 0.0
    for i in range(len(total)):
        hazard, inverse = relative[i] * jump, weight[i] / max(chance[i], 1e-100) if u <= last[i] else 0.0
        staying, kept = max(1 - hazard, 1e-12), max(1 - total[i], 0.0) * to_come[u + 1, i]
        exposed[i] = inverse * (is_lost[i] * (u == last[i]) - hazard)
        slope = inverse * (observed_to_come[u + 1, i] / (staying * staying) - kept) * relative[i]
        by_jump += slope
        by_hazard[i] += slope * jump
        chance[i] *= staying if u < last[i] else 1.0
    paths.by_jump[-1, u] += by_jump
