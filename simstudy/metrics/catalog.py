"""What a metric is, and the metrics by name. Reading this table imports none of them."""

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from math import inf, nan
from typing import Any

import numpy as np

from simstudy.core.arguments import as_list
from simstudy.core.errors import InputError, unknown
from simstudy.core.outline import RESERVED
from simstudy.core.plug_ins import Named, by_name, installed_names, outside_named
from simstudy.lazy import locate
from simstudy.survival.outcome import Outcome
from simstudy.survival.risk_model import Needs
from simstudy.survival.support import OptionalField, Support


@dataclass(slots=True)
class MetricValue:
    """A metric's value, with an uncertainty that is computed only if it is asked for.

    Parameters
    ----------
    value
        The number.
    influence
        Gives each subject's share of the error, scaled so that the norm is the standard error. Differences of
        influences give paired standard errors. With clusters, they are summed within each.
    se
        Gives the standard error, where the convention is another variance than that norm.
    """

    value: float
    influence: Callable[[], np.ndarray] | None = None
    se: Callable[[], float] | None = None

    def standard_error(self) -> float:
        """NaN if it has none."""
        if self.se is not None:
            return float(self.se())
        return np.nan if self.influence is None else float(np.linalg.norm(self.influence()))


class Metric(Named):
    """How good predictions are, as one number. A subclass defines `compute`, and may set these.

    Attributes
    ----------
    name
        In results; by default that of the class, or of its entry point.
    label
        In tables and figures.
    needs
        "ranking", "risk" or "curves". It is not applied to a model that gives less.
    best
        The value of a perfect model, which `scorer` needs.
    limits
        The least and the greatest value, which hold its interval.
    log_scale
        It is a ratio, whose interval is on the log scale.
    supports
        The optional fields of an outcome that it uses. It refuses the others.

    Examples
    --------
    >>> class Spread(ss.Metric):
    ...     def compute(self, scores):
    ...         return scores.risk.std()
    >>> y = ss.outcome([1, 2], [1, 0])
    >>> ss.score([0.75, 0.25], y, horizon=2, metrics=[Spread()]).value.to_dict()
    {'Spread': 0.25}
    """

    needs: Needs = "risk"
    best: float = nan
    limits: tuple[float, float] = (-inf, inf)
    log_scale: bool = False
    supports: tuple[OptionalField, ...] = ()
    is_distance: bool = False  # from the predictions to the calibration curve

    def compute(self, scores: Any) -> MetricValue | float:
        """Its value for one model's `metrics.Scores`. It may raise `NotEstimable`."""
        raise NotImplementedError

    def check(self, outcome: Outcome) -> None:
        """Raises `InputError` if it would ignore a field of this outcome."""
        if present := outcome.fields:
            Support(f"the metric {self.name}", self.supports).check(present)

    def result(self, scores: Any) -> MetricValue:
        """What `compute` gives, with a bare number as a `MetricValue`."""
        found = self.compute(scores)
        return found if isinstance(found, MetricValue) else MetricValue(float(found))


@dataclass
class BuiltIn(Metric):
    """`place` is the function that computes it, which gets the `arguments` before the scores."""

    label: str = field()
    place: str = field()
    best: float = field()
    needs: Needs = "risk"
    limits: tuple[float, float] = (-inf, inf)
    log_scale: bool = False
    is_distance: bool = False
    supports: tuple[OptionalField, ...] = ()
    arguments: tuple[int, ...] = ()

    def compute(self, scores: Any) -> MetricValue | float:
        return _function_at(self.place)(*self.arguments, scores)


@dataclass
class OfFunction(Metric):
    """The user's function of `Scores`."""

    function: Callable[[Any], MetricValue | float]

    def compute(self, scores: Any) -> MetricValue | float:
        return self.function(scores)


@cache
def _function_at(place: str) -> Callable[..., MetricValue | float]:
    return locate(f"metrics.{place}")


_SHARE = (0.0, 1.0)

# On censored data. Each function takes `Scores` and gives a `MetricValue`.
METRICS: dict[str, Metric] = {
    "harrell_c": BuiltIn("Harrell's C", "discrimination:harrell_c", 1, "ranking", _SHARE),
    "uno_c": BuiltIn("Uno's C", "discrimination:uno_c", 1, "ranking", _SHARE),
    "auc": BuiltIn("AUC", "discrimination:auc", 1, "ranking", _SHARE),
    "brier": BuiltIn("Brier score", "overall:brier", 0, limits=_SHARE),
    "integrated_brier": BuiltIn("Integrated Brier score", "overall:integrated_brier", 0, "curves", _SHARE),
    "ipa": BuiltIn("Index of prediction accuracy", "overall:ipa", 1, limits=(-inf, 1)),
    "r2_d": BuiltIn("R²D", "overall:r2_d", 1, "ranking", _SHARE),
    "oe_ratio": BuiltIn("O/E ratio", "calibration:oe_ratio", 1, log_scale=True),
    "calibration_intercept": BuiltIn("Calibration intercept", "calibration:intercept", 0),
    "calibration_slope": BuiltIn("Calibration slope", "calibration:slope", 1),
    "ici": BuiltIn("ICI", "calibration:ici", 0, limits=_SHARE, is_distance=True),
    "e50": BuiltIn("E50", "calibration:e50", 0, limits=_SHARE, is_distance=True),
    "e90": BuiltIn("E90", "calibration:e90", 0, limits=_SHARE, is_distance=True),
    "emax": BuiltIn("Emax", "calibration:emax", 0, limits=_SHARE, is_distance=True),
    "root_squared_bias": BuiltIn(
        "Root squared bias", "calibration:root_squared_bias", 0, limits=_SHARE, is_distance=True
    ),
    "net_benefit": BuiltIn("Net benefit", "overall:net_benefit", 1, limits=(-inf, 1)),
}

