"""Cox regression on arrays."""

from typing import Any, Literal

import numpy as np

from simstudy.core.errors import InputError, NotEstimable, unknown
from simstudy.survival import support
from simstudy.survival.comparisons import Arrangement, arrange
from simstudy.survival.likelihood import Comparisons, tie_means
from simstudy.survival.likelihood_fit import LikelihoodFit
from simstudy.survival.outcome import Outcome
from simstudy.survival.penalised import PenalisedSolution, Penalty
from simstudy.survival.proportional import ColumnNames, Solution, design, require_cases
from simstudy.survival.risk_model import Capabilities
from simstudy.survival.risk_sets import FollowUp

Ties = Literal["efron", "breslow"]


class CoxFit(LikelihoodFit):
    """The hazard of one cause, with the others censored, so that `predict_risk` is the net risk.

    The rows of X are those of `outcome`. `names` label its columns in messages. `case_times` ascend within
    each stratum, and `case_slots` are their slots in the risk sets.
    Raises `NotEstimable` without events or with collinear columns, and `NotConverged` under separation.
    """

    capabilities = Capabilities(net=True, hazards=True)

    def __init__(
        self,
        outcome: Outcome,
        X: Any,
        cause: int = 1,
        ties: Ties = "efron",
        names: ColumnNames = None,
        penalty: Penalty | None = None,
    ) -> None:
        support.COX.check(outcome.fields)
        if ties not in ("efron", "breslow"):
            raise InputError(unknown("ties", ties, ("efron", "breslow")))
        self._solve(X, self._arrange(outcome, cause, ties).comparisons, names, penalty)

    def __getstate__(self) -> dict[str, Any]:
        follow_up = {code: self.follow_up(code) for code in range(len(self.strata))}
        return super().__getstate__() | {"_follow_up": follow_up}

    def follow_up(self, stratum: int = 0) -> FollowUp:
        """How far its predictions reach."""
        if stratum not in self._follow_up:
            only = self.cause if self.capabilities.net else None
            self._follow_up[stratum] = self.outcome.sets.follow_up(only, stratum)
        return self._follow_up[stratum]

    def cases_of(self, stratum: int) -> slice:
        """Its part of the arrays by case."""
        return slice(*self.solution.sets.bounds[1, stratum : stratum + 2].tolist())

    def jumps_at(self, slots: np.ndarray) -> np.ndarray:
        """The hazard at `centre` at each of the ascending `slots`, which must hold those of all cases."""
        return np.bincount(slots.searchsorted(self.case_slots), self.solution.jumps, len(slots))

    def influence_on_paths(
        self, X: np.ndarray, slots: np.ndarray, by_hazard: np.ndarray, by_jump: np.ndarray
    ) -> np.ndarray:
        """By row, its influence on a function of the hazards of the subjects `X`.

        Its derivatives are `by_hazard` in their log relative hazards, and `by_jump` in `jumps_at(slots)`.
        """
        slopes = by_jump[slots.searchsorted(self.case_slots)] * self.solution.jumps
        return self.influence_through(by_hazard @ (X - self.centre), slopes)

    def schoenfeld(self) -> np.ndarray:
        """Shape (cases, columns): each case's covariates less the mean of its risk set."""
        fit = self.solution
        return (fit.Z[:, fit.sets.cases] - tie_means(fit.means, fit.sets.first)).T * fit.scale

    def scaled_schoenfeld(self) -> np.ndarray:
        """Residuals whose mean around each time estimates the coefficients at that time."""
        fit = self.solution
        weighted = self.schoenfeld() * fit.sets.own[:, None]
        return self.coef + len(fit.jumps) * weighted / fit.scale @ fit.inverse / fit.scale

    def _arrange(self, outcome: Outcome, cause: int, ties: Ties) -> Arrangement:
        self._keep(outcome)
        arranged = arrange(outcome.sets, cause, ties == "efron")
        require_cases(len(arranged.case_slots), cause)
        self.cause, self.case_slots = cause, arranged.case_slots
        self.case_times = outcome.sets.times[self.case_slots]
        self._follow_up: dict[int, FollowUp] = {}
        return arranged

    def _solve(self, X: Any, comparisons: Comparisons, names: ColumnNames, penalty: Penalty | None) -> None:
        outcome, offset = self.outcome, None
        X, self.names = design(X, len(comparisons.rows), names)
        if outcome.weights is not None:
            with np.errstate(divide="ignore"):
                offset = np.log(outcome.relative_weights)[comparisons.rows.view(np.int64)]
        if penalty is None:
            self.solution = fit = Solution(X, comparisons, self.names, offset)
        else:
            self.solution = fit = PenalisedSolution(X, comparisons, self.names, outcome, penalty)
            self.is_penalised = True
        if outcome.entry is not None:
            fit.require_digits()
        self.coef, self.centre = fit.beta / fit.scale, fit.centre

    def _log_likelihood(self, mean_weight: float) -> float:
        fit, sets = self.solution, self.solution.sets
        as_cases = sets.own @ np.log(fit.risk[sets.cases] / sets.own)
        return mean_weight * (as_cases - sets.mass @ np.log(mean_weight * sets.mass / fit.jumps))

    def _require_hazards(self) -> None:
        if not self.solution.has_hazards:
            raise NotEstimable(
                "an outlier's hazard is at least e^600 times above or below the others', so the coefficients "
                "hold but risks cannot be computed; transform the covariate or correct the outlier"
            )

    def _hazard(self, times: np.ndarray, stratum: int) -> np.ndarray:
        self.follow_up(stratum).require(times.max(initial=0))
        cases = self.cases_of(stratum)
        reached = self.case_times[cases].searchsorted(times, "right")
        return np.append(0, self.solution.jumps[cases].cumsum())[reached]

    def _log_hazard_variance(self, x: np.ndarray, time: float, stratum: int) -> float:
        cases, shares = self.cases_of(stratum), np.zeros(len(self.case_times))
        shares[cases] = self.solution.jumps[cases] * (self.case_times[cases] <= time)
        return self._variance_through(x, shares / shares.sum())
