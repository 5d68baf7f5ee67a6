"""Tables as people save them, and their columns as numbers or labels.

The index of a table that `read_table` gives is the row number that the user sees in the file. Messages
name rows by index label, so the column functions also serve a user's own DataFrame.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.errors import InputError, unknown
from simstudy.reading import cells
from simstudy.reading.sheets import column_names, read_text, read_workbook

_MISSING_LABELS = ("na", "nan", "n/a", "#n/a", "<na>", ".")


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
    return cells.tidy(unicodedata.normalize("NFKC", str(text))).casefold()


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
    texts = cells.without_missing(cells.as_texts(values))
    parsed = cells.parsed(texts)
    if parsed is not None:
        return parsed.astype(np.float64)
    wrong = ~cells.matches(texts, cells.NUMBER, missing=True)
    advice = "Correct it, or write a missing value as NA or an empty cell."
    if not wrong.any():
        wrong = cells.matches(texts, rf",|\..*\.|{cells.GROUPING}")
        advice = "A mark in it may stand for decimals or thousands: use one decimal point and no other."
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
            spellings.setdefault(key, Counter())[cells.tidy(str(text))] += count
    if any(map(str.isdigit, spellings)) and all(re.fullmatch(r"\d+([, ]\d{3})*", key) for key in spellings):
        numbers(table, column)  # refuses 1,500 beside 200
    for key, spelt in spellings.items():
        if (bare := key.rstrip(".,;")) != key and bare in spellings:
            rows = rows_text(table.index[codes == keys.index(key)])
            both = f"{next(iter(spelt))!r} in {rows} and {next(iter(spellings[bare]))!r}"
            raise InputError(f"column {values.name!r} has both {both}. Make them the same, or more distinct.")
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
        texts = cells.without_missing(cells.as_texts(values)).drop_null()
        if 2 * cells.matches(texts, cells.NUMBER).sum() <= len(texts):
            return labels(table, column)
    return numbers(table, column)


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    if any(table.index.names):
        table = table.reset_index()
    return table.set_axis(column_names(table.columns), axis="columns").set_axis(range(1, len(table) + 1))


def _read_sas(path: Path) -> pd.DataFrame:
    # pandas reads the zero of a transport file as the least IBM float.
    return _numbered(pd.read_sas(path, encoding="utf-8").replace(16.0**-65, 0.0))


_READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), read_text),
    ".xlsx": read_workbook,
    ".parquet": lambda path: _numbered(pd.read_parquet(path)),
    ".dta": lambda path: _numbered(pd.read_stata(path)),
    ".sas7bdat": _read_sas,
    ".xpt": _read_sas,
}
