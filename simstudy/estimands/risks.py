"""Risks by a time: overall, in a subgroup, at stated covariates, or contrasted between two arms."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import model_validator

from simstudy.core.errors import InputError
from simstudy.core.prose import in_words
from simstudy.core.protocols import ScenarioContext, Truth
from simstudy.core.spec import mistakes_at
from simstudy.estimands.base import (
    CONTRAST_PHRASES,
    AtTimes,
    PosedOfCause,
    arm_column,
    contrast_departure,
    require_net_risks,
    risk_departure,
    survival_source,
)
from simstudy.survival.questions import Aim, Contrast, RiskQuestion
from simstudy.survival.source import SurvivalSource
from simstudy.survival.subgroups import (
    Conditions,
    coded_value,
    conditions_text,
    subgroup_of,
)

if TYPE_CHECKING:
    from simstudy.mechanisms.population import Population
    from simstudy.mechanisms.truths import Quantity


class PosedRisk(PosedOfCause):
    question: RiskQuestion
    has_true_risks = True

    def __init__(self, name: str, question: RiskQuestion, quantity: "Quantity") -> None:
        super().__init__(name, question)
        self.quantity = quantity

    def depends_on(self) -> Mapping[str, Any]:
        return {"level": self.question.level}

    def on_scale(self, truth: Truth) -> Truth:
        comparison = self.question.comparison
        if comparison == "difference":
            return replace(truth, null=0.0)
        return replace(truth, scale="ratio" if comparison == "ratio" else "log")

    def simulated(self, population: Any) -> Truth:
        from simstudy.estimands.simulated import simulated_risk

        return simulated_risk(population, self.question, self.quantity == "net_risk", self.has_true_risks)

    def computed(self, population: "Population") -> Truth:
        question = self.question
        risk = partial(population.truths.risk, self.quantity, question.cause, question.time)
        if question.arm is None:
            return risk(question.subgroup, question.at)
        in_arm = [(*question.subgroup, (question.arm, arm, arm)) for arm in (0, 1)]
        if question.contrast in (None, "observed"):
            control, treated = map(risk, in_arm)
        else:
            among = in_arm[1] if question.contrast == "att" else question.subgroup
            control, treated = (risk(among, assigned=(question.arm, arm)) for arm in (0, 1))
        return _compared(treated, control, question.comparison)

    def departure(self, aim: Aim, source: SurvivalSource) -> Truth | None:
        departures = [risk_departure(aim, source, self.question.cause, net=self.quantity == "net_risk")]
        if self.question.arm is not None:
            departures.append(contrast_departure(aim, source, self.question.arm, self.question.contrast))
        return Truth(note=", and ".join(filter(None, departures))) if any(departures) else None


def _compared(treated: Truth, control: Truth, comparison: str) -> Truth:
    if comparison == "difference":
        return Truth(treated.value - control.value, treated.error + control.error)
    if not (control.value > 0 and treated.value > 0):
        return Truth(note="undefined, as an arm has no risk")
    ratio, error = (
        treated.value / control.value,
        treated.error / treated.value + control.error / control.value,
    )
    if comparison == "ratio":
        return Truth(ratio, ratio * error)
    return Truth(math.log(ratio), error)


class Risk(AtTimes):
    """A mean of true risks.

    Parameters
    ----------
    subgroup
        Conditions that must all hold, by covariate: a value, a level, or a table with `min`, `max` or both.
    """

    quantity: ClassVar["Quantity"] = "risk"
    noun: ClassVar[str]

    subgroup: Conditions = {}

    def pose(self, name: str, scenario: ScenarioContext) -> PosedRisk:
        source = survival_source(scenario.source, self.kind)
        if self.quantity == "net_risk":
            source.check_net_risk()
        with mistakes_at("subgroup"):
            subgroup = subgroup_of(source, self.subgroup)
        question = RiskQuestion(
            source.cause_code(self.cause),
            self.time_in(source),
            scenario.level,
            "time_lost" if self.quantity == "time_lost" else "risk",
            subgroup,
        )
        posed = self.with_truth(PosedRisk(name, self.refine(question, source), self.quantity), source)
        posed.has_true_risks = source.has_true_risks and source.has_complete_values
        if posed.stated == "simulate" and self.quantity == "net_risk":
            require_net_risks(source, question.cause, "truth: it cannot be simulated")
        if posed.stated == "simulate" and posed.question.at is not None and not source.has_true_risks:
            raise InputError(
                "truth: one subject's risk can be simulated only from true_risk; give that, or state it"
            )
        return posed

    def refine(self, question: RiskQuestion, source: SurvivalSource) -> RiskQuestion:
        """Adds what a subclass's own keys ask for."""
        return question

    def describe(self) -> str:
        among = f", among subjects with {conditions_text(self.subgroup)}" if self.subgroup else ""
        return f"the {self.noun} {self.cause_phrase()} by {self.time_phrase()}{among}"


