"""How near the predicted risks are to the observed ones."""

import numpy as np

from simstudy.metrics.formulas import mean_prediction
from simstudy.metrics.ranks import quantile
from simstudy.metrics.recalibration import least_squares, poisson
from simstudy.metrics.result import MetricValue
from simstudy.metrics.scores import Scores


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
