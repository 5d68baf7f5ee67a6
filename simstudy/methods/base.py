"""What the built-in survival methods share. Importing it loads neither numba nor pandas."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from simstudy.core.errors import InputError, NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.core.prose import in_words
from simstudy.core.protocols import PosedEstimand, Source
from simstudy.core.spec import mistakes_at
from simstudy.methods.design import DesignMatrix, design_of
from simstudy.methods.imputing import ImputingMethod
from simstudy.survival.outcome import ANY_CAUSE, Outcome
from simstudy.survival.questions import Aim, CoefficientQuestion, ModelTerms, Question, TestQuestion
from simstudy.survival.risk_model import Predictor
from simstudy.survival.sample import Columns, Sample
from simstudy.survival.source import SurvivalSource
from simstudy.survival.support import OptionalField, Support

if TYPE_CHECKING:
    from simstudy.models.settings import CensoringSettings
    from simstudy.survival.imputation.imputing import Plan
    from simstudy.survival.weights import CensoringCovariates

Answer = Estimate | float | Predictor | Sequence[str]

_FIELD_WORDS = {
    "entry": "delayed entry",
    "weights": "the weights",
    "strata": "the strata",
    "cluster": "the clusters",
}


class SurvivalFit:
    """A method on one sample. `view` is that sample as the method sees it; `seed` is for random methods."""

    def __init__(self, method: "SurvivalMethod", sample: Sample, seed: int | None, cause: int = 1) -> None:
        self.method, self.sample, self.view, self.seed = method, sample, method.view(sample, cause), seed
        self._built: dict[Hashable, Any] = {}

    def answer(self, posed: PosedEstimand) -> Answer:
        return self.method.answer(*self.for_question(posed.question))

    def for_question(self, question: Any) -> "tuple[SurvivalFit, Any]":
        """The fit whose view suits the question's cause, and the question in its terms."""
        cause, method = question.cause if isinstance(question, Question) else 1, self.method
        if cause == 1 or cause != ANY_CAUSE and method.data != "censoring_complete":
            return self, question
        own_view = self.once(("view", cause), lambda: SurvivalFit(method, self.sample, self.seed, cause))
        return own_view, replace(question, cause=1) if cause == ANY_CAUSE else question

    def once[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """Fits a model when it is first needed. A failure is kept too, and raised for every estimand."""
        if key not in self._built:
            try:
                self._built[key] = build()
            except Exception as error:
                self._built[key] = error
        if isinstance(self._built[key], Exception):
            raise self._built[key]
        return self._built[key]


class SurvivalMethod(ImputingMethod):
    """A method for survival samples. A subclass defines `reports` and `answer`.

    It lists in `supports` the optional fields of an outcome that it uses, and data with any other are
    refused. `works_on` is the cause's "hazard", which censors the other causes, or its "incidence"; with it,
    results say where the method aims at something else than an estimand. Its `describe` ends with
    `self.conditions()`.

    Parameters
    ----------
    missing
        "drop" fits the subjects who have every covariate that is needed. "chained" and "compatible" fit it to
        several imputations, and pool its answers. Otherwise missing values are refused.
    strata
        A covariate with few values, or "cluster". Each of its values has risk sets of its own.
    """

    works_on: ClassVar[Literal["hazard", "incidence"] | None] = None
    supports: ClassVar[tuple[OptionalField, ...]] = ()

    missing: Literal["refuse", "drop", "chained", "compatible"] = "refuse"
    strata: str | None = None

    def check(self, source: Source) -> None:
        if not isinstance(source, SurvivalSource):
            raise InputError(f"{self.kind} needs survival data, which data of kind {source.kind!r} are not")
        self.check_data(source)

    def check_data(self, source: SurvivalSource) -> None:
        """Raises `InputError` if it cannot run on these data. Cheap, as it runs for every scenario."""
        present = [name for name in source.outcome_fields if name not in self.ignore]
        self.support().check(present, in_study=True)
        self.check_view(source)
        if self.strata is not None:
            with mistakes_at("strata"):
                self._check_strata(self.strata, source, present)

    def load_for(self, source: Source) -> None:
        super().load_for(source)
        if self.is_observational or isinstance(source, SurvivalSource) and source.outcome_fields:
            from simstudy.methods.practice import compile_observational

            compile_observational()

    @property
    def is_observational(self) -> bool:
        """Whether its options give the outcome an optional field."""
        return self.strata is not None

    def support(self) -> Support:
        """The optional fields that it uses under its options."""
        return Support(str(self.kind), self.supports)

    def _check_strata(self, name: str, source: SurvivalSource, present: list[OptionalField]) -> None:
        self.support().check(["strata"])
        if "strata" in present:
            raise InputError('the data have strata already; to replace them, set ignore = ["strata"]')
        if name == "cluster" and "cluster" in source.outcome_fields:
            return
        if source.covariate_of(name) != name or source.values_of(source.columns.of(name)[0]) is None:
            raise InputError(f"found {name!r}; allowed: a whole covariate with few values")

    def plan(self, question: Any) -> "Plan":
        plan = super().plan(question)
        return (
            plan._replace(strata=self.strata)
            if plan.method == "compatible" and self.strata != "cluster"
            else plan
        )

    def given_strata(self, terms: ModelTerms, columns: Columns) -> ModelTerms:
        """The terms with the covariate of the strata, which a stratified analysis holds fixed."""
        variables = terms.variables(columns)
        if self.strata not in columns.covariates or self.strata in variables:
            return terms
        if terms.formula is not None:
            return ModelTerms(formula=f"{terms.formula} + `{self.strata}`")
        return ModelTerms(tuple(name for name in columns.covariates if name in (*variables, self.strata)))

    def aim(self, posed: PosedEstimand) -> Aim | None:
        if self.works_on is None:
            return None
        of = "incidence" if self.data == "censoring_complete" else self.works_on
        return Aim(of, None, self.truncate, self.data == "uncensored", ignores_entry="entry" in self.ignore)

    def fit(self, sample: Sample, rng: np.random.Generator | None) -> SurvivalFit:
        # One draw, so that an answer does not depend on which were asked for before it.
        return SurvivalFit(self, sample, None if rng is None else int(rng.integers(2**31)))

    def answer(self, fit: SurvivalFit, question: Any) -> Answer:
        """The answer, from the sample `fit.view`, to a question of a type that it `reports`."""
        raise NotImplementedError

    def view(self, sample: Sample, cause: int = 1) -> Sample:
        """The sample as its options have it see it."""
        seen = sample.view(self.data, self.truncate, cause, self.ignore)
        if (name := self.strata) in sample.columns.covariates:
            complete = self.complete_cases(seen, [name])
            seen = complete.shared(
                ("strata", name), lambda: complete.stratified(sample.columns.labels(complete.X, name))
            )
        elif name is not None:
            kept = tuple(field for field in self.ignore if field != "cluster")
            clusters = sample.view(self.data, self.truncate, cause, kept).outcome.units
            seen = seen.shared(("strata", name), partial(seen.stratified, clusters))
        if present := seen.outcome.fields:
            self.support().check(present, in_study=True)
        return seen

    def complete_cases(self, sample: Sample, covariates: Sequence[str]) -> Sample:
        """The subjects who have all these covariates. Unless `missing = "drop"`, that must be everyone."""
        if not np.isnan(sample.X).any():
            return sample
        positions = sample.columns.positions(*covariates)
        absent = np.isnan(sample.X[:, positions])
        if not absent.any():
            return sample
        if self.missing != "drop":
            names = ", ".join(sample.names[positions[j]] for j in np.flatnonzero(absent.any(axis=0)))
            raise InputError(
                f'values of {names} are missing; set missing = "drop", "chained" or "compatible"'
            )
        complete = ~absent.any(axis=1)
        if not complete.any():
            raise NotEstimable("there are no complete cases")
        return sample.shared(("complete", *positions), lambda: sample.take(complete))

    def conditions(self) -> str:
        """The options as clauses for `describe`, each starting with a comma."""
        clauses = {
            ", on the same subjects without censoring": self.data == "uncensored",
            ", on censoring-complete data": self.data == "censoring_complete",
            ", with follow-up cut at the horizon": self.truncate,
            ", on the values before any went missing": self.data == "complete",
            self.imputation_phrase(): True,
            ", on complete cases": self.missing == "drop",
        }
        if self.strata:
            clauses[f", stratified by {self.strata}"] = True
        if self.ignore:
            clauses[f", ignoring {in_words([_FIELD_WORDS[name] for name in self.ignore])}"] = True
        return "".join(clause for clause, holds in clauses.items() if holds)


class CovariateMethod(SurvivalMethod):
    """A method with a model of the covariates: all of them, those in `covariates`, or a `formula`.

    Parameters
    ----------
    covariates
        Those of the model; by default all, or the estimand's.
    formula
        The terms of the model, in place of `covariates`.
    """

    covariates: tuple[str, ...] | None = None
    formula: str | None = None

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if self.covariates is not None and self.formula is not None:
            raise ValueError("give covariates or formula, not both")
        if len(set(self.covariates or ())) < len(self.covariates or ()):
            raise ValueError(f"covariates must differ; found {list(self.covariates or ())}")
        return self

    @property
    def takes_missing(self) -> bool:
        """Whether the model itself deals with NaN, as a pipeline with an imputer does."""
        return False

    def check_data(self, source: SurvivalSource) -> None:
        super().check_data(source)
        source.columns.positions(*self.variables(source.columns), *self.auxiliary)
        if self.formula is not None:
            from simstudy.survival.terms.matrix import fixed_coefficients

            fixed_coefficients(self.formula, source.columns)
        if (
            source.has_missing
            and self.missing == "refuse"
            and self.data != "complete"
            and not self.takes_missing
        ):
            raise InputError(
                f'the data have missing values, which {self.kind} cannot take; set missing = "drop" '
                'to fit it to the complete cases, or "chained" or "compatible" to impute them'
            )

    def terms(self, asked: ModelTerms | None = None) -> ModelTerms:
        """The method's own take precedence over those `asked` for."""
        if self.covariates is None and self.formula is None and asked is not None:
            return asked
        return ModelTerms(self.covariates, self.formula)

    def plan(self, question: Any) -> "Plan":
        plan = super().plan(question)
        asked = question.terms if isinstance(question, CoefficientQuestion | TestQuestion) else None
        if plan.method == "compatible" and plan.formula is None:
            return plan._replace(formula=self.terms(asked).formula)
        return plan

    def variables(self, columns: Columns) -> tuple[str, ...]:
        """The covariates that its model reads."""
        return self.terms().variables(columns)

    @property
    def auxiliary(self) -> tuple[str, ...]:
        """The covariates that it needs outside its model, as for censoring weights."""
        return ()

    def required(self, columns: Columns) -> tuple[int, ...]:
        """The columns without which a subject is left out."""
        return (
            tuple(columns.positions(*self.variables(columns), *self.auxiliary))
            if self.missing == "drop"
            else ()
        )

    def holds(self, question: CoefficientQuestion | TestQuestion) -> bool:
        """Whether its model has that coefficient, or for a test any term with that covariate."""
        terms = self.terms(question.terms)
        if isinstance(question, TestQuestion):
            return question.covariate != self.strata and question.covariate in terms.variables(
                question.columns
            )
        if self.strata in question.columns.covariates and question.term in question.columns.of(self.strata):
            return False
        return terms.has_coefficient(question.term, question.columns)

    def aim(self, posed: PosedEstimand) -> Aim | None:
        aim, question = super().aim(posed), posed.question
        if not isinstance(question, CoefficientQuestion | TestQuestion):
            return aim and replace(aim, terms=self.terms())
        return aim and replace(aim, terms=self.given_strata(self.terms(question.terms), question.columns))

    def design(self, sample: Sample, asked: ModelTerms | None = None) -> DesignMatrix:
        """For a `view`. Fit to the outcomes of the result's own `sample`, which may be its complete cases."""
        columns, completed, terms = (
            sample.columns,
            self.missing == "drop" or self.data == "complete",
            self.terms(asked),
        )
        variables = terms.variables(columns)
        if self.auxiliary:
            sample = self.complete_cases(sample, self.auxiliary)
        if completed or not self.takes_missing:
            sample = self.complete_cases(sample, variables)
        inputs = design_of(sample, terms, completed)
        if self.strata in variables:  # the strata's baselines take up its effect
            own = columns.of(self.strata)
            return inputs.only([j for j, name in enumerate(inputs.names) if name not in own])
        return inputs

    def conditions(self) -> str:
        model = ""
        if self.formula is not None:
            model = f", with the terms {self.formula}"
        elif self.covariates is not None:
            model = (
                f", with the covariates {', '.join(self.covariates)}"
                if self.covariates
                else ", without covariates"
            )
        return model + super().conditions()


def censoring_covariates(settings: "CensoringSettings", inputs: DesignMatrix) -> "CensoringCovariates | None":
    """For the subjects of a model. None for Kaplan-Meier."""
    from simstudy.survival.weights import CensoringCovariates

    if settings.censoring == "km":
        return None
    if settings.censoring_covariates is None:
        return CensoringCovariates(inputs.X, inputs.names)
    sample = inputs.sample
    kept = sample.columns.positions(*settings.censoring_covariates)
    return CensoringCovariates(sample.X[:, kept], [sample.names[j] for j in kept])


def practice_sample() -> Sample:
    """A small sample on which every method works. `load` fits it, so that no timeout pays for compiling."""
    row = np.arange(24)
    return Sample(Outcome(row + 1.0, row % 3), row[:, None] % 2.0, Columns(("x",)), horizon=12.0)


def practice_design() -> DesignMatrix:
    sample = practice_sample()
    return DesignMatrix(sample, sample.X, sample.names, np.asarray, sample.columns.positions, False)
