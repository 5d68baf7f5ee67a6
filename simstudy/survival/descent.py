"""Newton's method for a loss that is a sum over subjects, and its use for least squares with a cloglog link.

Z has a row for each coefficient, on a scale of about 1. A subject's index is coefficients @ Z.
"""

from collections.abc import Callable, Iterable

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival.averages import weighted_mean
from simstudy.survival.jit import kernel
from simstudy.survival.likelihood import cross_product, invert

_LONGEST_STEP = 2.0
_LAST_STEP = 1e-5  # taking it leaves an error of about its square

# From the indexes: the loss, its derivative in each, and curvatures, of which the first that works is used.
Loss = Callable[[np.ndarray], tuple]


def minimise(loss: Loss, Z: np.ndarray, starts: Iterable[np.ndarray]) -> np.ndarray:
    """The coefficients at the lowest of the minima that are reached from `starts`."""
    optima = [found for start in starts if (found := _descend(loss, Z, start))]
    if not optima:
        raise NotConverged(
            "the regression has no finite optimum, as when a group has no events or outcomes are separated"
        )
    return min(optima, key=lambda found: found[0])[1]


class CloglogFit:
    """Least squares of `response` on 1 - exp(-exp(offset + beta @ Z)). The last row of Z is ones.

    The loss can have several minima, so the search starts from the mean response and from any `guess`.
    """

    def __init__(
        self,
        Z: np.ndarray,
        response: np.ndarray,
        offset: np.ndarray | float = 0.0,
        guess: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        mean, flat = weighted_mean(response, weights), np.zeros(len(Z))
        if not 1e-12 < mean < 1 - 1e-12:
            raise NotEstimable("the observed risk is 0 or 1")
        flat[-1] = np.log(-np.log1p(-mean))
        self._Z, self._response, self._offset, self._weights = Z, response, offset, weights
        self.beta = minimise(self._loss, Z, [flat] if guess is None else [guess, flat])

    def influence(self) -> np.ndarray:
        """Shape (coefficients, subjects). Its square is the sandwich with the bread (J'J)^-1."""
        _, gradient, _, squared_rise = self._loss(self.beta @ self._Z)
        return -np.linalg.inv(cross_product(self._Z, squared_rise)) @ self._Z * gradient

    def _loss(self, index: np.ndarray) -> tuple:
        index += self._offset
        # numpy's exponential is vectorised, numba's is not.
        hazard = np.exp(np.minimum(index, 30.0, out=index), out=index)
        survival = np.negative(hazard)
        return _squares(self._response, hazard, np.exp(survival, out=survival), self._weights)


def _descend(loss: Loss, Z: np.ndarray, beta: np.ndarray) -> tuple[float, np.ndarray] | None:
    """The loss and the coefficients at a minimum. Steps are halved until they help."""
    here = loss(beta @ Z)
    for _ in range(200):
        value, gradient, *curvatures = here
        for curvature in curvatures:
            hessian = cross_product(Z, curvature)
            inverse, regular = invert(hessian, hessian)
            if regular:
                break
        else:
            return None
        step = inverse @ (Z @ gradient)
        length = max(map(abs, step.tolist()))
        if length < _LAST_STEP:
            return value, beta - step
        share, allowed = min(1.0, _LONGEST_STEP / length), value + 1e-12 * abs(value)
        while not (here := loss((moved := beta - share * step) @ Z))[0] <= allowed and share > 1e-9:
            share /= 2
        beta = moved
    return None


@kernel
def _squares(
    response: np.ndarray, hazard: np.ndarray, survival: np.ndarray, weights: np.ndarray | None
) -> tuple:
    """Half the squared errors, with Newton's and Gauss-Newton's curvatures, which overwrite the inputs."""
    total, gradient = 0.0, np.empty(len(response))
    for i in range(len(response)):
        excess, rise = 1.0 - survival[i] - response[i], hazard[i] * survival[i]
        weight = 1.0 if weights is None else weights[i]
        total += 0.5 * weight * excess * excess
        gradient[i] = weight * excess * rise
        hazard[i] = weight * rise * (rise + excess * (1.0 - hazard[i]))
        survival[i] = weight * rise * rise
    return total, gradient, hazard, survival
