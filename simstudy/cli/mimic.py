"""`simstudy mimic`."""

from pathlib import Path
from typing import Annotated

import typer

from simstudy.cli.validate import Cause, Censored, CohortFile, DropMissing, Event, Formula, Time


def mimic(
    cohort: CohortFile,
    time: Time,
    event: Event,
    out: Annotated[Path, typer.Option(metavar="STUDY.toml", help="The study file to write.")],
    formula: Formula = "1",
    horizon: Annotated[
        float | None, typer.Option(metavar="TIME", help="Default: the time for which a fifth are followed.")
    ] = None,
    cause: Cause = "1",
    censored: Censored = "0",
    drop_missing: DropMissing = False,
    resample_covariates: Annotated[
        bool,
        typer.Option("--resample-covariates", help="Draw the patients' own covariates, from a new file."),
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace files that would change.")] = False,
) -> None:
    """Write a study whose data resemble a cohort, and a figure to judge the fit by."""
    from simstudy.cohorts import mimic

    made = mimic.mimic(
        cohort,
        time=time,
        event=event,
        out=out,
        formula=formula,
        horizon=horizon,
        cause=cause,
        censored=censored,
        drop_missing=drop_missing,
        resample_covariates=resample_covariates,
        force=force,
    )
    for row in made.fit.itertuples():
        gap = f"the mechanism's curve is within {row.largest_gap:.3f} of the cohort's"
        typer.echo(f"Cause {row.cause}: risk {row.risk:.3f} by the horizon; {gap}.")
    for note in made.notes:
        typer.echo(f"Note: {note}")
    typer.echo(f"Wrote {', '.join(map(str, made.files))}. Look at the figure, then use `simstudy run`.")
