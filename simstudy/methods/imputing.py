"""Multiple imputation around any method of survival data."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from simstudy.core.errors import InputError, NotConverged, NotEstimable, NotReported
from simstudy.core.protocols import Fit, Method, PosedEstimand, Replicate
from simstudy.core.seeds import Streams, identity
from simstudy.core.spec import mistakes_at
from simstudy.methods.pooled import Coefficients, pooled_answer
from simstudy.survival import support
from simstudy.survival.outcome import ANY_CAUSE
from simstudy.survival.questions import ModelTerms, PredictionQuestion, Question
from simstudy.survival.sample import DataView, Sample
from simstudy.survival.source import SurvivalSource
from simstudy.survival.support import OptionalField

if TYPE_CHECKING:
    from simstudy.survival.imputation.imputing import Imputations, Plan

MOST_IMPUTATIONS = 1000
_PURPOSES = {"cause_specific_cox": "a Cox model for each cause", "fine_gray": "a Fine-Gray model"}


class ImputingMethod(Method):
    """A method with options for how it sees a sample, among them imputation.

    Parameters
    ----------
    truncate
        Cut follow-up at the horizon.
    data
        "uncensored" gives the method the same subjects without censoring, and "complete" their values before
        any went missing. With "censoring_complete", those who have a competing event stay at risk until they
        would have been censored.
    ignore
        Fields of the outcome, such as "entry" or "cluster", that the method does not get. It uses all others.
    imputations
        Under `missing = "chained"` or `"compatible"`, the number of completed data sets.
    cycles
        Over the incomplete covariates, for each of them; by default 5 if chained, and 10 if compatible.
    pmm
        Chained imputation takes each continuous value from one of 5 donors, by predictive mean matching.
    imputation_model
        What compatible imputation is compatible with: "cause_specific_cox" or "fine_gray". By default the
        second for Fine-Gray, and else the first.
    imputation_formula
        The terms of that model, in place of the method's own.
    """

    truncate: bool = False
    data: DataView = "observed"
    ignore: tuple[OptionalField, ...] = ()
    missing: str
    imputations: Annotated[int, Field(ge=2, le=MOST_IMPUTATIONS)] = 5
    cycles: PositiveInt | None = None
    pmm: bool = False
    imputation_model: Literal["cause_specific_cox", "fine_gray"] | None = None
    imputation_formula: str | None = None

    @model_validator(mode="after")
    def _options_suit_the_sampler(self) -> Self:
        if self.pmm and self.missing != "chained":
            raise ValueError('pmm needs missing = "chained"')
        if (self.imputation_model or self.imputation_formula) and self.missing != "compatible":
            raise ValueError('imputation_model and imputation_formula need missing = "compatible"')
        if self.imputes and self.data == "complete":
            raise ValueError('data = "complete" leaves nothing to impute')
        return self

    @property
    def imputes(self) -> bool:
        """Whether it is fitted to several completed data sets."""
        return self.missing in ("chained", "compatible")

    @property
    def is_random(self) -> bool:
        return self.random or self.imputes

    def check_view(self, source: SurvivalSource) -> None:
        """Raises `InputError` if these data cannot be seen as its options ask."""
        if self.data == "uncensored" and not source.has_uncensored:
            raise InputError(
                'data = "uncensored" needs simulated data in which every subject has an end without censoring'
            )
        if self.data == "censoring_complete" and not source.has_censoring_times:
            raise InputError(
                'data = "censoring_complete" needs simulated data with each subject\'s censoring_time, '
                "and without delayed entry"
            )
        if self.data == "complete" and not source.has_complete_values:
            raise InputError(
                'data = "complete" needs the values that went missing, which a generator does not keep'
            )
        if self.imputes:
            support.IMPUTATION.check(
                [name for name in source.outcome_fields if name not in self.ignore], in_study=True
            )
            with mistakes_at("imputation_formula"):
                ModelTerms(formula=self.imputation_formula).variables(source.columns)

    def load_for(self, source: Any) -> None:
        self.load()
        if self.imputes:
            from simstudy.methods.practice import compile_imputation

            compile_imputation()

    def fit_in(self, replicate: Replicate) -> Fit:
        return ImputedFit(self, replicate) if self.imputes else self.fit_as_given(replicate)

    def fit_as_given(self, replicate: Replicate) -> Fit:
        """`fit_in`, without imputing."""
        return super().fit_in(replicate)

    def refit(self, sample: Any, rng: np.random.Generator | None) -> Fit:
        if not self.imputes:
            return self.fit(sample, rng)
        assert rng is not None
        return ImputedFit(self, Replicate(0, sample, None, Streams(int(rng.integers(2**63)), "")))

    def plan(self, question: Any) -> "Plan":
        """How it imputes, to answer this question."""
        from simstudy.survival.imputation.imputing import Plan

        if self.missing == "chained":
            return Plan("chained", self.imputations, self.cycles, self.pmm)
        cause = max(question.cause, 1) if isinstance(question, Question) else 1
        own = cause if self._compatible_with == "fine_gray" else None
        return Plan("compatible", self.imputations, self.cycles, formula=self.imputation_formula, cause=own)

    def coefficients(self, fit: Any, question: Any) -> Coefficients | None:
        """Those behind its answer, if that is a coefficient or a Wald test, for pooling."""
        return None

    def imputation_phrase(self) -> str:
        """For `describe`."""
        how = "by chained equations" + " with predictive mean matching" * self.pmm
        if self.missing == "compatible":
            how = f"compatible with {_PURPOSES[self._compatible_with]}"
            how += f" with the terms {self.imputation_formula}" if self.imputation_formula else ""
        return f", on {self.imputations} imputations {how}, pooled by Rubin's rules" * self.imputes

    @property
    def _compatible_with(self) -> str:
        return self.imputation_model or ("fine_gray" if self.kind == "fine_gray" else "cause_specific_cox")


class ImputedFit:
    """A method on each completed data set. Methods with one view of the sample and one plan share those."""

    def __init__(self, method: ImputingMethod, replicate: Replicate) -> None:
        self.method, self._replicate = method, replicate
        self._fits: dict[str, list[Any] | Exception] = {}
        self.first: Any = self._fitted(None)[1][0] if method.answers_by_name else None

    def answer(self, posed: PosedEstimand) -> Any:
        from simstudy.survival.imputation.imputing import averaged

        question = posed.question
        imputations, fits = self._fitted(question)
        answers: list[Any] = []
        for k, fit in enumerate(fits, 1):
            try:
                answers.append(self.method.coefficients(fit, question) or fit.answer(posed))
            except NotReported:
                raise
            except (NotEstimable, NotConverged) as error:
                raise type(error)(f"in imputation {k}: {error}") from None
        if isinstance(question, PredictionQuestion):
            return averaged(answers, imputations.of_new)
        return pooled_answer(answers, posed)

    def _fitted(self, question: Any) -> "tuple[Imputations, list[Any]]":
        method, replicate = self.method, self._replicate
        cause = question.cause if isinstance(question, Question) else 1
        cause = cause if cause == ANY_CAUSE or method.data == "censoring_complete" else 1
        plan, view = method.plan(question), (method.data, method.truncate, cause, method.ignore)
        # The count is no part of the stream, so that more imputations add to the same first ones.
        stream = f"imputation {identity([plan._replace(imputations=0), view])}"
        found = replicate.shared(
            (stream, plan.imputations), lambda: _attempt(self._impute, plan, view, stream)
        )
        if isinstance(found, Exception):
            raise found
        if stream not in self._fits:
            self._fits[stream] = _attempt(lambda: [*map(method.fit_as_given, found[1])])
        if isinstance(fits := self._fits[stream], Exception):
            raise fits
        return found[0], fits

    def _impute(
        self, plan: "Plan", view: tuple[Any, ...], stream: str
    ) -> "tuple[Imputations, list[Replicate]]":
        from simstudy.survival.imputation.imputing import Imputations

        replicate = self._replicate
        sample: Sample = replicate.sample
        imputations = Imputations(sample.view(*view), plan, replicate.rng(stream))
        first = replace(sample.with_values(imputations.matrices[0]), knots_from=None)
        seed, scenario = replicate.streams.seed, replicate.streams.scenario
        return imputations, [
            Replicate(
                replicate.number,
                replace(sample.with_values(X), knots_from=first),  # so that all have the same columns
                replicate.population,
                Streams(seed, f"{scenario} imputation {k}"),
            )
            for k, X in enumerate(imputations.matrices)
        ]


def _attempt(work: Any, *arguments: Any) -> Any:
    """A failure is kept, as several answers rest on the same work."""
    try:
        return work(*arguments)
    except Exception as error:
        return error
