"""`simstudy validate`, and the column options that it shares with `simstudy mimic`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from simstudy.core.errors import InputError


def _option(panel: str, meaning: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=meaning, metavar=metavar, rich_help_panel=panel)


CohortFile = Annotated[
    Path, typer.Argument(metavar="COHORT", help="One row a patient: CSV, TSV, xlsx, Parquet, Stata or SAS.")
]
Time = Annotated[str, _option("Columns", "The time to the event or censoring.", "COLUMN")]
Event = Annotated[str, _option("Columns", "What happened then, as numbers or words.", "COLUMN")]
Cause = Annotated[str, _option("Columns", "The event of interest. Other events compete.", "VALUE")]
Censored = Annotated[str, _option("Columns", "The event value that means censored.", "VALUE")]
Formula = Annotated[str, _option("Columns", "The terms, as in 'age + sex + log(creat)'.", "TERMS")]
DropMissing = Annotated[
    bool, _option("Columns", "Leave out incomplete rows, and count them.", None, "--drop-missing")
]
Several = list[str] | None
_GROUP = "COLUMN|CONDITION"


def validate(
    cohort: CohortFile,
    time: Time,
    event: Event,
    formula: Formula,
    horizon: Annotated[float, _option("Columns", "The time by which risks are predicted.", "TIME")],
    cause: Cause = "1",
    censored: Censored = "0",
    drop_missing: DropMissing = False,
    model: Annotated[
        Several, _option("Models", "Another model: NAME=file.py:name or NAME=package.Class.", "NAME=CODE")
    ] = None,
    score: Annotated[
        Several, _option("Models", "An existing score, higher for higher risk.", "COLUMN")
    ] = None,
    risk: Annotated[
        Several, _option("Models", "An existing predicted risk by the horizon.", "COLUMN")
    ] = None,
    group: Annotated[
        Several, _option("Validation", "Groups for Gray's test. Default: covariates with few values.", _GROUP)
    ] = None,
    subgroup: Annotated[
        Several, _option("Validation", "Also judge within these, as in 'age > 65'.", _GROUP)
    ] = None,
    external: Annotated[
        list[Path] | None, _option("Validation", "An external cohort with the same columns.", "FILE")
    ] = None,
    external_horizon: Annotated[
        list[float] | None, _option("Validation", "One for each external cohort.", "TIME")
    ] = None,
    bootstrap: Annotated[int, _option("Validation", "Resamples; 0 for none.")] = 500,
    folds: Annotated[int, _option("Validation", "Folds of cross-validation; 0 for none.")] = 10,
    split: Annotated[
        str | None,
        _option("Validation", "Hold out a random share, or those with 'year >= 2015'.", "SHARE|CONDITION"),
    ] = None,
    split_horizon: Annotated[float | None, _option("Validation", "The horizon of the split.", "TIME")] = None,
    metric: Annotated[Several, _option("Validation", "Only these metrics. Default: all.", "NAME")] = None,
    threshold: Annotated[
        float | None, _option("Validation", "For net benefit. Default: the overall risk.", "RISK")
    ] = None,
    seed: Annotated[int, _option("Validation", "Of resamples, folds and random models.")] = 1,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: outputs/<the file's name>-validation.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Processes on this computer. Default: one a core.")
    ] = None,
    report: Annotated[bool, typer.Option(help="Write the figures and report.html.")] = True,
) -> None:
    """Do competing risks matter? Cox against Fine-Gray on a real cohort. Repeat an option to give several."""
    from simstudy.cohorts import tables, validation
    from simstudy.metrics.catalog import METRICS

    try:
        result = validation.validate(
            cohort,
            time=time,
            event=event,
            formula=formula,
            horizon=horizon,
            cause=cause,
            censored=censored,
            drop_missing=drop_missing,
            models=_models(model or []),
            scores=score or (),
            risks=risk or (),
            groups=group or (),
            subgroups=subgroup or (),
            external=external or (),
            external_horizon=external_horizon or (),
            bootstrap=bootstrap,
            folds=folds,
            split=_share_or_condition(split),
            split_horizon=split_horizon,
            metrics=metric or tuple(METRICS),
            threshold=threshold,
            seed=seed,
            out=out,
            workers=workers,
            report=report,
        )
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished work is kept, and the same command goes on.", err=True)
        raise typer.Exit(130) from None
    typer.echo("\n".join(tables.findings(result)))
    typer.echo(f"\n{tables.headline(result)}\n")
    for note in result.notes:
        typer.echo(f"Note: {note}")
    typer.echo(f"Results are in {result.folder}: {'report.html, figures/ and ' * report}CSV tables")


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
