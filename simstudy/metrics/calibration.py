"""How near the predicted risks are to the observed ones."""

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.metrics.catalog import MetricValue
from simstudy.metrics.formulas import mean_prediction
from simstudy.metrics.ranks import quantile
from simstudy.metrics.scores import Scores
from simstudy.survival.descent import CloglogFit, minimise
from simstudy.survival.risk_sets import kernel_array


def oe_ratio(scores: Scores) -> MetricValue:
    observed, expected = scores.observed, mean_prediction(scores.risk)
    value = observed.risk / expected
    return MetricValue(
        value,
        # Two models share the numerator, so their difference needs the variation of the denominators.
        lambda: (
            (observed.influence(observed.case_weights) - value * (scores.risk - expected) / len(observed))
            / expected
        ),
        se=lambda: observed.risk_estimate().se / expected,
    )


def intercept(scores: Scores) -> MetricValue:
    return _regression(scores, slope=False)


def slope(scores: Scores) -> MetricValue:
    return _regression(scores, slope=True)


def ici(scores: Scores) -> MetricValue:
    return MetricValue(scores.distances.mean())


def e50(scores: Scores) -> MetricValue:
    return MetricValue(quantile(scores.distances, 0.5))


def e90(scores: Scores) -> MetricValue:
    return MetricValue(quantile(scores.distances, 0.9))


def emax(scores: Scores) -> MetricValue:
    return MetricValue(scores.distances[-1])


def root_squared_bias(scores: Scores) -> MetricValue:
    return MetricValue(np.sqrt(scores.distances @ scores.distances / len(scores.distances)))


def _regression(scores: Scores, slope: bool) -> MetricValue:
    if scores.expected is not None:
        return poisson(scores.index, 1.0 * scores.observed.cases, scores.expected, slope)
    return least_squares(scores.index, scores.observed.pseudo_values, slope)


def least_squares(index: np.ndarray, response: np.ndarray, slope: bool) -> MetricValue:
    """Fits 1 - exp(-exp(a + b index)) to `response`. Gives b, or without `slope`, a at b = 1."""
    Z, centre, unit = _design(index, slope)
    as_predicted = np.array([unit, centre] if slope else [centre])
    fit = CloglogFit(Z, kernel_array(response), 0.0 if slope else index - centre, as_predicted)
    return MetricValue(
        fit.beta[0] / unit if slope else fit.beta[0] - centre, lambda: fit.influence()[0] / unit
    )


def poisson(index: np.ndarray, events: np.ndarray, expected: np.ndarray, slope: bool) -> MetricValue:
    """Crowson's form: the 0/1 `events` have the mean `expected` exp(a + (b - 1) index)."""
    if not (events.any() and expected.any()):
        raise NotEstimable("no event is observed, or none is expected, by the horizon")
    Z, _, unit = _design(index, slope)

    def loss(shift: np.ndarray) -> tuple:
        mean = expected * np.exp(shift)
        return mean.sum() - events @ shift, mean - events, mean

    beta = minimise(loss, Z, [np.append(np.zeros(len(Z) - 1), np.log(events.sum() / expected.sum()))])
    _, excess, mean = loss(beta @ Z)
    covariance = np.linalg.inv(Z * mean @ Z.T)[0] / unit
    return MetricValue(
        beta[0] / unit + slope, lambda: -covariance @ Z * excess, se=lambda: np.sqrt(covariance[0] / unit)
    )


def _design(index: np.ndarray, slope: bool) -> tuple[np.ndarray, float, float]:
    """Ones, below the standardised index if it has a slope; its mean; the unit of the first coefficient."""
    Z, centre = np.ones((1 + slope, len(index))), index.mean()
    if not slope:
        return Z, centre, 1.0
    if np.ptp(index) < 1e-10:
        raise NotEstimable("the predictions are constant, so they have no slope")
    x = np.subtract(index, centre, out=Z[0])
    unit = np.sqrt(x @ x / len(x))
    x /= unit
    return Z, centre, unit
