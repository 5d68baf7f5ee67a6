"""The influence functions and sandwich variances of the models that share the one partial likelihood."""

from functools import cached_property
from typing import Any

import numpy as np

from simstudy.survival.likelihood import cross_product, score_residuals
from simstudy.survival.outcome import Outcome
from simstudy.survival.proportional import ProportionalFit
from simstudy.survival.strata import Strata
from simstudy.survival.withheld import HoldsPatients, Withheld


class LikelihoodFit(ProportionalFit, HoldsPatients):
    """A subject's influence on an estimate is its weight times the estimate's derivative in that weight.

    Variances are the model's own or, if it `is_robust`, the sums of the clusters' squared influences.
    """

    outcome: Any = Withheld()
    is_robust: bool

    def __getstate__(self) -> dict[str, Any]:
        """These need the patients, whom a pickle leaves out."""
        return (
            super().__getstate__()
            | {"log_likelihood": self.log_likelihood}
            | ({} if self.is_penalised else {"_sandwich": self._covariance})
        )

    @cached_property
    def log_likelihood(self) -> float:  # type: ignore[override]
        """Under the weights as they were given."""
        weights = self.outcome.weights
        return float(self._log_likelihood(1.0 if weights is None else weights.mean()))

    def _log_likelihood(self, mean_weight: float) -> float:
        """The solver's weights are relative to their mean."""
        raise NotImplementedError

    def influence(self) -> np.ndarray:
        """dfbeta, shape (rows, columns): to first order, the coefficients less those fitted without a row."""
        fit, result = self.solution, np.empty((len(self._rows), len(self.coef)))
        result[self._rows] = (self._scores().T @ fit.inverse / fit.scale)[:, : len(self.coef)]
        return result

    def hazard_influence(self, x: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """By row, its influence on a function of the hazard at `x`.

        `slopes` are the function's derivatives in the log of the hazard's jump at each case.
        """
        return self.influence_through(slopes.sum() * (x - self.solution.centre), slopes)

    def influence_through(self, by_coefficient: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """By row, its influence on a function of the coefficients and of the hazard at `centre`.

        The arguments are its derivatives in the coefficients, and in the log of that hazard's jump at each
        case.
        """
        fit, result = self.solution, np.empty(len(self._rows))
        # This influence has the form of a score residual, and both are linear in Z and the means.
        direction = (by_coefficient / fit.scale - fit.means @ slopes) @ fit.inverse
        result[self._rows] = self._scores(direction[None], slopes / fit.sets.mass)[0]
        return result

    def _keep(self, outcome: Outcome) -> None:
        self.outcome, self.strata, self.is_robust = outcome, Strata.of(outcome), outcome.is_robust

    @property
    def _rows(self) -> np.ndarray:
        """The subjects that `_scores` follow."""
        return self.solution.sets.rows.view(np.int64)

    def _scores(self, directions: np.ndarray | None = None, shift: np.ndarray | float = 0.0) -> np.ndarray:
        """The score residuals; or their combinations in `directions`, with `shift` taken off the means."""
        fit = self.solution
        if directions is None:
            return self._residuals(fit.Z, fit.means)
        return self._residuals(directions @ fit.Z, directions @ fit.means - shift)

    def _residuals(self, Z: np.ndarray, means: np.ndarray) -> np.ndarray:
        """By position, each subject's part in the sum over cases of Z - means."""
        fit, result = self.solution, np.empty(Z.shape)
        score_residuals(Z, means, fit.jumps, fit.risk, fit.sets, result)
        return result

    @property
    def _covariance(self) -> np.ndarray:
        return self._sandwich if self.is_robust and len(self.solution.inverse) else self.solution.inverse

    @cached_property
    def _sandwich(self) -> np.ndarray:
        inverse = self.solution.inverse
        scores = self._scores()
        if self.outcome.cluster is not None:
            scores = self.outcome.by_cluster(scores, self._rows)
        return inverse @ cross_product(scores, np.ones(scores.shape[1])) @ inverse

    def _variance_through(self, x: np.ndarray, shares: np.ndarray) -> float:
        """Of the log hazard at `x`, to which each case's jump gives that share."""
        if self.is_robust:
            influence = self.outcome.by_cluster(self.hazard_influence(x, shares))
            return influence @ influence
        fit = self.solution
        gradient = (x - fit.centre) / fit.scale - fit.means @ shares
        return shares @ shares + gradient @ fit.inverse @ gradient
