"""Tables as people save them, and their columns as numbers or labels.

The index of a table that `read_table` gives is the row number that the user sees in the file. Messages
name rows by index label, so the column functions also serve a user's own DataFrame.
"""

import csv
import io
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from simstudy.core.errors import InputError, unknown

# How R, Stata, SAS, Python and spreadsheets write a missing number.
_MISSING = pa.array(
    ["", "."]
    + [f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    + [form for word in ("NA", "NaN", "N/A", "#N/A", "<NA>", "NULL") for form in (word, word.lower())]
)
_MISSING_LABELS = ("na", "nan", "n/a", "#n/a", "<na>", ".")
_NUMBER = r"(?i)^[+\-−]?((\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def read_table(path: str | Path) -> pd.DataFrame:
    """Reads CSV, TSV, xlsx, Parquet, Stata or SAS. Columns that hold only numbers come back as numbers."""
    path = Path(path)
    try:
        if path.suffix.lower() not in _READERS:
            raise InputError(unknown("file type", path.suffix, _READERS))
        table = _READERS[path.suffix.lower()](path)
        if table.empty:
            raise InputError("the file has no rows of data")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the text is not UTF-8. Save the file again as UTF-8.") from None
    except Exception as error:  # each library has its own exceptions for a damaged file
        reason = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise InputError(f"{path} cannot be read: {reason}") from None
    return table.rename_axis("row")


def as_table(data: str | Path | pd.DataFrame) -> pd.DataFrame:
    """A user's DataFrame as it is, or the table in a file."""
    return data if isinstance(data, pd.DataFrame) else read_table(data)


def folded(text: object) -> str:
    """What is left of a name once case and stray spaces are ignored."""
    return _tidy(str(text)).casefold()


def find_name(name: Hashable, names: Iterable[Any], what: str) -> Any:
    """The one of `names` that is `name`, or else differs from it only in case or stray spaces."""
    names = list(names)
    matches = [n for n in names if n == name] or [n for n in names if folded(n) == folded(name)]
    if not matches:
        raise InputError(unknown(what, name, names))
    if len(matches) > 1:
        raise InputError(f"the {what} {name!r} could be any of {matches}. Rename all but one.")
    return matches[0]


def find_column(table: pd.DataFrame, name: Hashable) -> Any:
    return find_name(name, table.columns, "column")


def has_column(table: pd.DataFrame, name: Hashable) -> bool:
    return folded(name) in map(folded, table.columns)


def rows_text(rows: Iterable[Any], limit: int = 5) -> str:
    """Such as `row 4` or `rows 4, 9, 11, 12, 20 and 31 more`."""
    rows = list(rows)
    more = f" and {len(rows) - limit:,} more" if len(rows) > limit else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:limit]))}{more}"


def numbers(table: pd.DataFrame, column: Hashable) -> np.ndarray:
    """A new float64 array, NaN where a value is missing. Text is reported by column and row."""
    values = table[find_column(table, column)]
    if pd.api.types.is_numeric_dtype(values):
        return values.to_numpy(np.float64, copy=True, na_value=np.nan)
    texts = _without_missing(_texts(values))
    parsed = _parsed(texts)
    if parsed is not None:
        return parsed.astype(np.float64)
    wrong = ~_matches(texts, _NUMBER, missing=True)
    advice = "Correct it, or write a missing value as NA or an empty cell."
    if not wrong.any():
        wrong = _matches(texts, r",|\..*\.")
        advice = "A comma may mark decimals or thousands: write numbers with one decimal point and no commas."
    found = texts[int(wrong.argmax())].as_py()
    raise InputError(
        f"column {values.name!r} should hold numbers, but has text in {rows_text(table.index[wrong])}: "
        f"{found!r}. {advice}"
    )


