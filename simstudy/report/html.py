"""The report of a study and its protocol, each one self-contained HTML file."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from simstudy.core.files import Writer, write_new_file
from simstudy.core.outline import Outline
from simstudy.performance.results import Results
from simstudy.performance.summaries import STATUSES
from simstudy.report import problems, scenarios, tables
from simstudy.report.ademp import Ademp
from simstudy.report.findings import findings
from simstudy.report.layout import layout
from simstudy.report.markup import file_stem
from simstudy.report.page import Picture, render_page, writer_of
from simstudy.report.table import Table


def report_files(results: Results) -> Iterator[tuple[str, Writer]]:
    """The relative path and writer of each file in figures/ and tables/, and last of report.html."""
    from simstudy.report.plots import default_figures

    pictures = []
    for stem, caption, figure in default_figures(results):
        pictures.append(Picture.of(figure, caption))
        yield from pictures[-1].files(stem)
    found = _tables(results)
    for stem, table in found.items():
        yield from replace(table, label=f"tab:{stem}").files(stem)
    yield "report.html", writer_of(_report(results, pictures, found).encode())


def write_report(results: Results, path: str | Path, force: bool = False) -> Path:
    """Writes the report of any results as one HTML file.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    path
        The file.
    force
        Replace a file that has other contents.

    Returns
    -------
    pathlib.Path
    """
    from simstudy.report.plots import default_figures

    pictures = [Picture.of(figure, caption, pdf=False) for _, caption, figure in default_figures(results)]
    write_new_file(Path(path), writer_of(_report(results, pictures, _tables(results)).encode()), force)
    return Path(path)


def protocol_html(outline: Outline) -> str:
    """The report's account of A, D, E, M and P, which needs no run."""
    return _page("protocol", outline)


def _page(name: str, outline: Outline, **context: Any) -> str:
    return render_page(
        f"report/templates/{name}.html",
        study=Ademp(outline, has_run=name == "report"),
        truths=scenarios.truths(outline),
        rates=scenarios.achieved_rates(outline),
        cohort=scenarios.beside_cohort(outline),
        facts=scenarios.facts(outline),
        **context,
    )


def _tables(results: Results) -> dict[str, Table]:
    """By file stem. Estimands that one table of the study file stands for, such as times, share a table."""
    outline, found = results.outline, {}
    stems: set[str] = set()
    usual = {
        file_stem(family, stems): tables.usual_rows(results, names)
        for family, names in tables.estimand_families(results).items()
    }
    compared = {
        stem: rows for stem, rows in usual.items() if (rows.groupby("estimand")["method"].nunique() > 1).any()
    }
    measures = list(dict.fromkeys(name for rows in compared.values() for name in rows["measure"].unique()))
    paired = tables.paired_rows(results, measures) if compared else None
    for stem, rows in usual.items():
        found[f"performance-{stem}"] = layout(results, rows)
        if paired is not None and len(own := tables.matching(paired, rows)):
            found[f"differences-{stem}"] = layout(results, own)
    others = {
        "failures": tables.failures(results),
        "cohort": scenarios.beside_cohort(outline),
        "truths": scenarios.truths(outline),
        "rates": scenarios.achieved_rates(outline),
    }
    return found | {stem: table for stem, table in others.items() if table}


def _report(results: Results, pictures: list[Picture], found: dict[str, Table]) -> str:
    counts = results.summaries.counts[STATUSES].to_numpy(int)
    return _page(
        "report",
        results.outline,
        findings=findings(results),
        pictures=pictures,
        tables=found,
        fits=int(counts.sum()),
        failed=int(counts[:, 1:].sum()),
        reasons=problems.reasons(results),
        outliers=problems.outliers(results),
        far=problems.FAR,
    )
