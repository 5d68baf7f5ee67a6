"""What each replicate contributes to the measures, once failures are treated."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from functools import cached_property
from statistics import NormalDist

import numpy as np

from simstudy.core.fits import Fits, Status
from simstudy.core.names import Variants
from simstudy.core.outline import Performance
from simstudy.core.protocols import Summary, Truth

Pair = tuple[str, str]  # estimand, method


@dataclass
class ReplicateFits:
    """One method for one estimand in one scenario. Arrays are by replicate, NaN where it does not count."""

    values: Mapping[str, np.ndarray]
    failed: np.ndarray  # 1 where the method itself failed, whatever stands in for it
    summary: Summary
    target: Truth
    settings: Performance
    used: np.ndarray  # whether a fit, its own or another's, stands for the replicate
    stand_in: str = ""  # the method whose fits replace those that failed
    reference: "ReplicateFits | None" = None
    siblings: "list[ReplicateFits]" = dataclass_field(default_factory=list, repr=False)

    @property
    def family(self) -> "list[ReplicateFits]":
        """The same method's fits for all the estimands of its list, such as every time, itself among them."""
        return self.siblings or [self]

    def take(self, rows: np.ndarray, with_family: bool = True) -> "ReplicateFits":
        """Those replicates alone, and without a reference."""
        values = {name: column[rows] for name, column in self.values.items()}
        siblings = [one.take(rows, False) for one in self.siblings] if with_family else []
        return ReplicateFits(
            values,
            self.failed[rows],
            self.summary,
            self.target,
            self.settings,
            self.used[rows],
            siblings=siblings,
        )

    def field(self, name: str) -> np.ndarray:
        return self.values[name] if name in self.values else np.full(len(self.failed), np.nan)

    @cached_property
    def estimate(self) -> np.ndarray:
        return self.field("estimate")

    @cached_property
    def se(self) -> np.ndarray:
        se = self.field("se")
        return np.where(np.isfinite(se) & np.isfinite(self.estimate), se, np.nan)

    @cached_property
    def truth(self) -> np.ndarray:
        return self.values["true"] if "true" in self.values else np.full(len(self.failed), self.target.value)

    @cached_property
    def error(self) -> np.ndarray:
        return self.estimate - self.truth

    @property
    def relative_error(self) -> np.ndarray:
        zero = np.abs(self.truth) <= self.target.margin
        return self.error / (np.nan if zero.any() else self.truth)

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The estimates and their squares, centred so that a variance loses no digits."""
        centred = self.estimate - _mean(self.estimate)
        return centred, centred**2

    @property
    def centre(self) -> np.ndarray:
        """The truth moved by the bias."""
        return self.truth + _mean(self.error) if "true" in self.values else _mean(self.estimate)

    @cached_property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The method's own limits, else Wald's."""
        lower, upper = self.field("lci"), self.field("uci")
        margin = self._wald_margin(1 - self.settings.level)
        return (
            np.where(self._own_interval, lower, self.estimate - margin),
            np.where(self._own_interval, upper, self.estimate + margin),
        )

    def covers(self, value: np.ndarray) -> np.ndarray:
        lower, upper = self.interval
        return _indicator((lower <= value) & (value <= upper), np.isnan(lower) | np.isnan(value))

    @cached_property
    def null(self) -> float:
        """The value that means no effect. Intervals that are symmetric in their logs are a ratio's."""
        if self.target.null is not None:
            return self.target.null
        if self.target.scale:
            return float(self.target.scale == "ratio")
        own = self._own_interval
        lower, upper, estimate = self.field("lci")[own], self.field("uci")[own], self.estimate[own]
        if not (own.any() and np.all(lower > 0) and 1 < upper.max() < np.inf):
            return 0.0
        off_in_logs = np.abs(np.sqrt(lower * upper) - estimate).sum()
        return float(off_in_logs < 0.2 * np.abs((lower + upper) / 2 - estimate).sum())

    @property
    def tests_by_interval(self) -> bool:
        return bool(np.any(np.isnan(self.field("p")) & ~np.isnan(self.interval[0])))

    @property
    def rejects(self) -> np.ndarray:
        """By the method's p-value, else by its interval against `null`."""
        p, alpha = self.field("p"), self.settings.test_level
        if np.isclose(alpha, 1 - self.settings.level):
            by_interval = 1 - self.covers(np.array([self.null]))
        else:  # an interval at another level says nothing, but a Wald test can be run at any
            margin = self._wald_margin(alpha)
            by_interval = _indicator(np.abs(self.estimate - self.null) > margin, np.isnan(margin))
        return np.where(np.isnan(p), by_interval, p <= alpha)

    @property
    def instability(self) -> np.ndarray:
        """The mean distance of the subjects' predictions from their own means over the replicates."""
        if "predictions" not in self.values:
            return self.field("predictions")
        predictions = self.values["predictions"]
        return np.abs(predictions - _mean(predictions)).mean(axis=1)

    @cached_property
    def _own_interval(self) -> np.ndarray:
        return ~(np.isnan(self.field("lci")) | np.isnan(self.field("uci")) | np.isnan(self.estimate))

    def _wald_margin(self, alpha: float) -> np.ndarray:
        quantile = NormalDist().inv_cdf(1 - alpha / 2)
        if "df" not in self.values:
            return quantile * self.se
        from scipy.special import stdtrit

        df, which = np.unique(self.values["df"], return_inverse=True)
        return np.where(np.isfinite(df), stdtrit(df, 1 - alpha / 2), quantile)[which] * self.se


