"""The performance measures of Morris, White and Crowther (2019), with their Monte Carlo standard errors."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import hypot
from typing import Any

import numpy as np

from simstudy.core.outline import Outline
from simstudy.core.plug_ins import Named, outside_named
from simstudy.core.protocols import Summary
from simstudy.performance.further import FURTHER_MEASURES, OfFunction
from simstudy.performance.measure import (
    FormulaMeasure,
    Measure,
    Measured,
    mcse_of_mean,
    share_of,
    variance_of,
)
from simstudy.performance.replicates import ReplicateFits

ENTRY_POINTS = "simstudy.measures"


def _sd(n: Any, mean: Any, mean_square: Any) -> Any:
    return np.sqrt(np.maximum(mean_square - mean**2, 0) * n / (n - 1))


def _se_error_mcse(error: float, n: int, variance: np.ndarray, *moments: np.ndarray) -> float:
    of_model = variance_of(variance) / (4 * n * variance.mean() ** 2)
    return (1 + error) * np.sqrt(of_model + np.float64(1) / (2 * (n - 1)))


def _precision_mcse(gain: float, n: int, ours: np.ndarray, _: Any, theirs: np.ndarray, __: Any) -> float:
    covariance = ((ours - ours.mean()) * (theirs - theirs.mean())).sum() / (n - 1)
    squared_correlation = covariance**2 / (variance_of(ours) * variance_of(theirs))
    return 2 * (1 + gain) * np.sqrt(np.maximum(1 - squared_correlation, 0) / (n - 1))


ESTIMATE_MEASURES: dict[str, Measure] = {
    "mean": FormulaMeasure(lambda r: (r.estimate,)),
    "bias": FormulaMeasure(lambda r: (r.error,)),
    "relative_bias": FormulaMeasure(lambda r: (r.relative_error,)),
    "empirical_se": FormulaMeasure(lambda r: r.moments, _sd, lambda sd, n, *_: sd / np.sqrt(2 * (n - 1))),
    "mse": FormulaMeasure(lambda r: (r.error**2,)),
    "rmse": FormulaMeasure(
        lambda r: (r.error**2,),
        lambda n, mse: np.sqrt(mse),
        lambda rmse, n, squares: mcse_of_mean(rmse, n, squares) / (2 * rmse or 1),
    ),
    "mae": FormulaMeasure(lambda r: (np.abs(r.error),)),
    "model_se": FormulaMeasure(
        lambda r: (r.se**2,),
        lambda n, variance: np.sqrt(variance),
        lambda se, n, variances: mcse_of_mean(se, n, variances) / (2 * se or 1),
    ),
    "relative_se_error": FormulaMeasure(
        lambda r: (r.se**2, *r.moments),
        lambda n, variance, *moments: np.sqrt(variance) / _sd(n, *moments) - 1,
        _se_error_mcse,
    ),
    "relative_precision": FormulaMeasure(
        lambda r: (*r.moments, *(r.reference or r).moments),
        lambda n, *moments: (_sd(n, *moments[2:]) / _sd(n, *moments[:2])) ** 2 - 1,
        _precision_mcse,
    ),
    "coverage": share_of(lambda r: r.covers(r.truth)),
    "bias_eliminated_coverage": share_of(lambda r: r.covers(r.centre)),
    "ci_width": FormulaMeasure(lambda r: (r.interval[1] - r.interval[0],)),
    "rejection": share_of(lambda r: r.rejects),
    "failure_rate": share_of(lambda r: r.failed),
}
BUILT_IN = ESTIMATE_MEASURES | FURTHER_MEASURES


def resolved(given: object) -> str | Named:
    """The user's own as an instance. Any other name stays as it is."""
    if isinstance(given, str) and given in BUILT_IN:
        return given
    return outside_named(given, Named, ENTRY_POINTS, OfFunction) or str(given)


def measure(name: str, replicates: ReplicateFits, outline: Outline | None = None) -> Measure:
    """The measure of that name for this sort of estimand. The `outline` holds any of the user's."""
    if outline and isinstance(found := outline.own_measures.get(name), Measure):
        return found
    if replicates.summary != "metrics" or name == "failure_rate":
        return BUILT_IN[name]
    if name == "instability":
        return FormulaMeasure(lambda r: (r.instability,))
    return FormulaMeasure(lambda r: (r.field(name),))


def measure_names(replicates: ReplicateFits, outline: Outline) -> list[str]:
    if replicates.summary == "estimate":
        names = [
            *ESTIMATE_MEASURES,
            *(name for name in outline.kept_measures or () if name in FURTHER_MEASURES),
        ]
    elif replicates.summary == "test":
        names = ["rejection", "failure_rate"]
    else:
        names = ["instability" if name == "predictions" else name for name in replicates.values] + [
            "failure_rate"
        ]
    return names + applying(outline.own_measures, replicates.summary)


def applying(own: Mapping[str, Named], summary: Summary) -> list[str]:
    """The names of the user's measures for this sort of estimand."""
    return [name for name, one in own.items() if isinstance(one, Measure) and summary in one.applies_to]


def measured(
    name: str, replicates: ReplicateFits, jackknife: bool = False, outline: Outline | None = None
) -> Measured:
    """Its MCSE includes what the error of a simulated truth does to it."""
    if name == "relative_precision" and replicates.reference is None:
        return Measured()
    chosen = measure(name, replicates, outline)
    return _with_error_of_truth(lambda fits: chosen.of(fits, jackknife), replicates)


def difference(name: str, first: ReplicateFits, second: ReplicateFits, outline: Outline) -> Measured:
    """As `measured`, of the first less the second."""
    return _with_error_of_truth(measure(name, first, outline).difference, first, second)


def _with_error_of_truth(find: Callable[..., Measured], *fits: ReplicateFits) -> Measured:
    found, truth = find(*fits), fits[0].target
    if not truth.is_simulated or not found.n_used:
        return found
    below, above = (
        find(
            *(replace(one, target=replace(truth, value=truth.value + step, error=0.0)) for one in fits)
        ).value
        for step in (-truth.error, truth.error)
    )
    return found._replace(mcse=hypot(found.mcse, (above - below) / 2))
