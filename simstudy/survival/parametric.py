"""Exponential and Weibull regression for the hazard of one cause."""

from typing import Any

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.survival import support
from simstudy.survival.likelihood import NOBODY, Carried, Comparisons
from simstudy.survival.likelihood_fit import LikelihoodFit
from simstudy.survival.outcome import Outcome
from simstudy.survival.proportional import ColumnNames, Solution, design, require_cases
from simstudy.survival.risk_model import Capabilities

_MOST_SHAPES = 200


class WeibullFit(LikelihoodFit):
    """H(t | x) = (t / scale) ** shape * exp(coef . x) by maximum likelihood, with other causes censored.

    With `exponential` the shape is 1. Each stratum has its own `shapes` and `scales`, by code. `predict_risk`
    is the net risk, and extrapolates past follow-up.

    With the scale profiled out, this is a partial likelihood whose one risk set holds everyone, in which
    log time is an offset and also a covariate with the coefficient shape - 1. A late entry is a second row,
    which is taken out of that risk set.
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
        self._keep(outcome)
        X, self.names = design(X, len(outcome), names)
        sets, owners, time = self._arrange(outcome, cause)
        followed, count = time > 0, len(self.strata)
        case_weights = np.bincount(self._case_strata, sets.own, count)
        if not followed.all() and not (
            followed[sets.cases].all() or exponential and self._are_followed(sets, followed)
        ):
            raise NotEstimable("events at time 0 leave the likelihood without a maximum")
        self._unit, self._shaped = time.max(), case_weights[: count * (not exponential)].nonzero()[0]
        if len(self._shaped) > _MOST_SHAPES:
            raise NotEstimable(f"each stratum has a shape of its own; allowed: up to {_MOST_SHAPES} strata")
        log_time = np.log(time / self._unit, out=np.zeros(len(time)), where=followed)
        offset = np.where(followed, log_time, -np.inf)
        if outcome.weights is not None:
            with np.errstate(divide="ignore"):
                offset += np.log(outcome.relative_weights[owners])
        log_times = [log_time] * len(self._shaped)
        if outcome.strata is not None:
            log_times = [log_time * (outcome.coded_strata.codes[owners] == code) for code in self._shaped]
        self.solution = fit = Solution(
            np.column_stack([X[owners], *log_times]),
            sets,
            [*self.names, *["the shape"] * len(log_times)],
            offset,
            None if exponential else case_weights[self._shaped],
        )
        if outcome.entry is not None:
            fit.require_digits()
        self.coef, self.centre = (fit.beta / fit.scale)[: X.shape[1]], fit.centre[: X.shape[1]]

    @property
    def shapes(self) -> np.ndarray:
        shapes = np.ones(len(self.strata))
        shapes[self._shaped] += (self.solution.beta / self.solution.scale)[len(self.coef) :]
        return shapes

    @property
    def _hazards_at_unit(self) -> np.ndarray:
        fit, p = self.solution, len(self.coef)
        totals = np.bincount(self._case_strata, fit.jumps, len(self.strata))
        return totals * np.exp(-(fit.beta / fit.scale)[p:] @ fit.centre[p:])

    @property
    def scales(self) -> np.ndarray:
        """Of a subject for whom every column of X is 0."""
        with np.errstate(divide="ignore"):  # a stratum without cases
            return self._unit * np.exp(
                (self.centre @ self.coef - np.log(self._hazards_at_unit)) / self.shapes
            )

    def _log_likelihood(self, mean_weight: float) -> float:
        """The cases' log hazards, less the cumulative hazards, which at the optimum sum to the cases."""
        fit, strata = self.solution, self._case_strata
        factors = (self.shapes * np.bincount(strata, fit.jumps, len(self.strata)))[strata] / self._unit
        return mean_weight * fit.sets.own @ (np.log(factors) + fit.beta @ fit.Z[:, fit.sets.cases] - 1)

    def _arrange(self, outcome: Outcome, cause: int) -> tuple[Comparisons, Any, np.ndarray]:
        """The comparisons, and by position its subject and its time.

        The late entries stand first, as a stratum without cases. `_late` holds their places among the rest.
        """
        rows: Any = slice(None)
        ends = np.array([0, len(outcome)])
        if outcome.strata is not None:
            codes = outcome.coded_strata.codes
            rows, ends = codes.argsort(kind="stable"), np.append(0, np.bincount(codes).cumsum())
        is_case = (
            outcome.event == cause
            if outcome.weights is None
            else (outcome.event == cause) & (outcome.weights > 0)
        )
        self._order, time, cases = rows, outcome.time[rows], is_case[rows].nonzero()[0]
        require_cases(len(cases), cause)
        own = np.ones(len(cases)) if outcome.weights is None else outcome.relative_weights[rows][cases]
        self._case_strata, self._late, carried = ends[1:].searchsorted(cases, "right"), cases[:0], NOBODY
        bounds = np.zeros((2, len(ends) + 1), np.int64)
        bounds[:, 1:] = ends, cases.searchsorted(ends)
        if outcome.entry is not None:
            self._late = late = np.flatnonzero(outcome.entry[rows])
            starts = np.column_stack([late.searchsorted(ends), bounds[1, 1:], bounds[1, 1:]])
            upto = np.diff(starts[:, 0])[self._case_strata].view(np.uint64)
            members = np.arange(len(late), dtype=np.uint64)
            carried = Carried(members, np.ones(len(late)), upto, np.full(len(cases), -1.0), starts)
            time, cases, rows = (
                np.append(outcome.entry[rows][late], time),
                cases + len(late),
                np.append(self._rows[late], self._rows),
            )
            bounds[0, 1:] += len(late)
        positions, first = (
            np.arange(len(time), dtype=np.uint64),
            bounds[0, 1:][self._case_strata].view(np.uint64),
        )
        fields = positions, cases.view(np.uint64), first, first, np.zeros(len(cases)), own, own, bounds
        return Comparisons(*fields, carried), rows, time

    def _are_followed(self, sets: Comparisons, followed: np.ndarray) -> bool:
        """Whether each stratum that has a case has some time at risk."""
        return bool(np.diff(np.append(0, followed.cumsum())[sets.bounds[0, 1:]])[self._case_strata].all())

    @property
    def _rows(self) -> np.ndarray:
        return np.arange(len(self.outcome))[self._order]

    def _scores(self, directions: np.ndarray | None = None, shift: np.ndarray | float = 0.0) -> np.ndarray:
        """With each case's term log(shape), and with a subject's two rows as one."""
        fit, scores, p = self.solution, super()._scores(directions, shift), len(self.coef)
        slopes = np.zeros((len(fit.beta), len(self.strata)))
        slopes[p + np.arange(len(self._shaped)), self._shaped] = 1 / (fit.scale + fit.beta)[p:]
        slopes = slopes if directions is None else directions @ slopes
        scores[:, fit.sets.cases] += slopes[:, self._case_strata] * fit.sets.own
        entries, exits = np.hsplit(scores, [len(self._late)])
        exits[:, self._late] += entries
        return np.ascontiguousarray(exits)

    def _hazard(self, times: np.ndarray, stratum: int) -> np.ndarray:
        return (times / self._unit) ** self.shapes[stratum] * self._hazards_at_unit[stratum]

    def _log_hazard_variance(self, x: np.ndarray, time: float, stratum: int) -> float:
        shares = self.solution.sets.own * (self._case_strata == stratum)
        log_times = np.log(time / self._unit) * (self._shaped == stratum)
        return self._variance_through(np.append(x, log_times), shares / shares.sum())
