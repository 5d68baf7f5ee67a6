"""Cox regression on arrays."""

from typing import Any, Literal

import numpy as np

from simstudy.core.errors import InputError, NotEstimable, unknown
from simstudy.survival import support
from simstudy.survival.jit import kernel
from simstudy.survival.likelihood import Comparisons, score_residuals, tie_means
from simstudy.survival.outcome import Outcome
from simstudy.survival.proportional import ColumnNames, ProportionalFit, Solution, design, require_cases
from simstudy.survival.risk_model import Capabilities
from simstudy.survival.risk_sets import FollowUp, RiskSets

Ties = Literal["efron", "breslow"]


class CoxFit(ProportionalFit):
    """The hazard of one cause, with the others censored, so that `predict_risk` is the net risk.

    The rows of X are those of `outcome`. `names` label its columns in messages.
    Raises `NotEstimable` without events or with collinear columns, and `NotConverged` under separation.
    """

    capabilities = Capabilities(net=True, hazards=True)

    def __init__(
        self, outcome: Outcome, X: Any, cause: int = 1, ties: Ties = "efron", names: ColumnNames = None
    ) -> None:
        support.COX.check(outcome.fields)
        if ties not in ("efron", "breslow"):
            raise InputError(unknown("ties", ties, ("efron", "breslow")))
        sets = outcome.sets
        comparisons = Comparisons(*self._arrange(sets, cause, ties))
        self._solve(X, comparisons, names, sets.follow_up(cause))

    def influence(self) -> np.ndarray:
        """dfbeta, shape (rows, columns): to first order, the coefficients less those fitted without a row."""
        fit = self.solution
        result = np.empty(fit.Z.T.shape)
        result[fit.sets.rows] = self._residuals(fit.Z, fit.means).T @ fit.inverse / fit.scale
        return result

    def hazard_influence(self, x: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """By row, its influence on a function of the hazard at `x`.

        `slopes` are the function's derivatives in the log of the hazard's jump at each case.
        """
        return self.influence_through(slopes.sum() * (x - self.centre), slopes)

    def influence_through(self, by_coefficient: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """By row, its influence on a function of the coefficients and of the hazard at `centre`.

        The arguments are its derivatives in the coefficients, and in the log of that hazard's jump at each
        case.
        """
        fit = self.solution
        # This influence has the form of a score residual, and both are linear in Z and the means.
        gradient = by_coefficient / fit.scale - fit.means @ slopes
        direction, result = gradient @ fit.inverse, np.empty(len(fit.risk))
        Z, means = direction @ fit.Z, direction @ fit.means - slopes
        result[fit.sets.rows] = self._residuals(Z[None], means[None])[0]
        return result

    def schoenfeld(self) -> np.ndarray:
        """Shape (cases, columns): each case's covariates less the mean of its risk set."""
        fit = self.solution
        return (fit.Z[:, fit.sets.cases] - tie_means(fit.means, fit.sets.first)).T * fit.scale

    def scaled_schoenfeld(self) -> np.ndarray:
        """Residuals whose mean around each time estimates the coefficients at that time."""
        fit = self.solution
        return self.coef + len(fit.jumps) * self.schoenfeld() / fit.scale @ fit.inverse / fit.scale

    def _arrange(self, sets: RiskSets, cause: int, ties: Ties) -> list[np.ndarray]:
        self.case_times, *arranged = _cases_first(
            sets.order, sets.event, sets.slot, sets.times, cause, ties == "efron"
        )
        require_cases(len(self.case_times), cause)
        return arranged

    def _solve(self, X: Any, comparisons: Comparisons, names: ColumnNames, follow_up: FollowUp) -> None:
        X, self.names = design(X, len(comparisons.rows), names)
        self.solution = fit = Solution(X, comparisons, self.names)
        self.coef, self.centre, self.follow_up = fit.beta / fit.scale, fit.centre, follow_up

    def _residuals(self, Z: np.ndarray, means: np.ndarray) -> np.ndarray:
        """By position, each subject's part in the sum over cases of Z - means: the score residuals."""
        fit, result = self.solution, np.empty(Z.shape)
        score_residuals(Z, means, fit.jumps, fit.risk, fit.sets, result)
        return result

    def _require_hazards(self) -> None:
        if not self.solution.has_hazards:
            raise NotEstimable(
                "an outlier's hazard is at least e^600 times above or below the others', so the coefficients "
                "hold but risks cannot be computed; transform the covariate or correct the outlier"
            )

    def _hazard(self, times: np.ndarray) -> np.ndarray:
        self.follow_up.require(times.max(initial=0))
        return np.append(0, self.solution.jumps.cumsum())[self.case_times.searchsorted(times, "right")]

    def _log_hazard_variance(self, x: np.ndarray, time: float) -> float:
        shares = self._shares(time)
        gradient = self._gradient(x, shares)
        return shares @ shares + gradient @ self.solution.inverse @ gradient

    def _shares(self, time: float) -> np.ndarray:
        """Each case's share of the hazard by `time`: the derivative of its log in the log of that jump."""
        shares = self.solution.jumps * (self.case_times <= time)
        return shares / shares.sum()

    def _gradient(self, x: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """In the standardised coefficients. The arguments are those of `hazard_influence`."""
        fit = self.solution
        return slopes.sum() * (x - fit.centre) / fit.scale - fit.means @ slopes


@kernel
def _cases_first(
    order: np.ndarray, event: np.ndarray, slot: np.ndarray, times: np.ndarray, cause: int, efron: bool
) -> tuple[np.ndarray, ...]:
    """The cases' times and the first fields of `Comparisons`: sorted rows, with cases first among ties."""
    n, count = len(order), 0
    for i in range(n):
        count += event[i] == cause
    rows, cases = np.empty(n, np.uint64), np.empty(count + 1, np.int64)
    k = 0
    for i in range(n):  # without a branch, which the data would make unpredictable
        rows[i], cases[k] = order[i], i
        k += event[i] == cause
    first, after = np.empty(count, np.uint64), np.empty(count, np.uint64)
    case_times, share = np.empty(count), np.zeros(count)
    k = 0
    while k < count:
        start, u, tied = cases[k], slot[cases[k]], 1
        while start and slot[start - 1] == u:
            start -= 1
        while k + tied < count and slot[cases[k + tied]] == u:
            tied += 1
        for rank in range(tied):
            i = cases[k]
            rows[i], rows[start + rank] = rows[start + rank], rows[i]
            case_times[k], cases[k], first[k], after[k] = times[u], start + rank, start, start + tied
            k += 1
    if efron:
        for k in range(count):
            share[k] = (cases[k] - np.int64(first[k])) / (after[k] - first[k])
    return case_times, rows, cases[:count].view(np.uint64), first, after, share
