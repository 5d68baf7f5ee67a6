"""A table as LaTeX that fits the page: in smaller type, with wrapped text, and at worst in several parts.

Widths are estimated, in digits of the table's own type.
"""

from functools import cache
from itertools import groupby
from typing import NamedTuple

from simstudy.report.latex_text import latex_text
from simstudy.report.markup import plain_text, wrapped
from simstudy.report.printable import Printable

# The digits that fill a line of the article class, at whichever of its three sizes gives the fewest.
_LINES = {"small": 70.0, "footnotesize": 76.0, "scriptsize": 83.0}
_DIGIT = 0.53  # em
_GAP = 1.6  # between columns
_TEXT_WIDTHS = (40.0, 24.0, 16.0)  # at which text wraps, as room gets short
_WIDTHS = {
    **dict.fromkeys(" \xa0.,:;!'|ijl[]", 0.6),
    **dict.fromkeys("()ftrsI-", 0.8),
    **dict.fromkeys("0123456789acegoz/–", 1.0),
    **dict.fromkeys("bdhknpquvxy", 1.12),
    **dict.fromkeys("MW", 2.0),
}
_OTHER_WIDTH, _UNKNOWN_WIDTH = 1.7, 9.0  # the second is that of [U+4E2D]
_SHRINK_TO_THE_LINE = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


class _Column(NamedTuple):
    place: int
    width: float
    kind: str  # its letter in a tabular; "p" if it wraps


def table_text(table: Printable) -> str:
    rows = list(table.printed())
    cells = list(zip(*(row for _, row in rows), strict=True)) or [()] * len(table.header)
    widths = [max(map(_width, set(column)), default=0.0) for column in cells]
    options = [(size, _columns(table, cells, widths, most)) for most in _TEXT_WIDTHS for size in _LINES]
    size, columns = next(((s, c) for s, c in options if _total(c) <= _LINES[s]), options[-1])
    parts = [
        _part(table, rows, part, size, k > 0) for k, part in enumerate(_split(table, columns, _LINES[size]))
    ]
    needed = ",longtable" if table.is_long else ",graphicx" if _is_wide(size) else ""
    return f"% Needs \\usepackage{{booktabs{needed}}}\n" + "".join(parts)


def _is_wide(size: str) -> bool:
    return size != next(iter(_LINES))


def _width(text: str) -> float:
    return sum(map(_width_of_character, plain_text(text)))


@cache
def _width_of_character(char: str) -> float:
    return _WIDTHS.get(char) or (_UNKNOWN_WIDTH if "[U+" in latex_text(char) else _OTHER_WIDTH)


def _longest_word(text: str) -> float:
    return max(map(_width, text.split(" ")))


def _columns(
    table: Printable, cells: list[tuple[str, ...]], widths: list[float], most: float
) -> list[_Column]:
    columns = []
    for place, (name, is_number) in enumerate(zip(table.header, table.right_aligned(), strict=True)):
        wraps = not is_number and widths[place] > most
        width = max(most, *map(_longest_word, set(cells[place]))) if wraps else widths[place]
        heading = max(map(_width, _lines(name, width)))
        columns.append(_Column(place, max(width, heading), "p" if wraps else "r" if is_number else "l"))
    for text, run in groupby(
        list(columns), lambda column: table.groups[column.place] if table.groups else ""
    ):
        *_, last = spanned = list(run)
        lacking = max(map(_width, _lines(text, _total(spanned)))) - _total(spanned)
        columns[last.place] = last._replace(width=last.width + max(lacking, 0))
    return columns


def _lines(heading: str, width: float) -> list[str]:
    """The fewest that are no wider than that, unless a word is, or it is very narrow."""
    for letters in range(max(len(heading), 9), 8, -1):
        if max(map(_width, lines := wrapped(heading, letters))) <= width:
            break
    return lines


def _total(columns: list[_Column]) -> float:
    return sum(column.width + _GAP for column in columns) - _GAP


