"""Runs the tasks of a validation on the study engine, and says what became of their fits."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

import numpy as np

from simstudy.cohorts.tasks import Task, WholeCohort
from simstudy.core.fits import Fits, Status
from simstudy.core.protocols import Method
from simstudy.core.usercode.file_versions import FileVersions
from simstudy.engine.clusters import WhereToRun
from simstudy.engine.pool import Pool
from simstudy.engine.store import Store
from simstudy.engine.sweep import Sweep, prepare
from simstudy.evaluation.steps import are_most
from simstudy.report.progress import Progress
from simstudy.study.folder import read_fits
from simstudy.study.plan import Plan
from simstudy.study.spec import Study
from simstudy.study.verifying import probe, recall_unseeded, without_stale


@dataclass(frozen=True)
class Work:
    source: WholeCohort
    task: Task
    models: Mapping[str, Method]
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
            self._pool = self._stack.enter_context(Pool(self._where, plans[0].run_context(), display))
        display.stage(stage)
        plans = without_stale(plans, self._pool, store, inputs, display.say)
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

    def _study(self, work: Work) -> Study:
        return Study(
            seed=self._seed,
            replicates=max(work.count, 1),
            data=work.source,
            estimands={"task": work.task},
            methods=work.models,
        )


def fates(scheme: str, records: Mapping[str, Fits]) -> Iterator[tuple[str, str, str, int, int, str]]:
    """Rows of scheme, model, status, count, the number of fits in all, and message."""
    for name, fits in records.items():
        counts = Counter(
            (status, (fits.messages if status else fits.warnings).get(row, "").removeprefix("UserWarning: "))
            for row, status in enumerate(fits.status.tolist())
        )
        for (status, message), count in sorted(counts.items()):
            yield scheme, name, Status(status).label, count, len(fits), message


def failure_notes(scheme: str, records: Mapping[str, Fits]) -> Iterator[str]:
    """Sentences on the fits that failed or gave a warning."""
    for name, fits in records.items():
        if failed := np.count_nonzero(fits.status):
            usable = scheme == "bootstrap" and are_most(fits.status == Status.OK)
            outcome = "which are left out" if usable else "so it has no such results"
            reason = next(iter(fits.messages.values()))
            yield f"{name} failed in {failed:,} of {len(fits):,} {scheme} fits, {outcome}: {reason}."
    if warned := {name: fits for name, fits in records.items() if fits.warnings}:
        counts = ", ".join(f"{name} {len(fits.warnings):,} of {len(fits):,}" for name, fits in warned.items())
        first = next(text for fits in warned.values() for text in fits.warnings.values())
        yield f"Some {scheme} fits gave a warning ({counts}), such as: {first.removeprefix('UserWarning: ')}."
