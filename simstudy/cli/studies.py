"""The commands that make, run and look into studies."""

import csv
import shutil
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import simstudy
from simstudy.cli.interrupting import resumable
from simstudy.core.errors import InputError, unknown
from simstudy.core.files import write_new_file

StudyFile = Annotated[Path, typer.Argument(help="A study file.", metavar="STUDY")]
Folder = Annotated[Path, typer.Argument(help="The folder of a run.", metavar="DIR")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that would change.")]
Workers = Annotated[int | None, typer.Option(help="Processes on this computer. Default: one a core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use a running Dask cluster.")]
Cluster = Annotated[str | None, typer.Option(help="Start one on slurm, pbs, sge or lsf.")]
Jobs = Annotated[int | None, typer.Option(help="How many batch jobs that cluster gets.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Default: outputs/<the file's name>.")]
Replicates = Annotated[int | None, typer.Option(help="In place of the study's own number.")]
Report = Annotated[bool, typer.Option(help="Write the figures, tables and report.html.")]
Retry = Annotated[bool, typer.Option("--retry", help="Run again fits that raised, crashed or timed out.")]


def run(
    study: StudyFile,
    out: Out = None,
    replicates: Replicates = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    jobs: Jobs = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Compute only this share, for simstudy merge.")
    ] = None,
    report: Report = True,
    retry: Retry = False,
) -> None:
    """Compute what the results folder lacks, print the headline table and write the results."""
    if shard is not None:
        if scheduler or cluster or jobs:
            raise InputError("a --shard runs where it is started, with no --scheduler, --cluster or --jobs")
        with resumable():
            folder = simstudy.run_shard(
                study, shard, out, replicates=replicates, workers=workers, retry=retry
            )
        typer.echo(f"Shard {shard} is in {folder}. When all are done, join them with simstudy merge.")
        return
    with resumable():
        results = simstudy.run(
            study,
            out,
            replicates=replicates,
            workers=workers,
            scheduler=scheduler,
            cluster=cluster,
            jobs=jobs,
            report=report,
            retry=retry,
        )
    _print(results, report)


def merge(
    study: StudyFile,
    out: Out = None,
    replicates: Replicates = None,
    workers: Workers = None,
    report: Report = True,
) -> None:
    """Join the shards of run --shard, and write the results. Names any shard that is not ready."""
    with resumable():
        results = simstudy.merge(study, out, replicates=replicates, workers=workers, report=report)
    _print(results, report)


def _print(results: Any, report: bool) -> None:
    from simstudy.report.terminal import print_headline

    print_headline(results)
    more = ", report.html, figures/ and tables/" if report else ""
    typer.echo(f"Results are in {results.folder}: performance.csv, performance.nc, failures.csv{more}")


def new(
    template: Annotated[
        str, typer.Argument(help="Which study to start from.")
    ] = "when_competing_risks_matter",
    show_list: Annotated[bool, typer.Option("--list", help="List the templates.")] = False,
    force: Force = False,
) -> None:
    """Write a commented study file to start from, in the current folder."""
    from simstudy.study.templates import aim_of, files_of, templates

    available = templates()
    if show_list:
        for name, path in available.items():
            typer.echo(f"{name}\n    {aim_of(path)}")
        return
    name = template.removesuffix(".toml")
    if name not in available:
        raise InputError(unknown("template", template, available))
    for source in files_of(available[name]):
        write_new_file(Path(source.name), partial(shutil.copyfile, source), force)
        typer.echo(f"Wrote {source.name}")
    typer.echo(f"Edit it, then: simstudy check {name}.toml, and simstudy run {name}.toml")


def check(
    study: StudyFile,
    workers: Workers = None,
    protocol: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write the study's ADEMP text, to preregister.")
    ] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write every scenario's truths, scales and rates.")
    ] = None,
    force: Force = False,
) -> None:
    """Show the scenarios, solved scales and truths, and from a short pilot the time and replicates needed."""
    from simstudy.cli.printing import print_check
    from simstudy.engine.clusters import WhereToRun
    from simstudy.writing import check_suffix, write_table

    if table:
        check_suffix(table)
    checked = simstudy.check(study, workers=workers)
    print_check(checked, WhereToRun(workers).local_workers)
    if table:
        write_new_file(table, lambda draft: write_table(checked.scenarios(), draft), force)
        typer.echo(f"Wrote {table}")
    if protocol:
        from simstudy.report.html import protocol_html

        write_new_file(
            protocol, lambda draft: draft.write_text(protocol_html(checked.outline), "utf-8"), force
        )
        typer.echo(f"Wrote {protocol}")


def report(folder: Folder) -> None:
    """Write the figures, tables and HTML report of a finished run."""
    from simstudy.study.outputs import write_report

    for line in write_report(folder):
        typer.echo(line)
    typer.echo(f"Wrote {folder / 'report.html'}, with figures/ and tables/ beside it")


def export(
    folder: Folder,
    file: Annotated[Path, typer.Argument(help="A .csv, .parquet or .dta file.")],
    estimand: Annotated[str | None, typer.Option(help="Only this one, as rsimsum may need.")] = None,
    force: Force = False,
) -> None:
    """Write one row a fit, for rsimsum, siman or your own analysis."""
    results = simstudy.open_results(folder)
    results.export(file, force, estimand)
    typer.echo(f"Wrote {file}")
    methods = results.summaries.counts.groupby("estimand")["method"].agg(frozenset)
    if estimand is None and methods.nunique() > 1:
        typer.echo("Not every method has every estimand. For rsimsum, export each by itself with --estimand.")


def replay(
    folder: Folder,
    at: Annotated[str, typer.Option(metavar="FACTOR=LEVEL,...", help="The scenario.")] = "",
    replicate: Annotated[int, typer.Option(help="Replicates count from 0.")] = 0,
    data: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write the replicate's data.")] = None,
    method: Annotated[list[str] | None, typer.Option(help="Run only this method. May be repeated.")] = None,
    force: Force = False,
) -> None:
    """Run one replicate again, in this process, with tracebacks."""
    import faulthandler

    from simstudy.cli.printing import print_replay
    from simstudy.study.replaying import sample_frame
    from simstudy.writing import check_suffix, write_table

    def save(sample: Any) -> None:
        if data:
            write_new_file(data, lambda draft: write_table(sample_frame(sample), draft), force)
            typer.echo(f"Wrote {data}")

    if data:
        check_suffix(data)
    faulthandler.enable()
    print_replay(simstudy.replay(folder, _levels(at), replicate, methods=method or (), on_sample=save))


def _levels(text: str) -> dict[str, str]:
    levels = {}
    for pair in next(csv.reader([text], skipinitialspace=True)):
        name, equals, level = map(str.strip, pair.partition("="))
        if not equals or name in levels:
            raise InputError(f"--at: found {pair!r}; allowed: each factor once, as in size=200,competing=0.5")
        levels[name] = level
    return levels
