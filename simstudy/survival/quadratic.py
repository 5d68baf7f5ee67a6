"""A quadratic model of a loss under an elastic net: its optimum, and the correction of its Hessian."""

import numpy as np

from simstudy.survival.jit import CLEARLY_MORE, kernel


@kernel
def added_penalty(beta: np.ndarray, step: np.ndarray, lasso: np.ndarray, ridge: np.ndarray) -> float:
    total = 0.0
    for j in range(len(beta)):
        total += lasso[j] * (abs(beta[j] + step[j]) - abs(beta[j])) + ridge[j] * step[j] * (
            beta[j] + step[j] / 2
        )
    return total


@kernel
def quadratic_step(
    hessian: np.ndarray,
    score: np.ndarray,
    beta: np.ndarray,
    lasso: np.ndarray,
    ridge: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, float]:
    """The step to the optimum of the penalised quadratic model, and its longest part."""
    moved, slope, longest = beta.copy(), score.copy(), 0.0
    for sweep in range(200):
        largest, longest = 0.0, 0.0
        for j in range(len(beta)):
            row, curvature = hessian[j], hessian[j, j] + ridge[j]
            pull = slope[j] + row[j] * moved[j]
            is_kept = abs(pull) > lasso[j] * CLEARLY_MORE and curvature > 1e-14
            target = (pull - np.sign(pull) * lasso[j]) / curvature if is_kept else 0.0
            change = target - moved[j]
            if change != 0:
                moved[j], largest = target, max(largest, abs(change))
                for k in range(len(slope)):
                    slope[k] -= change * row[k]
            longest = max(longest, abs(moved[j] - beta[j]))
        enough = 1e-2 * max(longest, tolerance)
        if largest <= enough:
            break
        if sweep:
            _conjugate_gradients(hessian, slope, moved, lasso, ridge, enough / 4)
    return moved - beta, longest


@kernel
def _conjugate_gradients(
    hessian: np.ndarray,
    slope: np.ndarray,
    beta: np.ndarray,
    lasso: np.ndarray,
    ridge: np.ndarray,
    enough: float,
) -> None:
    """Moves the non-zero `beta` together, and no further than 0. Singly, correlated ones would crawl."""
    count = len(beta)
    direction, bent, downhill, previous = np.zeros(count), np.empty(count), np.empty(count), np.inf
    for _ in range(100):
        for j in range(count):
            downhill[j] = (slope[j] - np.sign(beta[j]) * lasso[j] - ridge[j] * beta[j]) * (beta[j] != 0)
        steepness, curvature = (downhill * downhill).sum(), 0.0
        direction, previous = downhill + steepness / previous * direction, steepness
        bent[:] = 0.0
        for j in range(count):
            row, part = hessian[j], direction[j]
            for k in range(count if part != 0 else 0):
                bent[k] += part * row[k]
        for j in range(count):
            curvature += direction[j] * (bent[j] + ridge[j] * direction[j])
        if not curvature > 1e-12 * steepness:
            return
        length, stopped = steepness / curvature, -1
        for j in range(count):
            if lasso[j] > 0 and beta[j] * (beta[j] + length * direction[j]) < 0:
                length, stopped = -beta[j] / direction[j], j
        for j in range(count):
            beta[j], slope[j] = beta[j] + length * direction[j], slope[j] - length * bent[j]
        if stopped >= 0:
            beta[stopped], previous = 0.0, np.inf
        elif length * np.abs(direction).max() < enough:
            return


@kernel
def learn_curvature(hessian: np.ndarray, step: np.ndarray, fall: np.ndarray) -> None:
    """The BFGS update, by which the Hessian explains the `fall` of the score along the last `step`."""
    foreseen, found, expected = np.zeros(len(step)), 0.0, 0.0
    for j in range(len(step)):
        for k in range(len(step)):
            foreseen[j] += hessian[j, k] * step[k]
        found, expected = found + step[j] * fall[j], expected + step[j] * foreseen[j]
    if min(found, expected) > 1e-24:
        for j in range(len(step)):
            gained, lost = fall[j] / found, foreseen[j] / expected
            for k in range(len(step)):
                hessian[j, k] += gained * fall[k] - lost * foreseen[k]
