"""The main job: run what is missing, and write the results."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import psutil

from simstudy.core.errors import InputError
from simstudy.core.fits import Status
from simstudy.engine.clusters import Where
from simstudy.engine.inputs import Inputs
from simstudy.engine.job import OBSERVED
from simstudy.engine.pool import Pool
from simstudy.engine.series import Gap, Series
from simstudy.engine.store import Store
from simstudy.engine.sweep import Sweep, prepare
from simstudy.performance.replicates import treat
from simstudy.performance.results import reported
from simstudy.report.progress import Progress
from simstudy.study.folder import Manifest, StoredResults, read_fits
from simstudy.study.loading import compiled_from
from simstudy.study.outputs import check_free, write_outputs
from simstudy.study.pilot import try_methods
from simstudy.study.plan import Plan
from simstudy.study.reuse import explain
from simstudy.study.scenarios import Compiled
from simstudy.study.spec import Study

_MOST_BYTES_ON_A_CLUSTER = 2**40


def run(
    study: Study | str | Path,
    out: str | Path | None = None,
    client: Any = None,
    *,
    replicates: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: str | None = None,
    jobs: int | None = None,
    report: bool = True,
    retry: bool = False,
    progress: bool = True,
) -> StoredResults:
    """Computes what the folder `out` (default `outputs/<the study file's name>`) lacks, and returns it all.

    The work goes to a Dask `client`, to the `scheduler` at an address, to `jobs` jobs on a batch `cluster`,
    or else to `workers` processes here (default: one a core). `retry` runs again the fits that raised,
    crashed or timed out.
    """
    compiled = compiled_from(study, replicates)
    where = Where(workers, client, scheduler, cluster, jobs)
    check_memory(compiled, where)
    folder = Path(out) if out is not None else Path("outputs", compiled.study.name)
    with Store.writing(folder) as store, Progress(progress) as display:
        check_free(store, report)
        manifest = _Run(compiled, store, display).compute(where, retry)
        results = StoredResults(folder, manifest)
        display.stage("Writing the results")
        write_outputs(store, results, report)
    return results


def check_memory(compiled: Compiled, where: Where) -> None:
    needed = max(scenario.source.sample_bytes() for scenario in compiled.scenarios)
    workers = where.local_workers
    available = psutil.virtual_memory().total if workers else _MOST_BYTES_ON_A_CLUSTER
    if needed * max(workers, 1) > available:
        fewer = f" Use --workers {available // needed}." if needed <= available else " Make n smaller."
        raise InputError(
            f"data: one sample needs about {needed / 2**30:,.1f} GB of memory on each worker, and the "
            "limit is "
            f"{available / 2**30:,.0f} GB{f' for all {workers}' if workers else ''}.{fewer}"
        )


def prepare_plan(plan: Plan, pool: Pool, store: Store | None, inputs: Inputs, display: Progress) -> None:
    display.stage("Solving scenarios")
    for done, _ in enumerate(prepare(list(plan.series.values()), pool, store, inputs), 1):
        display.show(done, len(plan.series))
    plan.take_truths()


class _Run:
    def __init__(self, compiled: Compiled, store: Store, display: Progress) -> None:
        self._study, self._store, self._display = compiled.study, store, display
        self._inputs = Inputs(store, self._study.folder)
        self._plan = Plan(compiled, self._inputs)
        self._precise_enough: set[int] = set()

    def compute(self, where: Where, retry: bool) -> Manifest:
        plan, store, display = self._plan, self._store, self._display
        folders = [str(self._study.folder), os.path.relpath(self._study.folder, store.path.resolve().parent)]
        manifest = Manifest(plan.outline, plan.keys, plan.ingredients, folders, finished=False)
        with Pool(where, plan.surroundings(), display.waiting) as pool:
            prepare_plan(plan, pool, store, self._inputs, display)
            sweep = Sweep(store, self._inputs, self._extend, retry)
            missing = {key: sweep.add(series) for key, series in plan.series.items()}
            display.say(*explain(plan, missing, Manifest.last(store), store.damaged, self._inputs, retry))
            if sweep.total:
                display.stage("Trying the methods")
                try_methods(plan, pool, self._never_run(missing))
                manifest.save(store)
                display.stage("Replicates")
                for _ in sweep.run(pool):
                    display.show(sweep.done, sweep.total)
        self._inputs.check_unchanged()
        self._note_achieved()
        manifest.finished = True
        manifest.save(store)
        if not isinstance(self._study.replicates, int):
            met, count = len(self._precise_enough), len(plan.keys)
            rest = (
                "" if met == count else f"; the others stopped at the maximum, {self._study.replicates.max:,}"
            )
            display.say(f"{met} of {count} scenarios met their MCSE targets{rest}.")
        return manifest

    def _never_run(self, missing: dict[str, list[Gap]]) -> Iterable[str]:
        """The methods that lack their first replicate in every scenario."""
        names = dict.fromkeys(name for keys in self._plan.keys for _, name in keys.pairs)
        for keys in self._plan.keys:
            absent = {cell for gap in missing[keys.data] if gap.start == 0 for cell in gap.cells}
            for (_, name), cell in keys.cells.items():
                if cell not in absent:
                    names.pop(name, None)
        return names

    def _extend(self, series: Series) -> bool:
        """Applies the stopping rule to the scenarios of a series that has all that it wanted."""
        rule, outline, extended = self._study.replicates, self._plan.outline, False
        if isinstance(rule, int):
            return False
        for index in set(self._plan.members[series.key]) - self._precise_enough:
            scenario = outline.scenarios[index]
            fits, _ = read_fits(self._store, self._plan.keys[index], scenario.replicates)
            if rule.is_met(treat(reported(fits), outline.estimands, scenario.truths, outline.performance)):
                self._precise_enough.add(index)
            elif scenario.replicates < rule.max:
                scenario.replicates, extended = rule.next_look(scenario.replicates), True
        self._plan.want(series)
        return extended

    def _note_achieved(self) -> None:
        for scenario, keys in zip(self._plan.outline.scenarios, self._plan.keys, strict=True):
            observed = self._store.fits(keys.data, [OBSERVED], scenario.replicates, keys.timeouts)[0][
                OBSERVED
            ]
            drawn = observed.status == Status.OK
            scenario.achieved = {
                name: float(values[drawn].mean()) for name, values in observed.values.items()
            }
