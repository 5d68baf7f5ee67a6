"""`validate`: the whole comparison of Cox, Fine-Gray and the user's models on a real cohort."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import psutil

from simstudy.cohorts.analysis import Analysis
from simstudy.cohorts.cohort import Cohort, Layout
from simstudy.cohorts.folder import claim, default_folder, identity_of, opened, tables_digest
from simstudy.cohorts.loading import read_cohort
from simstudy.cohorts.models import LABELS
from simstudy.cohorts.outcome_layout import OutcomeLayout
from simstudy.cohorts.privacy import notice_file, table_file
from simstudy.cohorts.resampling import Engine
from simstudy.cohorts.results import Validation
from simstudy.core.arguments import as_list
from simstudy.core.errors import InputError
from simstudy.core.files import Writer
from simstudy.engine.clusters import WhereToRun
from simstudy.metrics.catalog import METRICS, check_names, check_threshold
from simstudy.reading import Data
from simstudy.report.progress import Progress
from simstudy.study.outputs import check_ours, write_files
from simstudy.writing import write_table

Names = str | Sequence[str]


def validate(
    cohort: Data,
    *,
    formula: str,
    horizon: float,
    sheet: str | None = None,
    drop_missing: bool = False,
    models: Mapping[str, Any] | None = None,
    scores: Names = (),
    risks: Names = (),
    groups: Names = (),
    subgroups: Names = (),
    external: Data | Sequence[Data] | Mapping[str, Data] = (),
    external_horizon: float | Sequence[float] = (),
    external_sheet: Names = (),
    bootstrap: int = 500,
    folds: int = 10,
    split: float | str | None = None,
    split_horizon: float | None = None,
    metrics: Names = tuple(METRICS),
    threshold: float | None = None,
    seed: int = 1,
    out: str | Path | None = None,
    workers: int | None = None,
    client: Any = None,
    report: bool = True,
    progress: bool = True,
    **outcome: Any,
) -> Validation:
    """Compares Cox, Fine-Gray and the user's models on a real cohort, and writes a report with tables.

    Parameters
    ----------
    cohort
        A file or DataFrame with one row a patient.
    formula
        The terms of the models, as in "age + sex + log(creat)".
    horizon
        The time by which risks are predicted, in the unit of the times.
    sheet
        The sheet of a workbook, or the data frame of an R file.
    drop_missing
        Leave out rows that lack a covariate, score or group.
    models
        Further unfitted estimators, by name.
    scores
        Columns that hold an existing score, higher for higher risk.
    risks
        Columns that hold an existing predicted risk by the horizon.
    groups
        Columns or conditions for Gray's test; by default each covariate with few values.
    subgroups
        Columns or conditions, such as "age > 65", within which the models are judged too.
    external
        Cohorts with the same columns: one, a list, or a dict by name.
    external_horizon
        One for each of them; by default the horizon.
    external_sheet
        One for each of them.
    bootstrap
        Resamples for optimism and intervals; 0 for none.
    folds
        Of cross-validation; 0 for none.
    split
        A random share to hold out, or a condition such as "year >= 2015".
    split_horizon
        The horizon of that split.
    metrics
        Their names; by default all.
    threshold
        The risk above which one would act, for net benefit; by default the overall risk.
    seed
        Of resamples, folds and random models.
    out
        The folder; by default `outputs/<the file's name>-validation`.
    workers
        Processes on this computer; by default one a core.
    client
        A Dask client to compute on.
    report
        Write the figures, tables and report.html.
    progress
        Show what is being done.
    **outcome
        `time`, `event`, `cause`, `censored` and the other options of `read_outcome`.

    Returns
    -------
    Validation
    """
    scores, risks, groups, subgroups = map(_listed, (scores, risks, groups, subgroups))
    metrics, where = check_names(metrics), WhereToRun(workers, client)
    _check_options(bootstrap, folds, seed, split, split_horizon, metrics, [*scores, *risks])
    columns = [*groups, *subgroups, *([split] if isinstance(split, str) else [])]
    layout = Layout(OutcomeLayout.of(outcome), formula, drop_missing, scores, risks, columns)
    first = read_cohort(cohort, layout, sheet=sheet)
    cohorts = [
        (first, first.require_follow_up(horizon)),
        *_externals(first, horizon, external, external_horizon, external_sheet),
    ]
    _check_memory(len(first), bootstrap, len(LABELS) + len(models or ()))
    settings = {"bootstrap": bootstrap, "folds": folds, "split": None, "seed": seed}
    settings["threshold"] = None if threshold is None else check_threshold(threshold)  # type: ignore[assignment]
    result = Validation(
        Path(out or ""), cohorts, settings, notes=[note for found, _ in cohorts for note in found.notes]
    )
    analysis = Analysis(result, models or {}, metrics)
    partitions = analysis.partitions(split, horizon if split_horizon is None else split_horizon)
    analysis.describe(groups)
    identity = identity_of(cohort, sheet, result, [subgroups, metrics, split_horizon])
    result.folder = folder = default_folder(Path(first.name).stem, identity) if out is None else Path(out)
    with opened(folder) as store, Progress(progress) as display:
        check_ours(
            store,
            ["performance.csv", *map(table_file, result.tables), *(["report.html"] if report else [])],
        )
        claim(store, identity)
        with Engine(store, seed, where, display) as engine:
            analysis.judge(engine, partitions, subgroups)
        if engine.wanted:
            display.say(
                f"Computed {engine.computed:,} resamples and reused {engine.wanted - engine.computed:,}."
            )
        result.notes += [f"{result.label(name)} {caution}." for name, caution in engine.cautions.items()]
        result.notes = list(dict.fromkeys(result.notes))
        display.stage("Writing the results")
        write_files(store, _files(result, report), tables_digest(result))
    return result


def _listed(names: Names) -> list[str]:
    return list(dict.fromkeys(as_list(names)))


def _check_options(
    bootstrap: Any,
    folds: Any,
    seed: Any,
    split: Any,
    split_horizon: Any,
    metrics: Sequence[str],
    columns: list[str],
) -> None:
    for name, value in {"bootstrap": bootstrap, "folds": folds, "seed": seed}.items():
        if (
            isinstance(value, bool)
            or not isinstance(value, Integral)
            or value < 0
            or (name, value) == ("folds", 1)
        ):
            allowed = "0 for none, or a whole number from 2" if name == "folds" else "a whole number from 0"
            raise InputError(f"{name}: found {value!r}; allowed: {allowed}")
    if not (split is None or isinstance(split, str) or isinstance(split, Real) and 0 < float(split) < 1):
        raise InputError(
            f"split: found {split!r}; allowed: a share between 0 and 1, or a condition such as 'year >= 2015'"
        )
    if split is None and split_horizon is not None:
        raise InputError("split_horizon is the horizon of a split, and none was asked for")
    if not metrics:
        raise InputError("metrics is empty; name at least one, or leave it out for all")
    for name in columns:
        if name in LABELS or columns.count(name) > 1:
            raise InputError(
                f"the score {name!r} has the name of a model or of another score; rename its column"
            )


def _externals(
    first: Cohort, horizon: float, external: Any, horizons: Any, sheets: Names
) -> list[tuple[Cohort, float]]:
    if not isinstance(external, Mapping):
        several = [external] if isinstance(external, Data) else list(external)
        external = {
            f"external {k}" if len(several) > 1 else "external": data for k, data in enumerate(several, 1)
        }
        named = False
    else:
        named = True
    horizons, sheets = as_list(horizons), as_list(sheets)
    for what, given in {"horizons": horizons, "sheets": sheets}.items():
        if len(given) not in (0, len(external)):
            raise InputError(
                f"found {len(given)} external {what} for {len(external)} external cohorts; "
                "give one for each, or none"
            )
    found: list[tuple[Cohort, float]] = []
    for k, (name, data) in enumerate(external.items()):
        own = horizons[k] if horizons else horizon
        cohort = read_cohort(data, first.layout, name, like=first, sheet=sheets[k] if sheets else None)
        taken = [first.name, *(other.name for other, _ in found)]
        cohort.name = str(name) if named else cohort.name
        if cohort.name in taken:
            cohort.name = f"{cohort.name} ({len(taken) + 1})"
        first.require_follow_up(own, "--external-horizon")
        found.append((cohort, cohort.require_follow_up(own, "--external-horizon")))
    return found


def _check_memory(patients: int, bootstrap: int, models: int) -> None:
    """Every patient's prediction from every resample is kept, with a working copy."""
    needed, available = 2 * 8 * patients * models, psutil.virtual_memory().total // 2
    if needed * bootstrap > available:
        raise InputError(
            f"bootstrap: the predictions of {bootstrap:,} resamples for {patients:,} patients need "
            f"{needed * bootstrap / 2**30:,.0f} GB of memory; "
            f"allowed here: up to {available // needed:,} resamples"
        )


def _files(result: Validation, report: bool) -> Iterator[tuple[str, Writer]]:
    yield notice_file()
    for name, table in result.tables.items():
        if len(table):
            yield table_file(name), partial(write_table, table)
    if report:
        from simstudy.cohorts.report import report_files

        yield from report_files(result)