# Against each subject's true risk. Each function takes `TrueScores` and gives a number.
TRUE_METRICS: dict[str, Metric] = {
    "bias": BuiltIn("Bias", "truth:bias", 0),
    "mae": BuiltIn("Mean absolute error", "truth:mae", 0),
    "rmse": BuiltIn("Root mean squared error", "truth:rmse", 0),
    "expected_auc": BuiltIn("Expected AUC", "truth:auc", 1, "ranking"),
    "expected_brier": BuiltIn("Expected Brier score", "truth:brier", 0),
    "expected_ipa": BuiltIn("Expected index of prediction accuracy", "truth:ipa", 1),
    "expected_oe_ratio": BuiltIn("Expected O/E ratio", "truth:oe_ratio", 1, log_scale=True),
    "expected_calibration_intercept": BuiltIn("Expected calibration intercept", "truth:intercept", 0),
    "expected_calibration_slope": BuiltIn("Expected calibration slope", "truth:slope", 1),
    "expected_net_benefit": BuiltIn("Expected net benefit", "truth:net_benefit", 1),
    "true_ici": BuiltIn("True ICI", "truth:ici", 0),
    "excess_brier": BuiltIn("Brier score above the oracle's", "truth:excess_brier", 0),
    "auc_shortfall": BuiltIn("AUC below the oracle's", "truth:auc_shortfall", 0, "ranking"),
}
DECILES = {
    f"bias_decile_{k}": BuiltIn(f"Bias in decile {k} of true risk", "truth:decile_bias", 0, arguments=(k,))
    for k in range(1, 11)
}
TRUE_METRICS |= DECILES
for _name, _metric in (METRICS | TRUE_METRICS).items():
    _metric.name, _metric.supports = _name, ("cluster",)
for _name in METRICS.keys() - {"r2_d"}:
    _needs_all_from_0 = _name in ("harrell_c", "uno_c", "integrated_brier")
    METRICS[_name].supports = ("weights", "cluster") if _needs_all_from_0 else ("entry", "weights", "cluster")

POISSON_METRICS = ("calibration_intercept", "calibration_slope")  # the ones that `expected` events change
ENTRY_POINTS = "simstudy.metrics"
RESULT_NAMES = {
    *METRICS,
    *TRUE_METRICS,
    "p20",
    "bias_by_decile",
    "predictions",
    "instability",
    "failure_rate",
}

MetricChoice = str | Metric
MetricChoices = MetricChoice | Iterable[MetricChoice]


def resolved(given: Any, known: Collection[str] = METRICS) -> Any:
    """A name that is `known` as it is, and the user's metric as an instance; for a list, each of them."""
    if isinstance(given, list | tuple):
        return tuple(resolved(one, known) for one in given)
    if isinstance(given, BuiltIn):
        given = given.name
    if isinstance(given, str) and given in known:
        return given
    if (own := outside_named(given, Metric, ENTRY_POINTS, OfFunction)) is None:
        raise InputError(unknown("metric", given, [*known, *installed_names(ENTRY_POINTS)]))
    by_name([own], {*RESULT_NAMES, *RESERVED})  # it becomes a column of the results, beside those
    return own


def find_metric(given: MetricChoice) -> Metric:
    """A metric on censored data: one of ours by its name, or the user's."""
    if type(given) is BuiltIn and given.name in METRICS:
        return given
    if isinstance(given, str) and given in METRICS:
        return METRICS[given]
    return resolved(given)


def find_metrics(given: MetricChoices) -> dict[str, Metric]:
    """One or several, by name and without repeats."""
    return by_name(map(find_metric, as_list(given)))


def supporting(outcome: Outcome) -> list[str]:
    """The names of our metrics that use all its fields."""
    return [name for name, metric in METRICS.items() if set(outcome.fields) <= set(metric.supports)]


def check_threshold(threshold: float | None) -> float:
    if not isinstance(threshold, int | float | np.number) or not 0 <= threshold < 1:
        raise InputError(
            f"net benefit needs a threshold, the risk above which one would act; found {threshold!r}; "
            "allowed: a number from 0 to below 1"
        )
    return float(threshold)


def warn_not_estimable(reasons: Mapping[str, str], stacklevel: int = 1) -> None:
    """One warning for each distinct reason, naming the metrics that share it."""
    for reason in dict.fromkeys(reasons.values()):
        names = ", ".join(name for name in reasons if reasons[name] == reason)
        warnings.warn(f"not estimable: {names}: {reason}", RuntimeWarning, stacklevel + 1)
