"""Cox, Fine-Gray, cause-specific Cox and parametric regression as methods."""

import warnings
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import model_validator

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.core.protocols import PosedEstimand
from simstudy.methods.balancing import BalancingMethod
from simstudy.methods.base import (
    Answer,
    CovariateMethod,
    SurvivalFit,
    censoring_covariates,
    practice_design,
)
from simstudy.methods.design import DesignMatrix
from simstudy.methods.pooled import Coefficients
from simstudy.models.settings import CensoringSettings
from simstudy.survival import support
from simstudy.survival.normal import wald_p_value
from simstudy.survival.outcome import Outcome
from simstudy.survival.questions import (
    CoefficientQuestion,
    ModelTerms,
    PredictionQuestion,
    Question,
    RiskQuestion,
    TestQuestion,
)
from simstudy.survival.risk_model import Predictor
from simstudy.survival.sample import Sample
from simstudy.survival.support import Support

if TYPE_CHECKING:
    from simstudy.survival.cause_specific import CauseSpecificFit
    from simstudy.survival.linear_fit import LinearFit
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


class _Semiparametric(ProportionalHazards, BalancingMethod):
    """Under weights or matching, it gives the arm's coefficient alone."""

    def reports(self, posed: PosedEstimand) -> bool:
        question = posed.question
        if self.balances and not (
            isinstance(question, CoefficientQuestion)
            and question.contrast != "observed"
            and question.columns.is_binary(question.term)
            and self.explains(question.term, question.columns)
        ):
            return False
        return super().reports(posed)

    def coefficients(self, fit: SurvivalFit, question: Any) -> Coefficients | None:
        return None if self.balances else super().coefficients(fit, question)

    def answer(self, fit: SurvivalFit, question: Question) -> Answer:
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


class Cox(_Semiparametric):
    """Cox regression, with competing events censored: coefficients, Wald tests and net risks.

    Parameters
    ----------
    ties
        "efron" or "breslow": how tied event times enter the partial likelihood.
    """

    kind = "cox"
    supports = support.COX.fields
    works_on = "hazard"

    ties: Literal["efron", "breslow"] = "efron"

    def model(self, inputs: DesignMatrix, cause: int) -> "ProportionalFit":
        from simstudy.survival.cox import CoxFit

        return CoxFit(inputs.sample.outcome, inputs.X, cause, self.ties, inputs.names)

    def describe(self) -> str:
        return (
            f"Cox regression with competing events censored and {self.ties.title()}'s method for ties"
            + self.conditions()
        )


class FineGray(_Semiparametric, CensoringSettings):
    """Fine-Gray regression: coefficients, Wald tests and cumulative incidences.

    Parameters
    ----------
    censoring_groups
        A covariate within whose values censoring is estimated.
    """

    kind = "fine_gray"
    supports = support.FINE_GRAY.fields
    works_on = "incidence"

    censoring_groups: str | None = None  # a covariate with few values

    @model_validator(mode="after")
    def _one_model_of_censoring(self) -> Self:
        if self.censoring_groups is not None and self.censoring == "cox":
            raise ValueError('give censoring_groups or censoring = "cox", not both')
        return self

    def support(self) -> Support:
        return support.COX_CENSORING if self.censoring == "cox" and not self.balances else super().support()

    @property
    def auxiliary(self) -> tuple[str, ...]:
        return self.censoring_covariates or (
            () if self.censoring_groups is None else (self.censoring_groups,)
        )

    def model(self, inputs: DesignMatrix, cause: int) -> "ProportionalFit":
        from simstudy.survival.fine_gray import FineGrayFit

        if self.censoring == "cox" and (covariates := censoring_covariates(self, inputs)):
            from simstudy.survival.fine_gray_cox import CoxWeightedFineGrayFit

            return CoxWeightedFineGrayFit(inputs.sample.outcome, inputs.X, covariates, cause, inputs.names)
        groups = None if self.censoring_groups is None else inputs.sample.groups(self.censoring_groups)
        return FineGrayFit(inputs.sample.outcome, inputs.X, cause, groups, inputs.names)

    def describe(self) -> str:
        within = f", with censoring estimated within levels of {self.censoring_groups}"
        return (
            "Fine-Gray regression with its sandwich variance"
            + (within if self.censoring_groups else self.censoring_phrase())
            + self.conditions()
        )


class CauseSpecificCox(Regression):
    """A Cox model for each cause, combined into cumulative incidences.

    Parameters
    ----------
    ties
        "efron" or "breslow": how tied event times enter the partial likelihood.
    pool_competing
        Take all the competing causes as one.
    """

    kind = "cause_specific_cox"
    supports = support.CAUSE_SPECIFIC_COX.fields
    works_on = "incidence"

    ties: Literal["efron", "breslow"] = "breslow"
    pool_competing: bool = False

    def cases(self, outcome: Outcome, cause: int) -> list[np.ndarray]:
        outcome = self._modelled(outcome, cause)
        return [outcome.event == code for code in outcome.sets.causes]

    def _modelled(self, outcome: Outcome, cause: int) -> Outcome:
        return outcome.pooling_others(cause) if self.pool_competing else outcome

    def model(self, inputs: DesignMatrix, cause: int) -> "CauseSpecificFit":
        from simstudy.survival.cause_specific import CauseSpecificFit

        return CauseSpecificFit(
            self._modelled(inputs.sample.outcome, cause), inputs.X, cause, self.ties, inputs.names
        )

    def describe(self) -> str:
        each = "the cause and one for the others together" if self.pool_competing else "each cause"
        return (
            f"a Cox model for {each}, with {self.ties.title()}'s method for ties, "
            "combined into the cumulative incidence by the product limit" + self.conditions()
        )


class _Parametric(ProportionalHazards):
    supports = support.PARAMETRIC.fields
    works_on = "hazard"

    def model(self, inputs: DesignMatrix, cause: int) -> "ProportionalFit":
        from simstudy.survival.parametric import WeibullFit

        return WeibullFit(inputs.sample.outcome, inputs.X, cause, self.kind == "exponential", inputs.names)


class Exponential(_Parametric):
    """Exponential regression, with competing events censored: coefficients, Wald tests and net risks."""

    kind = "exponential"

    def describe(self) -> str:
        return "exponential regression with competing events censored" + self.conditions()


class Weibull(_Parametric):
    """Weibull regression, with competing events censored: coefficients, Wald tests and net risks."""

    kind = "weibull"

    def describe(self) -> str:
        return "Weibull proportional hazards regression with competing events censored" + self.conditions()
