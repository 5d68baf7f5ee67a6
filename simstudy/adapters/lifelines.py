"""lifelines' fitters with our `y` and our predictions. All but Aalen-Johansen censor the other causes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from simstudy.adapters.base import Adapter, blocks, risks_at
from simstudy.adapters.estimators import check_parameters, is_a
from simstudy.core.errors import InputError, NotConverged, unknown
from simstudy.core.estimate import Estimate
from simstudy.survival.checks import as_matrix, check_times, default_names
from simstudy.survival.formula import Design
from simstudy.survival.outcome import Outcome
from simstudy.survival.risk_model import Capabilities
from simstudy.survival.risk_sets import Steps

_TIME, _EVENT = "__time__", "__event__"
_FORMULA_KEYS = ("formula", "ancillary", "regressors")


class Lifelines(Adapter):
    """A regression fitter. Those that are parametric may be asked about times past follow-up."""

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        check_is_fitted(self)
        times, table = check_times(times), self._with_terms(X)
        breslow = getattr(self.model, "baseline_estimation_method", None) == "breslow"
        if breslow or is_a(self.model, "AalenAdditiveFitter"):  # lifelines interpolates between their steps
            self.follow_up_.require(times.max(initial=0))
            steps = np.unique(self.model_.durations)
            asked = np.unique(steps[np.maximum(steps.searchsorted(times, "right") - 1, 0)])
        else:
            asked = np.unique(np.append(times[times > 0], 1.0))
        # Strata come back out of order, and Aalen's additive model at times of its own.
        curves = (
            self.model_.predict_survival_function(rows, times=asked)[rows.index] for rows in blocks(table)
        )
        return np.vstack([risks_at(times, curve.index.to_numpy(), curve.to_numpy()) for curve in curves])

    def score(self, X: Any, y: Any) -> float:
        """lifelines' concordance index."""
        return self.model_.score(self._rows(X, self._checked(y)), scoring_method="concordance_index")

    def parameter_names(self) -> list[str]:
        return [name for name in vars(self.model) if not name.startswith("_")]

    def _set_on_model(self, params: dict[str, Any]) -> None:
        check_parameters(self, params)
        for name, value in params.items():
            setattr(self.model, name, value)

    def _fit(self, X: Any, outcome: Outcome) -> None:
        self.columns_ = list(self._table(X).columns)
        table = self._table(X)
        self.designs_ = {text: Design(text, table) for text in _formulas(self.fit_params or {})}
        self._call_fit(self._rows(X, outcome), duration_col=_TIME, event_col=_EVENT)

    def _call_fit(self, *data: Any, **options: Any) -> None:
        from lifelines.exceptions import ConvergenceError

        def spelt_out(value: Any) -> Any:
            """Our matrix's columns stand for a formula, so that it means what any other does."""
            if isinstance(value, Mapping):
                return {key: spelt_out(text) for key, text in value.items()}
            if not isinstance(value, str):
                return value
            return " + ".join(f"`{name}`" for name in _labels(self.designs_[value])) or "1"

        for key, value in (self.fit_params or {}).items():
            options[key] = spelt_out(value) if key in _FORMULA_KEYS else value
        try:
            self.model_.fit(*data, **options)
        except ConvergenceError as error:
            raise NotConverged(f"lifelines: {str(error).strip().splitlines()[0]}") from None

    def _table(self, X: Any) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            return X.reset_index(drop=True)
        X = as_matrix(X)
        return pd.DataFrame(X, columns=getattr(self, "columns_", None) or default_names(X.shape[1]))

    def _rows(self, X: Any, outcome: Outcome) -> pd.DataFrame:
        return self._with_terms(X).assign(**{_TIME: outcome.time, _EVENT: self._cases(outcome)})

    def _with_terms(self, X: Any) -> pd.DataFrame:
        table = self._table(X)
        for design in getattr(self, "designs_", {}).values():
            table = table.assign(**dict(zip(_labels(design), design(table).T, strict=True)))
        return table


