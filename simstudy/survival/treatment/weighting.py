"""The mean of the cases, weighted by the inverse chances of their arm and of staying uncensored (IPW)."""

import numpy as np

from simstudy.survival import support
from simstudy.survival.incidence import payoffs
from simstudy.survival.outcome import Outcome
from simstudy.survival.questions import Quantity
from simstudy.survival.treatment.arms import Arms, Target
from simstudy.survival.treatment.propensity import Propensity, require_uncensored_chance
from simstudy.survival.weights import CensoringCovariates, CensoringWeights


class InverseWeighted:
    """It is consistent if the models of the propensity and of censoring are both right.

    One model of censoring, of all follow-up, serves both arms and every time.
    """

    def __init__(
        self,
        outcome: Outcome,
        cause: int,
        target: Target,
        propensity: Propensity,
        censoring: CensoringCovariates | None,
    ) -> None:
        support.TREATMENT_EFFECTS.check(outcome.fields)
        target.require_both_arms(outcome)
        self._outcome, self._target, self._propensity = outcome, target, propensity
        self._censoring = CensoringWeights(outcome, outcome.sets.times[-1], censoring)
        total = outcome.relative_weights @ target.population
        self._shares = outcome.relative_weights * target.population / total
        self._cases = (outcome.event == cause) * self._censoring.values * propensity.weights(target) / total

    def at(self, time: float, quantity: Quantity = "risk") -> Arms:
        outcome, target = self._outcome, self._target
        added = self._cases * payoffs(outcome.time, time, quantity)
        counted = added > 0
        require_uncensored_chance(outcome.relative_weights[counted] / self._censoring.values[counted])
        values, influence = np.empty(2), np.empty((2, len(outcome)))
        for arm in (0, 1):
            target.require_follow_up(outcome, arm, time)
            terms = added * target.members(arm)
            values[arm] = terms.sum()
            influence[arm] = (
                terms
                - values[arm] * self._shares
                + self._censoring.influence_on_sum(terms)
                + self._propensity.influence_through(terms, target)
            )
        return Arms.of(values, influence, outcome)
