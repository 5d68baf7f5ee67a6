"""What the regression methods share: the questions that they answer, and from which fit."""

import warnings
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import model_validator

from simstudy.core.errors import InputError, NotConverged, NotEstimable, unknown
from simstudy.core.estimate import Estimate
from simstudy.core.protocols import PosedEstimand
from simstudy.core.spec import mistakes_at
from simstudy.methods.balancing import BalancingMethod
from simstudy.methods.base import (
    Answer,
    CovariateMethod,
    SurvivalFit,
    practice_design,
)
from simstudy.methods.design import DesignMatrix
from simstudy.methods.pooled import Coefficients
from simstudy.survival.normal import wald_p_value
from simstudy.survival.outcome import Outcome
from simstudy.survival.penalty import PenaltySettings
from simstudy.survival.questions import (
    CoefficientQuestion,
    ModelTerms,
    PredictionQuestion,
    Question,
    RiskQuestion,
    SelectionQuestion,
    TestQuestion,
)
from simstudy.survival.risk_model import Predictor
from simstudy.survival.sample import Sample
from simstudy.survival.source import SurvivalSource

if TYPE_CHECKING:
    from simstudy.survival.cause_specific import CauseSpecificFit
    from simstudy.survival.linear_fit import LinearFit
    from simstudy.survival.penalised import Penalty
    from simstudy.survival.proportional import ProportionalFit


class Regression(CovariateMethod):
    """Answers with predictions and with risks at stated covariates. A subclass defines `model`."""

    def model(self, inputs: DesignMatrix, cause: int) -> "ProportionalFit | CauseSpecificFit":
        """An array-level fit from `simstudy.survival`."""
        raise NotImplementedError

    def cases(self, outcome: Outcome, cause: int) -> list[np.ndarray]:
        """For each hazard that it models, a mask of the subjects who have its event."""
        return [outcome.event == cause]

    def reports(self, posed: PosedEstimand) -> bool:
        question = posed.question
        if self.strata == "cluster":  # new subjects are of other clusters
            return False
        if isinstance(question, RiskQuestion):
            return question.at is not None and question.quantity == "risk" and question.arm is None
        return isinstance(question, PredictionQuestion)

    def load(self) -> None:
        super().load()
        plain = type(self)()  # the options may name covariates that the practice sample lacks
        plain.model(practice_design(), 1).risk_at([1.0], 12.0)

    def answer(self, fit: SurvivalFit, question: Question) -> Answer:
        if isinstance(question, PredictionQuestion):
            inputs, model = (self._fitted_leniently if question.lenient else self.fitted)(fit, question.cause)
            required = self.required(fit.view.columns)
            if fit.view.outcome.strata is None:
                return Predictor(model, inputs, required)
            from simstudy.survival.strata import StratifiedModel

            return Predictor(StratifiedModel(model), partial(self._in_strata, inputs), required)
        assert isinstance(question, RiskQuestion)
        inputs, model = self.fitted(fit, question.cause)
        row = np.array([question.at], float)
        stratum = None if self.strata is None else fit.view.columns.labels(row, self.strata).item()
        return model.risk_at(inputs.encode(row)[0], question.time, question.level, stratum)

    def _in_strata(self, inputs: DesignMatrix, subjects: Sample) -> Any:
        from simstudy.survival.strata import InStrata

        if self.strata is None:
            return InStrata(inputs(subjects), subjects.outcome.strata)
        return InStrata(inputs(subjects), subjects.columns.labels(inputs.shown(subjects), self.strata))

    def fitted(
        self, fit: SurvivalFit, cause: int, asked: ModelTerms | None = None
    ) -> tuple[DesignMatrix, Any]:
        """One model for each cause and set of terms."""
        terms = self.terms(asked)

        def build() -> tuple[DesignMatrix, Any]:
            inputs = self.design(fit.view, terms)
            return inputs, self.model(inputs, cause)

        return fit.once((cause, terms.formula or terms.variables(fit.view.columns)), build)

    def _fitted_leniently(self, fit: SurvivalFit, cause: int) -> tuple[DesignMatrix, Any]:
        """If the whole model fails, without the columns that do not vary among those who have an event."""
        from simstudy.survival.proportional import estimable

        try:
            return self.fitted(fit, cause)
        except NotEstimable, NotConverged:
            whole = self.design(fit.view)
            kept = list(range(len(whole.names)))
            for cases in self.cases(whole.sample.outcome, cause):
                kept = estimable(whole.X[cases], kept)
            if len(kept) == len(whole.names):
                raise
        inputs = whole.only(kept)
        model = self.model(inputs, cause)
        left_out = ", ".join(name for name in whole.names if name not in inputs.names)
        warnings.warn(f"fitted without {left_out}, for want of events", stacklevel=1)
        return inputs, model


