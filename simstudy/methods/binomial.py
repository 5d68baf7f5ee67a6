"""Direct binomial regression as a method."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from simstudy.core.protocols import PosedEstimand
from simstudy.methods.base import Answer, CovariateMethod, SurvivalFit, censoring_covariates, practice_sample
from simstudy.methods.design import DesignMatrix
from simstudy.methods.regression_base import wald_answer
from simstudy.models.settings import CensoringSettings
from simstudy.survival import support
from simstudy.survival.questions import (
    Aim,
    ModelTerms,
    PredictionQuestion,
    Question,
    RiskQuestion,
    TestQuestion,
)
from simstudy.survival.risk_model import Predictor
from simstudy.survival.support import Support

if TYPE_CHECKING:
    from simstudy.survival.binomial import BinomialFit


class BinomialRegression(CovariateMethod, CensoringSettings):
    """Logistic regression for the incidence at one time, under censoring weights: risks and Wald tests."""

    kind = "binomial_regression"
    supports = support.BINOMIAL.fields
    works_on = "incidence"

    def support(self) -> Support:
        return support.COX_CENSORING if self.censoring == "cox" else super().support()

    @property
    def auxiliary(self) -> tuple[str, ...]:
        return self.censoring_covariates or ()

    def reports(self, posed: PosedEstimand) -> bool:
        question = posed.question
        if isinstance(question, RiskQuestion):
            return question.at is not None and question.quantity == "risk"
        return (
            isinstance(question, PredictionQuestion)
            or isinstance(question, TestQuestion)
            and self.holds(question)
        )

    def aim(self, posed: PosedEstimand) -> Aim | None:
        aim = super().aim(posed)
        return aim and replace(aim, of="link")

    def load(self) -> None:
        plain = type(self)()  # the options may name covariates that the practice sample lacks
        plain.answer(plain.fit(practice_sample(), None), PredictionQuestion(1, 12.0))

    def answer(self, fit: SurvivalFit, question: Question) -> Answer:
        if isinstance(question, TestQuestion):
            return wald_answer(*self._fitted(fit, question.cause, fit.view.horizon, question.terms), question)
        assert isinstance(question, PredictionQuestion | RiskQuestion)
        inputs, model = self._fitted(fit, question.cause, question.time)
        if isinstance(question, PredictionQuestion):
            return Predictor(model, inputs, self.required(fit.view.columns))
        return model.risk_at(inputs.encode(np.array([question.at], float))[0], question.time, question.level)

    def _fitted(
        self, fit: SurvivalFit, cause: int, time: float, asked: ModelTerms | None = None
    ) -> "tuple[DesignMatrix, BinomialFit]":
        from simstudy.survival.binomial import BinomialFit

        def build() -> tuple[DesignMatrix, BinomialFit]:
            inputs = self.design(fit.view, asked)
            censoring = censoring_covariates(self, inputs)
            return inputs, BinomialFit(inputs.sample.outcome, inputs.X, time, cause, inputs.names, censoring)

        return fit.once((cause, time, self.terms(asked)), build)

    def describe(self) -> str:
        return (
            "direct binomial regression with a logit link, under inverse probability of censoring weights"
            + self.censoring_phrase()
            + self.conditions()
        )
