"""Log hazard ratios and log subdistribution hazard ratios."""

from collections.abc import Mapping
from dataclasses import replace
from math import isclose
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from simstudy.core.errors import InputError
from simstudy.core.names import Variant
from simstudy.core.protocols import ScenarioContext, Source, Truth
from simstudy.core.spec import mistakes_at
from simstudy.estimands.base import (
    CONTRAST_PHRASES,
    OfCause,
    PosedOfCause,
    arm_column,
    contrast_departure,
    model_covariates,
    survival_source,
)
from simstudy.survival.questions import Aim, CoefficientQuestion, Contrast, ModelTerms
from simstudy.survival.source import SurvivalSource
from simstudy.survival.terms.compiling import parse_term
from simstudy.survival.terms.matrix import fixed_coefficients

if TYPE_CHECKING:
    from simstudy.mechanisms.mechanism import Mechanism
    from simstudy.mechanisms.population import Population
    from simstudy.mechanisms.structure import ModelledQuantity

_RATIOS = {
    "hazard": "the cause-specific hazard ratio",
    "incidence": "the subdistribution hazard ratio",
    "link": "a coefficient for the incidence at the horizon",
}


_REBALANCED = "aims at the coefficient in arms that are made alike"


class PosedCoefficient(PosedOfCause):
    question: CoefficientQuestion

    def __init__(self, name: str, question: CoefficientQuestion, estimand: "Coefficient") -> None:
        super().__init__(name, question)
        self.model, self.censored = estimand.model, estimand.censoring == "scenario"
        self.completed = estimand.formula is None  # no model is named, so the mechanism's own may serve

    def on_scale(self, truth: Truth) -> Truth:
        return replace(truth, scale="log")

    def simulated(self, population: Any) -> Truth:
        from simstudy.estimands.simulated import simulated_coefficient

        return simulated_coefficient(population, self.question, self.model, self.censored)

    def computed(self, population: "Population") -> Truth:
        asked = self.question
        return population.truths.coefficient(
            self.model, asked.cause, asked.term, asked.terms, self.censored, self.completed, asked.contrast
        )

    def departure(self, aim: Aim, source: SurvivalSource) -> Truth | None:
        from simstudy.mechanisms.mechanism import Mechanism

        note = (
            self._other_aim(aim, source) if isinstance(source, Mechanism) else self._other_model(aim, source)
        )
        return Truth(note=note) if note else None

    def check_not_stopped(self, source: SurvivalSource) -> None:
        """Raises `InputError` for a least-false value that would depend on when each trial stops."""
        from simstudy.mechanisms.mechanism import Mechanism

        if not (isinstance(source, Mechanism) and source.stop_at_events and self.censored):
            return
        asked, structure = self.question, source.structure()
        if (
            self.stated in (None, "simulate")
            and set(structure.causes_of(asked.cause)) <= set(structure.live)
            and structure.coefficient(self.model, asked.cause, asked.term, asked.terms, self.completed)
            is None
            and parse_term(asked.term, asked.columns).columns & structure.informative_columns
        ):
            raise InputError(
                f"{_RATIOS[self.model]} of {asked.term} is not constant in this model, so its "
                "least-false value would depend on the random date of stop_at_events. Set "
                'censoring = "none" with a follow_up, state the truth, or ask for a test or a risk.'
            )

    def _other_model(self, aim: Aim, source: SurvivalSource) -> str:
        """Of the user's data nothing is known, so any other model may aim at something else."""
        asked, columns = self.question, self.question.columns
        if aim.of == "link" or aim.of != self.model and source.is_competed(asked.cause):
            return f"aims at {_RATIOS[aim.of]}"
        if aim.terms and aim.terms.as_formula(columns) != asked.terms.as_formula(columns):
            return f"aims at the coefficient in a model with {aim.terms}"
        return (
            _REBALANCED
            if aim.balance and asked.contrast is None
            else contrast_departure(aim, source, asked.term, asked.contrast)
        )

    def _other_aim(self, aim: Aim, source: "Mechanism") -> str:
        asked, structure, terms = self.question, source.structure(), aim.terms or self.question.terms
        if not set(structure.causes_of(asked.cause)) <= set(structure.live):
            return ""
        own = structure.coefficient(self.model, asked.cause, asked.term, asked.terms, self.completed)
        theirs = aim.quantity
        reached = structure.coefficient(theirs, asked.cause, asked.term, terms)
        if own is not None and reached is not None and isclose(own, reached):
            return ""
        if theirs != self.model and source.is_competed(asked.cause) or aim.of == "link":
            return f"aims at {_RATIOS[aim.of]}"
        if own is not None or structure.shape_of(terms) != structure.shape_of(asked.terms):
            if parse_term(asked.term, asked.columns).columns.isdisjoint(structure.informative_columns):
                return ""  # 0 in every model
            model = f"with {terms}" if terms.formula else f"that is linear in {terms}"
            return f"aims at another coefficient, that of a model {model}"
        if aim.balance and asked.contrast is None and source.linked_to(asked.term):
            return _REBALANCED
        if asked.contrast and (note := contrast_departure(aim, source, asked.term, asked.contrast)):
            return note
        if source.entry is not None and not aim.ignores_entry:
            return "aims at the least-false value under delayed entry"
        if aim.truncated and source.end > source.horizon:
            return "aims at the least-false value for follow-up that ends at the horizon"
        if aim.uncensored == self.censored and (source.is_trial or not source.loss.is_off):
            return f"aims at the least-false value {'without' if aim.uncensored else 'under'} censoring"
        return ""


