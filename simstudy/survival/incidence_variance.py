"""The robust variance of the Aalen-Johansen estimator at all its times, in linear time.

A unit's influence on the risk F(t) is a - F(t) b + y (F(t) beta(t) - alpha(t)). Here alpha and beta are the
same for all, y is the unit's weight at risk, and a, b and y change only when one of its subjects enters or
leaves. So the variance is a quadratic form in the sums over the units of their products.
"""

import numpy as np

from simstudy.survival.jit import kernel


@kernel
def robust_variances(
    by_entry: np.ndarray,
    entered: np.ndarray,
    slot: np.ndarray,
    weights: np.ndarray,
    unit: np.ndarray,
    has_event: np.ndarray,
    is_case: np.ndarray,
    at_risk: np.ndarray,
    events: np.ndarray,
    cases: np.ndarray,
    survival: np.ndarray,
    risk: np.ndarray,
) -> np.ndarray:
    """Seven arrays by sorted row, three by slot, and two that start before the first slot, as the result."""
    n, variance = len(slot), np.zeros(len(risk))
    states, sums = np.zeros((unit.max() + 1, 3)), (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    alpha = beta = 0.0
    coming = going = 0
    for k in range(len(at_risk)):
        while coming < n and entered[by_entry[coming]] <= k:
            i = by_entry[coming]
            sums = _move(sums, states, unit[i], weights[i] * alpha, weights[i] * beta, weights[i])
            coming += 1
        y, F = at_risk[k], risk[k + 1]
        by_case, by_event = survival[k] / y, 1 / (y - events[k]) if y > events[k] else 0.0
        alpha += (by_case * cases[k] + by_event * F * events[k]) / y
        beta += by_event * events[k] / y
        while going < n and slot[going] == k:
            w, own = weights[going], by_event * has_event[going]
            a = by_case * is_case[going] + own * F - alpha
            sums = _move(sums, states, unit[going], w * a, w * (own - beta), -w)
            going += 1
        (aa, ab, ay, bb, by, yy), c = sums, F * beta - alpha
        variance[k + 1] = max(aa + F * (F * bb - 2 * ab) + c * (2 * ay - 2 * F * by + c * yy), 0.0)
    return variance


@kernel
def _move(sums: tuple, states: np.ndarray, unit: int, da: float, db: float, dy: float) -> tuple:
    """Changes one unit's (a, b, y), and returns the sums of products."""
    a, b, y = states[unit, 0], states[unit, 1], states[unit, 2]
    new_a, new_b, new_y = states[unit, 0], states[unit, 1], states[unit, 2] = a + da, b + db, y + dy
    return (
        sums[0] + da * (a + new_a),
        sums[1] + (da * b + db * new_a),
        sums[2] + (da * y + dy * new_a),
        sums[3] + db * (b + new_b),
        sums[4] + (db * y + dy * new_b),
        sums[5] + dy * (y + new_y),
    )
