"""One replicate again, in this process."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.core.errors import InputError, unknown
from simstudy.core.external import files_relative_to
from simstudy.core.fits import FATAL, Fits, Status
from simstudy.core.outline import find_scenario
from simstudy.core.usercode.file_versions import FileVersions
from simstudy.core.usercode.importing import uninstall
from simstudy.engine.block import BlockRunner
from simstudy.engine.job import WorkOrder
from simstudy.mechanisms import SOURCES
from simstudy.performance.replicates import Pair
from simstudy.performance.results import Results
from simstudy.study.folder import open_results
from simstudy.study.plan import Plan
from simstudy.study.scenarios import TableTemplate, compile_study, parse_methods
from simstudy.study.spec import Study
from simstudy.survival.sample import Sample


@dataclass
class Replayed:
    sample: Any
    fits: pd.DataFrame  # as `export` writes them, with each fit's message and warnings
    tracebacks: dict[str, str]  # by method
    notes: list[str] = field(default_factory=list)


def replay(
    source: Study | str | Path,
    at: Mapping[str, Any] | None = None,
    replicate: int = 0,
    *,
    methods: Sequence[str] = (),
    on_sample: Callable[[Any], object] | None = None,
) -> Replayed:
    """Draws and fits one replicate again, in this process, with the user's files as they are now.

    Parameters
    ----------
    source
        A study, or a results folder for the study that it records.
    at
        The scenario, as a level for each factor.
    replicate
        Its number, from 0.
    methods
        Only these. A fit that crashed or timed out would do the same to this process, so it runs only if it
        is named.
    on_sample
        A function that gets the data before any fit.

    Returns
    -------
    Replayed
        With the `fits` as a DataFrame, and the `tracebacks` by method.
    """
    notes: list[str] = []
    stored: dict[Pair, Fits] = {}
    if not isinstance(source, Study):
        source, stored = _recorded(Path(source), at or {}, replicate, notes)
    elif replicate < 0:
        raise InputError(f"replicate: found {replicate}; allowed: 0 or more")
    compiled = compile_study(source, strict=not stored)
    index = find_scenario(compiled.factors, [scenario.levels for scenario in compiled.scenarios], at or {})
    plan = Plan(replace(compiled, scenarios=[compiled.scenarios[index]]), FileVersions(None, source.folder))
    keys = plan.keys[0]
    if unknown_names := sorted(set(methods) - keys.methods.keys(), key=str):
        raise InputError(unknown("method", unknown_names[0], keys.methods))
    fatal = {m for (_, m), fits in stored.items() if fits.status[replicate] in FATAL}
    if not methods:
        for name in fatal:
            notes.append(
                f"{name} crashed or timed out in the run, so it was left out. Ask for that method by name "
                "to run it here."
            )
    cells = {
        pair: cell for pair, cell in keys.cells.items() if pair[1] in (methods or keys.methods.keys() - fatal)
    }

    job = plan.series[keys.data].job
    try:
        with chdir(source.folder) if source.folder.is_dir() else nullcontext():
            population = job.source.population(job.source.prepare())
            sample = population.draw(job.streams.rng("data", replicate))
            if on_sample:
                on_sample(sample)
            for key in {method for _, method in cells.values()}:
                job.methods[key].load()
            order = WorkOrder(b"", tuple(set(cells.values())), replicate, replicate + 1)
            block = BlockRunner(job, population, order, lambda step: None, in_driver=True).run()
            truths = {
                name: job.posed_estimands[key].truth(population) for name, key in keys.estimands.items()
            }
    finally:
        uninstall()

    fits = {pair: block.fits[cell] for pair, cell in cells.items()}
    if stored:
        differing = [
            pair for pair in fits if pair in stored and not _agree(fits[pair], stored[pair], replicate)
        ]
        listed = ", ".join(f"{method} for {estimand}" for estimand, method in differing)
        notes.append(
            f"These differ from the stored fits: {listed}."
            if differing
            else "All agree with the stored fits."
        )
    scenario = replace(plan.outline.scenarios[0], replicates=1, truths=truths, replicate_labels=[replicate])
    results = Results(replace(plan.outline, scenarios=[scenario]), lambda _: fits)
    table, shown = results.rows(0), results.fits(0).values()
    table["message"] = [found.messages.get(0, "") for found in shown]
    table["warnings"] = [found.warnings.get(0, "") for found in shown]
    tracebacks = {
        name: block.tracebacks[key] for name, key in keys.methods.items() if key in block.tracebacks
    }
    return Replayed(sample, table, tracebacks, notes)


def _recorded(
    folder: Path, at: Mapping[str, Any], replicate: int, notes: list[str]
) -> tuple[Study, dict[Pair, Fits]]:
    """The study of a folder, less the methods that cannot be rebuilt here, and the scenario's stored fits."""
    results = open_results(folder, partial=True)
    index, manifest = results.outline.find(at), results.manifest
    scenario, study_folder = results.outline.scenarios[index], results.study_folder
    if not 0 <= replicate < scenario.replicates:
        raise InputError(f"replicate: found {replicate}; allowed: 0 to {scenario.replicates - 1}")
    tables, design = results.outline.study, manifest.design()
    try:
        with files_relative_to(study_folder):
            TableTemplate("data", tables["data"], design, SOURCES.parse).at(scenario.levels)
    except InputError as error:
        raise InputError(f"the data cannot be rebuilt from the folder ({error}). {_IN_PYTHON}") from None
    methods = {}
    for name, table in tables["methods"].items():
        try:
            with files_relative_to(study_folder):
                TableTemplate(f"methods.{name}", table, design, parse_methods).at(scenario.levels)
            methods[name] = table
        except InputError as error:
            notes.append(
                f"{name} was left out, as it cannot be rebuilt from the folder ({error}). {_IN_PYTHON}"
            )
    study = Study.from_tables(tables, study_folder, "study").model_copy(update={"methods": methods})
    return study, results.fits(index)


_IN_PYTHON = "If the study was built in Python, use ss.replay(study, ...) there."


def _agree(again: Fits, stored: Fits, replicate: int) -> bool:
    both_ok = (again.status[0] == Status.OK) == (stored.status[replicate] == Status.OK)
    return both_ok and stored.part(replicate, replicate + 1).differences(again) <= {"status"}


def sample_frame(sample: Any) -> pd.DataFrame:
    """A sample as a table. A generator's must be a table, an array, or arrays of one length by name."""
    if isinstance(sample, Sample | pd.Series):
        return sample.to_frame()
    try:
        return pd.DataFrame(sample).rename(columns=str)
    except (TypeError, ValueError) as error:
        raise InputError(f"this sample is no table ({error}); use ss.replay(...).sample in Python") from None
