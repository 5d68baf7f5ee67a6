"""The g-formula on cause-specific Cox models, and its augmentation by inverse probabilities (AIPW)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival import support
from simstudy.survival.cause_specific import CauseSpecificFit
from simstudy.survival.cox import CoxFit
from simstudy.survival.incidence import payoffs
from simstudy.survival.outcome import Outcome
from simstudy.survival.paths import Followed, follow
from simstudy.survival.questions import Quantity
from simstudy.survival.treatment.arms import Arms, Target
from simstudy.survival.treatment.propensity import Propensity, require_uncensored_chance
from simstudy.survival.weights import CensoringCovariates


class GFormula:
    """The mean over the target's population of the predictions under each arm.

    `assigned` holds the model's matrix for all the subjects, had they been in arm 0 and in arm 1.
    """

    def __init__(
        self, outcome: Outcome, model: CauseSpecificFit, assigned: Sequence[np.ndarray], target: Target
    ) -> None:
        support.TREATMENT_EFFECTS.check(outcome.fields)
        target.require_both_arms(outcome)
        self._outcome, self._model, self._assigned, self._target = outcome, model, assigned, target
        weights = outcome.relative_weights
        self._scaled = weights / (weights @ target.population)
        self._shares = self._scaled * target.population
        self._relative = [model.relative_hazards(X) for X in assigned]
        self._slots = np.flatnonzero(outcome.sets.events)
        self._jumps = model.jumps_at(self._slots)

    def at(self, time: float, quantity: Quantity = "risk") -> Arms:
        self._model.require_follow_up(time)
        values, influence = np.empty(2), np.empty((2, len(self._outcome)))
        for arm in (0, 1):
            terms, through_models = self._terms(arm, time, quantity)
            values[arm] = terms.sum()
            influence[arm] = terms - values[arm] * self._shares + through_models
        return Arms.of(values, influence, self._outcome)

    def _terms(self, arm: int, time: float, quantity: Quantity) -> tuple[np.ndarray, np.ndarray]:
        """By subject: its part of the estimate, and its influence through the fitted models."""
        return self._predicted(arm, time, quantity, np.flatnonzero(self._shares))

    def _predicted(
        self, arm: int, time: float, quantity: Quantity, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        terms = np.zeros(len(self._shares))
        if not len(rows):
            return terms, terms.copy()
        payoff = payoffs(self._outcome.sets.times[self._slots], time, quantity)
        paths = follow(self._relative[arm].take(rows, axis=1), self._jumps, payoff, self._shares[rows])
        terms[rows] = self._shares[rows] * paths.expected
        return terms, self._model.influence(
            self._assigned[arm][rows], self._slots, paths.by_hazard, paths.by_jump
        )


class Augmented(GFormula):
    """Adds the weighted errors of the predictions for those who were in the arm.

    It is consistent if the outcome's model is right, or both the propensity's and that of censoring. That is
    Kaplan-Meier's or, with `censoring`, riskRegression's Cox model, in which an event stays at risk of a tied
    censoring. Those at the last time are not modelled: an end that comes to everyone would pull the
    coefficients towards 0.
    """

    def __init__(
        self,
        outcome: Outcome,
        model: CauseSpecificFit,
        assigned: Sequence[np.ndarray],
        target: Target,
        propensity: Propensity,
        censoring: CensoringCovariates | None,
    ) -> None:
        super().__init__(outcome, model, assigned, target)
        sets = outcome.sets
        self._propensity, self._weights = propensity, self._scaled * propensity.weights(target)
        self._is_lost = (outcome.event == 0) & (outcome.time < sets.times[-1]) & (self._scaled > 0)
        # Steps are counted in slots. A censoring half a slot later comes after the events that it ties with.
        clock = sets.unsorted(sets.slot) + 0.5 * self._is_lost * (censoring is None)
        lost = replace(outcome, time=clock, event=self._is_lost.astype(np.int64))
        self._steps, self._last = lost.sets.times, lost.sets.unsorted(lost.sets.slot)
        self._step_times, self._step_jumps = (
            sets.times[self._steps.astype(np.int64)],
            model.jumps_at(self._steps),
        )
        self._censoring_X, names = censoring or CensoringCovariates(np.empty((len(outcome), 0)), ())
        self._censoring, self._censoring_relative = None, np.ones(len(outcome))
        self._censoring_jumps = np.zeros(len(self._steps))
        if self._is_lost.any():
            try:
                self._censoring = fit = CoxFit(lost, self._censoring_X, 1, "breslow", names)
            except (NotEstimable, NotConverged) as error:
                raise type(error)(f"the Cox model of censoring: {error}") from None
            self._censoring_relative = fit.relative_hazard(self._censoring_X)
            self._censoring_jumps = fit.jumps_at(np.arange(len(self._steps)))

    def _terms(self, arm: int, time: float, quantity: Quantity) -> tuple[np.ndarray, np.ndarray]:
        outcome, in_arm = self._outcome, (self._target.treated == arm) & (self._weights > 0)
        terms, influence = self._predicted(arm, time, quantity, np.flatnonzero(self._shares * ~in_arm))
        rows = np.flatnonzero(in_arm)
        weights, last = self._weights[rows], self._last[rows]
        self._target.require_follow_up(outcome, arm, time)
        is_case = outcome.event[rows] == self._model.cause
        followed = Followed(
            last, is_case, self._is_lost[rows], self._censoring_relative[rows], weights, self._censoring_jumps
        )
        relative, payoff = self._relative[arm].take(rows, axis=1), payoffs(self._step_times, time, quantity)
        paths = follow(relative, self._step_jumps, payoff, self._shares[rows] - weights, followed)
        require_uncensored_chance(paths.chance)
        errors = np.zeros(len(outcome))
        errors[rows] = weights * (paths.augmented - paths.expected)
        terms[rows] = self._shares[rows] * paths.expected + errors[rows]
        steps, by_hazard, by_jump = self._steps, paths.by_hazard, paths.by_jump
        influence += self._model.influence(self._assigned[arm][rows], steps, by_hazard[:-1], by_jump[:-1])
        if self._censoring is not None:
            influence += self._censoring.influence_on_paths(
                self._censoring_X[rows], np.arange(len(steps)), by_hazard[-1], by_jump[-1]
            )
        return terms, influence + self._propensity.influence_through(errors, self._target)
