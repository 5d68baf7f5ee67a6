"""Log hazard ratios and log subdistribution hazard ratios."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from simstudy.core.errors import InputError
from simstudy.core.protocols import Goal, Setting, Truth
from simstudy.core.spec import mistakes_at
from simstudy.estimands.base import OfCause, mechanism_of, model_covariates
from simstudy.survival.questions import CoefficientQuestion

if TYPE_CHECKING:
    from simstudy.mechanisms.truths import Model


class CoefficientGoal(Goal):
    question: CoefficientQuestion

    def __init__(self, name: str, question: CoefficientQuestion, model: "Model", censored: bool) -> None:
        super().__init__(name, question)
        self.model, self.censored = model, censored

    def truth(self, population: Any) -> Truth:
        asked = self.question
        return population.truths.coefficient(
            self.model, asked.cause, asked.column, asked.covariates, self.censored
        )


class Coefficient(OfCause):
    model: ClassVar["Model"]
    noun: ClassVar[str]

    covariate: str  # of a categorical one, a level such as "stage[II]"
    adjust: tuple[str, ...] | None = None  # the others in the model; default: all
    censoring: Literal["scenario", "none"] = "scenario"  # under which a least-false value is defined

    def pose(self, name: str, setting: Setting) -> CoefficientGoal:
        mechanism = mechanism_of(setting, self.kind)
        with mistakes_at("covariate"):
            columns = mechanism.columns.of(self.covariate)
            if len(columns) > 1:
                raise InputError(
                    f"{self.covariate} has several coefficients; name one of {', '.join(columns)}"
                )
        covariates = None
        if self.adjust is not None:
            covariates = model_covariates(mechanism, mechanism.covariate_of(self.covariate), self.adjust)
        question = CoefficientQuestion(mechanism.cause_code(self.cause), columns[0], covariates)
        return CoefficientGoal(name, question, self.model, self.censoring == "scenario")

    def describe(self) -> str:
        others = "all other covariates" if self.adjust is None else ", ".join(self.adjust)
        return (
            f"the {self.noun} of {self.covariate} for {self.cause_phrase()}, "
            + (f"adjusted for {others}" if others else "unadjusted")
            + (", in the absence of censoring" if self.censoring == "none" else "")
        )


class LogHazardRatio(Coefficient):
    kind = "log_hazard_ratio"
    model = "hazard"
    noun = "log cause-specific hazard ratio"


class LogSubhazardRatio(Coefficient):
    kind = "log_subhazard_ratio"
    model = "incidence"
    noun = "log subdistribution hazard ratio"
