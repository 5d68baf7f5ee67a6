"""`simstudy validate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simstudy.cli import file_options as shared
from simstudy.cli.file_options import Several, option
from simstudy.cli.interrupting import resumable
from simstudy.cli.studies import Workers
from simstudy.core.errors import InputError

if TYPE_CHECKING:
    from simstudy.cohorts.displayed import Validation

_GROUP = "COLUMN|CONDITION"


def validate(
    context: typer.Context,
    cohort: shared.CohortFile,
    event: shared.Event,
    horizon: Annotated[
        list[float],
        option("Columns", "The time by which risks are predicted. Each gets a subfolder.", "TIME"),
    ],
    formula: Annotated[
        str | None,
        option(
            "Columns",
            "The terms, as in 'age + sex'. Without it, only --risk and --score are judged.",
            "TERMS",
        ),
    ] = None,
    time: shared.Time = None,
    start: shared.Start = None,
    end: shared.End = None,
    unit: shared.Unit = None,
    date_order: shared.DateOrder = None,
    cause: shared.Cause = None,
    censored: shared.Censored = None,
    blank_is_censored: shared.BlankIsCensored = False,
    pool_competing: shared.PoolCompeting = False,
    drop_missing_outcomes: shared.DropMissingOutcomes = False,
    entry: shared.Entry = None,
    weights: shared.Weights = None,
    strata: shared.Strata = None,
    cluster: shared.Cluster = None,
    sheet: shared.Sheet = None,
    drop_missing: shared.DropMissing = False,
    impute: Annotated[
        int, option("Columns", "Impute missing covariates N times, and again in each resample.", "N")
    ] = 0,
    model: Annotated[
        Several, option("Models", "Another model: NAME=file.py:name or NAME=package.Class.", "NAME=CODE")
    ] = None,
    score: Annotated[
        Several, option("Models", "An existing score, higher for higher risk.", "COLUMN")
    ] = None,
    risk: Annotated[
        Several, option("Models", "An existing predicted risk: one column for each horizon.", "COLUMN")
    ] = None,
    group: Annotated[
        Several, option("Validation", "Groups for Gray's test. Default: covariates with few values.", _GROUP)
    ] = None,
    subgroup: Annotated[
        Several, option("Validation", "Also judge within these, as in 'age > 65'.", _GROUP)
    ] = None,
    external: Annotated[
        list[Path] | None, option("Validation", "An external cohort with the same columns.", "FILE")
    ] = None,
    external_horizon: Annotated[
        list[float] | None, option("Validation", "One for each external cohort.", "TIME")
    ] = None,
    external_sheet: Annotated[Several, option("Validation", "One for each external cohort.", "NAME")] = None,
    bootstrap: Annotated[int, option("Validation", "Resamples; 0 for none.")] = 500,
    folds: Annotated[int, option("Validation", "Folds of cross-validation; 0 for none.")] = 10,
    split: Annotated[
        str | None,
        option("Validation", "Hold out a random share, or those with 'year >= 2015'.", "SHARE|CONDITION"),
    ] = None,
    split_horizon: Annotated[float | None, option("Validation", "The horizon of the split.", "TIME")] = None,
    leave_out: Annotated[
        str | None, option("Validation", "Leave out each value in turn, such as each centre.", "COLUMN")
    ] = None,
    metric: Annotated[Several, option("Validation", "Only these metrics. Default: all.", "NAME")] = None,
    threshold: Annotated[
        float | None, option("Validation", "For net benefit. Default: the overall risk.", "RISK")
    ] = None,
    seed: Annotated[int, option("Validation", "Of resamples, folds and random models.")] = 1,
    title: Annotated[str | None, option("Report", "Its title.", "TEXT")] = None,
    label: Annotated[
        Several, option("Report", "Display text for a cause, covariate, model or cohort.", "NAME=TEXT")
    ] = None,
    time_unit: Annotated[str | None, option("Report", "Such as years. It converts nothing.", "UNIT")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: outputs/<the file's name>-validation.")
    ] = None,
    workers: Workers = None,
    report: Annotated[bool, typer.Option(help="Write the figures and report.html.")] = True,
) -> None:
    """Do competing risks matter? Cox against Fine-Gray on a real cohort. Repeat an option to give several."""
    from simstudy.cohorts import validation

    several = len(horizon := list(dict.fromkeys(horizon))) > 1
    with resumable():
        found = validation.validate(
            cohort,
            formula=formula,
            horizon=horizon if several else horizon[0],
            sheet=sheet,
            drop_missing=drop_missing,
            impute=impute,
            models=_pairs("--model", model, "NAME=CODE with different names, as in forest=simstudy.Forest"),
            scores=score or (),
            risks=risk or (),
            groups=group or (),
            subgroups=subgroup or (),
            external=external or (),
            external_horizon=external_horizon or (),
            external_sheet=external_sheet or (),
            bootstrap=bootstrap,
            folds=folds,
            split=_share_or_condition(split),
            split_horizon=split_horizon,
            leave_out=leave_out,
            metrics=metric or None,
            threshold=threshold,
            seed=seed,
            title=title,
            labels=_pairs("--label", label, "NAME=TEXT with different names, as in 1=Relapse"),
            time_unit=time_unit,
            out=out,
            workers=workers,
            report=report,
            **shared.outcome_options(context),
        )
    for result in found.values() if several else [found]:
        _print(result, report)
    if several:
        page = Path(out or "", "horizons.html" if report else "horizons.csv")
        typer.echo(f"The horizons stand side by side in {page}")


def _print(result: "Validation", report: bool) -> None:
    from simstudy.cohorts import tables
    from simstudy.cohorts.privacy import PRIVATE

    typer.echo("\n".join([*result.verdict(), *(f"Warning: {text}" for text in result.warnings())]))
    if table := tables.headline(result):
        typer.echo(f"\n{table.to_markdown()}")
    for note in result.notes:
        typer.echo(f"Note: {note}")
    written = "report.html, figures/, tables/ and CSV tables" if report else "CSV tables"
    typer.echo(f"Results are in {result.folder}: {written}")
    typer.echo(f"What shows single patients is in {result.folder / PRIVATE}")


def _pairs(flag: str, given: list[str] | None, allowed: str) -> dict[str, str]:
    parts = (text.partition("=") for text in given or ())
    pairs = {name.strip(): value for name, _, value in parts if name and value}
    if len(pairs) < len(given or ()):
        raise InputError(f"{flag}: found {given}; allowed: {allowed}")
    return pairs


def _share_or_condition(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text
