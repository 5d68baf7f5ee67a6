"""Cox, Fine-Gray and cause-specific Cox regression as methods."""

from typing import Any, Literal

import numpy as np

from simstudy.core.estimate import Estimate
from simstudy.core.protocols import PosedEstimand
from simstudy.methods.base import CovariateMethod, DesignMatrix, SurvivalFit, practice_sample
from simstudy.survival.predictor import Predictor
from simstudy.survival.questions import (
    CoefficientQuestion,
    ModelTerms,
    PredictionQuestion,
    RiskQuestion,
    TestQuestion,
)
from simstudy.survival.sample import Columns, Sample


class Regression(CovariateMethod):
    """Answers with predictions and with risks at stated covariates. A subclass defines `model`."""

    def model(self, inputs: DesignMatrix, cause: int) -> Any:
        """An array-level fit from `simstudy.survival`."""
        raise NotImplementedError

    def reports(self, posed: PosedEstimand) -> bool:
        question = posed.question
        if isinstance(question, RiskQuestion):
            return question.at is not None and question.quantity == "risk" and question.arm is None
        return isinstance(question, PredictionQuestion)

    def load(self) -> None:
        super().load()
        sample = practice_sample()
        inputs = DesignMatrix(sample, sample.X, sample.names, np.asarray, sample.columns.positions, False)
        plain = type(self)()  # the options may name covariates that the practice sample lacks
        plain.model(inputs, 1).risk_at([1.0], 12.0)

    def answer(self, fit: SurvivalFit, question: Any) -> Any:
        inputs, model = self.fitted(fit, question.cause)
        if isinstance(question, PredictionQuestion):
            return Predictor(model, inputs, self.required(fit.view.columns))
        return model.risk_at(inputs.encode(np.array([question.at], float))[0], question.time, question.level)

    def fitted(
        self, fit: SurvivalFit, cause: int, asked: ModelTerms | None = None
    ) -> tuple[DesignMatrix, Any]:
        """One model for each cause and set of terms."""
        terms = self.terms(asked)

        def build() -> tuple[DesignMatrix, Any]:
            inputs = self.design(fit.view, terms)
            return inputs, self.model(inputs, cause)

        return fit.once((cause, terms.formula or terms.variables(fit.view.columns)), build)


class ProportionalHazards(Regression):
    """Also answers with coefficients and Wald tests."""

    def reports(self, posed: PosedEstimand) -> bool:
        if isinstance(posed.question, CoefficientQuestion | TestQuestion):
            return self.holds(posed.question)
        return super().reports(posed)

    def answer(self, fit: SurvivalFit, question: Any) -> Any:
        if isinstance(question, CoefficientQuestion | TestQuestion):
            return wald_answer(*self.fitted(fit, question.cause, question.terms), question)
        return super().answer(fit, question)


def wald_answer(inputs: DesignMatrix, model: Any, question: CoefficientQuestion | TestQuestion) -> Estimate:
    if isinstance(question, CoefficientQuestion):
        return model.coefficient(inputs.position(question.term))
    return Estimate(p_value=model.wald_test(inputs.positions(question.covariate)).p_value)


class Cox(ProportionalHazards):
    """Cox regression, with competing events censored: coefficients, Wald tests and net risks.

    Parameters
    ----------
    ties
        "efron" or "breslow": how tied event times enter the partial likelihood.
    """

    kind = "cox"
    works_on = "hazard"

    ties: Literal["efron", "breslow"] = "efron"

    def model(self, inputs: DesignMatrix, cause: int) -> Any:
        from simstudy.survival.cox import CoxFit

        return CoxFit(inputs.sample.sets, inputs.X, cause, self.ties, inputs.names)

    def describe(self) -> str:
        return (
            f"Cox regression with competing events censored and {self.ties.title()}'s method for ties"
            + self.conditions()
        )


class FineGray(ProportionalHazards):
    """Fine-Gray regression: coefficients, Wald tests and cumulative incidences.

    Parameters
    ----------
    censoring_groups
        A covariate within whose values censoring is estimated.
    """

    kind = "fine_gray"
    works_on = "incidence"

    censoring_groups: str | None = None  # a covariate with few values

    def check(self, source: Any) -> None:
        super().check(source)
        if self.censoring_groups is not None:
            source.columns.of(self.censoring_groups)

    def required(self, columns: Columns) -> tuple[int, ...]:
        groups = [] if self.censoring_groups is None else columns.positions(self.censoring_groups)
        return (*super().required(columns), *groups)

    def design(self, sample: Sample, asked: ModelTerms | None = None) -> DesignMatrix:
        if self.censoring_groups is not None:
            sample = self.complete_cases(sample, [self.censoring_groups])
        return super().design(sample, asked)

    def model(self, inputs: DesignMatrix, cause: int) -> Any:
        from simstudy.survival.fine_gray import FineGrayFit

        groups = None if self.censoring_groups is None else inputs.sample.groups(self.censoring_groups)
        return FineGrayFit(inputs.sample.sets, inputs.X, cause, groups, inputs.names)

    def describe(self) -> str:
        within = f", with censoring estimated within levels of {self.censoring_groups}"
        return (
            "Fine-Gray regression with its sandwich variance"
            + (within if self.censoring_groups else "")
            + self.conditions()
        )


class CauseSpecificCox(Regression):
    """A Cox model for each cause, combined into cumulative incidences.

    Parameters
    ----------
    ties
        "efron" or "breslow": how tied event times enter the partial likelihood.
    """

    kind = "cause_specific_cox"
    works_on = "incidence"

    ties: Literal["efron", "breslow"] = "breslow"

    def model(self, inputs: DesignMatrix, cause: int) -> Any:
        from simstudy.survival.cause_specific import CauseSpecificFit

        return CauseSpecificFit(inputs.sample.sets, inputs.X, cause, self.ties, inputs.names)

    def describe(self) -> str:
        return (
            f"a Cox model for each cause, with {self.ties.title()}'s method for ties, "
            "combined into the cumulative incidence by the product limit" + self.conditions()
        )
