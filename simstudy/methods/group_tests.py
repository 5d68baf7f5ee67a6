"""Gray's and the log-rank test as methods."""

from dataclasses import replace
from typing import ClassVar

from simstudy.core.estimate import Estimate
from simstudy.core.protocols import PosedEstimand
from simstudy.methods.base import SurvivalFit, SurvivalMethod, practice_sample
from simstudy.survival import support
from simstudy.survival.questions import Aim, ModelTerms, TestQuestion


class _GroupTest(SurvivalMethod):
    function: ClassVar[str]  # in survival.group_tests

    def reports(self, posed: PosedEstimand) -> bool:
        question = posed.question
        return isinstance(question, TestQuestion) and question.grouped and question.covariate != self.strata

    def aim(self, posed: PosedEstimand) -> Aim | None:
        aim, question = super().aim(posed), posed.question
        return aim and replace(aim, terms=self.given_strata(question.terms, question.columns))

    def load(self) -> None:
        sample = practice_sample()
        question = TestQuestion(1, "x", sample.columns, ModelTerms(), grouped=True)
        self.answer(type(self)().fit(sample, None), question)

    def answer(self, fit: SurvivalFit, question: TestQuestion) -> Estimate:
        from simstudy.survival import group_tests

        sample = self.complete_cases(fit.view, [question.covariate])
        test = getattr(group_tests, self.function)
        return Estimate(
            p_value=test(sample.outcome, sample.groups(question.covariate), question.cause).p_value
        )


class GrayTest(_GroupTest):
    """Gray's test of equal cumulative incidence in groups."""

    kind = "gray_test"
    function = "gray"
    supports = support.GRAY_TEST.fields
    works_on = "incidence"

    def describe(self) -> str:
        return "Gray's test of equal cumulative incidence" + self.conditions()


class Logrank(_GroupTest):
    """The log-rank test of equal cause-specific hazards in groups."""

    kind = "logrank"
    function = "logrank"
    supports = support.LOGRANK_TEST.fields
    works_on = "hazard"

    def describe(self) -> str:
        return "the log-rank test, with competing events censored" + self.conditions()
