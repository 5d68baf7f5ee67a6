"""Null hypotheses of no effect."""

from typing import TYPE_CHECKING, Literal

from simstudy.core.protocols import PosedEstimand, ScenarioContext, Truth
from simstudy.estimands.base import OfCause, check_covariate, mechanism_of, model_covariates
from simstudy.survival.questions import Aim, ModelTerms, TestQuestion

if TYPE_CHECKING:
    from simstudy.mechanisms.mechanism import Mechanism
    from simstudy.mechanisms.population import Population
    from simstudy.mechanisms.structure import ModelledQuantity, Structure

_MOST_GROUPS = 20


class PosedTest(PosedEstimand):
    summary = "test"
    question: TestQuestion

    def __init__(self, name: str, question: TestQuestion, of: Literal["hazard", "incidence"]) -> None:
        super().__init__(name, question)
        self.of = of

    def truth(self, population: "Population") -> Truth:
        holds = self._holds(population.truths.integrals, self.of, self._given(self.question.terms))
        return Truth(float(holds), note="size" if holds else "power")

    def departure(self, aim: Aim, source: "Mechanism") -> Truth | None:
        structure, of = source.structure(), "incidence" if aim.of == "link" else aim.of
        given = self._given(aim.terms or self.question.terms)
        if set(given) == set(self._given(self.question.terms)) and (
            of == self.of or len(structure.live) == 1
        ):
            return None
        holds = self._holds(structure, of, given)
        adjusted = f"adjusted for {', '.join(given)}" if given else "unadjusted"
        verdict = "is true, so its rate is a size" if holds else "is false, so its rate is a power"
        return Truth(float(holds), note=f"tests another null (of the {of}, {adjusted}), which {verdict}")

    def _given(self, terms: ModelTerms) -> tuple[str, ...]:
        return tuple(
            name for name in terms.variables(self.question.columns) if name != self.question.covariate
        )

    def _holds(self, structure: "Structure", of: "ModelledQuantity", given: tuple[str, ...]) -> bool:
        from simstudy.mechanisms.nulls import null_holds

        return null_holds(structure, of, self.question.cause, self.question.covariate, given)


class Test(OfCause):
    """The null hypothesis that a cause's hazard, or its incidence, does not vary with a covariate.

    Parameters
    ----------
    of
        "hazard" or "incidence".
    covariate
        The one that is tested.
    adjust
        The covariates that are held fixed.
    """

    kind = "test"

    of: Literal["hazard", "incidence"]
    covariate: str
    adjust: tuple[str, ...] = ()

    def pose(self, name: str, scenario: ScenarioContext) -> PosedTest:
        mechanism = mechanism_of(scenario.source, self.kind)
        check_covariate(mechanism, self.covariate, "covariate")
        covariates = model_covariates(mechanism, [self.covariate], self.adjust)
        values = mechanism.values_of(mechanism.columns.of(self.covariate)[0])
        # The log-rank and Gray tests do not adjust, so they would be judged by the wrong null.
        grouped = len(covariates) == 1 and values is not None and len(values) <= _MOST_GROUPS
        question = TestQuestion(
            mechanism.cause_code(self.cause),
            self.covariate,
            mechanism.columns,
            ModelTerms(covariates),
            grouped,
        )
        return PosedTest(name, question, self.of)

    def describe(self) -> str:
        what = "cause-specific hazard" if self.of == "hazard" else "cumulative incidence"
        given = f", given {', '.join(self.adjust)}" if self.adjust else ""
        return (
            f"the null hypothesis that the {what} of {self.cause_phrase()} does not vary with "
            f"{self.covariate}{given}"
        )
