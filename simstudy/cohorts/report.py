"""The HTML report of a validation, with its figures as files."""

from collections.abc import Iterator
from typing import Any

import simstudy
from simstudy.cohorts import verdict
from simstudy.cohorts.catalogue import all_tables, suffix
from simstudy.cohorts.figures import figures
from simstudy.cohorts.privacy import PRIVATE, is_private_figure, is_private_table
from simstudy.cohorts.results import Findings
from simstudy.core.files import Writer
from simstudy.report.page import Picture, render_page, writer_of
from simstudy.report.table import Table


def report_files(result: Findings) -> Iterator[tuple[str, Writer]]:
    """The report comes twice: in full, and without what shows single patients."""
    pictures, tables = {}, all_tables(result)
    for stem, caption, figure in figures(result):
        pictures[stem] = Picture.of(figure, result.worded(caption))
        for name, writer in pictures[stem].files(stem):
            yield f"{PRIVATE}/{name}" if is_private_figure(stem) else name, writer
    for stem, table in tables.items():
        for name, writer in table.files(stem):
            yield f"{PRIVATE}/{name}" if is_private_table(stem) else name, writer
    in_both = _in_both_pages(result)
    yield f"{PRIVATE}/report.html", _page(in_both, pictures, tables, is_full=True)
    pictures = {stem: picture for stem, picture in pictures.items() if not is_private_figure(stem)}
    tables = {stem: table for stem, table in tables.items() if not is_private_table(stem)}
    yield "report.html", _page(in_both, pictures, tables, is_full=False)


def _in_both_pages(result: Findings) -> dict[str, Any]:
    return {
        "result": result,
        "answers": verdict.answers(result),
        "rule": verdict.rule(result),
        "warnings": verdict.warnings(result),
        "useless": verdict.useless_models(result) & result.nomograms.keys(),
        "private": PRIVATE,
        "evaluation_sets": [(suffix(result, judged_on), judged_on) for judged_on in result.by_weight],
        "version": simstudy.__version__,
    }


def _page(
    in_both: dict[str, Any], pictures: dict[str, Picture], tables: dict[str, Table], is_full: bool
) -> Writer:
    page = render_page(
        "cohorts/templates/validation.html",
        table=lambda stem: tables.get(stem, ""),
        picture=lambda stem: pictures.get(stem, ""),
        is_full=is_full,
        **in_both,
    )
    return writer_of(page.encode())
