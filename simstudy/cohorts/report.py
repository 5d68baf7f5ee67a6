"""The HTML report of a validation, with its figures as files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import simstudy
from simstudy.cohorts import tables
from simstudy.cohorts.figures import suffixes
from simstudy.cohorts.results import Validation
from simstudy.core.files import Writer
from simstudy.report.page import Picture, render_page
from simstudy.report.plots.saving import render


def report_files(result: Validation) -> Iterator[tuple[str, Writer]]:
    pictures = {}
    for stem, caption, figure in result.figures():
        pictures[stem] = Picture.of(figure, caption)
        yield f"figures/{stem}.png", partial(Path.write_bytes, data=pictures[stem].png)
        yield f"figures/{stem}.pdf", partial(Path.write_bytes, data=render(figure, "pdf"))
    page = render_page(
        "cohorts/templates/validation.html",
        result=result,
        tables=tables,
        pictures=pictures,
        trials=list(zip(suffixes(result), result.trials, strict=True)),
        version=simstudy.__version__,
    )
    yield "report.html", partial(Path.write_bytes, data=page.encode())
