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
        sets, owners, time, stratum = self._arrange(outcome, cause)
        followed = time > 0
        self._case_strata = case_strata = stratum[sets.cases.view(np.int64)]
        case_weights = np.bincount(case_strata, sets.own, len(self.strata))
        if not np.bincount(stratum, followed)[case_strata].all() or not (
            exponential or followed[sets.cases].all()
        ):
            raise NotEstimable("events at time 0 leave the likelihood without a maximum")
        self._unit, self._shaped = time.max(), np.flatnonzero(case_weights * (not exponential))
        if len(self._shaped) > _MOST_SHAPES:
            raise NotEstimable(f"each stratum has a shape of its own; allowed: up to {_MOST_SHAPES} strata")
        log_time = np.log(time / self._unit, out=np.zeros(len(time)), where=followed)
        offset = np.where(followed, log_time, -np.inf)
        if outcome.weights is not None:
            with np.errstate(divide="ignore"):
                offset += np.log(outcome.relative_weights[owners])
        log_times = (log_time * (stratum == code) for code in self._shaped.tolist())
        self.solution = fit = Solution(
            np.column_stack([X[owners], *log_times]),
            sets,
            [*self.names, *["the shape"] * len(self._shaped)],
            offset,
            None if exponential else case_weights[self._shaped],
        )
        if outcome.entry is not None:
            fit.require_digits()
        p, coef = X.shape[1], fit.beta / fit.scale
        self.coef, self.centre, self.shapes = coef[:p], fit.centre[:p], np.ones(len(self.strata))
        self.shapes[self._shaped] += coef[p:]
        totals = np.bincount(case_strata, fit.jumps, len(self.strata))
        self._hazards_at_unit = totals * np.exp(-coef[p:] @ fit.centre[p:])

    @property
    def scales(self) -> np.ndarray:
        """Of a subject for whom every column of X is 0."""
        with np.errstate(divide="ignore"):  # a stratum without cases
            return self._unit * np.exp(
                (self.centre @ self.coef - np.log(self._hazards_at_unit)) / self.shapes
            )

    def _arrange(self, outcome: Outcome, cause: int) -> tuple[Comparisons, Any, np.ndarray, np.ndarray]:
        """The comparisons, and by position its subject, time and stratum.

        The late entries stand first, as a stratum without cases. `_late` holds their places among the rest.
        """
        n, count = len(outcome), len(self.strata)
        rows: Any = slice(None)
        stratum, weights = np.zeros(n, np.int64), outcome.relative_weights
        if outcome.strata is not None:
            rows = outcome.coded_strata.codes.argsort(kind="stable")
            stratum, weights = outcome.coded_strata.codes[rows], weights[rows]
        self._order, time = np.arange(n)[rows], outcome.time[rows]
        cases = np.flatnonzero((outcome.event[rows] == cause) & (weights > 0))
        require_cases(len(cases), cause)
        self._late = late = cases[:0] if outcome.entry is None else np.flatnonzero(outcome.entry[rows])
        bounds = np.zeros((2, count + 2), np.int64)
        bounds[0, 1:] = len(late) + stratum.searchsorted(np.arange(count + 1))
        bounds[1, 1:] = stratum[cases].searchsorted(np.arange(count + 1))
        first, own, carried = bounds[0, 1 + stratum[cases]].view(np.uint64), weights[cases], NOBODY
        if outcome.entry is not None:
            starts = np.column_stack([stratum[late].searchsorted(np.arange(count + 1)), *[bounds[1, 1:]] * 2])
            upto = np.diff(starts[:, 0])[stratum[cases]].view(np.uint64)
            members = np.arange(len(late), dtype=np.uint64)
            carried = Carried(members, np.ones(len(late)), upto, np.full(len(cases), -1.0), starts)
            time, stratum = np.append(outcome.entry[rows][late], time), np.append(stratum[late], stratum)
            rows = np.append(self._order[late], self._order)
        positions, cases = np.arange(len(time), dtype=np.uint64), (len(late) + cases).view(np.uint64)
        sets = Comparisons(positions, cases, first, first, np.zeros(len(cases)), own, own, bounds, carried)
        return sets, rows, time, stratum

    @property
    def _rows(self) -> np.ndarray:
        return self._order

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