class Coefficient(OfCause):
    """A coefficient: the mechanism's own where it has one, and otherwise the least-false value.

    Parameters
    ----------
    covariate
        A term, such as "age", "stage[II]" or "age:dsa". A list, or "all", gives an estimand for each.
    adjust
        The other covariates in the model; by default all. `[]` gives the marginal coefficient.
    formula
        The whole model, in place of `adjust`.
    censoring
        "none" defines a least-false value without loss to follow-up, so that it is the same at every level of
        censoring.
    contrast
        For an arm: "ate" gives its least-false coefficient had everyone been in each arm, and "att" had those
        of arm 1. `adjust` is then by default `[]`, for a marginal ratio.
    """

    model: ClassVar["ModelledQuantity"]
    noun: ClassVar[str]

    # A term such as "age", "stage[II]" or "age:dsa"; a list of them; or "all".
    covariate: str | Annotated[tuple[str, ...], Field(min_length=1)]
    adjust: tuple[str, ...] | None = None  # the others in the model; default: all
    formula: str | None = None  # the whole model
    censoring: Literal["scenario", "none"] = "scenario"  # under which a least-false value is defined
    contrast: Contrast | None = None

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if self.adjust is not None and self.formula is not None:
            raise ValueError("give adjust or formula, not both")
        return self

    def expand(self, name: Variant) -> Mapping[Variant, Self]:
        if isinstance(self.covariate, str):
            return {name: self}
        names = (name.with_setting("covariate", term) for term in self.covariate)
        return dict(zip(names, self.one_for_each("covariate", self.covariate), strict=True))

    def expand_for(self, name: Variant, source: Source) -> Mapping[Variant, Self]:
        if (
            self.covariate != "all"
            or "all" in (columns := survival_source(source, self.kind).columns).spellings
        ):
            return {name: self}
        if self.formula is not None:
            terms = tuple(fixed_coefficients(self.formula, columns).values())
        else:
            terms = tuple(
                term for each in ModelTerms(self.adjust).variables(columns) for term in columns.of(each)
            )
        if not terms:
            raise InputError(
                'covariate: found "all", but the model has no coefficient that every sample shares'
            )
        return self.model_copy(update={"covariate": terms}).expand(name)

    def pose(self, name: str, scenario: ScenarioContext) -> PosedCoefficient:
        source = survival_source(scenario.source, self.kind)
        with mistakes_at("covariate"):
            term = self._term(source)
            if self.contrast is not None:
                arm_column(source, term)
        terms = self._terms(source, term)
        if not terms.has_coefficient(term, source.columns):
            listed = ", ".join(fixed_coefficients(terms.as_formula(source.columns), source.columns).values())
            raise InputError(f"covariate: {term} is no coefficient of {terms}; allowed: {listed or 'none'}")
        question = CoefficientQuestion(
            source.cause_code(self.cause), term, source.columns, terms, self.contrast
        )
        posed = self.with_truth(PosedCoefficient(name, question, self), source)
        posed.check_not_stopped(source)
        if posed.stated == "simulate" and self.contrast in ("ate", "att"):
            raise InputError(
                "truth: that of a contrast cannot be simulated, as subjects are drawn in one arm only"
            )
        if posed.stated == "simulate" and self.censoring == "none" and not source.has_uncensored:
            raise InputError(
                'truth: under censoring = "none" it cannot be simulated, as these data are censored'
            )
        return posed

    @property
    def _adjusted(self) -> tuple[str, ...] | None:
        return () if self.adjust is None and self.contrast is not None else self.adjust

    def _term(self, source: SurvivalSource) -> str:
        assert isinstance(self.covariate, str), "an estimand is expanded before it is posed"
        if self.covariate not in source.columns.spellings:
            parse_term(self.covariate, source.columns)
            return self.covariate
        term, *others = source.columns.of(self.covariate)
        if others:
            raise InputError(
                f"{self.covariate} has several coefficients; name one of {', '.join([term, *others])}"
            )
        return term

    def _terms(self, source: SurvivalSource, term: str) -> ModelTerms:
        """Without a formula: the term beside those adjusted for, and for a product its covariates too."""
        columns = source.columns
        if self.formula is not None:
            return ModelTerms(formula=self.formula)
        if term in columns.names:
            own, adjust = source.covariate_of(term), self._adjusted
            return ModelTerms(None if adjust is None else model_covariates(source, [own], adjust))
        parsed = parse_term(term, columns)
        read = [source.covariate_of(columns.names[j]) for j in parsed.columns]
        linear = columns.covariates if self.adjust is None else model_covariates(source, read, self.adjust)
        if parsed.form[0] != "multiply" or parsed.is_linear:
            linear = tuple(name for name in linear if name not in read)
        listed = [name if name.isidentifier() else f"`{name}`" for name in linear]
        return ModelTerms(formula=" + ".join([*listed, f"I({term})"]))

    def describe(self) -> str:
        others = "all other covariates" if self._adjusted is None else ", ".join(self._adjusted)
        model = f"adjusted for {others}" if others else "unadjusted"
        return (
            f"the {self.noun} of {self.covariate} for {self.cause_phrase()}, "
            + (model if self.formula is None else f"in a model with the terms {self.formula}")
            + CONTRAST_PHRASES[self.contrast]
            + (", in the absence of censoring" if self.censoring == "none" else "")
        )


class LogHazardRatio(Coefficient):
    """The log cause-specific hazard ratio, which Cox estimates."""

    kind = "log_hazard_ratio"
    model = "hazard"
    noun = "log cause-specific hazard ratio"


class LogSubhazardRatio(Coefficient):
    """The log subdistribution hazard ratio, which Fine-Gray estimates."""

    kind = "log_subhazard_ratio"
    model = "incidence"
    noun = "log subdistribution hazard ratio"
