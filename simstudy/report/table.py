"""A table of text, and its forms: LaTeX, Markdown, CSV and HTML."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Self

import pandas as pd

from simstudy.core.errors import InputError, unknown
from simstudy.core.files import write_new_file
from simstudy.report.markup import latex_text, markdown_text, plain_text, wrapped
from simstudy.writing import FORMULA

_ROWS_ON_A_PAGE = 36
_CHARACTERS_ON_A_LINE = 80


@dataclass(frozen=True)
class Table:
    """Text in rows and columns, which `save` writes as LaTeX, Markdown, CSV or HTML.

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
    """

    caption: str
    header: list[str]
    rows: list[list[str]]
    keys: int = 1
    note: str = ""
    texts: int = 0
    remarks: str = ""

    @property
    def footnote(self) -> str:
        """The text under the table."""
        return f"{self.note} {self.remarks}".strip()

    def head(self, count: int) -> Self:
        """The first rows, with a note that says so if there are more."""
        if len(self.rows) <= count:
            return self
        note = f"The first {count} of {len(self.rows):,} rows are shown. {self.note}".strip()
        return replace(self, rows=self.rows[:count], note=note)

    def to_frame(self) -> pd.DataFrame:
        """The cells as text."""
        cells = [list(map(plain_text, row)) for row in self.rows]
        return pd.DataFrame(cells, columns=list(map(plain_text, self.header)))

    def to_csv(self) -> str:
        """As the text of a CSV file."""
        text, rows = io.StringIO(), [self.header, *map(self._with_minus, self.rows)]
        if self.remarks:
            last = ["Notes", self.remarks, *[""] * len(rows)]
            rows = [[*row, cell] for row, cell in zip(rows, last, strict=False)]
        csv.writer(text, lineterminator="\n").writerows(
            [re.sub(FORMULA, "'", plain_text(cell)) for cell in row] for row in rows
        )
        return text.getvalue()

    def to_markdown(self) -> str:
        """As Markdown, with its caption and notes."""
        rows = [list(map(markdown_text, row)) for row in [self.header, *self.rows]]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        sides = list(zip(widths, self._right(), strict=True))
        formats = [f"{'>' if right else '<'}{width}" for width, right in sides]
        rows.insert(1, ["-" * (width - 1) + (":" if right else "-") for width, right in sides])
        lines = [" | ".join(map(format, row, formats, strict=True)) for row in rows]
        blocks = [markdown_text(self.caption), "\n".join(f"| {line} |" for line in lines)]
        return "\n\n".join(filter(None, [*blocks, markdown_text(self.footnote)])) + "\n"

    def to_latex(self) -> str:
        """Needs booktabs. A wide table also needs graphicx, and one longer than a page longtable."""

        def line(cells: list[str]) -> str:
            return " & ".join(map(latex_text, cells)) + r" \\"

        body = [("\\addlinespace\n" if gap else "") + line(cells) for gap, cells in self._printed()]
        columns = "".join("r" if right else "l" for right in self._right())
        if self.texts:
            columns = columns[: -self.texts] + "p{0.3\\linewidth}" * self.texts
        caption = f"\\caption{{{latex_text(f'{self.caption} {self.footnote}'.strip())}}}"
        widths = [max(map(len, column)) for column in zip([""] * len(self.header), *self.rows, strict=True)]
        tops = [wrapped(text, max(width, 9)) for text, width in zip(self.header, widths, strict=True)]
        head = [
            "\\toprule",
            " & ".join(map(_stacked, tops, self._right(), strict=True)) + r" \\",
            "\\midrule",
        ]
        width = sum(max(width, *map(len, top)) + 2 for width, top in zip(widths, tops, strict=True))
        wide = width > _CHARACTERS_ON_A_LINE
        if len(self.rows) > _ROWS_ON_A_PAGE:
            size = "\\scriptsize\\setlength{\\tabcolsep}{3pt}" if wide else "\\small"
            lines = ["% Needs \\usepackage{booktabs,longtable}", f"\\begingroup{size}"]
            lines += [f"\\begin{{longtable}}{{{columns}}}", f"{caption} \\\\", *head, "\\endfirsthead"]
            lines += [*head, "\\endhead", "\\bottomrule", "\\endfoot", *body, "\\end{longtable}\\endgroup"]
        else:
            tabular = [f"\\begin{{tabular}}{{{columns}}}", *head, *body, "\\bottomrule", "\\end{tabular}%"]
            lines = [f"% Needs \\usepackage{{booktabs{',graphicx' if wide else ''}}}", "\\begin{table}[htbp]"]
            lines += ["\\centering\\small", caption, "\\smallskip"]
            lines += ["\\resizebox{\\linewidth}{!}{%", *tabular, "}"] if wide else tabular
            lines += ["\\end{table}"]
        return "\n".join(lines) + "\n"

    def to_html(self, styled: bool = True) -> str:
        """A `<table>`. Word ignores style sheets, so the rules and alignment are on the cells if `styled`."""
        right = self._right()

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
        head = line("th", self.header, "border-top:1.5pt solid;border-bottom:0.75pt solid;")
        body = "\n".join(
            line("td", cells, bottom * (place == len(self.rows)), gap)
            for place, (gap, cells) in enumerate(self._printed(), 1)
        )
        caption = escape(plain_text(f"{self.caption} {self.footnote}".strip()))
        table, title = (
            (' style="border-collapse:collapse"', ' style="text-align:left"') if styled else ("", "")
        )
        return (
            f"<table{table}>\n<caption{title}>{caption}</caption>\n"
            f"<thead>{head}</thead>\n<tbody>\n{body}\n</tbody>\n</table>"
        )

    def save(self, path: str | Path, force: bool = False) -> None:
        """Writes a .tex, .md, .csv or .html file. One with other contents is kept unless `force`."""
        write_new_file(Path(path), self.write, force)

    def write(self, path: Path) -> None:
        """To a file, in the form that its suffix names."""
        title = escape(plain_text(self.caption))
        forms = {
            ".tex": self.to_latex,
            ".md": self.to_markdown,
            ".csv": lambda: f"\ufeff{self.to_csv()}",  # by the mark Excel knows UTF-8
            ".html": lambda: (
                f'<!doctype html>\n<meta charset="utf-8">\n<title>{title}</title>\n{self.to_html()}\n'
            ),
        }
        if path.suffix.lower() not in forms:
            raise InputError(unknown("file type", path.suffix, forms))
        path.write_text(forms[path.suffix.lower()](), encoding="utf-8")

    def _right(self) -> list[bool]:
        return [self.keys <= place < len(self.header) - self.texts for place in range(len(self.header))]

    def _with_minus(self, row: list[str]) -> list[str]:
        """With true minus signs, which a spreadsheet does not take for the start of a formula."""
        return [
            re.sub(r"(?<![\w.])-(?=[\d.]|inf)", "−", cell) if number else cell
            for cell, number in zip(row, self._right(), strict=True)
        ]

    def _printed(self) -> Iterator[tuple[bool, list[str]]]:
        """Whether each row starts a new group, and its cells. On one page, keys that repeat are left out."""
        above: list[str] = []
        for row in self.rows:
            same = 0
            while above and same < self.keys - 1 and row[same] == above[same]:
                same += 1
            gap = bool(above) and self.keys > 1 and same < max(1, self.keys - 2)
            blank = same if len(self.rows) <= _ROWS_ON_A_PAGE else 0
            yield gap, [""] * blank + self._with_minus(row)[blank:]
            above = row

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return self.to_markdown()


def _stacked(lines: list[str], right: bool) -> str:
    """A LaTeX heading of several lines."""
    text = r"\\".join(map(latex_text, lines))
    column = "@{}r@{}" if right else "@{}l@{}"
    return text if len(lines) == 1 else f"\\begin{{tabular}}[b]{{{column}}}{text}\\end{{tabular}}"
