"""A sweep with no live driver: each job computes a shard by itself, and `merge` joins them."""

from itertools import groupby
from pathlib import Path

from simstudy.core.arguments import option
from simstudy.core.errors import InputError
from simstudy.core.usercode.file_versions import FileVersions
from simstudy.engine.clusters import WhereToRun
from simstudy.engine.pool import Pool
from simstudy.engine.series import key_apart
from simstudy.engine.store import FILE_NAME, Store
from simstudy.report.progress import Progress
from simstudy.study.folder import StoredResults
from simstudy.study.loading import compiled_from
from simstudy.study.memory import check_memory
from simstudy.study.plan import Plan
from simstudy.study.running import Run, folder_of, run, trusted_plan
from simstudy.study.shards import Shard, ShardRecord, identity_of, places_of
from simstudy.study.sizing import PILOT
from simstudy.study.spec import Study

_TOPIC = "shard"


def run_shard(
    study: Study | str | Path,
    shard: str,
    out: str | Path | None = None,
    *,
    replicates: int | None = None,
    workers: int | None = None,
    retry: bool = False,
    progress: bool = True,
) -> Path:
    """Computes a fixed share of a study into a store of its own, for `merge`.

    Parameters
    ----------
    study
        A `Study`, or the path of a study file.
    shard
        Such as "3/20", for the third of 20.
    out
        The folder of the whole run; by default `outputs/<the study file's name>`.
    replicates
        A count for the whole run, in place of the study's own.
    workers
        Processes on this computer; by default one a core.
    retry
        Run again the fits that raised, crashed or timed out.
    progress
        Show what is being done.

    Returns
    -------
    pathlib.Path
        The shard's folder.
    """
    share, compiled, where = Shard.parse(shard), compiled_from(study, replicates), WhereToRun(workers)
    check_memory(compiled, where)
    folder = share.folder(folder_of(compiled, out))
    with Store.writing(folder) as store, Progress(progress) as display:
        store.add_note(_TOPIC, "", None)  # until it has finished
        store.commit()
        store.add_note(_TOPIC, "", Run(compiled, store, display).compute_shard(where, retry, share))
        store.commit()
    return folder


def merge(
    study: Study | str | Path,
    out: str | Path | None = None,
    *,
    replicates: int | None = None,
    workers: int | None = None,
    report: bool = True,
    progress: bool = True,
) -> StoredResults:
    """Joins the shards of a study into the results that one `run` would give.

    Parameters
    ----------
    study
        A `Study`, or the path of a study file.
    out
        The folder that the shards were given; by default `outputs/<the study file's name>`.
    replicates
        As the shards were given it.
    workers
        Processes on this computer, which check a few fits of your own code.
    report
        Write the figures, tables and report.html.
    progress
        Show what is being done.

    Returns
    -------
    Results
    """
    if not isinstance(study, Study) and Path(study).is_dir():
        raise InputError(f"{study} is a folder. Give the study file, and the folder as {option('out')}.")
    compiled = compiled_from(study, replicates)
    folder = folder_of(compiled, out)
    records = _complete_set(folder, identity_of(compiled), FileVersions(None, compiled.study.folder))
    with Store.writing(folder) as store, Progress(progress) as display:
        inputs = FileVersions(store, compiled.study.folder)
        plan = Plan(compiled, inputs)
        for record in records.values():
            inputs.add(record.reads)
        _take_preparation(plan, store, next(iter(records)).folder(folder))
        with Pool(WhereToRun(workers), plan.run_context(), display) as pool:
            plan = trusted_plan(plan, pool, store, inputs, display)
        display.stage("Merging shards")
        present = store.checksums()
        for shard, record in records.items():
            with Store.reading(shard.folder(folder)) as source:
                store.copy_fits(source, _our_keys(plan, record, with_pilot=shard.number == 1), present)
            store.commit()
            display.show(shard.number, shard.of)
    return run(study, folder, replicates=replicates, workers=workers, report=report, progress=progress)


def _complete_set(folder: Path, identity: str, inputs: FileVersions) -> dict[Shard, ShardRecord]:
    """If the study was split in several ways, any complete one will do. The error is of the nearest."""
    attempts = []
    for count in sorted(Shard.counts_in(folder)):
        shards = [Shard(number, count) for number in range(1, count + 1)]
        found = {shard: _record(shard.folder(folder), identity, inputs) for shard in shards}
        records = {shard: record for shard, record in found.items() if isinstance(record, ShardRecord)}
        if len(records) == count:
            return records
        attempts.append((len(records) / count, count, found))
    if not attempts:
        raise InputError(f"{folder} holds no shards. Give the same {option('out')} as to them.")
    _, count, found = max(attempts, key=lambda attempt: attempt[:2])
    faults = {shard.number: fault for shard, fault in found.items() if isinstance(fault, str)}
    lines = (
        f"  {fault}: {_ranges([number for number in faults if faults[number] == fault])}"
        for fault in dict.fromkeys(faults.values())
    )
    raise InputError(
        f"of the {count:,} shards in {folder}, these are\n" + "\n".join(lines) + "\n"
        f"Run {_ranges(list(faults))} again. Each keeps the work that still holds."
    )


def _record(folder: Path, identity: str, inputs: FileVersions) -> ShardRecord | str:
    """Or what is wrong with the shard."""
    if not (folder / FILE_NAME).is_file():
        return "missing"
    try:
        with Store.reading(folder) as store:
            noted = store.note(_TOPIC)
    except InputError:
        return "damaged, and must be deleted"
    if not noted:
        return "unfinished"
    record = ShardRecord(*noted)
    if record.identity != identity:
        return "of another study, number of replicates, or version of the code or its libraries"
    changed = inputs.changed_since(record.reads)
    return f"from before {changed[0]} changed" if changed else record


def _ranges(numbers: list[int]) -> str:
    """As a job array takes them: 1-3,7."""
    runs = (
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    )
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _take_preparation(plan: Plan, store: Store, shard: Path) -> None:
    with Store.reading(shard) as source:
        for series in plan.series.values():
            if not series.recall(store) and series.recall(source):
                series.remember(store)
    store.commit()


def _our_keys(plan: Plan, record: ShardRecord, with_pilot: bool) -> dict[str, str]:
    """By the shard's keys. Every shard holds the whole pilot."""
    keys = dict(zip(record.places, places_of(plan), strict=True))
    if with_pilot:
        series = [(theirs, ours) for theirs, ours in keys.items() if ours in plan.series]
        keys |= {key_apart(theirs, PILOT): key_apart(ours, PILOT) for theirs, ours in series}
    return keys | {"": ""}
