"""`validate`: the whole comparison of Cox, Fine-Gray and the user's models on a real cohort."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohorts import observational
from simstudy.cohorts.analysis import Analysis, Described, describe, whole_cohorts
from simstudy.cohorts.candidates import LABELS, fit_models
from simstudy.cohorts.cohort import NO_FORMULA, AtHorizon, Cohort, Layout
from simstudy.cohorts.development import Development
from simstudy.cohorts.displayed import Validation
from simstudy.cohorts.evaluation_sets import partitions
from simstudy.cohorts.folder import claim, default_folder, identity_of, opened, tables_digest
from simstudy.cohorts.horizons import at_horizons
from simstudy.cohorts.judging import Judgement, judge
from simstudy.cohorts.loading import read_cohort
from simstudy.cohorts.privacy import notice_file, table_file
from simstudy.cohorts.resampling import Engine
from simstudy.cohorts.settings import Settings
from simstudy.cohorts.wording import Wording
from simstudy.core.arguments import OneOrMore, as_list, option
from simstudy.core.errors import InputError, require_known
from simstudy.core.files import Writer
from simstudy.core.memory import memory_limit
from simstudy.core.prose import counted
from simstudy.engine.clusters import WhereToRun
from simstudy.methods.imputing import MOST_IMPUTATIONS
from simstudy.metrics.catalog import METRICS, MetricChoices, find_metrics
from simstudy.reading import Data
from simstudy.reading.outcome_layout import OutcomeLayout
from simstudy.report.progress import Progress
from simstudy.study.outputs import check_ours, write_files
from simstudy.writing import write_table

_ON_IMPUTATION = (
    "Each model is fitted to {} imputations by chained equations, which are made again in every resample and "
    "fold, and which take the values as missing at random. Ratios and tests are pooled. Predictions are "
    "averaged, and use no outcome of the patient who is predicted for. Residuals are those of the first "
    "imputation, groups hold the patients whose value is known, and there is no nomogram."
)


def validate(
    cohort: Data,
    *,
    formula: str | None = None,
    horizon: float | Sequence[float],
    sheet: str | None = None,
    drop_missing: bool = False,
    impute: int = 0,
    models: Mapping[str, Any] | None = None,
    scores: OneOrMore = (),
    risks: OneOrMore = (),
    groups: OneOrMore = (),
    subgroups: OneOrMore = (),
    external: Data | Sequence[Data] | Mapping[str, Data] = (),
    external_horizon: float | Sequence[float] = (),
    external_sheet: OneOrMore = (),
    bootstrap: int = 500,
    folds: int = 10,
    split: float | str | None = None,
    split_horizon: float | None = None,
    leave_out: str | None = None,
    metrics: MetricChoices | None = None,
    threshold: float | None = None,
    seed: int = 1,
    title: str | None = None,
    labels: Mapping[Any, str] | None = None,
    time_unit: str | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    client: Any = None,
    report: bool = True,
    progress: bool = True,
    **outcome: Any,
) -> Any:
    """Compares Cox, Fine-Gray and the user's models on a real cohort, and writes a report with tables.

    Parameters
    ----------
    cohort
        A file or DataFrame with one row a patient.
    formula
        The terms of the models, as in "age + sex + log(creat)". Without it nothing is fitted, and only
        `risks` and `scores` are judged.
    horizon
        The time by which risks are predicted, in the unit of the times. Each of several gets a subfolder.
    sheet
        The sheet of a workbook, or the data frame of an R file.
    drop_missing
        Leave out rows that lack a covariate, score or group.
    impute
        Impute missing covariates this many times instead, and again in every resample and fold.
    models
        Further unfitted estimators or methods of a study, by name.
    scores
        Columns that hold an existing score, higher for higher risk.
    risks
        Columns that hold an existing predicted risk by the horizon. With several horizons, each model has a
        column for each, in their order.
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
    leave_out
        A column, such as the centre. Each of its values is judged by models fitted to the others.
    metrics
        Their names, or `Metric`s of your own; by default all of ours that the outcome allows.
    threshold
        The risk above which one would act, for net benefit; by default the overall risk.
    seed
        Of resamples, folds and random models.
    title
        Of the report.
    labels
        Its display text for causes, covariates, terms, models and cohorts, by their names in the data.
    time_unit
        Such as "years", for its text and axes. It converts nothing.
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
        `time`, `event`, `cause`, `entry`, `weights`, `strata`, `cluster` and the other
        options of `read_outcome`.

    Returns
    -------
    Validation
        Or for a list of horizons, a dict of them by horizon.
    """
    if np.ndim(horizon):
        arguments = {name: value for name, value in locals().items() if name != "outcome"}
        return at_horizons(validate, arguments | outcome)
    if formula is None:
        _check_nothing_is_fitted(
            scores or risks, models=models, impute=impute, split=split, leave_out=leave_out
        )
        formula, folds = NO_FORMULA, 0
    scores, risks, groups, subgroups = map(_listed, (scores, risks, groups, subgroups))
    settings = Settings(
        bootstrap,
        folds,
        split,
        split_horizon,
        find_metrics(list(METRICS) if metrics is None else metrics),
        seed,
    )
    where = WhereToRun(workers, client)
    _check_comparators([*scores, *risks])
    columns = [*groups, *subgroups, *([split] if isinstance(split, str) else [])]
    layout = Layout(
        OutcomeLayout.of(outcome),
        formula,
        drop_missing,
        scores,
        risks,
        columns,
        leave_out,
        _imputations(impute),
        Wording.of(title, labels, time_unit),
    )
    first = read_cohort(cohort, layout, sheet=sheet)
    horizon = first.require_follow_up(horizon)
    settings = observational.with_usable_metrics(settings, first, are_chosen=metrics is not None)
    observational.check_resampling(first, settings)
    externals = _externals(first, horizon, external, external_horizon, external_sheet)
    _check_memory(len(first), bootstrap, len(LABELS) + len(models or ()))

    development = Development.of(first, horizon, threshold, seed)
    fitted = fit_models(development, models or {}, seed)
    analysis = Analysis(
        settings,
        development,
        [AtHorizon(first, horizon), *externals],
        fitted,
        whole_cohorts(development, externals, fitted, settings.needs_curves),
        partitions(development, settings),
    )
    cohorts, design = [found.cohort.name for found in analysis.cohorts], development.design
    require_known(
        "labels",
        "name",
        layout.wording.labels,
        [*first.causes.values(), *first.covariates, *design.names, *columns, *analysis.views, *cohorts],
    )
    described = describe(analysis, groups)
    identity = identity_of(cohort, sheet, analysis, described.tables, subgroups)
    folder = default_folder(Path(first.name).stem, identity) if out is None else Path(out)

    with opened(folder) as store, Progress(progress) as display:
        check_ours(
            store,
            ["performance.csv", *map(table_file, described.tables), *(["report.html"] if report else [])],
        )
        claim(store, identity)
        with Engine(store, seed, where, display) as engine:
            judgement = judge(analysis, described.nomograms, subgroups, engine)
        if engine.wanted:
            display.say(
                f"Computed {counted(engine.computed, 'resample')} "
                f"and reused {engine.wanted - engine.computed:,}."
            )
        result = _result(folder, analysis, described, judgement, engine.cautions)
        display.stage("Writing the results")
        write_files(store, _files(result, report), tables_digest(result.tables))
    return result


def _result(
    folder: Path, analysis: Analysis, described: Described, judgement: Judgement, cautions: Mapping[str, str]
) -> Validation:
    count = analysis.development.imputations
    notes = [
        *(note for found in analysis.cohorts for note in found.cohort.notes),
        *observational.notes(analysis.development),
        *([_ON_IMPUTATION.format(count)] if count else []),
        *analysis.models.notes,
        *described.notes,
        *judgement.notes,
        *(f"{LABELS.get(name, name)} {caution}." for name, caution in cautions.items()),
    ]
    return Validation(
        folder=folder,
        cohorts=analysis.cohorts,
        settings=analysis.settings,
        threshold=analysis.development.subjects.threshold,
        views=analysis.views,
        partitions=analysis.partitions,
        fitted={
            name: one.models if count else one.models[0] for name, one in analysis.models.by_name.items()
        },
        nomograms=described.nomograms,
        tables=described.tables | judgement.tables,
        notes=list(dict.fromkeys(notes)),
        evaluation_sets=judgement.evaluation_sets,
        groupings=described.groupings,
        refits=judgement.refits,
    )


def _check_nothing_is_fitted(comparators: OneOrMore, **options: Any) -> None:
    if not comparators:
        raise InputError(
            f"give a {option('formula')} to fit models, or the column of a published model's risks or scores"
        )
    for name, value in options.items():
        if value:
            raise InputError(f"{name} is for models that are fitted here, which needs a {option('formula')}")


def _imputations(count: Any) -> int:
    if not (isinstance(count, Integral) and (count == 0 or 2 <= int(count) <= MOST_IMPUTATIONS)):
        raise InputError(
            f"impute: found {count!r}; allowed: the number of imputations, from 2 to {MOST_IMPUTATIONS:,}"
        )
    return int(count)


def _listed(names: OneOrMore) -> list[str]:
    return list(dict.fromkeys(as_list(names)))


def _check_comparators(columns: list[str]) -> None:
    for name in columns:
        if name in LABELS or columns.count(name) > 1:
            raise InputError(
                f"the score {name!r} has the name of a model or of another score; rename its column"
            )


def _externals(
    first: Cohort, horizon: float, external: Any, horizons: Any, sheets: OneOrMore
) -> list[AtHorizon]:
    if not isinstance(external, Mapping):
        several = [external] if isinstance(external, str | Path | pd.DataFrame) else list(external)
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
    found: list[AtHorizon] = []
    for k, (name, data) in enumerate(external.items()):
        own = horizons[k] if horizons else horizon
        cohort = read_cohort(data, first.layout, name, like=first, sheet=sheets[k] if sheets else None)
        taken = [first.name, *(other.name for other, _ in found)]
        cohort.name = str(name) if named else cohort.name
        if cohort.name in taken:
            cohort.name = f"{cohort.name} ({len(taken) + 1})"
        first.require_follow_up(own, "external_horizon")
        found.append(AtHorizon(cohort, cohort.require_follow_up(own, "external_horizon")))
    return found


def _check_memory(patients: int, bootstrap: int, models: int) -> None:
    """Every patient's prediction from every resample is kept, with a working copy."""
    needed, available = 2 * 8 * patients * models, memory_limit() // 2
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
