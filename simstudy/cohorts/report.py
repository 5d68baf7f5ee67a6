"""The HTML report of a validation, with its figures as files."""

from collections.abc import Iterator

import simstudy
from simstudy.cohorts import tables
from simstudy.cohorts.figures import suffixes
from simstudy.cohorts.results import Validation
from simstudy.core.files import Writer
from simstudy.report.page import Picture, render_page, writer_of


def report_files(result: Validation) -> Iterator[tuple[str, Writer]]:
    pictures = {}
    for stem, caption, figure in result.figures():
        pictures[stem] = Picture.of(figure, caption)
        yield from pictures[stem].files(stem)
    page = render_page(
        "cohorts/templates/validation.html",
        result=result,
        tables=tables,
        pictures=pictures,
        trials=list(zip(suffixes(result), result.trials, strict=True)),
        version=simstudy.__version__,
    )
    yield "report.html", writer_of(page.encode())
