"""What the built-in survival methods share. Importing it loads neither numba nor pandas."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from pydantic import model_validator

from simstudy.core.errors import InputError, NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.core.protocols import Method, PosedEstimand, Source
from simstudy.survival.outcome import ANY_CAUSE, Outcome
from simstudy.survival.questions import Aim, CoefficientQuestion, ModelTerms, Question, TestQuestion
from simstudy.survival.risk_model import Predictor
from simstudy.survival.sample import Columns, DataView, Sample
from simstudy.survival.source import SurvivalSource
from simstudy.survival.support import OptionalField, Support

if TYPE_CHECKING:
    from simstudy.models.settings import CensoringSettings
    from simstudy.survival.weights import CensoringCovariates

T = TypeVar("T")
Answer = Estimate | float | Predictor


class SurvivalFit:
    """A method on one sample. `view` is that sample as the method sees it; `seed` is for random methods."""

    def __init__(self, method: "SurvivalMethod", sample: Sample, seed: int | None, cause: int = 1) -> None:
        self.method, self.sample, self.view, self.seed = method, sample, method.view(sample, cause), seed
        self._built: dict[Hashable, Any] = {}

    def answer(self, posed: PosedEstimand) -> Answer:
        question, method = posed.question, self.method
        cause = question.cause if isinstance(question, Question) else 1
        if cause == 1 or cause != ANY_CAUSE and method.data != "censoring_complete":
            return method.answer(self, question)
        own_view = self.once(("view", cause), lambda: SurvivalFit(method, self.sample, self.seed, cause))
        return method.answer(own_view, replace(question, cause=1) if cause == ANY_CAUSE else question)

    def once(self, key: Hashable, build: Callable[[], T]) -> T:
        """Fits a model when it is first needed. A failure is kept too, and raised for every estimand."""
        if key not in self._built:
            try:
                self._built[key] = build()
            except Exception as error:
                self._built[key] = error
        if isinstance(self._built[key], Exception):
            raise self._built[key]
        return self._built[key]


class SurvivalMethod(Method):
    """A method for survival samples. A subclass defines `reports` and `answer`.

    It lists in `supports` the optional fields of an outcome that it uses, and data with any other are
    refused. `works_on` is the cause's "hazard", which censors the other causes, or its "incidence"; with it,
    results say where the method aims at something else than an estimand. Its `describe` ends with
    `self.conditions()`.

    Parameters
    ----------
    truncate
        Cut follow-up at the horizon.
    data
        "uncensored" gives the method the same subjects without censoring. With "censoring_complete", those
        who have a competing event stay at risk until they would have been censored.
    missing
        "drop" fits the subjects who have every covariate that is needed. Otherwise missing values are
        refused.
    """

    works_on: ClassVar[Literal["hazard", "incidence"] | None] = None
    supports: ClassVar[tuple[OptionalField, ...]] = ()

    truncate: bool = False
    data: DataView = "observed"
    missing: Literal["refuse", "drop"] = "refuse"

    def check(self, source: Source) -> None:
        if not isinstance(source, SurvivalSource):
            raise InputError(f"{self.kind} needs survival data, which data of kind {source.kind!r} are not")
        self.check_data(source)

    def check_data(self, source: SurvivalSource) -> None:
        """Raises `InputError` if it cannot run on these data. Cheap, as it runs for every scenario."""
        Support(str(self.kind), self.supports).check(source.outcome_fields)
        check_view(self.data, source)

    def aim(self, posed: PosedEstimand) -> Aim | None:
        if self.works_on is None:
            return None
        of = "incidence" if self.data == "censoring_complete" else self.works_on
        return Aim(of, None, self.truncate, self.data == "uncensored")

    def fit(self, sample: Sample, rng: np.random.Generator | None) -> SurvivalFit:
        # One draw, so that an answer does not depend on which were asked for before it.
        return SurvivalFit(self, sample, None if rng is None else int(rng.integers(2**31)))

    def answer(self, fit: SurvivalFit, question: Any) -> Answer:
        """The answer, from the sample `fit.view`, to a question of a type that it `reports`."""
        raise NotImplementedError

    def view(self, sample: Sample, cause: int = 1) -> Sample:
        """The sample as its options have it see it."""
        if present := sample.outcome.fields:
            Support(str(self.kind), self.supports).check(present)
        return sample.view(self.data, self.truncate, cause)

    def complete_cases(self, sample: Sample, covariates: Sequence[str]) -> Sample:
        """The subjects who have all these covariates. Unless `missing = "drop"`, that must be everyone."""
        if not np.isnan(sample.X).any():
            return sample
        positions = sample.columns.positions(*covariates)
        absent = np.isnan(sample.X[:, positions])
        if not absent.any():
            return sample
        if self.missing == "refuse":
            names = ", ".join(sample.names[positions[j]] for j in np.flatnonzero(absent.any(axis=0)))
            raise InputError(f'values of {names} are missing; set missing = "drop" to use complete cases')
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
            ", on complete cases": self.missing == "drop",
        }
        return "".join(clause for clause, holds in clauses.items() if holds)


@dataclass(frozen=True, slots=True)
class DesignMatrix:
    """A model's design matrix `X`, with the `names` of its columns, for the subjects of `sample`.

    `encode` gives those columns for rows laid out as `Sample.X`. Calling the object does so for new subjects,
    which makes it the `inputs` of a `Predictor`. `positions` gives the columns that involve a covariate.
    A formula's columns have `forms`, by which a term is found however it is spelled.
    """

    sample: Sample
    X: np.ndarray
    names: tuple[str, ...]
    encode: Callable[[np.ndarray], np.ndarray]
    positions: Callable[[str], list[int]]
    completed: bool  # a complete-case model is shown new subjects as they were before values went missing
    forms: tuple[Any, ...] = ()

    def position(self, term: str) -> int:
        if not self.forms and term in self.names:
            return self.names.index(term)
        from simstudy.survival.terms.compiling import parse_term

        columns = self.sample.columns
        forms = self.forms or [parse_term(name, columns).form for name in self.names]
        return forms.index(parse_term(term, columns).form)

    def only(self, kept: list[int]) -> Self:
        """With these columns alone, for predictions."""

        def encode(X: np.ndarray) -> np.ndarray:
            return self.encode(X)[:, kept]

        return replace(self, X=self.X[:, kept], names=tuple(self.names[j] for j in kept), encode=encode)

    def __call__(self, subjects: Sample) -> np.ndarray:
        known = subjects.complete_X if self.completed else None
        return self.encode(subjects.X if known is None else known)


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
        if source.has_missing and self.missing == "refuse" and not self.takes_missing:
            raise InputError(
                f'the data have missing values, which {self.kind} cannot take; set missing = "drop" '
                "to fit it to the complete cases"
            )

    def terms(self, asked: ModelTerms | None = None) -> ModelTerms:
        """The method's own take precedence over those `asked` for."""
        if self.covariates is None and self.formula is None and asked is not None:
            return asked
        return ModelTerms(self.covariates, self.formula)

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
            return question.covariate in terms.variables(question.columns)
        return terms.has_coefficient(question.term, question.columns)

    def aim(self, posed: PosedEstimand) -> Aim | None:
        aim, question = super().aim(posed), posed.question
        asked = question.terms if isinstance(question, CoefficientQuestion | TestQuestion) else None
        return aim and replace(aim, terms=self.terms(asked))

    def design(self, sample: Sample, asked: ModelTerms | None = None) -> DesignMatrix:
        """For a `view`. Fit to the outcomes of the result's own `sample`, which may be its complete cases."""
        columns, completed, terms = sample.columns, self.missing == "drop", self.terms(asked)
        variables = terms.variables(columns)
        if self.auxiliary:
            sample = self.complete_cases(sample, self.auxiliary)
        if completed or not self.takes_missing:
            sample = self.complete_cases(sample, variables)
        if terms.formula is not None:
            return self._formula_inputs(sample, terms.formula)
        if variables == columns.covariates:
            return DesignMatrix(sample, sample.X, columns.names, np.asarray, columns.positions, completed)
        kept = columns.positions(*variables)

        def encode(X: np.ndarray) -> np.ndarray:
            return X.take(kept, axis=1)

        def positions(covariate: str) -> list[int]:
            return [kept.index(j) for j in columns.positions(covariate) if j in kept]

        names = tuple(columns.names[j] for j in kept)
        return DesignMatrix(sample, encode(sample.X), names, encode, positions, completed)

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

    def _formula_inputs(self, sample: Sample, formula: str) -> DesignMatrix:
        from simstudy.survival.terms.matrix import ModelMatrix, fixed_matrix

        def build() -> tuple[ModelMatrix, np.ndarray]:
            source = sample if sample.knots_from is None else sample.knots_from
            model = fixed_matrix(formula, sample.columns) or source.shared(
                ("knots", formula), lambda: ModelMatrix(formula, source.columns, source.X)
            )
            return model, model(sample.X)

        model, X = sample.shared(("formula", formula), build)
        return DesignMatrix(
            sample, X, model.names, model, model.involving, self.missing == "drop", model.forms
        )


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


def check_view(data: DataView, source: SurvivalSource) -> None:
    if data == "uncensored" and not source.has_uncensored:
        raise InputError(
            'data = "uncensored" needs simulated data in which every subject has an end without censoring'
        )
    if data == "censoring_complete" and not source.has_censoring_times:
        raise InputError(
            'data = "censoring_complete" needs simulated data with each subject\'s censoring_time'
        )


def practice_sample() -> Sample:
    """A small sample on which every method works. `load` fits it, so that no timeout pays for compiling."""
    row = np.arange(24)
    return Sample(Outcome(row + 1.0, row % 3), row[:, None] % 2.0, Columns(("x",)), horizon=12.0)


def practice_design() -> DesignMatrix:
    sample = practice_sample()
    return DesignMatrix(sample, sample.X, sample.names, np.asarray, sample.columns.positions, False)
