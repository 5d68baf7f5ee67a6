"""Censored outcomes at a horizon, with all that metrics can work out before they see a prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np

from simstudy.core.errors import InputError, NotEstimable, unknown
from simstudy.core.estimate import Estimate
from simstudy.survival import support
from simstudy.survival.averages import weighted_mean
from simstudy.survival.incidence import Incidence, risk_interval
from simstudy.survival.normal import critical_value
from simstudy.survival.outcome import Outcome
from simstudy.survival.pseudo import jackknife
from simstudy.survival.risk_sets import kernel_array
from simstudy.survival.weights import (
    add_censoring_martingales,
    influence_through_weights,
    ipcw_weights,
    sums_by_weighting_time,
)

Competing = Literal["account", "censor"]


def is_net(competing: str) -> bool:
    """Whether this value of the option `competing` asks for the net risk."""
    if competing not in get_args(Competing):
        raise InputError("competing: " + unknown("value", competing, get_args(Competing)))
    return competing == "censor"


@dataclass(eq=False)
class Observed:
    """The outcomes of subjects at one horizon, prepared once for all the models that are scored on them.

    Parameters
    ----------
    outcome
        An `Outcome`. For a net risk, `outcome.censoring_others(cause)`.
    horizon
        The time by which risks are predicted.
    cause
        The event code of interest.
    groups
        Codes 0, 1, ... of the groups within which censoring, and any delayed entry, is estimated.
    """

    outcome: Outcome
    horizon: float
    cause: int = 1
    groups: np.ndarray | None = None

    def __post_init__(self) -> None:
        if present := self.outcome.fields:
            support.METRICS.check(present)
        # The rows and the outcome of each censoring group, or of the whole sample.
        self.parts: Sequence[tuple[np.ndarray | slice, Outcome]] = (
            [(slice(None), self.outcome)] if self.groups is None else self.outcome.within(self.groups)
        )

    @classmethod
    def of(
        cls,
        time: np.ndarray,
        event: np.ndarray,
        horizon: float,
        cause: int = 1,
        competing: Competing = "account",
        groups: np.ndarray | None = None,
    ) -> Self:
        """From bare arrays, which it trusts. `competing` is as for `score`."""
        outcome = Outcome(time, event)
        return cls(
            outcome.censoring_others(cause) if is_net(competing) else outcome, float(horizon), cause, groups
        )

    def __len__(self) -> int:
        return len(self.outcome.time)

    def take(self, rows: np.ndarray) -> Self:
        """The subjects at these positions."""
        groups = None if self.groups is None else self.groups[rows]
        return type(self)(self.outcome.take(rows), self.horizon, self.cause, groups)

    def require_follow_up(self) -> None:
        """Raises `NotEstimable` if the horizon is past follow-up."""
        try:
            for _, part in self.parts:
                part.sets.follow_up().require(self.horizon)
        except NotEstimable as error:
            raise NotEstimable(f"{'in a censoring group, ' if len(self.parts) > 1 else ''}{error}") from None

    @cached_property
    def cases(self) -> np.ndarray:
        """Whether each subject is seen to have the cause by the horizon."""
        return self.outcome.cases(self.cause, self.horizon)

    @cached_property
    def competing(self) -> np.ndarray:
        """Whether each subject is seen to have another cause, at any time."""
        return (self.outcome.event != self.cause) & (self.outcome.event != 0)

    @cached_property
    def weights(self) -> np.ndarray:
        """Each subject's inverse probability of censoring weight, times any sampling weight."""
        weights, sampling = np.empty(len(self)), self.outcome.weights
        for rows, part in self.parts:
            weights[rows] = ipcw_weights(part, self.horizon)
            if sampling is not None:
                weights[rows] *= sampling[rows].mean() / sampling.mean()
        return weights

    @cached_property
    def shares(self) -> np.ndarray | None:
        """Weights, of mean 1, under which the subjects stand for the population. None if they are equal.

        Under delayed entry those who are seen are the healthier, so they are the `weights`.
        """
        if self.outcome.entry is not None:
            return self.weights
        return None if self.outcome.weights is None else self.outcome.relative_weights

    def mean(self, values: np.ndarray) -> float:
        """Of a number that is known for every subject, over the population."""
        return weighted_mean(values, self.shares)

    def influence_on_mean(self, values: np.ndarray) -> np.ndarray:
        """Each subject's, on `mean`."""
        if self.outcome.entry is not None:
            return self.influence(self.weights * values)
        deviations = (values - self.mean(values)) / len(self)
        return deviations if self.shares is None else deviations * self.shares

    @cached_property
    def pseudo_values(self) -> np.ndarray:
        """Each subject's pseudo-value of the risk by the horizon, whose `mean` is `risk`.

        Under delayed entry, where those are biased, it is whether the subject is a case.
        """
        if self.outcome.entry is not None:
            return 1.0 * self.cases
        values = np.empty(len(self))
        for rows, part in self.parts:
            values[rows] = jackknife(part, self.horizon, self.cause)
        return values

    @cached_property
    def case_weights(self) -> np.ndarray:
        """The weights of the cases, and 0 for the others."""
        return self.weights * self.cases

    @cached_property
    def control_weights(self) -> np.ndarray:
        """The weights of all who are known not to be cases, and 0 for the others."""
        return self.weights - self.case_weights

    @cached_property
    def risk(self) -> float:
        """The Aalen-Johansen estimate; with censoring groups, the mean of theirs, weighted by size."""
        cases = self.case_weights.sum()
        return cases / (cases + self.control_weights.sum())  # exactly 1 if all are cases

    def risk_estimate(self, level: float = 0.95) -> Estimate:
        """`risk` with its interval."""
        if len(self.parts) == 1:
            return Incidence(self.outcome, self.cause).at(self.horizon, level)
        influence = self.outcome.by_cluster(self.influence(self.case_weights))
        return Estimate(*risk_interval(self.risk, influence @ influence, critical_value(level)))

    @cached_property
    def sequence(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows by time, with cases before the others of their time; and numbers for those stages."""
        sets = self.outcome.sets
        stage = 2 * sets.slot + ~self.cases[sets.order]
        if len(sets.times) == len(stage):  # without ties they are in order
            return sets.order, stage
        by_stage = stage.argsort(kind="stable")
        return sets.order[by_stage], stage[by_stage]

    def influence(self, terms: np.ndarray, by_time: list[np.ndarray] | None = None) -> np.ndarray:
        """Of the mean of `terms` that carry `weights`, with the part from estimating them (Blanche).

        Terms that are weighted at several horizons need, for each part, their own `sums_by_weighting_time`.
        """
        if self.outcome.fields:
            return self._derivative(terms, by_time)
        n = len(terms)
        influence = terms - terms.sum() / n
        for k, (rows, part) in enumerate(self.parts):
            sets = part.sets
            sums = by_time[k] if by_time else sums_by_weighting_time(sets, terms[rows], self.horizon)
            own, event = influence[rows], kernel_array(part.event, np.int64)
            add_censoring_martingales(own, sums, sets.own_slots, event, sets.at_risk, sets.censored)
            influence[rows] = own
        influence *= (n * (n - 1)) ** -0.5 if n > 1 else np.nan
        return influence

    def _derivative(self, terms: np.ndarray, by_time: list[np.ndarray] | None) -> np.ndarray:
        """`influence` exactly, and with no factor for a small sample."""
        influence, sampling = terms.copy(), self.outcome.relative_weights
        for k, (rows, part) in enumerate(self.parts):
            sums = by_time[k] if by_time else sums_by_weighting_time(part.sets, terms[rows], self.horizon)
            influence[rows] += influence_through_weights(part.sets, sums)
            through_size = terms[rows].sum() / sampling[rows].sum() - terms.mean()
            influence[rows] += sampling[rows] * through_size
        return influence / len(self)
