"""Cox, Fine-Gray and cause-specific Cox regression as methods."""

from typing import Any, Literal

import numpy as np

from simstudy.core.estimate import Estimate
from simstudy.core.protocols import Goal
from simstudy.methods.base import CovariateMethod, Inputs, SurvivalFit, practice_sample
from simstudy.survival.predictor import Predictor
from simstudy.survival.questions import CoefficientQuestion, PredictionQuestion, RiskQuestion, TestQuestion
from simstudy.survival.sample import Sample


class Regression(CovariateMethod):
    """Answers with predictions and with risks at stated covariates. A subclass defines `model`."""

    def model(self, inputs: Inputs, cause: int) -> Any:
        """An array-level fit from `simstudy.survival`."""
        raise NotImplementedError

    def reports(self, goal: Goal) -> bool:
        question = goal.question
        if isinstance(question, RiskQuestion):
            return question.at is not None and question.quantity == "risk" and question.arm is None
        return isinstance(question, PredictionQuestion)

    def load(self) -> None:
        super().load()
        sample = practice_sample()
        inputs = Inputs(sample, sample.X, sample.names, np.asarray, sample.columns.positions, False)
        plain = type(self)()  # the options may name covariates that the practice sample lacks
        plain.model(inputs, 1).risk_at([1.0], 12.0)

    def answer(self, fit: SurvivalFit, question: Any) -> Any:
        inputs, model = self.fitted(fit, question.cause)
        if isinstance(question, PredictionQuestion):
            return Predictor(model, inputs)
        return model.risk_at(inputs.encode(np.array([question.at], float))[0], question.time, question.level)

    def fitted(
        self, fit: SurvivalFit, cause: int, asked: tuple[str, ...] | None = None
    ) -> tuple[Inputs, Any]:
        """One model for each cause and set of covariates."""
        variables = self.variables(fit.view.columns, asked)

        def build() -> tuple[Inputs, Any]:
            inputs = self.design(fit.view, variables)
            return inputs, self.model(inputs, cause)

        return fit.once((cause, variables), build)


class ProportionalHazards(Regression):
    """Also answers with coefficients and Wald tests."""

    def reports(self, goal: Goal) -> bool:
        question = goal.question
        if isinstance(question, CoefficientQuestion):
            return self._includes(question.column, as_itself=True)
        if isinstance(question, TestQuestion):
            return self._includes(question.covariate, as_itself=False)
        return super().reports(goal)

    def answer(self, fit: SurvivalFit, question: Any) -> Any:
        if isinstance(question, CoefficientQuestion):
            inputs, model = self.fitted(fit, question.cause, question.covariates)
            return model.coefficient(inputs.names.index(question.column))
        if isinstance(question, TestQuestion):
            inputs, model = self.fitted(fit, question.cause, question.covariates)
            return Estimate(p_value=model.wald_test(inputs.positions(question.covariate)).p_value)
        return super().answer(fit, question)

    def _includes(self, name: str, as_itself: bool) -> bool:
        """Whether a covariate or an indicator is in the model; `as_itself`, not only inside a transform."""
        covariate = name.partition("[")[0]
        if self.formula is not None:
            from simstudy.survival.formula import terms_of

            terms = terms_of(self.formula)
            return covariate in terms or (not as_itself and any(name in read for read in terms.values()))
        return self.covariates is None or name in self.covariates or covariate in self.covariates


class Cox(ProportionalHazards):
    kind = "cox"

    ties: Literal["efron", "breslow"] = "efron"

    def model(self, inputs: Inputs, cause: int) -> Any:
        from simstudy.survival.cox import CoxFit

        return CoxFit(inputs.sample.sets, inputs.X, cause, self.ties, inputs.names)

    def describe(self) -> str:
        return (
            f"Cox regression with competing events censored and {self.ties.title()}'s method for ties"
            + self.conditions()
        )


class FineGray(ProportionalHazards):
    kind = "fine_gray"

    censoring_groups: str | None = None  # a covariate with few values

    def check(self, source: Any) -> None:
        super().check(source)
        if self.censoring_groups is not None:
            source.columns.of(self.censoring_groups)

    def design(self, sample: Sample, asked: tuple[str, ...] | None = None) -> Inputs:
        if self.censoring_groups is not None:
            sample = self.complete_cases(sample, [self.censoring_groups])
        return super().design(sample, asked)

    def model(self, inputs: Inputs, cause: int) -> Any:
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
    kind = "cause_specific_cox"

    ties: Literal["efron", "breslow"] = "breslow"

    def model(self, inputs: Inputs, cause: int) -> Any:
        from simstudy.survival.cause_specific import CauseSpecificFit

        return CauseSpecificFit(inputs.sample.sets, inputs.X, cause, self.ties, inputs.names)

    def describe(self) -> str:
        return (
            f"a Cox model for each cause, with {self.ties.title()}'s method for ties, "
            "combined into the cumulative incidence by the product limit" + self.conditions()
        )
