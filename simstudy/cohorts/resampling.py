"""Resampling as small studies: a cohort is the source, and what is scored is the estimand."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from simstudy.cohorts.models import Model
from simstudy.cohorts.patients import Held, Patients, take
from simstudy.core.fits import Fits
from simstudy.core.protocols import Estimand, Goal, Record, Replicate, Setting, Source
from simstudy.engine.clusters import Where
from simstudy.engine.inputs import Inputs
from simstudy.engine.pool import Pool
from simstudy.engine.store import Store
from simstudy.engine.sweep import Sweep, prepare
from simstudy.metrics.resampling import bootstrap_rows
from simstudy.report.progress import Progress
from simstudy.study.folder import read_fits
from simstudy.study.plan import Plan
from simstudy.study.spec import Study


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
    packages: ClassVar[tuple[str, ...]] = ("metrics", "cohorts")

    patients: Held

    def population(self, prepared: Mapping[str, Any]) -> _Population:
        return _Population(Patients(**self.patients.contents))

    def describe(self) -> str:
        return "The patients are drawn with replacement."


class Task(Estimand):
    """What is recorded of each model in each replicate."""

    is_own_kind: ClassVar[bool] = True

    metrics: tuple[str, ...]
    threshold: float

    def pose(self, name: str, setting: Setting) -> Goal:
        return _Goal(name, self)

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
    """Fixed predictions are scored on the resample, for percentile intervals."""

    def record(self, fit: Any, whole: Patients, rows: np.ndarray, drawn: Patients) -> Record:
        own = take(fit.method.prediction.contents, rows)
        return {view: drawn.values(own, view, self.threshold, self.metrics) for view in fit.method.views}


class HoldingOut(Task):
    """Replicate k trains without the patients whose `fold` is k, and predicts for them."""

    folds: Held

    def rows(self, replicate: Replicate) -> np.ndarray:
        return np.flatnonzero(self.folds.contents["fold"] != replicate.number)

    def record(self, fit: Any, whole: Patients, rows: np.ndarray, drawn: Patients) -> Record:
        tests = np.setdiff1d(np.arange(len(whole)), rows)
        prediction = fit.answer(drawn).predict(whole.take(tests), self.curves)
        # A record has one length in every replicate.
        longest = np.bincount(self.folds.contents["fold"].clip(min=-1) + 1)[1:].max()
        return take(prediction, np.arange(longest) % len(tests))


class _Goal(Goal):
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

    def __init__(self, store: Store, seed: int, where: Where, display: Progress) -> None:
        self._store, self._seed, self._where, self._display = store, seed, where, display
        self._stack = ExitStack()
        self._pool: Pool | None = None
        self.wanted = self.computed = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, stage: str, works: Sequence[Work]) -> list[dict[str, Fits]]:
        """For each piece of work, the records of each model."""
        if not works:
            return []
        store, display, studies = self._store, self._display, list(map(self._study, works))
        inputs = Inputs(store, studies[0].folder)
        plans = [Plan(study.compile(), inputs) for study in studies]
        if self._pool is None:
            self._pool = self._stack.enter_context(
                Pool(self._where, plans[0].surroundings(), display.waiting)
            )
        display.stage(stage)
        everything = [series for plan in plans for series in plan.series.values()]
        sweep = Sweep(store, inputs, lambda _: False, retry=False)
        for series in list(prepare(everything, self._pool, store, inputs)):
            sweep.add(series)
        for _ in sweep.run(self._pool):
            display.show(sweep.done, sweep.total)
        inputs.check_unchanged()
        self.wanted += sum(work.count for work in works)
        self.computed += sweep.total
        return [
            dict(zip(work.models, read_fits(store, plan.keys[0], work.count)[0].values(), strict=True))
            for work, plan in zip(works, plans, strict=True)
        ]

    def _study(self, work: Work) -> Study:
        return Study(
            seed=self._seed,
            replicates=max(work.count, 1),
            data=Resampler(patients=Held.of(work.name, work.patients)),
            estimands={"task": work.task},
            methods={f"model{k}": model for k, model in enumerate(work.models.values())},
        )