def with_failures_handled(
    fits: Mapping[Pair, Fits],
    summaries: Mapping[str, Summary],
    truths: Mapping[str, Truth],
    settings: Performance,
    variants: Variants,
) -> dict[Pair, ReplicateFits]:
    """Applies the treatment of failures (Pawel et al. 2024) to a scenario, and names each reference."""
    treated = {}
    for estimand in dict.fromkeys(estimand for estimand, _ in fits):
        methods = {method: found for (name, method), found in fits.items() if name == estimand}
        anyone_failed = np.any([found.status != Status.OK for found in methods.values()], axis=0)
        for method, found in methods.items():
            failed = found.status != Status.OK
            fallback = settings.fallback
            stand_in = (fallback.get(method) if isinstance(fallback, dict) else fallback) or ""
            if settings.failures == "drop_replicate":
                values, used = _replaced(found.values, anyone_failed, {}), ~anyone_failed
            elif substitute := methods.get(stand_in):
                values = _replaced(found.values, failed, substitute.values)
                used = ~failed | (substitute.status == Status.OK)
            else:
                values, used = _replaced(found.values, failed, {}), ~failed
            truth = truths.get(estimand, Truth())
            treated[estimand, method] = ReplicateFits(
                values, failed * 1.0, summaries[estimand], truth, settings, used, stand_in
            )
        reference = reference_among(list(methods), settings.reference)
        for method in methods:
            treated[estimand, method].reference = treated[estimand, reference]
    families = defaultdict(list)
    for (estimand, method), found_fits in treated.items():
        families[variants[estimand].family, method].append(found_fits)
    for family in families.values():
        if len(family) > 1:
            for member in family:
                member.siblings = family
    return treated


def reference_among(methods: list[str], preferred: str | None) -> str:
    """The preferred method where it reports the estimand, else the first that does."""
    return preferred if preferred is not None and preferred in methods else methods[0]


def _replaced(
    values: Mapping[str, np.ndarray], rows: np.ndarray, substitute: Mapping[str, np.ndarray]
) -> Mapping[str, np.ndarray]:
    if not rows.any():
        return values
    replaced = {}
    for name in {**values, **substitute}:
        column = values[name].copy() if name in values else np.full_like(substitute[name], np.nan)
        column[rows] = substitute[name][rows] if name in substitute else np.nan
        replaced[name] = column
    return replaced


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the replicates that have a value; NaN if none has."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / np.sum(~np.isnan(values), axis=0)


def _indicator(holds: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    return np.where(unknown, np.nan, holds)
