"""What the methods that call a function of the user's share, in any language."""

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from simstudy.core.errors import InputError, NotReported, WrongReturn, unknown
from simstudy.core.names import Variant
from simstudy.core.protocols import Fit, PosedEstimand, Replicate, Source
from simstudy.core.seeds import identity
from simstudy.core.usercode import Code
from simstudy.methods.answers import Answers
from simstudy.methods.imputing import ImputedFit, ImputingMethod
from simstudy.survival.questions import PredictionQuestion, Question
from simstudy.survival.risk_model import Predictor
from simstudy.survival.sample import Sample
from simstudy.survival.source import SurvivalSource

_VIEWS = ("truncate", "data", "ignore", "missing")


class FunctionMethod(ImputingMethod):
    """A subclass defines `call` and `predictor`.

    Parameters
    ----------
    function
        Its name.
    params
        Its further arguments, by name.
    returns
        The names of several methods that one call gives. Each is a method, named as in `theirs[returns=g]`.
    times
        Its argument `times`. If it has one with no default, they are by default those of its estimands.
    missing
        With "keep", it gets missing values as NaN, and with "drop" only the complete cases. "chained" and
        "compatible" call it for each of several imputations, and pool its answers.
    """

    random = True
    answers_by_name = True

    function: Code
    params: dict[str, Any] = {}
    returns: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], Field(min_length=1)] | None = None
    times: tuple[PositiveFloat, ...] | None = None
    missing: Literal["keep", "drop", "chained", "compatible"] = "keep"
    _returned: str | None = None  # which of `returns` this one is

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len(set(self.returns or ())) < len(self.returns or ()):
            raise ValueError(f"returns: the names must differ; found {list(self.returns or ())}")
        if self.times is not None and "times" in self.params:
            raise ValueError("give times as a key or among params, not both")
        return self

    def expand(self, name: Variant) -> Mapping[Variant, Self]:
        if self.returns is None:
            return super().expand(name)
        parts = {}
        for returned in self.returns:
            parts[name.with_setting("returns", returned)] = part = self.model_copy()
            part._returned = returned
        return parts

    def at_times(self, times: tuple[float, ...]) -> Self:
        asks = self.times is None and "times" not in self.params and self.function.requires("times")
        return self.model_copy(update={"times": times}) if asks and times else self

    def stated(self) -> dict[str, Any]:
        return super().stated() | ({} if self._returned is None else {"returns": self._returned})

    def stream(self) -> str:
        """The methods of one call share it, and it does not move with the estimands' times."""
        settings = {key: value for key, value in self.stated().items() if key not in ("returns", "times")}
        return f"method {identity(settings)}"

    def describe(self) -> str:
        settings = ", ".join(f"{name} = {value}" for name, value in self.stated().items() if name in _VIEWS)
        params = ", ".join(f"{name} = {value}" for name, value in self.stated().get("params", {}).items())
        details = "; ".join(filter(None, [params, settings]))
        part = "" if self._returned is None else f"the result {self._returned} of "
        language = "R " if self.kind == "r" else ""
        return (
            f"{part}the {language}function {self.function.stated()}"
            + (f" ({details})" if details else "")
            + self.imputation_phrase()
        )

    def check(self, source: Source) -> None:
        if isinstance(source, SurvivalSource):
            self.check_view(source)
        elif stated := [name for name in _VIEWS if name in self.stated()]:
            raise InputError(f"{stated[0]} applies only to survival data, such as the built-in mechanism's")

    def reports(self, posed: PosedEstimand) -> bool:
        """Censoring-complete data are those for the first cause."""
        is_of_another = isinstance(posed.question, Question) and posed.question.cause != 1
        return not (is_of_another and self.data == "censoring_complete")

    def check_answers(self, fit: Any, estimands: Collection[str]) -> None:
        if self.estimands is None:  # otherwise the study has said which of its answers count
            (fit.first if isinstance(fit, ImputedFit) else fit).answers.check(estimands)

    @property
    def arguments(self) -> dict[str, Any]:
        """All that the function gets by name."""
        return self.params if self.times is None else self.params | {"times": np.array(self.times)}

    def call(self, sample: Any, rng: np.random.Generator) -> Any:
        """What the function returns. It must not be able to change the sample."""
        raise NotImplementedError

    def predictor(self, answer: Any, sample: Sample, cause: int) -> Predictor:
        """From its answer to a prediction."""
        raise NotImplementedError

    def fit(self, sample: Any, rng: np.random.Generator | None) -> "Returned":
        assert rng is not None
        seen = self._seen(sample)
        return self._own_part(seen, self.call(seen, rng))

    def fit_as_given(self, replicate: Replicate) -> Fit:
        if self.returns is None:
            return super().fit_as_given(replicate)
        seen, stream = self._seen(replicate.sample), replicate.streams.name_of(self, self.stream)
        key = stream, self.times, *self.function.fingerprint().values()
        call = replicate.shared(key, lambda: _Call.of(lambda: self.call(seen, replicate.rng(stream))))
        return self._own_part(seen, call.again())

    def _seen(self, sample: Any) -> Any:
        if not isinstance(sample, Sample):
            return sample
        seen = sample.view(self.data, self.truncate, 1, self.ignore)
        return seen.take(~np.isnan(seen.X).any(axis=1)) if self.missing == "drop" else seen

    def _own_part(self, seen: Any, returned: Any) -> "Returned":
        name = self.function.stated()
        if self.returns is not None and isinstance(returned, Mapping):
            if strangers := [key for key in returned if key not in self.returns]:
                raise WrongReturn(f"{name} returned an {unknown('method', strangers[0], self.returns)}")
            if (returned := returned.get(self._returned)) is None:
                raise NotReported(f"{name} returned nothing for {self._returned!r}")
            if isinstance(returned, Exception):
                raise returned
        if not isinstance(returned, Mapping):
            form = "named list" if self.kind == "r" else "dict"
            raise TypeError(
                f"{name} returned {type(returned).__name__}; it must return a {form} from estimand names to "
                "numbers, Estimates or fitted models" + (", for each name in returns" if self.returns else "")
            )
        return Returned(self, seen, Answers(name, returned, self.times))


@dataclass
class Returned:
    method: FunctionMethod
    view: Any  # the sample as the function saw it
    answers: Answers

    def answer(self, posed: PosedEstimand) -> Any:
        answer, question = self.answers.of(posed), posed.question
        if not isinstance(question, PredictionQuestion):
            return answer
        method, seen = self.method, self.view.view("observed", False, question.cause)
        predictor = method.predictor(answer, seen, max(question.cause, 1))
        if method.missing != "drop" and method.data != "complete":
            return predictor
        required = tuple(range(len(seen.names))) * (method.missing == "drop")
        return Predictor(predictor.model, lambda subjects: predictor.inputs(subjects.complete()), required)


@dataclass
class _Call:
    """One that several methods share, each of which has its warnings and its failure."""

    result: Any
    warned: list[warnings.WarningMessage]

    @classmethod
    def of(cls, work: Callable[[], Any]) -> Self:
        with warnings.catch_warnings(record=True) as warned:
            try:
                return cls(work(), warned)
            except (Exception, SystemExit) as error:
                return cls(error, warned)

    def again(self) -> Any:
        for one in self.warned:
            warnings.warn(one.message, stacklevel=1)
        if isinstance(self.result, BaseException):
            raise self.result
        return self.result