def _split(table: Printable, columns: list[_Column], line: float) -> list[list[_Column]]:
    """Each part repeats the keys. Columns under one heading stay together if they can."""
    keys, parts = columns[: table.keys], [columns[: table.keys]]
    for _, run in groupby(columns[table.keys :], lambda one: table.groups[one.place] if table.groups else ""):
        group = list(run)
        for piece in [group] if _total(keys + group) <= line else [[column] for column in group]:
            if len(parts[-1]) > len(keys) and _total(parts[-1] + piece) > line:
                parts.append(list(keys))
            parts[-1] += piece
    return parts


def _part(
    table: Printable,
    rows: list[tuple[bool, list[str]]],
    columns: list[_Column],
    size: str,
    is_continued: bool,
) -> str:
    body = ["\\addlinespace\n" * gap + _row(cells, columns) for gap, cells in rows]
    kinds = "".join(f"p{{{_DIGIT * one.width:.1f}em}}" if one.kind == "p" else one.kind for one in columns)
    caption = f"\\caption{{{latex_text(table.caption)}}}" + f"\\label{{{table.label}}}" * bool(table.label)
    if is_continued:
        caption = "\\caption[]{Continued, with further columns.}"
    head, note = _head(table, columns), latex_text(table.footnote)
    type_ = f"\\{size}\\setlength{{\\tabcolsep}}{{{_DIGIT * _GAP / 2:.2f}em}}"
    again = ["\\addtocounter{table}{-1}"] * is_continued
    footnote = [f"\\par\\smallskip\\noindent{{\\raggedright\\footnotesize {note}\\par}}"] * bool(note)
    if table.is_long:
        lines = [
            f"\\begingroup{type_}",
            *again,
            f"\\begin{{longtable}}{{@{{}}{kinds}@{{}}}}",
            f"{caption} \\\\",
        ]
        lines += [*head, "\\endfirsthead", *head, "\\endhead", "\\bottomrule", "\\endfoot", *body]
        lines += ["\\end{longtable}", *footnote, "\\endgroup"]
    else:
        lines = ["\\begin{table}[htbp]", *again, caption, f"\\smallskip\\centering{type_}"]
        tabular = [f"\\begin{{tabular}}{{@{{}}{kinds}@{{}}}}", *head, *body, "\\bottomrule", "\\end{tabular}"]
        lines += [_SHRINK_TO_THE_LINE, *tabular, "}"] if _is_wide(size) else tabular
        lines += [*footnote, "\\end{table}"]
    return "\n".join(lines) + "\n"


def _row(cells: list[str], columns: list[_Column]) -> str:
    texts = ("\\raggedright " * (one.kind == "p") + latex_text(cells[one.place]) for one in columns)
    # In its cell, \raggedright redefines the usual end of a row.
    return " & ".join(texts) + (r" \tabularnewline" if columns[-1].kind == "p" else r" \\")


def _head(table: Printable, columns: list[_Column]) -> list[str]:
    names = (_stacked(table.header[one.place], one.width, "r" if one.kind == "r" else "l") for one in columns)
    spans, rules, first = [], [], 1
    for text, run in groupby(columns if table.groups else (), lambda one: table.groups[one.place]):
        spanned = list(run)
        spans.append(f"\\multicolumn{{{len(spanned)}}}{{c}}{{{_stacked(text, _total(spanned), 'c')}}}")
        rules += [f"\\cmidrule(l){{{first}-{first + len(spanned) - 1}}}"] * bool(text)
        first += len(spanned)
    above = [" & ".join(spans) + r" \\", "".join(rules)] if rules else []
    return ["\\toprule", *above, " & ".join(names) + r" \\", "\\midrule"]


def _stacked(heading: str, width: float, side: str) -> str:
    first, *others = map(latex_text, _lines(heading, width))
    text = r"\\".join([first, *others])
    return f"\\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{text}\\end{{tabular}}" if others else text
