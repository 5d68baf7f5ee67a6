"""What the prediction and validation estimands share: new subjects, on whom a fitted model is judged."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from simstudy.core.errors import InputError
from simstudy.core.protocols import PosedEstimand, Replicate, ScenarioContext, Truth
from simstudy.core.seeds import Streams, digest
from simstudy.core.spec import mistakes_at, plain
from simstudy.estimands.base import AtTimes, risk_departure, survival_source
from simstudy.survival.questions import Aim, PredictionQuestion
from simstudy.survival.sample import Sample
from simstudy.survival.source import SurvivalSource

if TYPE_CHECKING:
    from simstudy.estimands.new_subjects import NewSubjects
    from simstudy.evaluation.subjects import Subjects

TestSize = Annotated[int, Field(ge=20, le=10_000_000)]


class HeldOut(AtTimes):
    """An estimand for which fitted models are judged on new subjects.

    Parameters
    ----------
    target
        "cumulative_incidence", or "net_risk", for which true risks are net and metrics censor the other
        causes.
    test_n
        The size of the test sample, which is drawn anew in each replicate and shared by the methods.
    population
        What differs in the test population, as under `[data]`: `causes` by name, `covariates`, `censoring`;
        or a generator's `params`.
    threshold
        The risk above which one would act, for net benefit.
    smoother
        "spline" or "loess": the calibration curve, on which ICI and its relatives rest.
    censoring_groups
        A discrete covariate, within which the metrics estimate censoring.
    """

    target: Literal["cumulative_incidence", "net_risk"] = "cumulative_incidence"
    test_n: TestSize = 2000
    population: dict[str, Any] = {}
    threshold: Annotated[float, Field(ge=0, lt=1)] | None = None
    smoother: Literal["spline", "loess"] = "spline"
    censoring_groups: str | None = None

    def risk_phrase(self) -> str:
        """What is predicted, for `describe`."""
        return f"{self.target.replace('_', ' ')} of {self.cause_phrase()} by {self.time_phrase()}"

    def test_phrase(self) -> str:
        """The test sample, for `describe`."""
        changes = ", ".join(_settings(plain(self.population)))
        return f"test sample of {self.test_n:,} subjects" + (
            f" from a population with {changes}" if changes else ""
        )


class PosedHeldOut(PosedEstimand):
    question: PredictionQuestion

    def __init__(self, name: str, spec: HeldOut, scenario: ScenarioContext, fixed: bool = False) -> None:
        source = survival_source(scenario.source, spec.kind)
        super().__init__(name, PredictionQuestion(spec.live_cause(source), spec.time_in(source)))
        if spec.target == "net_risk":
            source.check_net_risk()
        if spec.population:
            with mistakes_at("population"):
                source.check_changes(spec.population)
        elif not source.has_complete_values:
            raise InputError(
                "population: your generator leaves values missing, so say how test subjects are drawn. Give "
                "{ params = { ... } } under which they are complete, or { params = {} } if every method can "
                "predict with missing values."
            )
        if spec.censoring_groups is not None:
            with mistakes_at("censoring_groups"):
                if source.values_of(source.columns.of(spec.censoring_groups)[0]) is None:
                    raise InputError(f"found {spec.censoring_groups!r}; allowed: a discrete covariate")
        self.spec, self.fixed, self.net = spec, fixed, spec.target == "net_risk"
        is_known = source.has_truths or not (self.net and source.is_competed(self.question.cause))
        self.has_true_risks = source.has_true_risks and is_known
        self._causes = source.live_causes
        self._changes = {**spec.population, **source.before_selection}
        self._population_key = digest(plain(self._changes))
        self._fixed_subjects: dict[Any, NewSubjects] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_fixed_subjects": {}}

    def departure(self, aim: Aim, source: SurvivalSource) -> Truth | None:
        note = risk_departure(aim, source, self.question.cause, net=self.net)
        return Truth(note=note) if note else None

    def subjects(self, sample: Sample) -> "Subjects":
        from simstudy.evaluation.subjects import Subjects

        question, spec = self.question, self.spec
        return Subjects(
            sample, question.cause, question.time, spec.threshold, spec.smoother, spec.censoring_groups
        )

    def new_subjects(self, replicate: Replicate) -> "NewSubjects":
        """Estimands of one size and population get the same subjects, whatever their times and metrics."""
        from simstudy.estimands.new_subjects import NewSubjects

        size, changes = self.spec.test_n, self._changes
        population = replicate.population.changed(changes) if changes else replicate.population
        if self.fixed:
            # The study's seed alone, so that scenarios with one test population have one test sample.
            streams = Streams(replicate.streams.seed, "")
            key = population, streams
            if key not in self._fixed_subjects:
                sample = population.draw(streams.rng("test sample"), size)
                self._fixed_subjects = {
                    key: NewSubjects(self.subjects(sample), population, self.net, self._causes)
                }
            return self._fixed_subjects[key]
        sample = replicate.shared(
            ("test sample", size, self._population_key),
            lambda: population.draw(replicate.rng("test sample"), size),
        )
        return NewSubjects(self.subjects(sample), population, self.net, self._causes)


def _settings(table: Mapping[str, Any], within: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{within}{key}.")
        else:
            yield f"{within}{key} = {value}"
