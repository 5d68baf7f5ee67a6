"""Exponential and Weibull regression for the hazard of one cause."""

from typing import Any

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.survival import support
from simstudy.survival.likelihood import Comparisons
from simstudy.survival.outcome import Outcome
from simstudy.survival.proportional import ColumnNames, ProportionalFit, Solution, design, require_cases
from simstudy.survival.risk_model import Capabilities


class WeibullFit(ProportionalFit):
    """H(t | x) = (t / scale) ** shape * exp(coef . x) by maximum likelihood, with other causes censored.

    With `exponential` the shape is 1. `predict_risk` is the net risk, and extrapolates past follow-up.

    With the scale profiled out, this is a partial likelihood whose one risk set holds everyone, in which
    log time is an offset and also a covariate with the coefficient shape - 1.
    """

    capabilities = Capabilities(net=True, hazards=True)

    def __init__(
        self,
        outcome: Outcome,
        X: Any,
        cause: int = 1,
        exponential: bool = False,
        names: ColumnNames = None,
    ) -> None:
        support.PARAMETRIC.check(outcome.fields)
        time, event = outcome.time, outcome.event
        X, self.names = design(X, len(time), names)
        cases, followed = np.flatnonzero(event == cause), time > 0
        require_cases(len(cases), cause)
        if not followed.any() or not (exponential or followed[cases].all()):
            raise NotEstimable("events at time 0 leave the likelihood without a maximum")
        self._exponential, self._unit = exponential, time.max()
        log_time = np.log(time / self._unit, out=np.zeros(len(time)), where=followed)
        start = np.zeros(len(cases), np.uint64)
        everyone = Comparisons(
            np.arange(len(time), dtype=np.uint64), cases.view(np.uint64), start, start, np.zeros(len(cases))
        )
        self.solution = fit = Solution(
            X if exponential else np.column_stack([X, log_time]),
            everyone,
            [*self.names, "the shape"],
            offset=np.where(followed, log_time, -np.inf),
            weibull=not exponential,
        )
        p, coef = X.shape[1], fit.beta / fit.scale
        self.coef, self.centre = coef[:p], fit.centre[:p]
        self.shape = 1.0 if exponential else 1 + float(coef[p])
        self._log_hazard_at_unit = np.log(fit.jumps.sum()) - coef[p:] @ fit.centre[p:]

    @property
    def scale(self) -> float:
        """The Weibull scale of a subject for whom every column of X is 0."""
        return float(self._unit * np.exp((self.centre @ self.coef - self._log_hazard_at_unit) / self.shape))

    def _hazard(self, times: np.ndarray) -> np.ndarray:
        return (times / self._unit) ** self.shape * np.exp(self._log_hazard_at_unit)

    def _log_hazard_variance(self, x: np.ndarray, time: float) -> float:
        fit = self.solution
        x = x if self._exponential else np.append(x, np.log(time / self._unit))
        gradient = (x - fit.centre) / fit.scale - fit.means[:, 0]
        return 1 / len(fit.jumps) + gradient @ fit.inverse @ gradient
