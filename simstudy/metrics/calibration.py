"""How near the predicted risks are to the observed ones."""

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.metrics.catalog import MetricValue
from simstudy.metrics.formulas import mean_prediction
from simstudy.metrics.scores import Scores
from simstudy.survival.averages import weighted_mean
from simstudy.survival.descent import CloglogFit, minimise
from simstudy.survival.risk_sets import kernel_array


def oe_ratio(scores: Scores) -> MetricValue:
    observed = scores.observed
    expected = mean_prediction(scores.risk, observed.shares)
    value = observed.risk / expected

    def influence() -> np.ndarray:
        # Two models share the numerator, so their difference needs the variation of the denominators.
        return (
            observed.influence(observed.case_weights) - value * observed.influence_on_mean(scores.risk)
        ) / expected

    # Under delayed entry both rest on the same weights, so E is not fixed.
    is_fixed = observed.outcome.entry is None
    return MetricValue(
        value, influence, (lambda: observed.risk_estimate().se / expected) if is_fixed else None
    )


def intercept(scores: Scores) -> MetricValue:
    return _regression(scores, slope=False)


def slope(scores: Scores) -> MetricValue:
    return _regression(scores, slope=True)


def ici(scores: Scores) -> MetricValue:
    return MetricValue(weighted_mean(scores.distances.ascending, scores.distances.weights))


def e50(scores: Scores) -> MetricValue:
    return MetricValue(scores.distances.quantile(0.5))


def e90(scores: Scores) -> MetricValue:
    return MetricValue(scores.distances.quantile(0.9))


def emax(scores: Scores) -> MetricValue:
    return MetricValue(scores.distances.ascending[-1])


def root_squared_bias(scores: Scores) -> MetricValue:
    return MetricValue(np.sqrt(weighted_mean(scores.distances.ascending**2, scores.distances.weights)))


def _regression(scores: Scores, slope: bool) -> MetricValue:
    observed = scores.observed
    if scores.expected is None:
        return least_squares(scores.index, observed.pseudo_values, slope, observed.shares)
    weights = observed.outcome.relative_weights
    found = poisson(scores.index, weights * observed.cases, weights * scores.expected, slope)
    return MetricValue(found.value, found.influence) if observed.outcome.is_robust else found


def least_squares(
    index: np.ndarray, response: np.ndarray, slope: bool, weights: np.ndarray | None = None
) -> MetricValue:
    """Fits 1 - exp(-exp(a + b index)) to `response`. Gives b, or without `slope`, a at b = 1."""
    Z, centre, unit = _design(index, slope)
    as_predicted = np.array([unit, centre] if slope else [centre])
    fit = CloglogFit(Z, kernel_array(response), 0.0 if slope else index - centre, as_predicted, weights)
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
