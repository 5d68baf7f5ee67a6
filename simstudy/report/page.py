"""Self-contained HTML pages, from templates that extend report/templates/base.html."""

import re
from base64 import b64encode
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from simstudy.core.files import Writer
from simstudy.report.markup import plain_text
from simstudy.report.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROWS_SHOWN = 200
_NUMBERED = {noun: Markup(f"<!--{noun}-->") for noun in ("Figure", "Table")}  # no user's text can hold these
_PIXELS_AN_INCH = 128  # on screen, so that a figure's 8-point text is as large as a table's


@dataclass(frozen=True)
class Picture:
    """A figure, rendered once for both its files and the page."""

    caption: str
    inches: float
    png: bytes
    pdf: bytes = b""

    @classmethod
    def of(cls, figure: "Figure", caption: str, pdf: bool = True) -> Self:
        from simstudy.report.plots.saving import render_all

        resolutions = {"png": 200, "pdf": 300} if pdf else {"png": 200}
        return cls(caption, figure.get_figwidth(), *render_all(figure, resolutions))

    def files(self, stem: str) -> list[tuple[str, Writer]]:
        return [(f"figures/{stem}.png", writer_of(self.png)), (f"figures/{stem}.pdf", writer_of(self.pdf))]

    def __html__(self) -> str:
        return Markup(
            '<figure><img src="data:image/png;base64,{0}" width="{1}" alt="{2}">'
            "<figcaption>{3}{2}</figcaption></figure>"
        ).format(
            b64encode(self.png).decode(),
            round(self.inches * _PIXELS_AN_INCH),
            plain_text(self.caption),
            _NUMBERED["Figure"],
        )


def writer_of(contents: bytes) -> Writer:
    return partial(Path.write_bytes, data=contents)


def render_page(template: str, **context: Any) -> str:
    """`template` is a path inside the package. In it, a `Table` or a `Picture` shows, numbered."""
    page = _environment().get_template(template).render(context)
    for noun, mark in _NUMBERED.items():
        first, *rest = page.split(mark)
        page = first + "".join(f"<b>{noun} {number}.</b> {text}" for number, text in enumerate(rest, 1))
    return page


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("simstudy", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )


def _shown(value: Any) -> Any:
    if isinstance(value, Table):
        table, _, note = value.head(ROWS_SHOWN).to_html(styled=False).partition("</table>")
        caption, table = re.split("<caption>|</caption>", table, maxsplit=2)[1:]
        return Markup(
            f'<figure class="table"><figcaption>{_NUMBERED["Table"]}{caption}</figcaption>'
            f'<div class="scroll" tabindex="0"><table>{table}</table></div>{note}</figure>'
        )
    return plain_text(value) if type(value) is str else value
