"""Delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from simstudy.core.errors import InputError
from simstudy.reading import cells
from simstudy.reading.sheets import (
    HEAD,
    THOUSANDS,
    Column,
    NumberColumn,
    TextColumn,
    check_header,
    header_position,
    table_of,
)

_START = 100_000  # bytes, in which the header ends


def read_text(path: Path) -> pd.DataFrame:
    contents = path.read_bytes()
    contents = contents if contents.isascii() else cells.decoded(contents).encode()
    start = contents[:_START].decode(errors="ignore")
    heads = {mark: list(islice(csv.reader(_lines(start), delimiter=mark), HEAD)) for mark in ",;\t|"}
    delimiter = max(heads, key=lambda mark: _regularity(heads[mark]))
    if (top := header_position(heads[delimiter])) is None:
        raise InputError("the file is empty")
    header, first_rows = heads[delimiter][top], heads[delimiter][top + 1 :]
    if len(header) == 1 and re.match(r'"[^"\n]*" "', start):
        raise InputError("spaces separate the cells. Save the file with commas, as R's write.csv does.")
    check_header(header, top + 1)
    lines = _lines(start)
    list(islice(csv.reader(lines, delimiter=delimiter), top + 1))
    body = _Body(contents, len(start[: lines.tell()].encode()), top + 1, delimiter, len(header))
    columns, rows = body.read(*_plain_numbers(first_rows, len(header), delimiter))
    body.refuse_swallowed_rows(header, columns, rows)
    return table_of(header, columns, rows, delimiter)


def _lines(text: str) -> io.StringIO:
    return io.StringIO(text, newline="")


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows share a width above 1, and that width: greatest for the file's own delimiter."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _plain_numbers(rows: list[list[str]], width: int, delimiter: str) -> tuple[list[int], str]:
    """The columns that start with numbers such as 0.25, which can only be decimals, and their mark."""
    starts = list(zip(*(row for row in rows if len(row) == width), strict=True))
    for mark in "." if delimiter == "," else ".,":
        decimal = re.compile(rf"-?\d+[{mark}]\d+([eE][-+]?\d+)?")
        places = [
            place
            for place, texts in enumerate(starts)
            if any(decimal.fullmatch(text) and not re.match(THOUSANDS, text) for text in texts)
            and all(text in cells.MISSING or re.match(cells.NUMBER, text) for text in texts)
        ]
        if places:
            return places, mark
    return [], "."


class _Body:
    """The lines below the header, from byte `offset` on."""

    def __init__(self, contents: bytes, offset: int, header_row: int, delimiter: str, width: int) -> None:
        if not contents.endswith(b"\n") or offset == len(contents):
            contents += b"\n"
        self._bytes, self._quoted = pa.py_buffer(contents)[offset:], contents.find(b'"', offset) >= 0
        self._header_row, self._delimiter, self._width = header_row, delimiter, width

    def read(self, numeric: Sequence[int], mark: str) -> tuple[list[Column], np.ndarray]:
        """The columns and row numbers. An odd row, or text in a `numeric` column, costs a second reading."""
        with suppress(pa.ArrowInvalid):
            return self._read(numeric, mark, in_order=False)
        return self._read((), mark, in_order=True)

    def _read(self, numeric: Sequence[int], mark: str, in_order: bool) -> tuple[list[Column], np.ndarray]:
        """Only one thread, which reads `in_order`, knows the number of a row with too few or many cells."""
        blank: list[int] = []
        ragged: list[Any] = []

        def irregular(row: Any) -> str:
            if row.text.strip(f'{self._delimiter}" \t\x1a'):
                ragged.append(row)
                return "error"
            blank.append(row.number - 1)
            return "skip"

        threads = not in_order and pa.cpu_count() > 1
        text = pa.dictionary(pa.int32(), pa.string())
        types = {str(place): pa.float64() if place in numeric else text for place in range(self._width)}
        try:
            found = pyarrow.csv.read_csv(
                pa.BufferReader(self._bytes),
                pyarrow.csv.ReadOptions(column_names=list(types), use_threads=threads, block_size=1 << 22),
                pyarrow.csv.ParseOptions(
                    delimiter=self._delimiter,
                    newlines_in_values=self._quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=irregular if in_order else None,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types, null_values=cells.MISSING, decimal_point=mark, check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            if ragged:
                raise InputError(self._ragged(ragged[0])) from None
            raise
        columns: list[Column] = [
            NumberColumn(np.require(column.to_numpy(), requirements="W"), mark)
            if place in numeric
            else TextColumn.of(column.combine_chunks())
            for place, column in enumerate(found.columns)
        ]
        return columns, np.delete(np.arange(len(found) + len(blank)), blank) + self._header_row + 1

    def _ragged(self, row: Any) -> str:
        row_names = (row.number, row.actual_columns) == (1, self._width + 1)
        return (
            f"row {self._header_row + row.number} has {row.actual_columns} cells where the header has "
            f"{self._width}: {row.text[:80]!r}. Every row needs a cell for each column, and a value that "
            f"holds {self._delimiter!r} needs double quotes around it."
        ) + (" R's write.table needs row.names = FALSE." if row_names else "")

    def refuse_swallowed_rows(self, header: list[str], columns: list[Column], rows: np.ndarray) -> None:
        """In any column, used or not, since rows would be lost."""
        whole_row = rf"[\r\n]([^\r\n]*[{self._delimiter}]){{{self._width - 1}}}"
        for name, column in zip(header, columns, strict=True):
            if (
                self._quoted
                and isinstance(column, TextColumn)
                and (found := column.matching(whole_row)).any()
            ):
                raise InputError(
                    f"column {name!r}, row {rows[found][0]}: a double quote is not closed, "
                    "so the cell runs on into the rows below"
                )
