"""A table of text, and its forms: LaTeX, Word, Markdown, CSV and HTML."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Self

import pandas as pd

from simstudy.core.errors import InputError, unknown
from simstudy.core.files import Writer, write_new_file
from simstudy.report import latex, word
from simstudy.report.markup import markdown_text, plain_text
from simstudy.writing import FORMULA

_ROWS_ON_A_PAGE = 36


@dataclass(frozen=True)
class Table:
    """Text in rows and columns, which `save` writes as LaTeX, Word, Markdown, CSV or HTML.

    Parameters
    ----------
    caption
        What it shows.
    header
        The names of the columns.
    rows
        The cells.
    keys
        How many of the first columns name the rows.
    note
        How to read the cells.
    texts
        How many of the last columns are text. Those between are numbers.
    remarks
        What the numbers are. Even a CSV file has them.
    groups
        For each column, a heading above its name. Neighbours with the same one share it.
    label
        For LaTeX's references, such as "tab:risk".
    """

    caption: str
    header: list[str]
    rows: list[list[str]]
    keys: int = 1
    note: str = ""
    texts: int = 0
    remarks: str = ""
    groups: Sequence[str] = ()
    label: str = ""

    def __post_init__(self) -> None:
        if any(len(row) != len(self.header) for row in (*self.rows, self.groups or self.header)):
            raise InputError(f"each row of a table, and its groups, must have {len(self.header)} cells")
        if re.search(r"[^\w:.\-]", self.label, re.ASCII):
            raise InputError(f"label: found {self.label!r}; allowed: letters, digits and : . - _")

    @property
    def footnote(self) -> str:
        """The text under the table."""
        return f"{self.note} {self.remarks}".strip()

    @property
    def is_long(self) -> bool:
        """Whether it runs over a page."""
        return len(self.rows) > _ROWS_ON_A_PAGE

    def head(self, count: int) -> Self:
        """The first rows, with a note that says so if there are more."""
        if len(self.rows) <= count:
            return self
        note = f"The first {count} of {len(self.rows):,} rows are shown. {self.note}".strip()
        return replace(self, rows=self.rows[:count], note=note)

    def to_frame(self) -> pd.DataFrame:
        """The cells as text."""
        cells = [list(map(plain_text, row)) for row in self.rows]
        names = [list(map(plain_text, line)) for line in (self.groups, self.header) if line]
        return pd.DataFrame(cells, columns=pd.MultiIndex.from_arrays(names) if self.groups else names[0])

    def to_csv(self) -> str:
        """As the text of a CSV file."""
        text, rows = io.StringIO(), [self._flat_header(), *map(self._with_minus, self.rows)]
        if self.remarks:
            last = ["Notes", self.remarks, *[""] * len(rows)]
            rows = [[*row, cell] for row, cell in zip(rows, last, strict=False)]
        csv.writer(text, lineterminator="\n").writerows(
            [re.sub(FORMULA, "'", plain_text(cell)) for cell in row] for row in rows
        )
        return text.getvalue()

    def to_markdown(self) -> str:
        """As Markdown, with its caption and notes."""
        rows = [list(map(markdown_text, row)) for row in [self._flat_header(), *self.rows]]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        sides = list(zip(widths, self.right_aligned(), strict=True))
        formats = [f"{'>' if right else '<'}{width}" for width, right in sides]
        rows.insert(1, ["-" * (width - 1) + (":" if right else "-") for width, right in sides])
        lines = [" | ".join(map(format, row, formats, strict=True)) for row in rows]
        blocks = [markdown_text(self.caption), "\n".join(f"| {line} |" for line in lines)]
        return "\n\n".join(filter(None, [*blocks, markdown_text(self.footnote)])) + "\n"

    def to_latex(self) -> str:
        """It fits the page of LaTeX's article class. Its first line names the packages that it needs."""
        return latex.table_text(self)

    def to_docx(self) -> bytes:
        """The contents of a Word file."""
        return word.document(self)

    def to_html(self, styled: bool = True) -> str:
        """A `<table>`. If `styled`, its rules and alignment are on the cells, to survive pasting."""
        right = self.right_aligned()

        def line(tag: str, cells: list[str], rule: str, gap: bool = False) -> str:
            def look(number: bool) -> str:
                if not styled:
                    return ' class="number"' if number else ""
                side = "right;white-space:nowrap" if number else "left"
                return (
                    f' style="{rule}padding:{8 if gap else 2}px 8px 2px;vertical-align:top;text-align:{side}"'
                )

            parts = (
                f"<{tag}{look(number)}>{escape(plain_text(cell))}</{tag}>"
                for cell, number in zip(cells, right, strict=True)
            )
            opening = '<tr class="group">' if gap else "<tr>"
            return f"{opening}{''.join(parts)}</tr>"

        bottom = "border-bottom:1.5pt solid;"
        top = "border-top:1.5pt solid;"
        head = line("th", self.header, top * (not self.groups) + "border-bottom:0.75pt solid;")
        if self.groups:
            spans = (
                f'<th colspan="{count}"'
                + (
                    f' style="{top}{"border-bottom:0.5pt solid" * bool(text)}"'
                    if styled
                    else ' class="span"' * bool(text)
                )
                + f">{escape(plain_text(text))}</th>"
                for text, count in self.spans()
            )
            head = f'<tr class="groups">{"".join(spans)}</tr>{head}'
        body = "\n".join(
            line("td", cells, bottom * (place == len(self.rows)), gap)
            for place, (gap, cells) in enumerate(self.printed(), 1)
        )
        caption, note = (escape(plain_text(text)) for text in (self.caption, self.footnote))
        table, title = (
            (' style="border-collapse:collapse"', ' style="text-align:left"') if styled else ("", "")
        )
        return (
            f"<table{table}>\n<caption{title}>{caption}</caption>\n"
            f"<thead>{head}</thead>\n<tbody>\n{body}\n</tbody>\n</table>"
            + (f'\n<p class="note">{note}</p>' if note else "")
        )

    def save(self, path: str | Path, force: bool = False) -> None:
        """Writes a .tex, .docx, .md, .csv or .html file. One with other contents is kept unless `force`."""
        write_new_file(Path(path), self.write, force)

    def write(self, path: Path) -> None:
        """To a file, in the form that its suffix names."""
        title = escape(plain_text(self.caption))
        forms: dict[str, Callable[[], str | bytes]] = {
            ".docx": self.to_docx,
            ".tex": self.to_latex,
            ".md": self.to_markdown,
            ".csv": lambda: f"\ufeff{self.to_csv()}",  # by the mark Excel knows UTF-8
            ".html": lambda: (
                f'<!doctype html>\n<meta charset="utf-8">\n<title>{title}</title>\n{self.to_html()}\n'
            ),
        }
        if path.suffix.lower() not in forms:
            raise InputError(unknown("file type", path.suffix, forms))
        contents = forms[path.suffix.lower()]()
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)

    def files(self, stem: str) -> list[tuple[str, Writer]]:
        """The path within a report's folder, and the writer, of each of its forms."""
        return [
            (f"tables/{stem}{suffix}", self.write) for suffix in (".tex", ".docx", ".md", ".csv", ".html")
        ]

    def spans(self) -> list[tuple[str, int]]:
        """Each of the `groups`, with the number of its columns."""
        return [(text, len(list(run))) for text, run in groupby(self.groups)]

    def _flat_header(self) -> list[str]:
        lines = zip(self.groups or [""] * len(self.header), self.header, strict=True)
        return [": ".join(filter(None, names)) for names in lines]

    def right_aligned(self) -> list[bool]:
        """Whether each column holds numbers."""
        return [self.keys <= place < len(self.header) - self.texts for place in range(len(self.header))]

    def _with_minus(self, row: list[str]) -> list[str]:
        """With true minus signs, which a spreadsheet does not take for the start of a formula."""
        return [
            re.sub(r"(?<![\w.])-(?=[\d.]|inf)", "−", cell) if number else cell
            for cell, number in zip(row, self.right_aligned(), strict=True)
        ]

    def printed(self) -> Iterator[tuple[bool, list[str]]]:
        """Whether each row starts a new group, and its cells. On one page, keys that repeat are left out."""
        above: list[str] = []
        for row in self.rows:
            same = 0
            while above and same < self.keys - 1 and row[same] == above[same]:
                same += 1
            gap = bool(above) and self.keys > 1 and same < max(1, self.keys - 2)
            blank = 0 if self.is_long else same
            yield gap, [""] * blank + self._with_minus(row)[blank:]
            above = row

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return self.to_markdown()
