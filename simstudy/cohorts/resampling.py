"""Resampling as small studies: a cohort is the source, and what is scored is the estimand."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from simstudy.cohorts.models import Model
from simstudy.cohorts.patients import HeldArrays, Patients, suits, take
from simstudy.core.fits import Fits
from simstudy.core.protocols import Estimand, PosedEstimand, Record, Replicate, ScenarioContext, Source
from simstudy.core.usercode.file_versions import FileVersions
from simstudy.engine.clusters import WhereToRun
from simstudy.engine.pool import Pool
from simstudy.engine.store import Store
from simstudy.engine.sweep import Sweep, prepare
from simstudy.metrics.catalog import METRICS
from simstudy.metrics.resampling import bootstrap_rows
from simstudy.report.progress import Progress
from simstudy.study.folder import read_fits
from simstudy.study.plan import Plan
from simstudy.study.spec import Study
from simstudy.study.verifying import drop_stale, probe, recall_unseeded


@dataclass(frozen=True)
class _Population:
    patients: Patients

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.patients.order[bootstrap_rows(len(self.patients), rng)]

    def facts(self) -> dict[str, float]:
        return {}


class Resampler(Source):
    """A sample is the rows of one bootstrap resample."""

    is_own_kind: ClassVar[bool] = True

    patients: HeldArrays

    def population(self, prepared: Mapping[str, Any]) -> _Population:
        return _Population(Patients(**self.patients.contents))

    def describe(self) -> str:
        return "The patients are drawn with replacement."


class Task(Estimand):
    """What is recorded of each model in each replicate."""

    is_own_kind: ClassVar[bool] = True

    metrics: tuple[str, ...]
    threshold: float

    def pose(self, name: str, setting: ScenarioContext) -> PosedEstimand:
        return _Posed(name, self)

    def describe(self) -> str:
        return type(self).__name__

    def rows(self, replicate: Replicate) -> np.ndarray:
        return replicate.sample

    def record(self, fit: Any, whole: Patients, rows: np.ndarray, drawn: Patients) -> Record:
        raise NotImplementedError

    @property
    def curves(self) -> bool:
        return "integrated_brier" in self.metrics


class Refitting(Task):
    """Each model is built again on the resample, and scored on it and on the original patients."""

    def record(self, fit: Any, whole: Patients, rows: np.ndarray, drawn: Patients) -> Record:
        prediction = fit.answer(drawn).predict(whole, self.curves)
        own, record = take(prediction, rows), {"risk": prediction["risk"]} if "risk" in prediction else {}
        for view in fit.method.views:
            record[f"{view} resample"] = drawn.values(own, view, self.threshold, self.metrics)
            record[f"{view} original"] = whole.values(prediction, view, self.threshold, self.metrics)
        return record


class Rescoring(Task):
    """Fixed predictions are scored on the resample, for intervals.

    For a distance, it also records how far the calibration curve has moved from that of all the patients.
    """

    def record(self, fit: Any, whole: Patients, rows: np.ndarray, drawn: Patients) -> Record:
        own, record = take(fit.method.prediction.contents, rows), {}
        for view in fit.method.views:
            scores, curve = drawn.scores(own, view, self.threshold), own.get(f"{view} curve")
            record[view] = [
                scores.attempt(name).value if suits(own, name) else np.nan for name in self.metrics
            ]
            record[f"{view} moved"] = [
                scores.distance_to(curve, name)
                if curve is not None and METRICS[name].is_distance and np.isfinite(value)
                else np.nan
                for name, value in zip(self.metrics, record[view], strict=True)
            ]
        return record


class HoldingOut(Task):
    """Replicate k trains without the patients whose `fold` is k, and predicts for them."""

    folds: HeldArrays

    def rows(self, replicate: Replicate) -> np.ndarray:
        return np.flatnonzero(self.folds.contents["fold"] != replicate.number)

    def record(self, fit: Any, whole: Patients, rows: np.ndarray, drawn: Patients) -> Record:
        tests = np.setdiff1d(np.arange(len(whole)), rows)
        prediction = fit.answer(drawn).predict(whole.take(tests), self.curves)
        # A record has one length in every replicate.
        longest = np.bincount(self.folds.contents["fold"].clip(min=-1) + 1)[1:].max()
        return take(prediction, np.arange(longest) % len(tests))


class _Posed(PosedEstimand):
    summary = "metrics"

    def __init__(self, name: str, task: Task) -> None:
        super().__init__(name)
        self._task = task

    def target(self, replicate: Replicate) -> tuple[Patients, np.ndarray, Patients]:
        whole, rows = replicate.population.patients, self._task.rows(replicate)
        return whole, rows, whole.take(rows)

    def record(self, fit: Any, target: Any) -> Record:
        return self._task.record(fit, *target)


@dataclass(frozen=True)
class Work:
    """`name` chooses the random streams."""

    name: str
    patients: Patients
    task: Task
    models: Mapping[str, Model]
    count: int


class Engine:
    """Computes what the store lacks, on workers that start only if there is any. It counts what it reused."""

    def __init__(self, store: Store, seed: int, where: WhereToRun, display: Progress) -> None:
        self._store, self._seed, self._where, self._display = store, seed, where, display
        self._stack = ExitStack()
        self._pool: Pool | None = None
        self.wanted = self.computed = 0
        self.cautions: dict[str, str] = {}  # by model

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, stage: str, works: Sequence[Work]) -> list[dict[str, Fits]]:
        """For each piece of work, the records of each model."""
        if not works:
            return []
        store, display, studies = self._store, self._display, list(map(self._study, works))
        inputs = FileVersions(store, studies[0].folder)
        plans = [Plan(study.compile(), inputs) for study in studies]
        if self._pool is None:
            self._pool = self._stack.enter_context(Pool(self._where, plans[0].run_context(), display.waiting))
        display.stage(stage)
        if self._drop_stale(plans, inputs, self._pool):
            plans = [Plan(plan.compiled, inputs) for plan in plans]
        everything = [series for plan in plans for series in plan.series.values()]
        sweep = Sweep(store, inputs, lambda _: False, retry=False)
        for series in list(prepare(everything, self._pool, store, inputs)):
            sweep.add(series)
        if sweep.total:
            probe(plans[0], self._pool, store, plans[0].outline.methods)
        for plan in plans:
            recall_unseeded(plan, store)
            self.cautions |= plan.outline.cautions
        for _ in sweep.run(self._pool):
            display.show(sweep.done, sweep.total)
        inputs.check_unchanged()
        self.wanted += sum(work.count for work in works)
        self.computed += sweep.total
        return [
            dict(zip(work.models, read_fits(store, plan.keys[0], work.count)[0].values(), strict=True))
            for work, plan in zip(works, plans, strict=True)
        ]

    def _drop_stale(self, plans: list[Plan], inputs: FileVersions, pool: Pool) -> bool:
        found = [
            drop_stale(plan, pool, self._store, inputs, self._display.say) for plan in plans if plan.with_code
        ]
        return any(found)

    def _study(self, work: Work) -> Study:
        return Study(
            seed=self._seed,
            replicates=max(work.count, 1),
            data=Resampler(patients=HeldArrays.of(work.name, work.patients)),
            estimands={"task": work.task},
            methods=work.models,
        )
