"""Null hypotheses of no effect."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import StrictBool

from simstudy.core.protocols import ScenarioContext, Truth
from simstudy.estimands.base import OfCause, PosedOfCause, model_covariates, survival_source
from simstudy.survival.questions import Aim, ModelTerms, TestQuestion
from simstudy.survival.source import SurvivalSource
from simstudy.survival.subgroups import check_covariate

if TYPE_CHECKING:
    from simstudy.mechanisms.population import Population
    from simstudy.mechanisms.structure import ModelledQuantity, Structure

_MOST_GROUPS = 20


class PosedTest(PosedOfCause):
    summary = "test"
    question: TestQuestion

    def __init__(self, name: str, question: TestQuestion, of: Literal["hazard", "incidence"]) -> None:
        super().__init__(name, question)
        self.of = of

    def on_scale(self, truth: Truth) -> Truth:
        return Truth(float(truth.value), note="size" if truth.value else "power")

    def simulated(self, population: Any) -> Truth:
        from simstudy.estimands.simulated import null_seems_to_hold

        return Truth(null_seems_to_hold(population, self.question, self.of))

    def computed(self, population: "Population") -> Truth:
        return Truth(self._holds(population.truths.integrals, self.of, self._given(self.question.terms)))

    def departure(self, aim: Aim, source: SurvivalSource) -> Truth | None:
        from simstudy.mechanisms.mechanism import Mechanism

        of = aim.quantity
        given = self._given(aim.terms or self.question.terms)
        if set(given) == set(self._given(self.question.terms)) and (
            of == self.of or not source.is_competed(self.question.cause)
        ):
            return None
        adjusted = f"adjusted for {', '.join(given)}" if given else "unadjusted"
        if not isinstance(source, Mechanism):
            return Truth(note=f"tests another null (of the {of}, {adjusted}), which may or may not hold")
        holds = self._holds(source.structure(), of, given)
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
    truth
        Whether the null holds: true, false, or "simulate" to test it in very many subjects.
    """

    kind = "test"

    of: Literal["hazard", "incidence"]
    covariate: str
    adjust: tuple[str, ...] = ()
    truth: StrictBool | Literal["simulate"] | None = None

    def pose(self, name: str, scenario: ScenarioContext) -> PosedTest:
        source = survival_source(scenario.source, self.kind)
        check_covariate(source, self.covariate, "covariate")
        covariates = model_covariates(source, [self.covariate], self.adjust)
        values = source.values_of(source.columns.of(self.covariate)[0])
        # The log-rank and Gray tests do not adjust, so they would be judged by the wrong null.
        grouped = len(covariates) == 1 and values is not None and len(values) <= _MOST_GROUPS
        question = TestQuestion(
            source.cause_code(self.cause),
            self.covariate,
            source.columns,
            ModelTerms(covariates),
            grouped,
        )
        return self.with_truth(PosedTest(name, question, self.of), source)

    def describe(self) -> str:
        what = "cause-specific hazard" if self.of == "hazard" else "cumulative incidence"
        given = f", given {', '.join(self.adjust)}" if self.adjust else ""
        return (
            f"the null hypothesis that the {what} of {self.cause_phrase()} does not vary with "
            f"{self.covariate}{given}"
        )
