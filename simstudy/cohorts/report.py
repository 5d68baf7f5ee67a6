"""The HTML report of a validation, with its figures as files."""

from collections.abc import Iterator

import simstudy
from simstudy.cohorts import tables
from simstudy.cohorts.figures import figures, suffixes
from simstudy.cohorts.privacy import PRIVATE, is_private_figure
from simstudy.cohorts.results import Validation
from simstudy.core.files import Writer
from simstudy.report.page import Picture, render_page, writer_of


def report_files(result: Validation) -> Iterator[tuple[str, Writer]]:
    """The report comes twice: in full, and without what shows single patients."""
    pictures = {}
    for stem, caption, figure in figures(result):
        pictures[stem] = Picture.of(figure, caption)
        for name, writer in pictures[stem].files(stem):
            yield f"{PRIVATE}/{name}" if is_private_figure(stem) else name, writer
    shared = {stem: picture for stem, picture in pictures.items() if not is_private_figure(stem)}
    yield f"{PRIVATE}/report.html", _page(result, pictures, is_full=True)
    yield "report.html", _page(result, shared, is_full=False)


def _page(result: Validation, pictures: dict[str, Picture], is_full: bool) -> Writer:
    page = render_page(
        "cohorts/templates/validation.html",
        result=result,
        tables=tables,
        pictures=pictures,
        is_full=is_full,
        private=PRIVATE,
        evaluation_sets=list(zip(suffixes(result), result.evaluation_sets, strict=True)),
        version=simstudy.__version__,
    )
    return writer_of(page.encode())
