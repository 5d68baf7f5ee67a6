"""`solve`: a sample size or a tipping point."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import simstudy
from simstudy.core.arguments import OneOrMore, as_list
from simstudy.core.files import Writer
from simstudy.core.seeds import digest
from simstudy.engine.clusters import WhereToRun
from simstudy.engine.store import Store
from simstudy.report.page import Picture, render_page, writer_of
from simstudy.report.progress import Progress
from simstudy.searching.cases import Cases
from simstudy.searching.question import Question
from simstudy.searching.rounds import Rounds
from simstudy.searching.solution import Solution
from simstudy.study.loading import compiled_from
from simstudy.study.outputs import check_ours, write_files
from simstudy.study.spec import Study
from simstudy.writing import write_table

_TEXTS = ("solution.csv", "solution_points.csv", "solution.txt")
_CURVES = (
    "The measure at each level that was run, with 95% Monte Carlo intervals, the fitted curve, the target "
    "and the answer."
)
_FRONTIER = "The answer at each level of the other factors, with 95% Monte Carlo intervals."


def solve(
    study: Study | str | Path,
    factor: str,
    measure: str,
    target: float,
    *,
    estimand: OneOrMore = (),
    method: OneOrMore = (),
    between: Sequence[float] | None = None,
    precision: float = 0.02,
    max_replicates: int = 200_000,
    out: str | Path | None = None,
    client: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: str | None = None,
    jobs: int | None = None,
    report: bool = True,
    retry: bool = False,
    progress: bool = True,
) -> Solution:
    """Finds the level of a factor at which a measure meets a target, such as the n for 80% power.

    It does so for each method, estimand and combination of the other factors. The study's own number of
    replicates plays no part.

    Parameters
    ----------
    study
        A `Study`, or the path of a study file.
    factor
        A numeric one. Its levels are a first bracket, and if they are all whole numbers, so is the answer.
    measure
        Any measure or metric, such as "rejection", "coverage" or "calibration_slope".
    target
        Its wanted value.
    estimand
        Only these; by default all that have the measure.
    method
        Only these; by default all.
    between
        The least and the greatest level to try; by default the bracket widens up to 100-fold.
    precision
        How far the 95% Monte Carlo interval may reach on each side, as a share of the level.
    max_replicates
        Of each search.
    out
        The folder; by default `outputs/<the study file's name>-solve`.
    client
        A Dask client to compute on.
    workers
        Processes on this computer; by default one a core.
    scheduler
        The address of a running Dask cluster.
    cluster
        "slurm", "pbs", "sge" or "lsf", to start one on that batch system.
    jobs
        How many batch jobs that cluster gets.
    report
        Write the figures.
    retry
        Run again the fits that raised, crashed or timed out.
    progress
        Show what is being done.

    Returns
    -------
    Solution
    """
    limits = None if between is None else tuple(as_list(between))
    question = Question(
        factor, measure, target, as_list(estimand), as_list(method), limits, precision, max_replicates
    )
    compiled = compiled_from(study)
    cases, where = Cases(compiled, question), WhereToRun(workers, client, scheduler, cluster, jobs)
    rounds = Rounds(cases, where)
    folder = Path(out) if out is not None else Path("outputs", f"{compiled.study.name}-solve")
    with Store.writing(folder) as store, Progress(progress) as display:
        check_ours(store, _TEXTS)
        rounds.run(store, display, retry)
        used = sum(case.search.replicates for case in cases.all)
        display.say(
            f"The answers rest on {used:,} replicates; {rounds.computed:,} data sets were computed now."
        )
        outline = compiled.outline()
        outline.cautions, outline.versions = rounds.cautions, {"simstudy": simstudy.__version__}
        solution = Solution(folder, cases, outline)
        display.stage("Writing the results")
        protocol = solution.protocol()
        write_files(store, _files(solution, protocol, report), digest(protocol), "solve")
    return solution


def _files(solution: Solution, protocol: str, report: bool) -> Iterator[tuple[str, Writer]]:
    writers = (
        partial(write_table, solution.table()),
        partial(write_table, solution.points()),
        writer_of(protocol.encode()),
    )
    yield from zip(_TEXTS, writers, strict=True)
    if report:
        pictures = {"solution": Picture.of(solution.plot(), _CURVES)}
        if solution.cases.varied:
            pictures["frontier"] = Picture.of(solution.plot_frontier(), _FRONTIER)
        for stem, picture in pictures.items():
            yield from picture.files(stem)
        page = render_page(
            "searching/solution.html",
            study=solution.outline.study,
            sentences=solution.sentences(),
            pictures=pictures.values(),
            methods=protocol.split("\n\n")[:2],
        )
        yield "solution.html", writer_of(page.encode())
