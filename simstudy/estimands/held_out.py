"""What the prediction and validation estimands share: new subjects, on whom a fitted model is judged."""

from typing import TYPE_CHECKING, Any

from simstudy.core.errors import InputError
from simstudy.core.protocols import PosedEstimand, Replicate, ScenarioContext, Truth
from simstudy.core.seeds import Streams, digest
from simstudy.core.spec import mistakes_at, plain
from simstudy.estimands.base import mechanism_of, risk_departure
from simstudy.estimands.held_out_table import HeldOut
from simstudy.survival.questions import Aim, PredictionQuestion

if TYPE_CHECKING:
    from simstudy.estimands.subjects import Subjects


class PosedHeldOut(PosedEstimand):
    question: PredictionQuestion

    def __init__(self, name: str, spec: HeldOut, setting: ScenarioContext, fixed: bool = False) -> None:
        mechanism = mechanism_of(setting.source, spec.kind)
        super().__init__(name, PredictionQuestion(spec.live_cause(mechanism), spec.time_in(mechanism)))
        if spec.target == "net_risk":
            mechanism.check_net_risk()
        if spec.population:
            with mistakes_at("population"):
                mechanism.check_changes(spec.population)
        if spec.censoring_groups is not None:
            with mistakes_at("censoring_groups"):
                if mechanism.values_of(mechanism.columns.of(spec.censoring_groups)[0]) is None:
                    raise InputError(f"found {spec.censoring_groups!r}; allowed: a discrete covariate")
        self.spec, self.fixed = spec, fixed
        self._changes = digest(plain(spec.population))
        self._fixed_subjects: dict[Any, Subjects] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_fixed_subjects": {}}

    def departure(self, aim: Aim, source: Any) -> Truth | None:
        note = risk_departure(aim, source, net=self.spec.target == "net_risk")
        return Truth(note=note) if note else None

    def test_subjects(self, replicate: Replicate) -> "Subjects":
        """Estimands of one size and population get the same subjects, whatever their times and metrics."""
        from simstudy.estimands.subjects import Subjects

        size, changes = self.spec.test_n, self.spec.population
        population = replicate.population.changed(changes) if changes else replicate.population
        if self.fixed:
            # The study's seed alone, so that scenarios with one test population have one test sample.
            streams = Streams(replicate.streams.seed, "")
            key = population, streams
            if key not in self._fixed_subjects:
                sample = population.draw(streams.rng("test sample"), size)
                self._fixed_subjects = {key: Subjects(sample, self.question, self.spec, population)}
            return self._fixed_subjects[key]
        sample = replicate.shared(
            ("test sample", size, self._changes), lambda: population.draw(replicate.rng("test sample"), size)
        )
        return Subjects(sample, self.question, self.spec, population)
