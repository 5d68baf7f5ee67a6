"""How near the predicted risks are to the observed ones."""

import numpy as np

from simstudy.metrics.formulas import mean_prediction
from simstudy.metrics.ranks import quantile
from simstudy.metrics.recalibration import least_squares, poisson
from simstudy.metrics.result import Result
from simstudy.metrics.scores import Scores


def oe_ratio(scores: Scores) -> Result:
    observed, expected = scores.observed, mean_prediction(scores.risk)
    value = observed.risk / expected
    return Result(
        value,
        # Two models share the numerator, so their difference needs the variation of the denominators.
        lambda: (
            (observed.influence(observed.case_weights) - value * (scores.risk - expected) / len(observed))
            / expected
        ),
        se=lambda: observed.risk_estimate().se / expected,
    )


def intercept(scores: Scores) -> Result:
    return _regression(scores, slope=False)


def slope(scores: Scores) -> Result:
    return _regression(scores, slope=True)


def ici(scores: Scores) -> Result:
    return Result(scores.distances.mean())


def e50(scores: Scores) -> Result:
    return Result(quantile(scores.distances, 0.5))


def e90(scores: Scores) -> Result:
    return Result(quantile(scores.distances, 0.9))


def emax(scores: Scores) -> Result:
    return Result(scores.distances[-1])


def root_squared_bias(scores: Scores) -> Result:
    return Result(np.sqrt(scores.distances @ scores.distances / len(scores.distances)))


def _regression(scores: Scores, slope: bool) -> Result:
    if scores.expected is not None:
        return poisson(scores.index, 1.0 * scores.observed.cases, scores.expected, slope)
    return least_squares(scores.index, scores.observed.pseudo_values, slope)
