"""The calibration intercept and slope: regressions of the outcome on the cloglog of the predicted risk."""

from collections.abc import Callable

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.metrics.result import Result
from simstudy.survival.jit import kernel

_LONGEST_STEP = 2.0

# At (intercept, slope): the loss, its gradient (2), and its curvature (3: the lower triangle).
Sums = tuple[float, float, float, float, float, float]


def least_squares(index: np.ndarray, response: np.ndarray, slope: bool) -> Result:
    """Fits 1 - exp(-exp(a + b index)) to `response`. Gives b, or without `slope`, a at b = 1."""
    if not 0 < response.mean() < 1 - 1e-12:
        raise NotEstimable("the observed risk is 0 or 1")
    centre, x = _centred(index, slope)

    def sums(a: float, b: float) -> Sums:
        # numpy's exponential is vectorised, numba's is not.
        hazard = np.exp(np.minimum(a + b * x, 30.0))
        return _least_squares_sums(x, response, hazard, np.exp(-hazard), slope)

    # The loss can have two minima, as when many risks are 0: start from the predictions and from their mean.
    flat = np.log(-np.log1p(-response.mean())), float(not slope)
    a, b = _minimise(sums, x, slope, [(centre, 1.0), flat])

    def influence() -> np.ndarray:
        hazard = np.exp(np.minimum(a + b * x, 30.0))
        jacobian = _design(x, slope) * (hazard * np.exp(-hazard))
        return np.linalg.solve(jacobian @ jacobian.T, jacobian)[-1] * (response + np.expm1(-hazard))

    return Result(b if slope else a - centre, influence)


def poisson(index: np.ndarray, events: np.ndarray, expected: np.ndarray, slope: bool) -> Result:
    """Crowson's form: the 0/1 `events` have the mean `expected` exp(a + (b - 1) index)."""
    if not (events.any() and expected.any()):
        raise NotEstimable("no event is observed, or none is expected, by the horizon")
    _, x = _centred(index, slope)

    def sums(a: float, b: float) -> Sums:
        shift = a + (b - 1) * x
        mean = expected * np.exp(shift)
        excess = mean - events
        return mean.sum() - events @ shift, excess.sum(), excess @ x, mean.sum(), mean @ x, mean @ (x * x)

    a, b = _minimise(sums, x, slope, [(np.log(events.sum() / expected.sum()), 1.0)])
    design, mean = _design(x, slope), expected * np.exp(a + (b - 1) * x)
    covariance = np.linalg.inv(design * mean @ design.T)[-1]
    return Result(
        b if slope else a, lambda: covariance @ design * (events - mean), se=lambda: np.sqrt(covariance[-1])
    )


def _centred(index: np.ndarray, slope: bool) -> tuple[float, np.ndarray]:
    if slope and np.ptp(index) < 1e-10:
        raise NotEstimable("the predictions are constant, so they have no slope")
    centre = index.mean()
    return centre, index - centre


def _design(x: np.ndarray, slope: bool) -> np.ndarray:
    return np.array([np.ones(len(x)), x][: 1 + slope])


def _minimise(
    sums: Callable[[float, float], Sums], x: np.ndarray, slope: bool, starts: list[tuple[float, float]]
) -> tuple[float, ...]:
    spread = np.sqrt(x @ x / len(x))
    optima = [found for a, b in starts if (found := _newton(sums, a, b, spread, slope))]
    if not optima:
        raise NotConverged("the regression has no finite optimum, as when predictions separate the outcomes")
    return min(optima)[1:]


def _newton(
    sums: Callable[[float, float], Sums], a: float, b: float, spread: float, slope: bool
) -> tuple[float, float, float] | None:
    """The loss, a and b at a minimum. Steps are halved, and measured by their effect on a + b x."""
    here = sums(a, b)
    for _ in range(200):
        loss, ga, gb, haa, hab, hbb = here
        determinant = haa * hbb - hab * hab
        if not (determinant > 1e-13 * haa * hbb if slope else haa > 0):
            break
        da, db = (
            ((hab * gb - hbb * ga) / determinant, (hab * ga - haa * gb) / determinant)
            if slope
            else (-ga / haa, 0.0)
        )
        length = max(abs(da), abs(db) * spread)
        if length < 1e-5:
            return loss, a + da, b + db
        share, allowed = min(1.0, _LONGEST_STEP / length), loss + 1e-12 * abs(loss)
        while not (here := sums(a + share * da, b + share * db))[0] <= allowed and share > 1e-9:
            share /= 2
        a, b = a + share * da, b + share * db
    return None


@kernel
def _least_squares_sums(
    x: np.ndarray, response: np.ndarray, hazard: np.ndarray, survival: np.ndarray, slope: bool
) -> Sums:
    """The curvature is the Hessian where that is positive definite, else Gauss-Newton's."""
    loss = ga = gb = haa = hab = hbb = jaa = jab = jbb = 0.0
    for i in range(len(x)):
        excess = 1.0 - survival[i] - response[i]
        rise = hazard[i] * survival[i]
        gradient, square = excess * rise, rise * rise
        curvature = square + gradient * (1.0 - hazard[i])
        loss += 0.5 * excess * excess
        ga += gradient
        gb += gradient * x[i]
        haa += curvature
        hab += curvature * x[i]
        hbb += curvature * x[i] * x[i]
        jaa += square
        jab += square * x[i]
        jbb += square * x[i] * x[i]
    if haa > 0 and (not slope or haa * hbb - hab * hab > 1e-13 * haa * hbb):
        return loss, ga, gb, haa, hab, hbb
    return loss, ga, gb, jaa, jab, jbb
