"""The main job: run what is missing, and write the results."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from simstudy.core.files import relative_if_possible
from simstudy.core.fits import Status
from simstudy.core.prose import counted, in_words
from simstudy.core.protocols import CHECKSUM
from simstudy.core.usercode.file_versions import FileVersions
from simstudy.engine.clusters import WhereToRun
from simstudy.engine.job import OBSERVED
from simstudy.engine.pool import Pool
from simstudy.engine.series import Gap, SampleSeries, gaps
from simstudy.engine.store import Store
from simstudy.engine.sweep import Sweep, prepare
from simstudy.performance.measures import applying, measured
from simstudy.report.progress import Progress
from simstudy.study.compiled import Compiled
from simstudy.study.folder import Manifest, StoredResults
from simstudy.study.loading import compiled_from
from simstudy.study.memory import check_memory
from simstudy.study.outputs import check_free, write_outputs
from simstudy.study.pilot import try_methods
from simstudy.study.plan import Plan
from simstudy.study.reuse import explain
from simstudy.study.shards import Shard, ShardRecord, identity_of, places_of
from simstudy.study.sizing import Sizing, stored_replicates
from simstudy.study.spec import Study
from simstudy.study.stopping import Precision
from simstudy.study.verifying import probe, recall_unseeded, without_stale

_FEWEST_TO_TELL = 20  # replicates, that a generator draws the same data each time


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
    """Runs a study: computes what its folder lacks, and returns all the results.

    Parameters
    ----------
    study
        A `Study`, or the path of a study file.
    out
        The folder; by default `outputs/<the study file's name>`.
    client
        A Dask client to compute on.
    replicates
        A count in place of the study's own.
    workers
        Processes on this computer; by default one a core.
    scheduler
        The address of a running Dask cluster.
    cluster
        "slurm", "pbs", "sge" or "lsf", to start one on that batch system.
    jobs
        How many batch jobs that cluster gets.
    report
        Write the figures, tables and report.html.
    retry
        Run again the fits that raised, crashed or timed out.
    progress
        Show what is being done.

    Returns
    -------
    Results

    Examples
    --------
    >>> causes = [{"name": "relapse", "risk": 0.2}, {"name": "death", "risk": 0.4}]
    >>> study = ss.Study(
    ...     seed=1,
    ...     replicates=20,
    ...     data={"n": 200, "horizon": 5, "causes": causes},
    ...     estimands={"risk": {"kind": "cumulative_incidence"}},
    ...     methods={"aj": {"kind": "aalen_johansen"}},
    ... )
    >>> results = ss.run(study, "relapse", workers=1, report=False, progress=False)
    >>> print(f"{results.performance.truth.item():.3f}")
    0.200
    """
    compiled = compiled_from(study, replicates)
    where = WhereToRun(workers, client, scheduler, cluster, jobs)
    check_memory(compiled, where)
    folder = folder_of(compiled, out)
    with Store.writing(folder) as store, Progress(progress) as display:
        check_free(store, report)
        manifest = Run(compiled, store, display).compute(
            where, retry, None if isinstance(study, Study) else Path(study).resolve().name
        )
        results = StoredResults(folder, manifest)
        display.stage("Writing the results")
        write_outputs(store, results, report)
    return results


def folder_of(compiled: Compiled, out: str | Path | None) -> Path:
    return Path(out) if out is not None else Path("outputs", compiled.study.name)


def prepare_plan(
    plan: Plan, pool: Pool, store: Store | None, inputs: FileVersions, display: Progress
) -> None:
    display.stage("Solving scenarios")
    for done, _ in enumerate(prepare(list(plan.series.values()), pool, store, inputs), 1):
        display.show(done, len(plan.series))
    plan.take_truths()


def trusted_plan(plan: Plan, pool: Pool, store: Store, inputs: FileVersions, display: Progress) -> Plan:
    """Prepared, and with new keys for any of the user's code that no longer gives its stored fits."""
    prepare_plan(plan, pool, store, inputs, display)
    display.stage("Checking stored fits")
    (trusted,) = without_stale([plan], pool, store, inputs, display.say)
    if trusted is not plan:
        prepare_plan(trusted, pool, store, inputs, display)
    recall_unseeded(trusted, store)
    return trusted


