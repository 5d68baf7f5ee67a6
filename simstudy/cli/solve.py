"""`simstudy solve`."""

from pathlib import Path
from typing import Annotated

import typer

import simstudy
from simstudy.cli import studies as shared
from simstudy.cli.interrupting import resumable

_MOST_SENTENCES = 40


def solve(
    study: shared.StudyFile,
    factor: Annotated[
        str, typer.Option("--for", metavar="FACTOR", help="A numeric factor. Its levels are a first bracket.")
    ],
    measure: Annotated[str, typer.Option(metavar="NAME", help="Such as rejection, coverage or a metric.")],
    target: Annotated[float, typer.Option(help="The measure's wanted value.")],
    estimand: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this one. May be repeated.")
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this one. May be repeated.")
    ] = None,
    between: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Try only these levels.")
    ] = None,
    precision: Annotated[float, typer.Option(help="Of the interval, as a share of the level.")] = 0.02,
    max_replicates: Annotated[int, typer.Option(help="Of each search.")] = 200_000,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: outputs/<the file's name>-solve.")
    ] = None,
    workers: shared.Workers = None,
    scheduler: shared.Scheduler = None,
    cluster: shared.Cluster = None,
    jobs: shared.Jobs = None,
    report: Annotated[bool, typer.Option(help="Write the figures.")] = True,
    retry: shared.Retry = False,
) -> None:
    """Find a sample size or a tipping point: the level of a factor at which a measure meets a target."""
    with resumable():
        solution = simstudy.solve(
            study,
            factor,
            measure,
            target,
            estimand=estimand or (),
            method=method or (),
            between=between,
            precision=precision,
            max_replicates=max_replicates,
            out=out,
            workers=workers,
            scheduler=scheduler,
            cluster=cluster,
            jobs=jobs,
            report=report,
            retry=retry,
        )
    sentences = solution.sentences()
    typer.echo("\n" + "\n".join(sentences[:_MOST_SENTENCES]) + "\n")
    if len(sentences) > _MOST_SENTENCES:
        typer.echo(f"These are the first {_MOST_SENTENCES} of {len(sentences):,} searches.")
    files = "solution.csv, solution_points.csv" + ", solution.html, figures/" * report
    typer.echo(f"Results are in {solution.folder}: {files} and solution.txt, for a protocol")
