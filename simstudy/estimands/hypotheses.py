"""Null hypotheses of no effect."""

from typing import Any, Literal

from simstudy.core.protocols import Goal, Setting, Truth
from simstudy.estimands.base import OfCause, check_covariate, mechanism_of, model_covariates
from simstudy.survival.questions import TestQuestion

_MOST_GROUPS = 20


class TestGoal(Goal):
    summary = "test"
    question: TestQuestion

    def __init__(self, name: str, question: TestQuestion, of: Literal["hazard", "incidence"]) -> None:
        super().__init__(name, question)
        self.of = of

    def truth(self, population: Any) -> Truth:
        from simstudy.mechanisms.nulls import null_holds

        asked = self.question
        adjust = tuple(name for name in asked.covariates if name != asked.covariate)
        holds = null_holds(population.truths, self.of, asked.cause, asked.covariate, adjust)
        return Truth(float(holds), note="size" if holds else "power")


class Test(OfCause):
    """That, given `adjust`, the cause's hazard or its incidence does not vary with the covariate."""

    kind = "test"

    of: Literal["hazard", "incidence"]
    covariate: str
    adjust: tuple[str, ...] = ()

    def pose(self, name: str, setting: Setting) -> TestGoal:
        mechanism = mechanism_of(setting, self.kind)
        check_covariate(mechanism, self.covariate, "covariate")
        covariates = model_covariates(mechanism, self.covariate, self.adjust)
        values = mechanism.values_of(mechanism.columns.of(self.covariate)[0])
        # The log-rank and Gray tests do not adjust, so they would be judged by the wrong null.
        grouped = len(covariates) == 1 and values is not None and len(values) <= _MOST_GROUPS
        question = TestQuestion(mechanism.cause_code(self.cause), self.covariate, covariates, grouped)
        return TestGoal(name, question, self.of)

    def describe(self) -> str:
        what = "cause-specific hazard" if self.of == "hazard" else "cumulative incidence"
        given = f", given {', '.join(self.adjust)}" if self.adjust else ""
        return (
            f"the null hypothesis that the {what} of {self.cause_phrase()} does not vary with "
            f"{self.covariate}{given}"
        )
