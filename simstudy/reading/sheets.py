"""Delimited text and workbooks: finding the header, the rows and the decimal mark."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from simstudy.core.errors import InputError
from simstudy.reading import cells

_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def read_text(path: Path) -> pd.DataFrame:
    contents = path.read_bytes()
    start = contents.decode("utf-8-sig")[:100_000]
    if b"\0" in contents:
        raise InputError("the file holds NUL bytes, so it is damaged or not UTF-8. Save it again as UTF-8.")
    heads = {
        mark: list(islice(csv.reader(io.StringIO(start, newline=""), delimiter=mark), 50)) for mark in ",;\t|"
    }
    delimiter = max(heads, key=lambda mark: _regularity(heads[mark]))
    width = len(heads[delimiter][_header_position(heads[delimiter])])
    if width == 1 and re.match(r'"[^"\n]*" "', start):
        raise InputError("spaces separate the cells. Save the file with commas, as R's write.csv does.")
    skipped: list[Any] = []
    ragged: list[Any] = []

    def irregular(row: Any) -> str:
        above_header = row.number <= _header_position(heads[delimiter])
        (skipped if above_header or not row.text.strip(f'{delimiter}" \t') else ragged).append(row)
        return "skip" if not ragged else "error"

    names = [str(position) for position in range(width)]
    try:
        found = pyarrow.csv.read_csv(
            pa.BufferReader(contents + b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=irregular,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row_names = (ragged[0].number, ragged[0].actual_columns) == (2, width + 1)
        raise InputError(
            f"row {ragged[0].number} has {ragged[0].actual_columns} cells where the header has {width}: "
            f"{ragged[0].text[:80]!r}. Every row needs a cell for each column, and a value that holds "
            f"{delimiter!r} needs double quotes around it."
            + " R's write.table needs row.names = FALSE."
            * row_names
        ) from None
    rows = np.delete(np.arange(len(found) + len(skipped)), [row.number - 1 for row in skipped]) + 1
    table = _from_cells([column.combine_chunks() for column in found.columns], rows, delimiter)
    _refuse_swallowed_rows(table, delimiter, width)
    return table


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows share a width above 1, and that width: greatest for the file's own delimiter."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _header_position(rows: list[list[str]]) -> int:
    """The first row that is neither blank nor a title, which has text in its first cell alone."""
    for start in (1, 0):
        for position, row in enumerate(rows):
            if any(cell.strip() for cell in row[start:]):
                return position
    raise InputError("the file is empty")


def _refuse_swallowed_rows(table: pd.DataFrame, delimiter: str, width: int) -> None:
    whole_row = rf"[\r\n]([^\r\n]*[{delimiter}]){{{width - 1}}}"
    for name, values in table.items():
        if not pd.api.types.is_numeric_dtype(values):
            swallowing = cells.matches(
                pa.array(values.to_numpy(object), pa.string(), from_pandas=True), whole_row
            )
            if swallowing.any():
                raise InputError(
                    f"column {name!r}, row {table.index[swallowing][0]}: a double quote is not closed, "
                    "so the cell runs on into the rows below"
                )


def read_workbook(path: Path) -> pd.DataFrame:
    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
    )
    filled = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    if len(filled) != 1:
        raise InputError(
            f"the workbook needs exactly one sheet with data; found {list(filled)}. "
            "Save the one you need as a file of its own."
        )
    (sheet,) = filled.values()
    columns = [cells.as_texts(values).fill_null("") for _, values in sheet.items()]
    return _from_cells(columns, np.arange(len(sheet)) + 1, ",")


def _from_cells(columns: list[pa.Array], rows: np.ndarray, delimiter: str) -> pd.DataFrame:
    """A table from cells of text, which still include any titles, the header and blank rows."""
    columns = [pc.utf8_trim_whitespace(column) for column in columns]
    head = [list(row) for row in zip(*(column[:50].to_pylist() for column in columns), strict=True)]
    top = _header_position(head)
    if all(cells.matches(pa.array(head[top]), cells.NUMBER)):
        raise InputError(f"row {rows[top]} should name the columns, but holds only numbers")
    filled = [pc.not_equal(column[top + 1 :], "").to_numpy(zero_copy_only=False) for column in columns]
    kept = top + 1 + np.flatnonzero(np.any(filled, axis=0))
    used = [place for place, name in enumerate(head[top]) if name or filled[place].any()]
    names = column_names([head[top][place] or f"column {place + 1}" for place in used])
    texts = {name: columns[place].take(kept) for name, place in zip(names, used, strict=True)}
    return pd.DataFrame(_typed(texts, rows[kept], delimiter), rows[kept])


def _typed(texts: dict[str, pa.Array], rows: np.ndarray, delimiter: str) -> dict[str, np.ndarray]:
    """Columns of numbers as numbers. A number such as 0,25 shows which mark the file uses for decimals."""
    typed, marks, shown = {}, {}, set()
    doubtful = {}  # the first cell such as 1.234, of each column that has no plainer one
    for name, column in texts.items():
        column = cells.without_missing(column)
        mark = "," if pc.any(pc.match_substring(column, ",")).as_py() else "."
        if mark == "," and pc.any(pc.match_substring(column, ".")).as_py():
            continue
        values = cells.parsed(pc.replace_substring(column, ",", ".") if mark == "," else column)
        if values is None:
            continue
        typed[name] = values
        marked = pc.match_substring(column, mark)
        if pc.any(marked).as_py():
            marks[name], examples = mark, column.filter(marked)
            if all(cells.matches(some, _THOUSANDS).all() for some in (examples[:100], examples)):
                doubtful[name] = pc.index(marked, True).as_py()
            else:
                shown.add(mark)
    for name, mark in marks.items():
        if shown == {mark} or (delimiter == ";" and name not in doubtful):
            continue
        if mark == ",":  # `numbers` refuses it, if anyone asks for this column
            del typed[name]
        elif name in doubtful and (delimiter == ";" or shown == {","}):
            first = doubtful[name]
            raise InputError(
                f"column {name!r}, row {rows[first]}: in a file with semicolons or decimal commas, the point "
                f"in {texts[name][first].as_py()!r} may mark decimals or thousands. Save the file without "
                "thousands separators, or with commas between cells and points for decimals."
            )
    return {name: typed[name] if name in typed else _as_text(column) for name, column in texts.items()}


def _as_text(column: pa.Array) -> np.ndarray:
    encoded = pc.if_else(pc.equal(column, ""), None, column).dictionary_encode()
    # `writing` puts an apostrophe before text that a spreadsheet would run.
    texts = pc.replace_substring_regex(encoded.dictionary, r"^'([=+\-@])", r"\1").to_pylist()
    return np.array([*texts, None], object)[encoded.indices.fill_null(-1).to_numpy()]


def column_names(header: Iterable[object]) -> list[str]:
    names = [cells.tidy(str(name)) for name in header]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}. Rename or remove all but one.")
    return names