class Run:
    def __init__(self, compiled: Compiled, store: Store, display: Progress) -> None:
        self._study, self._store, self._display = compiled.study, store, display
        self._inputs = FileVersions(store, self._study.folder)
        self._plan = Plan(compiled, self._inputs)
        self._tried: set[str] = set()
        self._precise_enough: set[int] = set()

    def compute(self, where: WhereToRun, retry: bool, study_file: str | None) -> Manifest:
        store, display = self._store, self._display
        relative = relative_if_possible(self._study.folder, store.path.resolve().parent)
        folders = [str(self._study.folder), relative.as_posix()]
        with Pool(where, self._plan.run_context(), display) as pool:
            plan = self._plan = trusted_plan(self._plan, pool, store, self._inputs, display)
            manifest = Manifest(plan.outline, plan.keys, plan.ingredients, folders, False, study_file)
            self._size(pool, retry)
            sweep = Sweep(store, self._inputs, self._extend, retry)
            missing = {key: sweep.add(series) for key, series in plan.series.items()}
            last = Manifest.last(store)
            display.say(*explain(plan, missing, last, store.damaged, self._inputs, retry))
            if sweep.total:
                self._try(pool, missing)
                manifest.save(store)
                self._sweep("Replicates", sweep, pool)
            if sweep.total or not (last and last.finished):
                probe(plan, pool, store, None)
        self._inputs.check_unchanged()
        self._note_achieved()
        self._note_own_measures()
        manifest.finished = True
        manifest.save(store)
        self._say_outcome()
        return manifest

    def compute_shard(self, where: WhereToRun, retry: bool, shard: Shard) -> ShardRecord:
        store, display = self._store, self._display
        with Pool(where, self._plan.run_context(), display) as pool:
            plan = self._plan = trusted_plan(self._plan, pool, store, self._inputs, display)
            self._size(pool, retry)
            sweep = Sweep(store, self._inputs, lambda _: False, retry)
            for position, series in enumerate(plan.series.values()):
                sweep.add(series, shard.replicates(position, max(series.wanted.values())))
            display.say(f"Shard {shard}: {counted(sweep.total, 'replicate')} to compute.")
            if sweep.total and shard.number == 1:  # one that stops is enough to keep the others from a merge
                self._try(pool, {key: gaps(series.wanted, ()) for key, series in plan.series.items()})
            self._sweep("Replicates", sweep, pool)
        self._inputs.check_unchanged()
        return ShardRecord(identity_of(plan.compiled), places_of(plan), self._inputs.reads())

    def _size(self, pool: Pool, retry: bool) -> None:
        if not isinstance(rule := self._study.replicates, Precision) or not rule.has_pilot:
            return
        sizing = Sizing(rule, self._plan, self._store)
        sweep = Sweep(self._store, self._inputs, sizing.extend, retry)
        missing = {key: sweep.add(pilot) for key, pilot in sizing.pilots.items()}
        if sweep.total:
            self._display.say("Running a pilot, which sets each scenario's number of replicates.")
            self._try(pool, missing)
            self._sweep("Pilot", sweep, pool)
        self._plan.set_replicates([scenario.replicates for scenario in self._plan.outline.scenarios])

    def _try(self, pool: Pool, missing: dict[str, list[Gap]]) -> None:
        if names := [name for name in self._never_run(missing) if name not in self._tried]:
            self._display.stage("Trying the methods")
            try_methods(self._plan, pool, names)
            probe(self._plan, pool, self._store, names)
            self._tried.update(names)

    def _sweep(self, stage: str, sweep: Sweep, pool: Pool) -> None:
        self._display.stage(stage)
        for _ in sweep.run(pool):
            self._display.show(sweep.done, sweep.total)

    def _say_outcome(self) -> None:
        if isinstance(rule := self._study.replicates, Precision):
            met, count = len(self._precise_enough), len(self._plan.keys)
            rest = "" if met == count else f"; the others stopped at the maximum, {rule.max:,}"
            self._display.say(f"{met} of {count} scenarios met their MCSE targets{rest}.")
        cautions = self._plan.outline.cautions
        for caution in dict.fromkeys(cautions.values()):
            names = [name for name in cautions if cautions[name] == caution]
            self._display.say(f"{'Each of ' if names[1:] else 'Method '}{in_words(names)} {caution}.")

    def _never_run(self, missing: dict[str, list[Gap]]) -> Iterable[str]:
        """The methods that lack their first replicate in every scenario."""
        names = dict.fromkeys(name for keys in self._plan.keys for _, name in keys.pairs)
        for keys in self._plan.keys:
            absent = {cell for gap in missing[keys.data] if gap.start == 0 for cell in gap.cells}
            for (_, name), cell in keys.cells.items():
                if cell not in absent:
                    names.pop(name, None)
        return names

    def _extend(self, series: SampleSeries) -> bool:
        """Adds a quarter to each scenario that misses a target, as it may if its pilot was unlucky."""
        rule, outline, extended = self._study.replicates, self._plan.outline, False
        if isinstance(rule, int):
            return False
        for index in set(self._plan.members[series.key]) - self._precise_enough:
            scenario = outline.scenarios[index]
            if rule.is_met(
                stored_replicates(self._store, self._plan, index, series, scenario.replicates), outline
            ):
                self._precise_enough.add(index)
            elif scenario.replicates < rule.max:
                scenario.replicates, extended = rule.rounded(1.25 * scenario.replicates), True
        self._plan.want(series)
        return extended

    def _note_own_measures(self) -> None:
        plan, own = self._plan, self._plan.outline.own_measures
        if not own:
            return
        for index, (scenario, keys) in enumerate(zip(plan.outline.scenarios, plan.keys, strict=True)):
            treated = stored_replicates(self._store, plan, index, plan.series[keys.data], scenario.replicates)
            for (estimand, method), fits in treated.items():
                values = {
                    name: measured(name, fits, outline=plan.outline) for name in applying(own, fits.summary)
                }
                scenario.own_values.setdefault(estimand, {})[method] = dict(values)

    def _note_achieved(self) -> None:
        outline, varied = self._plan.outline, False
        for scenario, keys in zip(outline.scenarios, self._plan.keys, strict=True):
            observed = self._store.fits(keys.data, [OBSERVED], scenario.replicates, keys.timeouts)[0][
                OBSERVED
            ]
            drawn = {name: values[observed.status == Status.OK] for name, values in observed.values.items()}
            sums = drawn.pop(CHECKSUM, [])
            varied |= len(sums) < _FEWEST_TO_TELL or not sums[0] or len(set(sums)) > 1
            scenario.achieved = {name: float(values.mean()) for name, values in drawn.items()}
        if not varied:
            outline.cautions |= dict.fromkeys(outline.methods, "got the same data set in every replicate")
