"""`simstudy mimic`."""

from pathlib import Path
from typing import Annotated

import typer

from simstudy.cli import file_options as shared
from simstudy.cli.studies import Force


def mimic(
    context: typer.Context,
    cohort: shared.CohortFile,
    event: shared.Event,
    out: Annotated[Path, typer.Option(metavar="STUDY.toml", help="The study file to write.")],
    formula: shared.Formula = "1",
    horizon: Annotated[
        float | None, typer.Option(metavar="TIME", help="Default: the time for which a fifth are followed.")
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
    resample_covariates: Annotated[
        bool,
        typer.Option("--resample-covariates", help="Draw the patients' own covariates, from a new file."),
    ] = False,
    force: Force = False,
) -> None:
    """Write a study whose data resemble a cohort, and a figure to judge the fit by."""
    from simstudy.cohorts import mimic

    made = mimic.mimic(
        cohort,
        out=out,
        formula=formula,
        horizon=horizon,
        sheet=sheet,
        drop_missing=drop_missing,
        resample_covariates=resample_covariates,
        force=force,
        **shared.outcome_options(context),
    )
    for row in made.fit.itertuples():
        gap = f"the mechanism's curve is within {row.largest_gap:.3f} of the cohort's"
        typer.echo(f"Cause {row.cause}: risk {row.risk:.3f} by the horizon; {gap}.")
    own, mimicked = (f"{100 * gap:.2f}" for gap in made.km_gaps)
    typer.echo(
        f"1 − KM exceeds the incidence by {own} percentage points in the cohort, and {mimicked} in its mimic."
    )
    for note in made.notes:
        typer.echo(f"Note: {note}")
    typer.echo(f"Wrote {', '.join(map(str, made.files))}. Look at the figure, then use `simstudy run`.")
