"""What delimited text and workbooks share: finding the header, the rows and the decimal mark."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.core.errors import InputError
from simstudy.reading import cells
from simstudy.reading.columns import DOUBTS

HEAD = 50  # rows, among which the header is
THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


class TextColumn(NamedTuple):
    """Each distinct text is looked at once, however many rows hold it."""

    texts: pa.Array
    places: np.ndarray  # of each row's text

    @classmethod
    def of(cls, encoded: pa.DictionaryArray) -> Self:
        return cls(pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy())

    def matching(self, pattern: str) -> np.ndarray:
        return cells.matches(self.texts, pattern)[self.places]


class NumberColumn(NamedTuple):
    """Numbers that were read at once, since their decimal `mark` is beyond doubt."""

    values: np.ndarray
    mark: str


Column = TextColumn | NumberColumn


def header_position(rows: Sequence[Sequence[str]]) -> int | None:
    """The first row that is neither blank nor a title, which has text in its first cell alone."""
    for start in (1, 0):
        for position, row in enumerate(rows):
            if any(cell.strip() for cell in row[start:]):
                return position
    return None


def check_header(header: Sequence[str], row: int) -> None:
    if cells.matches(pa.array([name.strip() for name in header]), cells.NUMBER).all():
        raise InputError(f"row {row} should name the columns, but holds only numbers")


def table_of(
    header: Sequence[str], columns: Sequence[Column], rows: np.ndarray, delimiter: str
) -> pd.DataFrame:
    """`columns` hold the cells below the header, in the file's `rows`. Blank rows and columns go."""
    filled = [_filled(column) for column in columns]
    used = [place for place, name in enumerate(header) if name.strip() or filled[place].any()]
    names = [cells.tidy(header[place]) or f"column {place + 1}" for place in used]
    columns, kept = [columns[place] for place in used], np.logical_or.reduce(filled)
    if not kept.all():
        rows, columns = rows[kept], [_in_rows(column, kept) for column in columns]
    typed, doubtful = _numbers(columns, delimiter)
    arrays = {k: typed[k] if k in typed else _texts(column) for k, column in enumerate(columns)}
    table = pd.DataFrame(arrays, rows, copy=False)
    table.columns = pd.Index(names)
    if doubtful:
        table.attrs[DOUBTS] = {names[k]: _doubt(table.iloc[:, k]) for k in doubtful}
    return table


def _filled(column: Column) -> np.ndarray:
    if isinstance(column, NumberColumn):
        return ~np.isnan(column.values)
    return pc.not_equal(column.texts, "").to_numpy(zero_copy_only=False)[column.places]


def _in_rows(column: Column, kept: np.ndarray) -> Column:
    if isinstance(column, NumberColumn):
        return column._replace(values=column.values[kept])
    held, places = np.unique(column.places[kept], return_inverse=True)
    return TextColumn(column.texts.take(held), places)


def _numbers(columns: Sequence[Column], delimiter: str) -> tuple[dict[int, np.ndarray], list[int]]:
    """By position the columns of numbers, and those whose point may mark thousands.

    A number such as 0,25 shows which mark the file uses for decimals.
    """
    typed, marks, shown = {}, {}, set()
    unshown = set()  # columns whose marks are all as in 1.234
    for k, column in enumerate(columns):
        if isinstance(column, NumberColumn):
            typed[k], marks[k] = column
            shown.add(column.mark)
            continue
        texts = cells.without_missing(column.texts)
        if (values := cells.parsed(texts)) is None:
            texts = cells.with_plain_digits(texts)
        mark = "," if pc.any(pc.match_substring(texts, ",")).as_py() else "."
        if mark == "," and pc.any(pc.match_substring(texts, ".")).as_py():
            continue
        if values is None:
            values = cells.parsed(pc.replace_substring(texts, ",", "."))
        if values is None:
            continue
        typed[k], examples = values[column.places], texts.filter(pc.match_substring(texts, mark))
        if len(examples):
            marks[k] = mark
            if all(cells.matches(texts, THOUSANDS).all() for texts in (examples[:100], examples)):
                unshown.add(k)
            else:
                shown.add(mark)
    doubtful = []
    for k, mark in marks.items():
        if shown == {mark} or (delimiter == ";" and k not in unshown):
            continue
        if mark == ",":  # `numbers` refuses it, if anyone asks for this column
            del typed[k]
        elif k in unshown and (delimiter == ";" or shown == {","}):
            del typed[k]
            doubtful.append(k)
    return typed, doubtful


def _doubt(values: pd.Series) -> str:
    marked = values[values.str.contains(r"\d\.", na=False)]
    return (
        f"column {values.name!r}, row {marked.index[0]}: in a file with semicolons or decimal commas, "
        f"the point in {marked.iloc[0]!r} may mark decimals or thousands. Save the file without "
        "thousands separators, or with commas between cells and points for decimals."
    )


def _texts(column: Column) -> np.ndarray:
    if isinstance(column, NumberColumn):
        return np.array([None if np.isnan(x) else repr(x).replace(".", ",") for x in column.values.tolist()])
    # `writing` puts an apostrophe before text that a spreadsheet would run.
    texts = pc.replace_substring_regex(column.texts, r"^'([=+\-@])", r"\1").to_pylist()
    return np.array([text or None for text in texts], object)[column.places]