def labels(table: pd.DataFrame, column: Hashable, keep_na: bool = False) -> pd.Categorical:
    """A column as categories. Those that differ only in case or stray spaces take the commonest spelling.

    Numbers stay numbers and are sorted, a Categorical keeps its order, and other text is in order of first
    appearance. An empty cell is missing. So are NA and ".", unless `keep_na`: NA may be Nelson-Aalen.
    """
    values = table[find_column(table, column)]
    numeric = pd.api.types.is_numeric_dtype(values)
    codes, found = pd.factorize(values, sort=numeric or isinstance(values.dtype, pd.CategoricalDtype))
    found = np.asarray(found)
    if found.dtype.kind == "f":
        # Stata stores 0.1 in single precision, and a missing value turns whole numbers into floats.
        found = found if found.dtype == np.float64 else found.astype(str).astype(np.float64)
        whole = (found == np.round(found)).all() and (np.abs(found) < 2**53).all()
        found = found.astype(np.int64) if whole else found
    if found.dtype.kind in "biuf":
        return pd.Categorical.from_codes(codes, found)
    keys = [folded(text) for text in found]
    counts = np.bincount(codes[codes >= 0], minlength=len(found))
    spellings: dict[str, Counter[str]] = {}
    for key, text, count in zip(keys, found, counts, strict=True):
        if key and (keep_na or key not in _MISSING_LABELS):
            spellings.setdefault(key, Counter())[_tidy(str(text))] += count
    position = {key: place for place, key in enumerate(spellings)}
    merged = np.array([position.get(key, -1) for key in keys] + [-1])
    names = [spelt.most_common(1)[0][0] for spelt in spellings.values()]
    return pd.Categorical.from_codes(merged[codes], pd.Index(names, dtype=object))


def numbers_or_labels(table: pd.DataFrame, column: Hashable) -> np.ndarray | pd.Categorical:
    """For a covariate of unknown sort. A column of mostly numbers is numbers, so that a typo is reported."""
    values = table[find_column(table, column)]
    if isinstance(values.dtype, pd.CategoricalDtype):
        return labels(table, column)
    if not pd.api.types.is_numeric_dtype(values):
        texts = _without_missing(_texts(values)).drop_null()
        if 2 * _matches(texts, _NUMBER).sum() <= len(texts):
            return labels(table, column)
    return numbers(table, column)


def _tidy(text: str) -> str:
    return " ".join(text.split())


def _texts(values: pd.Series) -> pa.Array:
    texts = pa.array(values.astype(str).to_numpy(object), pa.string(), mask=values.isna().to_numpy())
    return pc.utf8_trim_whitespace(texts)


def _without_missing(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(texts, _MISSING), None, texts)


def _matches(texts: pa.Array, pattern: str, missing: bool = False) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).fill_null(missing).to_numpy(zero_copy_only=False)


def _cast(texts: pa.Array, kind: pa.DataType) -> np.ndarray | None:
    try:
        texts[:100].cast(kind)  # a cast that fails is slow, so most fail here
        return texts.cast(kind).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _parsed(texts: pa.Array) -> np.ndarray | None:
    """Integers, floats or booleans, exactly; None if any text is something else."""
    floats = _cast(texts, pa.float64())
    if floats is None and pc.any(pc.starts_with(texts, "−")).as_py():
        floats = _cast(pc.replace_substring(texts, "−", "-"), pa.float64())
    exact = _cast(texts, pa.bool_() if floats is None else pa.int64())
    return floats if exact is None else exact.astype(np.float64) if texts.null_count else exact


