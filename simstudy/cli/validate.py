"""`simstudy validate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simstudy.cli import file_options as shared
from simstudy.cli.file_options import Several, option
from simstudy.cli.interrupting import resumable
from simstudy.core.errors import InputError

if TYPE_CHECKING:
    from simstudy.cohorts.results import Validation

_GROUP = "COLUMN|CONDITION"


def validate(
    context: typer.Context,
    cohort: shared.CohortFile,
    event: shared.Event,
    formula: shared.Formula,
    horizon: Annotated[
        list[float],
        option("Columns", "The time by which risks are predicted. Each gets a subfolder.", "TIME"),
    ],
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
    risk: Annotated[Several, option("Models", "An existing predicted risk by the horizon.", "COLUMN")] = None,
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
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: outputs/<the file's name>-validation.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Processes on this computer. Default: one a core.")
    ] = None,
    report: Annotated[bool, typer.Option(help="Write the figures and report.html.")] = True,
) -> None:
    """Do competing risks matter? Cox against Fine-Gray on a real cohort. Repeat an option to give several."""
    from simstudy.cohorts import validation

    folders = _folders(horizon, out, tied=bool(risk or external_horizon or split_horizon))
    for one, folder in folders.items():
        with resumable():
            result = validation.validate(
                cohort,
                formula=formula,
                horizon=one,
                sheet=sheet,
                drop_missing=drop_missing,
                impute=impute,
                models=_models(model or []),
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
                out=folder,
                workers=workers,
                report=report,
                **shared.outcome_options(context),
            )
        _print(result, report)


def _folders(horizons: list[float], out: Path | None, tied: bool) -> dict[float, Path | None]:
    if len(set(horizons)) == 1:
        return {horizons[0]: out}
    if tied:
        raise InputError(
            "--risk, --external-horizon and --split-horizon belong to one --horizon; found several"
        )
    if out is None:
        raise InputError("several horizons need --out, in which each gets a subfolder")
    return {horizon: out / f"horizon-{horizon:.10g}" for horizon in horizons}


def _print(result: "Validation", report: bool) -> None:
    from simstudy.cohorts import tables
    from simstudy.cohorts.privacy import PRIVATE

    typer.echo("\n".join(tables.findings(result)))
    typer.echo(f"\n{tables.headline(result)}\n")
    for note in result.notes:
        typer.echo(f"Note: {note}")
    written = "report.html, figures/ and CSV tables" if report else "CSV tables"
    typer.echo(f"Results are in {result.folder}: {written}")
    typer.echo(f"What shows single patients is in {result.folder / PRIVATE}")


def _models(given: list[str]) -> dict[str, str]:
    models = {
        name.strip(): code for name, _, code in (text.partition("=") for text in given) if name and code
    }
    if len(models) < len(given):
        raise InputError(
            f"--model: found {given}; allowed: NAME=CODE with different names, as in forest=simstudy.Forest"
        )
    return models


def _share_or_condition(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text