def _formulas(fit_params: Mapping[str, Any]) -> list[str]:
    given = (fit_params.get(key) for key in _FORMULA_KEYS)
    texts = (text for value in given for text in (value.values() if isinstance(value, Mapping) else [value]))
    return [text for text in texts if isinstance(text, str)]


def _labels(design: Design) -> list[str]:
    return [name.replace("`", "") for name in design.names]


class LifelinesCox(Lifelines):
    """`CoxPHFitter`, whose coefficients are log hazard ratios."""

    def coefficient(self, name: str) -> Estimate:
        """With its SE and p-value."""
        table = self.model_.summary
        table = table.loc["beta_"] if table.index.nlevels > 1 else table  # with a parametric baseline
        if name not in table.index:
            raise InputError(unknown("coefficient of the lifelines model", name, table.index))
        value, se, p_value = table.loc[name, ["coef", "se(coef)", "p"]]
        return Estimate(value, se, p_value=p_value)


class LifelinesUnivariate(Lifelines):
    """A fitter without covariates, which gives every subject the same risk."""

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, net=not is_a(self.model, "AalenJohansenFitter"))

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        check_is_fitted(self)
        times = check_times(times)
        if is_a(self.model, "ParametricUnivariateFitter"):
            risk = np.zeros(len(times))
            risk[times > 0] = self.model_.cumulative_density_at_times(times[times > 0])
        else:
            self.follow_up_.require(times.max(initial=0))
            risk = self._curve(times)[0]
        return np.tile(risk, (len(X), 1))

    def prepare_interval(self, time: float, level: float) -> Self:
        """Call before `fit`, which is when lifelines computes the intervals that `risk` reads."""
        self.model.alpha = 1 - level
        if is_a(self.model, "ParametricUnivariateFitter"):
            self.fit_params = {**(self.fit_params or {}), "timeline": [time]}
        return self

    def risk(self, time: float) -> Estimate:
        """With the fitter's own interval."""
        value = self.predict_risk([0], time)[0, 0]
        lower, upper = np.sort(self._curve(np.array([time]))[1:, 0])
        return Estimate(value, lower=lower, upper=upper)

    def _curve(self, times: np.ndarray) -> np.ndarray:
        """The risk and its two limits at `times`, as steps."""
        model = self.model_
        if is_a(model, "AalenJohansenFitter"):
            curve = pd.concat([model.cumulative_density_, model.confidence_interval_], axis=1)
        elif is_a(model, "NelsonAalenFitter"):
            curve = -np.expm1(-pd.concat([model.cumulative_hazard_, model.confidence_interval_], axis=1))
        elif is_a(model, "BreslowFlemingHarringtonFitter"):
            curve = 1 - pd.concat([model.survival_function_, model.confidence_interval_], axis=1)
        else:
            curve = pd.concat(
                [model.cumulative_density_, model.confidence_interval_cumulative_density_], axis=1
            )
        values = np.full((len(curve) + 1, 3), np.nan)  # a fitter may give no limits
        values[0], values[1:, : curve.shape[1]] = 0, curve
        return Steps(curve.index.to_numpy(), values).at(times).T

    def _fit(self, X: Any, outcome: Outcome) -> None:
        if is_a(self.model, "AalenJohansenFitter"):
            self.follow_up_ = outcome.sets.follow_up()
            self._cases(outcome)
            self._call_fit(outcome.time, outcome.event, event_of_interest=self.cause)
        else:
            parametric = is_a(self.model, "ParametricUnivariateFitter")
            self._call_fit(outcome.time, self._cases(outcome) if parametric else outcome.event == self.cause)


def adapter_for(fitter: Any) -> type[Lifelines]:
    if is_a(fitter, "CoxTimeVaryingFitter"):
        raise InputError("CoxTimeVaryingFitter needs covariates that change over time; use CoxPHFitter")
    if is_a(fitter, "CoxPHFitter"):
        return LifelinesCox
    return LifelinesUnivariate if is_a(fitter, "UnivariateFitter") else Lifelines
