"""What the engine asks of data sources, estimands and methods. None of it is about survival."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan, nan
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np
from pydantic import PositiveFloat

from simstudy.core.errors import NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.core.names import Variant
from simstudy.core.plug_ins import Named
from simstudy.core.seeds import Streams, identity
from simstudy.core.spec import Spec, is_from_outside

Record = Mapping[str, Any]
"""Named numbers from one fit. A value may also be a vector whose length is the same in every replicate."""

Summary = Literal["estimate", "test", "metrics"]
"""How records become measures.

- estimate: the fields are `estimate`, and any of `se`, `lci`, `uci`, `p`, `df`, and `true` where the truth
  varies by replicate.
- test: the field is `p`.
- metrics: each number is a measure, averaged over the replicates where it is not NaN. A vector named
  `predictions`, for the same subjects in every replicate, gives `instability`.
"""

CHECKSUM = "checksum"
"""In what `Source.observe` gives: a number that tells one sample from another, and is no fact."""


class Part(Spec):
    """A source, an estimand or a method."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.kind is None and is_from_outside(cls):
            cls.kind = cls.__name__  # for messages

    @classmethod
    def has_table(cls) -> bool:
        """One without a kind cannot be named in a study file."""
        return super().has_table() and cls.kind is not None

    def describe(self) -> str:
        """Prose for a methods section: a noun phrase, or for a source whole sentences."""
        return str(self.kind)


class Sampler(Protocol):
    """A source with its prepared data. It is built once for many replicates, and builds tables lazily."""

    def draw(self, rng: np.random.Generator) -> Any: ...

    def facts(self) -> dict[str, float]:
        """What `check` and the report show of a scenario: solved scales, achieved rates, limits."""
        ...


class Source(Part):
    """The D of ADEMP. Validation catches what it cheaply can; `prepare` raises `InputError` for the rest."""

    # Whether a draw leaves earlier samples as they were, so that several can be drawn before any is fitted.
    # The user's code may fill one buffer again and again.
    has_separate_samples: ClassVar[bool] = False

    def check(self) -> None:
        """Raises `InputError` for what only the user's code can show. It runs once for each table."""

    def prepare(self) -> dict[str, Any]:
        """The slow work, such as solving for scales, as data that JSON can hold. Runs once, on a worker."""
        return {}

    def population(self, prepared: Mapping[str, Any]) -> Sampler:
        """What has `draw(rng)` and `facts()`, from the result of `prepare`."""
        raise NotImplementedError

    def observe(self, sample: Any) -> Mapping[str, float]:
        """What one sample shows of the population's facts. The report sets their means beside them."""
        return {}

    def sample_bytes(self) -> int:
        """Roughly the memory that drawing and fitting one sample needs; 0 if unknown."""
        return 0


@dataclass(frozen=True)
class Truth:
    """The true value of an estimand in one scenario.

    Parameters
    ----------
    value
        For a test, 1 if its null holds and else 0.
    error
        A bound on the error of integration; or the standard error, if it `is_simulated`.
    note
        What the reader must know, such as "least-false value".
    scale
        "log" or "ratio", where it is either.
    null
        The value that an interval must exclude to reject, where the scale does not imply it.
    is_simulated
        It was estimated from many subjects, so its error enters the MCSEs.
    """

    value: float = nan
    error: float = 0.0
    note: str = ""  # such as "least-false value", "size" or "power"
    scale: Literal["", "log", "ratio"] = ""
    null: float | None = None
    is_simulated: bool = False

    @property
    def margin(self) -> float:
        """How far the exact value may lie from `value`."""
        return 4 * self.error if self.is_simulated else self.error