def _read_text(path: Path) -> pd.DataFrame:
    text = path.read_bytes().decode("utf-8-sig")
    if "\0" in text:
        raise UnicodeDecodeError("utf-8", b"", 0, 0, "UTF-16 or not text")
    heads = {
        mark: list(islice(csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=mark), 50))
        for mark in ",;\t|"
    }
    delimiter = max(heads, key=lambda mark: _regularity(heads[mark]))
    width = len(heads[delimiter][_header_position(heads[delimiter])])
    skipped: list[int] = []
    ragged: list[Any] = []

    def irregular(row: Any) -> str:
        above_header = row.number <= _header_position(heads[delimiter])
        (skipped if above_header or not row.text.strip(f'{delimiter}" \t') else ragged).append(row)
        return "skip" if not ragged else "error"

    names = [str(position) for position in range(width)]
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(f"{text}\n".encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=irregular
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise InputError(
            f"row {ragged[0].number} has {ragged[0].actual_columns} cells where the header has {width}: "
            f"{ragged[0].text[:80]!r}. Every row needs a cell for each column, and a value that holds "
            f"{delimiter!r} needs double quotes around it."
        ) from None
    rows = np.delete(np.arange(len(cells) + len(skipped)), [row.number - 1 for row in skipped]) + 1  # type: ignore[attr-defined]
    table = _from_cells([column.combine_chunks() for column in cells.columns], rows, delimiter)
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
            swallowing = _matches(pa.array(values.to_numpy(object), pa.string(), from_pandas=True), whole_row)
            if swallowing.any():
                raise InputError(
                    f"column {name!r}, {rows_text(table.index[swallowing])}: a double quote is not closed, "
                    "so the cell runs on into the rows below"
                )


def _read_workbook(path: Path) -> pd.DataFrame:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    filled = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    if len(filled) != 1:
        raise InputError(f"the workbook needs exactly one sheet with data; found {list(filled)}")
    (sheet,) = filled.values()
    columns = [_texts(values).fill_null("") for _, values in sheet.items()]
    return _from_cells(columns, np.arange(len(sheet)) + 1, ",")


def _from_cells(columns: list[pa.Array], rows: np.ndarray, delimiter: str) -> pd.DataFrame:
    """A table from cells of text, which still include any titles, the header and blank rows."""
    columns = [pc.utf8_trim_whitespace(column) for column in columns]
    head = [list(row) for row in zip(*(column[:50].to_pylist() for column in columns), strict=True)]
    top = _header_position(head)
    if all(_matches(pa.array(head[top]), _NUMBER)):
        raise InputError(f"row {rows[top]} should name the columns, but holds only numbers")
    filled = [pc.not_equal(column[top + 1 :], "").to_numpy(zero_copy_only=False) for column in columns]
    kept = top + 1 + np.flatnonzero(np.any(filled, axis=0))
    used = [place for place, name in enumerate(head[top]) if name or filled[place].any()]
    names = _column_names([head[top][place] or f"column {place + 1}" for place in used])
    texts = {name: columns[place].take(kept) for name, place in zip(names, used, strict=True)}
    return pd.DataFrame(_typed(texts, rows[kept], delimiter), rows[kept])


def _typed(texts: dict[str, pa.Array], rows: np.ndarray, delimiter: str) -> dict[str, np.ndarray]:
    """Columns of numbers as numbers. A number such as 0,25 shows which mark the file uses for decimals."""
    typed, doubtful, shown = {}, {}, set()
    for name, column in texts.items():
        column = _without_missing(column)
        mark = "," if pc.any(pc.match_substring(column, ",")).as_py() else "."
        if mark == "," and pc.any(pc.match_substring(column, ".")).as_py():
            continue
        values = _parsed(pc.replace_substring(column, ",", ".") if mark == "," else column)
        if values is None:
            continue
        typed[name] = values
        marked = pc.match_substring(column, mark)
        if pc.any(marked).as_py():
            examples = column.filter(marked)
            if _matches(examples[:100], _THOUSANDS).all() and _matches(examples, _THOUSANDS).all():
                doubtful[name] = mark, pc.index(marked, True).as_py()
            else:
                shown.add(mark)
    for name, (mark, first) in doubtful.items():
        point_is_usual = delimiter == "," or (delimiter != ";" and not shown)
        if shown == {mark} or (mark == "." and point_is_usual):
            continue
        if mark == ",":  # `numbers` refuses it, if anyone asks for this column
            del typed[name]
            continue
        raise InputError(
            f"column {name!r}, row {rows[first]}: in a file with semicolons or decimal commas, the point in "
            f"{texts[name][first].as_py()!r} may mark decimals or thousands. Save the file without "
            "thousands separators, or with commas between cells and points for decimals."
        )
    return {name: typed[name] if name in typed else _as_text(column) for name, column in texts.items()}


def _as_text(column: pa.Array) -> np.ndarray:
    encoded = pc.if_else(pc.equal(column, ""), None, column).dictionary_encode()
    # `writing` puts an apostrophe before text that a spreadsheet would run.
    texts = pc.replace_substring_regex(encoded.dictionary, r"^'([=+\-@])", r"\1").to_pylist()
    return np.array([*texts, None], object)[encoded.indices.fill_null(-1).to_numpy()]


def _column_names(header: Iterable[object]) -> list[str]:
    names = [_tidy(str(name)) for name in header]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}. Rename or remove all but one.")
    return names


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    if any(table.index.names):
        table = table.reset_index()
    return table.set_axis(_column_names(table.columns), axis="columns").set_axis(range(1, len(table) + 1))


def _read_sas(path: Path) -> pd.DataFrame:
    # pandas reads the zero of a transport file as the least IBM float.
    return _numbered(pd.read_sas(path, encoding="utf-8").replace(16.0**-65, 0.0))


_READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), _read_text),
    ".xlsx": _read_workbook,
    ".parquet": lambda path: _numbered(pd.read_parquet(path)),
    ".dta": lambda path: _numbered(pd.read_stata(path)),
    ".sas7bdat": _read_sas,
    ".xpt": _read_sas,
}
