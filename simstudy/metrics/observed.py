"""Censored outcomes at a horizon, with all that metrics can work out before they see a prediction."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from simstudy.core.errors import InputError, NotEstimable, unknown
from simstudy.core.estimate import Estimate
from simstudy.survival.incidence import Incidence, risk_interval
from simstudy.survival.normal import critical_value
from simstudy.survival.pseudo import jackknife
from simstudy.survival.risk_sets import RiskSets
from simstudy.survival.weights import ipcw_weights

Competing = Literal["account", "censor"]


@dataclass(eq=False)
class Observed:
    """The outcomes of subjects at one horizon, prepared once for all the models that are scored on them.

    Make one with `Observed.of(time, event, horizon, cause)`.

    Attributes
    ----------
    time, event
        In the order of the input.
    parts
        The rows and the risk sets of each censoring group, or of the whole sample.
    """

    time: np.ndarray
    event: np.ndarray
    horizon: float
    cause: int
    groups: np.ndarray | None
    sets: RiskSets
    parts: list[tuple[np.ndarray | slice, RiskSets]]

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
        """Trusts its arrays: those of `check_outcome` or a `Sample`, and the codes of `group_codes`."""
        if competing == "censor":
            event = (event == cause) * cause
        elif competing != "account":
            raise InputError("competing: " + unknown("value", competing, ("account", "censor")))
        sets = RiskSets(time, event)
        parts: list = [(slice(None), sets)] if groups is None else sets.within(groups)
        return cls(time, event, float(horizon), cause, groups, sets, parts)

    def __len__(self) -> int:
        return len(self.time)

    def at(self, horizon: float) -> Self:
        """The same subjects and sort at another horizon."""
        return self if horizon == self.horizon else replace(self, horizon=float(horizon))

    def take(self, rows: np.ndarray) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return self.of(self.time[rows], self.event[rows], self.horizon, self.cause, groups=groups)

    def require_follow_up(self) -> None:
        try:
            for _, sets in self.parts:
                sets.follow_up().require(self.horizon)
        except NotEstimable as error:
            raise NotEstimable(f"{'in a censoring group, ' if len(self.parts) > 1 else ''}{error}") from None

    @cached_property
    def cases(self) -> np.ndarray:
        """Whether each subject is seen to have the cause by the horizon."""
        return (self.event == self.cause) & (self.time <= self.horizon)

    @cached_property
    def competing(self) -> np.ndarray:
        """Whether each subject is seen to have another cause, at any time."""
        return (self.event != self.cause) & (self.event != 0)

    @cached_property
    def weights(self) -> np.ndarray:
        weights = np.empty(len(self))
        for rows, sets in self.parts:
            weights[rows] = ipcw_weights(sets, self.horizon)
        return weights

    @cached_property
    def pseudo_values(self) -> np.ndarray:
        values = np.empty(len(self))
        for rows, sets in self.parts:
            values[rows] = jackknife(sets, self.horizon, self.cause)
        return values

    @cached_property
    def case_weights(self) -> np.ndarray:
        return self.weights * self.cases

    @cached_property
    def control_weights(self) -> np.ndarray:
        return self.weights - self.case_weights

    @cached_property
    def risk(self) -> float:
        """The Aalen-Johansen estimate; with censoring groups, the mean of theirs, weighted by size."""
        cases = self.case_weights.sum()
        return cases / (cases + self.control_weights.sum())  # exactly 1 if all are cases

    def risk_estimate(self, level: float = 0.95) -> Estimate:
        if len(self.parts) == 1:
            return Incidence(self.sets, self.cause).at(self.horizon, level)
        influence = self.influence(self.case_weights)
        return Estimate(*risk_interval(self.risk, influence @ influence, critical_value(level)))

    @cached_property
    def sequence(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows by time, with cases before the others of their time; and numbers for those stages."""
        stage = 2 * self.sets.slot + ~self.cases[self.sets.order]
        by_stage = stage.argsort(kind="stable")
        return self.sets.order[by_stage], stage[by_stage]

    def influence(self, terms: np.ndarray, stakes: list[np.ndarray] | None = None) -> np.ndarray:
        """Of the mean of `terms` that carry `weights`, with the part from estimating them (Blanche).

        Terms that are weighted at several horizons need their `stakes` in each part.
        """
        influence = terms - terms.mean()
        for k, (rows, sets) in enumerate(self.parts):
            at_stake = stakes[k] if stakes else stakes_of(sets, terms[rows], self.horizon)
            later = at_stake[:0:-1].cumsum()[::-1] / sets.at_risk
            expected = np.cumsum(later * sets.censored / sets.at_risk)
            influence[rows] += sets.unsorted(later[sets.slot] * (sets.event == 0) - expected[sets.slot])
        n = len(self)
        return influence / np.sqrt(n * (n - 1)) if n > 1 else influence * np.nan


def stakes_of(sets: RiskSets, terms: np.ndarray, horizon: float) -> np.ndarray:
    """Entry k sums the terms that are weighted by G just before time k, so by `sets.censoring.values[k]`."""
    weighted_at = np.minimum(sets.slot, sets.times.searchsorted(horizon))
    return np.bincount(weighted_at, terms[sets.order], len(sets.times) + 1)
