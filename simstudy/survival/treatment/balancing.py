"""A sample whose arms are made alike, by weights or by matching, and the curves of its arms."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.survival.outcome import Outcome
from simstudy.survival.questions import Quantity
from simstudy.survival.risk_curves import risk_curve
from simstudy.survival.treatment.arms import Arms, Target
from simstudy.survival.treatment.matching import matched_pairs
from simstudy.survival.treatment.propensity import Propensity


@dataclass(frozen=True)
class Balanced:
    """The `rows` of the sample that are analysed, and their `outcome`, with its new weights or clusters."""

    rows: np.ndarray | slice
    outcome: Outcome
    target: Target
    weighted_by: Propensity | None = None

    @classmethod
    def by_weights(cls, outcome: Outcome, propensity: Propensity, target: Target) -> Self:
        weights = propensity.weights(target) * outcome.relative_weights
        return cls(slice(None), replace(outcome, weights=weights), target, propensity)

    @classmethod
    def by_matching(cls, outcome: Outcome, propensity: Propensity, target: Target, caliper: float) -> Self:
        """Each pair is a cluster."""
        rows = matched_pairs(outcome, propensity.fit.log_odds, target, caliper).ravel()
        pairs = replace(outcome.take(rows), cluster=np.arange(len(rows)) // 2)
        return cls(rows, pairs, Target(target.treated[rows], target.subgroup[rows], True))

    def whole_influence(self, influence: np.ndarray) -> np.ndarray:
        """From that of an estimate which takes the weights as known. Its last axis follows `rows`."""
        if self.weighted_by is None:
            return influence
        return influence + self.weighted_by.influence_through(influence, self.target)


class ArmCurves:
    """Aalen-Johansen, or with `net` 1 - KM, in each arm. Clusters may cross the arms."""

    def __init__(self, sample: Balanced, cause: int, net: bool = False) -> None:
        sample.target.require_both_arms(sample.outcome)
        self._sample, self._rows = sample, [np.flatnonzero(sample.target.members(arm)) for arm in (0, 1)]
        self.size = len(sample.outcome)
        self._curves = [risk_curve(sample.outcome.take(rows), cause, net) for rows in self._rows]

    def at(self, time: float, quantity: Quantity = "risk") -> Arms:
        values, influence = np.empty(2), np.zeros((2, len(self._sample.outcome)))
        for arm, rows in enumerate(self._rows):
            try:
                values[arm], influence[arm, rows] = self._curves[arm].influence(time, quantity)
            except NotEstimable as error:
                raise NotEstimable(f"in arm {arm}, {error}") from None
        return Arms.of(values, self._sample.whole_influence(influence), self._sample.outcome)