@dataclass(slots=True)
class Replicate:
    """One data set, and what its methods and estimands share."""

    number: int
    sample: Any
    population: Any
    streams: Streams
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def rng(self, purpose: str) -> np.random.Generator:
        return self.streams.rng(purpose, self.number)

    def rng_of(self, method: "Method") -> np.random.Generator:
        """The method's own random numbers."""
        return self.rng(self.streams.name_of(method, method.stream))

    def shared[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """Builds once what several estimands need. It must depend on nothing but `key` and the replicate."""
        if key not in self._shared:
            self._shared[key] = build()
        return self._shared[key]

    def fit(self, method: "Method") -> "Fit":
        return method.fit_in(self)


@dataclass(frozen=True)
class ScenarioContext:
    """What an estimand may know of its scenario."""

    source: Source
    level: float
    reference: Callable[["PosedEstimand"], "Method | None"]  # the method that others are compared with


class PosedEstimand:
    """An estimand as posed in one scenario, with its defaults filled in. It is pickled to the workers.

    Parameters
    ----------
    name
        The estimand's name in the results.
    question
        What methods are asked, in terms of the sample alone.
    """

    summary: Summary = "estimate"
    measures: Sequence[str] = ()  # the names that it records, if its summary is "metrics"
    labels: Mapping[str, str] = {}  # for those that are the user's own

    def __init__(self, name: str, question: Any = None) -> None:
        self.name = name
        self.question = question  # what methods are asked, in terms of the sample alone

    def depends_on(self) -> Mapping[str, Any]:
        """Whatever changes records besides the source and the estimand's own table: plain data or Parts."""
        return {}

    def truth(self, population: Any) -> Truth:
        """Its true value in the scenario's population. It runs once, on a worker."""
        return Truth()

    def departure(self, aim: Any, source: Any) -> Truth | None:
        """None if a method with this `aim` estimates it. Else the note says what that does instead."""
        return None

    def target(self, replicate: Replicate) -> Any:
        """Built once a replicate and handed to `record` for each method; a test sample, say."""
        return None

    def record(self, fit: "Fit", target: Any) -> Record:
        """The numbers to store of one fit."""
        return estimate_record(fit.answer(self), self.summary)


class Estimand(Part):
    """The E of ADEMP. A subclass defines `pose`, which returns a `PosedEstimand` that knows its truth."""

    def with_measures(self, names: Sequence[str | Named]) -> Self:
        """A copy that also records those of these measures that it knows."""
        return self

    def expand(self, name: Variant) -> Mapping[Variant, Self]:
        """The plain estimands that this one stands for, such as `risk[time=1]` and `risk[time=5]`."""
        return {name: self}

    def expand_for(self, name: Variant, source: Source) -> Mapping[Variant, Self]:
        """As `expand`, for what only a scenario's data can list, such as all their covariates."""
        return {name: self}

    def times(self, source: Source) -> tuple[float, ...]:
        """The times that an expanded estimand is about, for the methods that ask."""
        return ()

    def pose(self, name: str, scenario: ScenarioContext) -> PosedEstimand:
        """Cheap, as it runs for every scenario. Raises `InputError` if the source cannot support it."""
        raise NotImplementedError


class Fit(Protocol):
    """A method on one sample. An answer must not depend on which other estimands were asked before it."""

    @property
    def method(self) -> "Method": ...

    def answer(self, posed: PosedEstimand) -> Any:
        """An `Estimate`, a number or a predictor. May raise `NotEstimable` or `NotConverged`."""
        ...


class Method(Part):
    """The M of ADEMP. A subclass defines `reports`, and `fit`, whose result has `answer(posed)`.

    Parameters
    ----------
    estimands
        The only estimands to score it against; by default all that it can report.
    timeout
        Seconds that one fit may take, in place of the study's.
    vary
        Lists of settings, which make a method each, named as in `forest[min_samples_leaf=5]`.
    """

    random: ClassVar[bool] = False  # if not, `fit` gets None, which saves making a generator
    answers_by_name: ClassVar[bool] = False  # so two estimands with one question may get different answers

    estimands: tuple[str, ...] | None = None
    timeout: PositiveFloat | None = None
    vary: dict[str, Any] | None = None  # settings with several values, which the study expands into methods

    def stated(self) -> dict[str, Any]:
        """Leaves out the settings that change no number."""
        return {key: value for key, value in super().stated().items() if key not in ("estimands", "timeout")}

    @property
    def is_random(self) -> bool:
        """Whether `refit` needs random numbers, under its options."""
        return self.random

    def stream(self) -> str:
        """The name of its random numbers."""
        return f"method {identity(self.stated())}"

    def check(self, source: Source) -> None:
        """Raises `InputError` if it cannot run on this source. Cheap, as it runs for every scenario."""

    def reports(self, posed: PosedEstimand) -> bool:
        """Whether it answers this estimand, as a rule by the type of `posed.question`."""
        raise NotImplementedError

    def aim(self, posed: PosedEstimand) -> Any:
        """What it estimates when it answers, for `PosedEstimand.departure`; None if that is not known."""
        return None

    def check_answers(self, fit: Fit, estimands: Collection[str]) -> None:
        """Raises `WrongReturn` if the fit holds an answer that is for none of the study's estimands."""

    def load(self) -> None:
        """Imports what `fit` needs, so that no fit's timeout pays for it."""

    def load_for(self, source: Source) -> None:
        """`load`, with whatever else it needs for these data."""
        self.load()

    def expand(self, name: Variant) -> Mapping[Variant, Self]:
        """The plain methods that this one stands for."""
        return {name: self}

    def at_times(self, times: tuple[float, ...]) -> Self:
        """Itself, or a copy that knows the times of its estimands."""
        return self

    def fit_in(self, replicate: Replicate) -> Fit:
        """Its fit to a replicate's sample, with its own random numbers."""
        return self.fit(replicate.sample, replicate.rng_of(self) if self.random else None)

    def refit(self, sample: Any, rng: np.random.Generator | None) -> Fit:
        """As `fit_in`, for a sample of no replicate, such as a resample."""
        return self.fit(sample, rng)

    def fit(self, sample: Any, rng: np.random.Generator | None) -> Fit:
        """What has `answer(posed)` for this sample. `rng` is None unless the class is `random`."""
        raise NotImplementedError


def estimate_record(answer: Any, summary: Summary = "estimate") -> dict[str, float]:
    """The record of an `Estimate` or a bare number, which for a test is its p-value."""
    if summary == "test" and isinstance(answer, bool | np.bool_):
        raise TypeError(f"the answer to a test is its p-value; found {answer}")
    if not isinstance(answer, Estimate):
        answer = Estimate(p_value=answer) if summary == "test" else Estimate(answer)
    record = {
        "estimate": float(answer.value),
        "se": float(answer.se),
        "lci": float(answer.lower),
        "uci": float(answer.upper),
        "p": float(answer.p_value),
        "df": float(answer.df),
    }
    if record["se"] < 0 or record["lci"] > record["uci"] or record["p"] < 0 or record["p"] > 1:
        raise ValueError(f"{answer} has a negative SE, reversed limits or a p-value outside [0, 1]")
    if isnan(record["lci"]) != isnan(record["uci"]):
        raise ValueError(f"{answer} has one limit; a one-sided interval has infinity for the other")
    if summary == "test":
        if isnan(record["p"]):
            raise NotEstimable("the method gave no p-value")
    elif not -np.inf < record["estimate"] < np.inf:
        raise NotEstimable(f"the method gave the estimate {record['estimate']}")
    return record
