"""The chance of treatment given the covariates, and the weights that make the arms alike."""

from collections.abc import Sequence

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival import support
from simstudy.survival.logistic import LogisticFit
from simstudy.survival.outcome import Outcome
from simstudy.survival.treatment.arms import Target

LEAST_CHANCE = 1e-8  # of being in an arm, or of being followed


def require_uncensored_chance(chances: np.ndarray) -> None:
    if (chances < LEAST_CHANCE).any():
        raise NotEstimable(
            f"positivity fails: a subject's fitted chance of staying uncensored is below {LEAST_CHANCE:g}"
        )


class Propensity:
    """A logistic model of the arm. Raises `NotEstimable` if the covariates separate the arms."""

    def __init__(self, outcome: Outcome, X: np.ndarray, treated: np.ndarray, names: Sequence[str]) -> None:
        support.TREATMENT_EFFECTS.check(outcome.fields)
        self._counted = outcome.relative_weights > 0
        try:
            self.fit = LogisticFit(X, treated, outcome.relative_weights, names)
        except NotConverged:
            raise NotEstimable(
                "positivity fails: the covariates separate the arms, as when a category is all in one arm"
            ) from None
        except NotEstimable as error:
            raise NotEstimable(f"in the model of the propensity, {error}") from None

    def weights(self, target: Target) -> np.ndarray:
        """By subject: its chance of being in the target's population, over that of being in its own arm."""
        log_odds, counted = self.fit.log_odds, self._counted & target.subgroup
        extreme = counted & ((log_odds if target.of_treated else np.abs(log_odds)) > -np.log(LEAST_CHANCE))
        if extreme.any():
            raise NotEstimable(
                f"positivity fails: {extreme.sum()} of {counted.sum()} subjects have a fitted chance of one "
                f"arm below {LEAST_CHANCE:g}"
            )
        against = np.exp(np.where(counted, np.where(target.treated, -log_odds, log_odds), 0))
        return counted * (np.where(target.treated, 1.0, against) if target.of_treated else 1 + against)

    def influence_through(self, by_log_weight: np.ndarray, target: Target) -> np.ndarray:
        """By subject, its influence through this model on functions with these derivatives in log weights."""
        slope = 1.0 * ~target.treated if target.of_treated else self.fit.chance - target.treated
        return self.fit.influence_through(by_log_weight * slope)
