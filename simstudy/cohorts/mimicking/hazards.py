"""A cohort's causes and censoring as tables of a study file, with Weibull hazards by maximum likelihood."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.cohorts.cohort import Cohort
from simstudy.cohorts.description import censoring_curve
from simstudy.cohorts.mimicking.covariates import Covariates, rounded
from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival.cox import CoxFit
from simstudy.survival.outcome import Outcome
from simstudy.survival.parametric import WeibullFit
from simstudy.survival.proportional import estimable
from simstudy.survival.risk_curves import aalen_johansen

HazardTable = dict[str, Any]

SHAPES = (0.1, 20.0)
_LEAST_FOR_SHAPE = 10  # events
_MOST_RISK = 0.995  # of all causes together


class Hazards:
    """`tables` holds each cause by its event code, and any censoring at 0. Follow-up is cut at the horizon.

    Rates are the cohort's own at the horizon, so scales are solved for whatever covariates are stated.
    Effects are those given any frailty, which shrinks them by the factor `shrinkage` in the cohort.
    """

    def __init__(
        self, cohort: Cohort, covariates: Covariates, horizon: float, notes: list[str], shrinkage: float = 1.0
    ) -> None:
        self._shrinkage = shrinkage
        self._cohort, self._covariates, self._notes, self._horizon = cohort, covariates, notes, horizon
        self._time = np.minimum(cohort.time, horizon)
        if (zero := self._time == 0).any():
            self._time[zero] = self._time[~zero].min() / 2
            notes.append(
                f"{zero.sum():,} times of 0 were fitted as {self._time.min():g}, half the next shortest."
            )
        risks = {code: aalen_johansen(cohort.y, code).at(horizon).value for code in cohort.causes}
        shrink = min(1, _MOST_RISK / sum(risks.values()))
        self.tables: dict[int, HazardTable] = {
            code: {
                "name": cohort.cause_name(name).lstrip("$"),
                "risk": rounded(risks[code] * shrink),
                **self._fit(name, cohort.cases(horizon, code)),
            }
            for code, name in cohort.causes.items()
        }
        if lost := censoring_curve(cohort, horizon).at(horizon).value:
            shape = self._shape((cohort.event == 0) & (cohort.time < horizon))
            self.tables[0] = {"kind": "weibull", "shape": shape, "by_horizon": min(rounded(lost), 0.9999)}

    def cox_effects(self, code: int) -> dict[str, float]:
        """For a cause that is not Weibull, where that model's effects would be biased."""
        effects = self.tables[code].get("effects", {})
        if columns := [self._covariates.terms.index(term) for term in effects]:
            with suppress(NotEstimable, NotConverged):
                outcome = self._outcome(self._cohort.cases(self._horizon, code))
                return self._effects(CoxFit(outcome, self._covariates.matrix[:, columns]).coef, columns)
        return effects

    def _outcome(self, cases: np.ndarray) -> Outcome:
        return replace(self._cohort.outcome, time=self._time, event=cases.astype(np.int64))

    def _shape(self, cases: np.ndarray) -> float:
        with suppress(NotEstimable, NotConverged):
            return self._weibull(cases, [])["shape"]
        return 1.0

    def _fit(self, name: str, cases: np.ndarray) -> HazardTable:
        X, terms = self._covariates.matrix, self._covariates.terms
        distinct = estimable(X, list(range(len(terms))))
        for columns in (distinct, estimable(X[cases], distinct)):
            with suppress(NotEstimable, NotConverged):
                table = self._weibull(cases, columns)
                break
        else:
            columns, table = [], {"shape": self._shape(cases), "effects": {}}
        if left_out := [terms[j] for j in distinct if j not in columns]:
            self._notes.append(
                f"The cause {name} has too few events for effects of {', '.join(left_out)}; they are 0."
            )
        return table

    def _weibull(self, cases: np.ndarray, columns: list[int]) -> HazardTable:
        if cases.sum() <= len(columns):
            raise NotEstimable("more terms than events")
        X = self._covariates.matrix[:, columns]
        fit = WeibullFit(self._outcome(cases), X, exponential=cases.sum() < _LEAST_FOR_SHAPE)
        return {
            "shape": rounded(np.clip(fit.shapes[0], *SHAPES)),
            "effects": self._effects(fit.coef, columns),
        }

    def _effects(self, coef: np.ndarray, columns: list[int]) -> dict[str, float]:
        X, coef = self._covariates.matrix[:, columns], coef / self._shrinkage
        # Terms that nearly cancel, as a year and its square do, need all their digits.
        digits = next(
            (d for d in range(4, 16) if (X @ ([rounded(b, d) for b in coef] - coef)).std() < 1e-3), 16
        )
        return {self._covariates.terms[j]: rounded(b, digits) for j, b in zip(columns, coef, strict=True)}
