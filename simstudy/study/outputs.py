"""The files that a run writes beside its store. One that simstudy did not write is never replaced."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import dask

from simstudy.core.arguments import option
from simstudy.core.errors import InputError
from simstudy.core.files import Writer, file_digest, write_file
from simstudy.core.prose import in_words
from simstudy.core.seeds import digest
from simstudy.core.spec import as_given, plain
from simstudy.engine.store import FORMAT, Store
from simstudy.study.folder import StoredResults, open_results
from simstudy.study.loading import load_study
from simstudy.writing import write_table

_ALWAYS = ("performance.csv", "performance.nc", "failures.csv", "study.json")


def check_free(store: Store, report: bool) -> None:
    """Before a long run, not after it."""
    check_ours(store, (*_ALWAYS, *(["report.html"] if report else [])))


def check_ours(store: Store, names: Iterable[str]) -> None:
    for name in names:
        path = store.folder / name
        if path.exists() and not _is_ours(store, name):
            raise InputError(
                f"{path} is in the way: simstudy did not write it, or it has been edited since. "
                f"Move or delete it, or choose another folder with {option('out')}."
            )


def write_outputs(store: Store, results: StoredResults, report: bool) -> None:
    write_files(store, _files(results, report), digest(results.manifest.stored()))


def write_files(store: Store, files: Iterable[tuple[str, Writer]], version: str, job: str = "") -> None:
    """Files of an earlier `version` of this `job`'s results that are not written again move to outdated/."""
    written = []
    for name, writer in files:
        write_file(store.folder / name, writer, partial(_approve, store, name))
        written.append(name)
    last_version, last_names = store.note("outputs", job) or (version, [])
    others = [name for name in last_names if name not in written]
    if last_version != version:
        _set_aside(store, others)
    store.add_note("outputs", job, [version, written + (others if last_version == version else [])])
    store.commit()


def write_report(folder: Path) -> list[str]:
    """With the labels that the study file has now. Returns what the user should know of that file."""
    results = open_results(folder)
    said = _take_wording(results)
    with Store.writing(folder) as store:
        results.manifest.save(store)
        write_outputs(store, results, report=True)
    return said


def _take_wording(results: StoredResults) -> list[str]:
    outline, name = results.outline, results.manifest.study_file
    if name is None or not (path := results.study_folder / name).is_file():
        return []
    try:
        now = plain(as_given(load_study(path)))
    except InputError as error:
        return [f"The report has the labels of the last run, since the study file has a mistake: {error}"]
    wording = ("labels", "aim", "title", "colors", "time_unit")
    changed = [key for key in now | outline.study if now.get(key) != outline.study.get(key)]
    others = [key for key in changed if key not in (*wording, "replicates")]
    outline.labels = (outline.labels if others else {}) | now.get("labels", {})
    outline.study = {
        key: value for key, value in outline.study.items() if key not in changed or key not in wording
    }
    outline.study |= {key: now[key] for key in wording if key in now}
    said = (
        [f"Took the new {in_words(new)} from {name}."]
        if (new := [key for key in wording if key in changed])
        else []
    )
    if others:
        said.append(
            f"{name} has changed its {in_words(others)} since these results. To use that: simstudy run {name}"
        )
    return said


def _files(results: StoredResults, report: bool) -> Iterator[tuple[str, Writer]]:
    record = {"format": FORMAT, "versions": results.outline.versions, "study": results.outline.study}
    writers: list[Writer] = [
        lambda path: write_table(results.table(), path),
        partial(_write_netcdf, results),
        lambda path: write_table(results.failures(), path),
        lambda path: path.write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", "utf-8"),
    ]
    yield from zip(_ALWAYS, writers, strict=True)
    if report:
        from simstudy.report.html import report_files

        yield from report_files(results)


def _write_netcdf(results: StoredResults, path: Path) -> None:
    with dask.config.set(scheduler="synchronous"):  # or xarray takes a lock on the user's cluster
        path.write_bytes(results.performance.to_netcdf(engine="h5netcdf"))


def _approve(store: Store, name: str, draft: Path) -> None:
    # Noted before the rename, so that a kill between the two cannot make our own file look foreign.
    if (new := file_digest(draft)) not in store.notes("output", name):
        store.add_note("output", name, new)
        store.commit()
    check_ours(store, [name])


def _is_ours(store: Store, name: str) -> bool:
    path = store.folder / name
    return path.is_file() and file_digest(path) in store.notes("output", name)


def _set_aside(store: Store, names: Iterable[str]) -> None:
    """A figure of earlier results must not sit beside the new ones."""
    for name in filter(partial(_is_ours, store), names):
        path = store.folder / name
        # What is kept in a subfolder with the store, for privacy, stays there.
        home = store.path.parent if path.is_relative_to(store.path.parent) else store.folder
        _move(store, name, (home / "outdated" / path.relative_to(home)).relative_to(store.folder).as_posix())


def move_ours(store: Store, subfolder: str, chosen: Callable[[str], bool]) -> None:
    """Moves the `chosen` ones of the files that simstudy wrote. They still count as outputs."""
    version, names = store.note("outputs") or ("", [])
    found = [path.relative_to(store.folder).as_posix() for path in store.folder.rglob("*") if path.is_file()]
    moved = [name for name in found if chosen(name) and _is_ours(store, name)]
    for name in moved:
        _move(store, name, f"{subfolder}/{name}")
    store.add_note(
        "outputs", "", [version, [f"{subfolder}/{name}" if name in moved else name for name in names]]
    )
    store.commit()


def _move(store: Store, name: str, target: str) -> None:
    source = store.folder / name
    write_file(store.folder / target, partial(shutil.copyfile, source), partial(_approve, store, target))
    source.unlink()