class ProportionalHazards(Regression):
    """Also answers with coefficients and Wald tests."""

    def reports(self, posed: PosedEstimand) -> bool:
        if isinstance(posed.question, CoefficientQuestion | TestQuestion):
            return self.holds(posed.question)
        return super().reports(posed)

    def answer(self, fit: SurvivalFit, question: Question) -> Answer:
        if isinstance(question, CoefficientQuestion | TestQuestion):
            return wald_answer(*self.fitted(fit, question.cause, question.terms), question)
        return super().answer(fit, question)

    def coefficients(self, fit: SurvivalFit, question: Any) -> Coefficients | None:
        if not isinstance(question, CoefficientQuestion | TestQuestion):
            return None
        fit, question = fit.for_question(question)
        inputs, model = self.fitted(fit, question.cause, question.terms)
        is_test = isinstance(question, TestQuestion)
        own = inputs.positions(question.covariate) if is_test else [inputs.position(question.term)]
        df = max(int(np.count_nonzero(inputs.sample.event == question.cause)) - len(inputs.names), 1)
        return Coefficients(model.coef[own], model.covariance[np.ix_(own, own)], df)


class Penalisable(Regression, PenaltySettings):
    """Under a penalty it has no tests, and its coefficients have no SEs."""

    def check_data(self, source: SurvivalSource) -> None:
        super().check_data(source)
        if self.unpenalised:
            with mistakes_at("unpenalised"):
                model_variables = self.variables(source.columns)
                for name in self.unpenalised:
                    if name not in model_variables:
                        raise InputError(unknown("covariate of the model", name, model_variables))

    def load(self) -> None:
        super().load()
        if self.is_penalised:
            type(self)(alpha=0.01).model(practice_design(), 1)

    def penalty(self, inputs: DesignMatrix) -> "Penalty | None":
        """For the array-level fit; None without one."""
        if not self.is_penalised:
            return None
        from simstudy.survival.penalised import Penalty

        return Penalty(self, [column for name in self.unpenalised for column in inputs.positions(name)])

    def conditions(self) -> str:
        return self.penalty_phrase() + super().conditions()


class Semiparametric(Penalisable, ProportionalHazards, BalancingMethod):
    """Under weights or matching, it gives the arm's coefficient alone."""

    @model_validator(mode="after")
    def _balances_without_a_penalty(self) -> Self:
        if self.balances and self.is_penalised:
            raise ValueError("give propensity or alpha, not both")
        return self

    def reports(self, posed: PosedEstimand) -> bool:
        question = posed.question
        if isinstance(question, SelectionQuestion):
            return self.is_penalised and self.l1_ratio > 0 and not self.imputes
        if self.is_penalised and isinstance(question, TestQuestion):
            return False
        if self.balances and not (
            isinstance(question, CoefficientQuestion)
            and question.contrast != "observed"
            and question.columns.is_binary(question.term)
            and self.explains(question.term, question.columns)
        ):
            return False
        return super().reports(posed)

    def coefficients(self, fit: SurvivalFit, question: Any) -> Coefficients | None:
        return None if self.balances or self.is_penalised else super().coefficients(fit, question)

    def answer(self, fit: SurvivalFit, question: Question) -> Answer:
        if isinstance(question, SelectionQuestion):
            inputs, fitted = self.fitted(fit, question.cause)
            return inputs.covariates_of(np.flatnonzero(fitted.coef).tolist())
        if not self.balances:
            return super().answer(fit, question)
        assert isinstance(question, CoefficientQuestion)
        inputs = self.design(self.with_propensities(fit.view, question.term), question.terms)
        balanced = self.balanced(inputs.sample, question.term, question.contrast)
        rows = np.arange(len(inputs.X))[balanced.rows]
        subjects = replace(inputs.sample.take(rows), outcome=balanced.outcome)
        model: Any = self.model(replace(inputs, sample=subjects, X=inputs.X[rows]), question.cause)
        column = inputs.position(question.term)
        influence = balanced.outcome.by_cluster(balanced.whole_influence(model.influence()[:, column]))
        value, se = float(model.coef[column]), float(np.linalg.norm(influence))
        return Estimate(value, se, p_value=wald_p_value(value, se))


def wald_answer(
    inputs: DesignMatrix, model: "LinearFit", question: CoefficientQuestion | TestQuestion
) -> Estimate:
    if isinstance(question, CoefficientQuestion):
        return model.coefficient(inputs.position(question.term))
    return Estimate(p_value=model.wald_test(inputs.positions(question.covariate)).p_value)