class _Conditional(Risk):
    """A risk that may be that of one subject.

    Parameters
    ----------
    at
        A value for every covariate; noise may be left out.
    """

    at: dict[str, float | str] | None = None

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        if self.at is not None and self.subgroup:
            raise ValueError("state subgroup or at; found both")
        return self

    def refine(self, question: RiskQuestion, source: SurvivalSource) -> RiskQuestion:
        if self.at is None:
            return question
        with mistakes_at("at"):
            return replace(question, at=_row(source, self.at))

    def describe(self) -> str:
        return super().describe() + (f", for a subject with {conditions_text(self.at)}" if self.at else "")


class CumulativeIncidence(_Conditional):
    """The real-world risk of a cause by a time, which competing events lower."""

    kind = "cumulative_incidence"
    noun = "cumulative incidence of"


class NetRisk(_Conditional):
    """The risk of a cause by a time if the other causes were removed."""

    kind = "net_risk"
    quantity = "net_risk"
    noun = "net risk, with the other causes removed, of"


class _OfArms(Risk):
    """A comparison of two arms.

    Parameters
    ----------
    arm
        A covariate with the values 0 and 1, or with two levels.
    contrast
        "ate", "att" or "observed". It is required where the arm depends on other covariates.
    """

    arm: str | None
    contrast: Contrast | None = None  # needed where the arm depends on other covariates

    @property
    def comparison(self) -> Literal["difference", "ratio", "log_ratio"]:
        """How arm 1 is set against arm 0."""
        return "difference"

    def refine(self, question: RiskQuestion, source: SurvivalSource) -> RiskQuestion:
        if self.arm is None:
            if self.contrast is not None:
                raise InputError("contrast compares two arms, so it needs the key arm")
            return question
        with mistakes_at("arm"):
            column = arm_column(source, self.arm)
            if any(column == bounded for bounded, _, _ in question.subgroup):
                raise InputError(f"{self.arm!r} cannot also define the subgroup")
        if self.contrast is None and (linked := source.linked_to(column)):
            raise InputError(
                f"{self.arm} depends on {in_words(linked, most=4)}, so state which contrast is meant: "
                'contrast = "ate" for its effect in everyone, "att" for its effect in those of arm 1, or '
                '"observed" for the arms as they are, confounded.'
            )
        if self.contrast in ("ate", "att"):
            if self.truth == "simulate" and source.following(column):
                raise InputError(f"truth: it cannot be simulated, as {self.arm} acts on other covariates")
            for bounded, _, _ in question.subgroup:
                if source.covariate_of(bounded) in source.following(column):
                    raise InputError(
                        f"subgroup: {self.arm} acts on {bounded}, so its arms would have different subgroups"
                    )
        return replace(question, arm=column, comparison=self.comparison, contrast=self.contrast)

    def describe(self) -> str:
        if self.arm is None:
            return super().describe()
        if self.comparison == "difference":
            compared = f"{super().describe()}, in arm 1 of {self.arm} minus that in arm 0"
        else:
            ratio = self.comparison.replace("_", " ")
            compared = f"the {ratio}, of arm 1 of {self.arm} to arm 0, of {super().describe()}"
        return compared + CONTRAST_PHRASES[self.contrast]


class TimeLost(_OfArms):
    """The restricted mean time lost to a cause: the integral of its cumulative incidence.

    Parameters
    ----------
    arm
        A covariate with two values, for arm 1's time less arm 0's.
    """

    kind = "time_lost"
    quantity = "time_lost"
    noun = "restricted mean time lost to"

    arm: str | None = None


class RiskDifference(_OfArms):
    """The cumulative incidence in arm 1 less that in arm 0.

    Parameters
    ----------
    arm
        A covariate with the values 0 and 1, or with two levels.
    """

    kind = "risk_difference"
    noun = "cumulative incidence of"

    arm: str


class RiskRatio(_OfArms):
    """The cumulative incidence in arm 1 over that in arm 0, by default as its logarithm.

    Parameters
    ----------
    arm
        A covariate with the values 0 and 1, or with two levels.
    scale
        "log", or "ratio" for the ratio itself.
    """

    kind = "risk_ratio"
    noun = "cumulative incidence of"

    arm: str
    scale: Literal["log", "ratio"] = "log"

    @property
    def comparison(self) -> Literal["ratio", "log_ratio"]:
        return "log_ratio" if self.scale == "log" else "ratio"


def _row(source: SurvivalSource, at: Mapping[str, float | str]) -> tuple[float, ...]:
    """Only noise may be left out, and is then 0."""
    row: dict[str, float] = {}
    for covariate, value in at.items():
        row |= coded_value(source, covariate, value)
    if absent := [name for name in source.needed_at() if name not in at]:
        raise InputError(f"every covariate needs a value; found none for {', '.join(absent)}")
    return tuple(row.get(name, 0.0) for name in source.columns.names)
