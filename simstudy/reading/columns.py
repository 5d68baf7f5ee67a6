"""Finding a column by the name that the user typed, and reading it as numbers."""

import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.errors import InputError, unknown
from simstudy.core.precision import as_typed
from simstudy.reading import cells
from simstudy.reading.codes import value_labels

# In a table's `attrs`: by column, why its text cannot be trusted. It matters only if the column is used.
DOUBTS = "doubts"


def normalised(text: object) -> str:
    """Without stray spaces, and with one form of each letter."""
    return cells.tidy(unicodedata.normalize("NFKC", str(text)))


def folded(text: object) -> str:
    """What is left of a name once case and stray spaces are ignored."""
    return normalised(text).casefold()


def numbered(table: pd.DataFrame) -> pd.DataFrame:
    """With tidy column names, and rows that count from 1."""
    if any(table.index.names):
        table = table.reset_index()
    names = [cells.tidy(str(name)) for name in table.columns]
    return table.set_axis(names, axis="columns").set_axis(range(1, len(table) + 1))


def find_name(name: Hashable, names: Iterable[Any], what: str) -> Any:
    """The one of `names` that is `name`, or else differs from it only in case or stray spaces."""
    names = list(names)
    matches = [n for n in names if n == name] or [n for n in names if folded(n) == folded(name)]
    if not matches:
        raise InputError(unknown(what, name, names))
    if len(set(matches)) > 1:
        raise InputError(f"the {what} {name!r} could be any of {matches}. Rename all but one.")
    if len(matches) > 1:
        raise InputError(f"{len(matches)} {what}s are named {matches[0]!r}. Rename or remove all but one.")
    return matches[0]


def find_column(table: pd.DataFrame, name: Hashable) -> Any:
    return find_name(name, table.columns, "column")


def has_column(table: pd.DataFrame, name: Hashable) -> bool:
    return folded(name) in map(folded, table.columns)


def column_of(table: pd.DataFrame, name: Hashable) -> pd.Series:
    values = table[find_column(table, name)]
    if values.dtype == object and (doubt := table.attrs.get(DOUBTS, {}).get(values.name)):
        raise InputError(doubt)
    return values


def rows_text(rows: Iterable[Any], limit: int = 5) -> str:
    """Such as `row 4` or `rows 4, 9, 11, 12, 20 and 31 more`."""
    rows = list(rows)
    more = f" and {len(rows) - limit:,} more" if len(rows) > limit else ""
    return f"row{'s' if len(rows) > 1 else ''} {', '.join(map(str, rows[:limit]))}{more}"


def numbers(table: pd.DataFrame, column: Hashable, advice: str = "") -> np.ndarray:
    """A new float64 array, NaN where a value is missing. Text is reported by row, with `advice`."""
    values = column_of(table, column)
    if pd.api.types.is_numeric_dtype(values):
        precision = np.float32 if str(values.dtype).lower() == "float32" else np.float64
        return np.array(as_typed(values.to_numpy(precision, na_value=np.nan)))
    if codes := {label: code for code, label in value_labels(values).items()}:
        return values.map(codes).to_numpy(np.float64, na_value=np.nan)
    texts = cells.without_missing(cells.as_texts(values))
    parsed = cells.parsed(texts)
    if parsed is not None:
        return parsed.astype(np.float64)
    wrong = ~cells.matches(texts, cells.NUMBER, missing=True)
    advice = f"Correct it, or write a missing value as NA or an empty cell. {advice}".strip()
    if not wrong.any():
        wrong = cells.matches(texts, rf",|\..*\.|{cells.GROUPING}")
        advice = "A mark in it may stand for decimals or thousands: use one decimal point and no other."
    found = texts[int(wrong.argmax())].as_py()
    raise InputError(
        f"column {values.name!r} should hold numbers, but has text in {rows_text(table.index[wrong])}: "
        f"{found!r}. {advice}"
    )
