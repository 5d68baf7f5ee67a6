"""The labels of a table of estimates: its replicates, methods, estimands and factors."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from simstudy import reading
from simstudy.core.errors import InputError

NOT_APPLICABLE = "n/a"  # the level of a factor that is left blank


def sorted_labels(table: pd.DataFrame, column: Any, as_found: bool) -> pd.Categorical:
    """Sorted, unless the table states an order, so that the order of the rows changes nothing."""
    found = reading.labels(table, column, keep_na=True)
    if as_found or found.categories.dtype != object or reading.column_of(table, column).dtype == "category":
        return found
    return found.reorder_categories(sorted(found.categories, key=_natural_order))


def require_filled(
    table: pd.DataFrame, column: Any, blank: np.ndarray, why: str = "Every row needs this label."
) -> None:
    if blank.any():
        raise InputError(f"column {column!r} is missing in {reading.rows_text(table.index[blank])}. {why}")


def combinations(parts: Sequence[pd.Categorical], rows: int) -> np.ndarray:
    """A number for each row, which rises with its labels in order. Not every number need occur."""
    number, span = np.zeros(rows, np.int64), 1
    for part in parts:
        if span * (size := len(part.categories) + 1) > 2**62:
            distinct, number = np.unique(number, return_inverse=True)
            span = len(distinct)
        number, span = number * size + part.codes + 1, span * size
    return number


def joined(parts: dict[Any, pd.Categorical]) -> pd.Categorical:
    """One name from several columns, as `MI, m = 5` from `MI` and 5. Blank parts are left out."""
    first, *others = parts.values()
    if not others:
        return first.rename_categories(str)
    _, examples, codes = np.unique(
        combinations([first, *others], len(first)), return_index=True, return_inverse=True
    )

    def name(row: int) -> str:
        known = {column: part[row] for column, part in parts.items() if part.codes[row] >= 0}
        return ", ".join(x if isinstance(x, str) else f"{column} = {x}" for column, x in known.items())

    names = pd.Index([name(row) for row in examples])
    if not names.is_unique:
        raise InputError(
            f"the columns {list(parts)} give the name {names[names.duplicated()][0]!r} in two ways"
        )
    return pd.Categorical.from_codes(codes, names).set_categories(names.drop("", errors="ignore"))


def with_blank_level(
    table: pd.DataFrame, column: Any, factor: pd.Categorical, others: Sequence[pd.Categorical]
) -> pd.Categorical:
    """A factor that is blank where it does not apply. A few stray blanks among its levels are an error."""
    blank = factor.codes < 0
    if not blank.any():
        return factor
    group = pd.factorize(combinations(others, len(blank)))[0]
    levels = pd.Series(factor.codes).where(~blank).groupby(group).nunique().to_numpy()
    blanks, filled = np.bincount(group, blank), np.bincount(group, ~blank)
    why = "It may be blank where it does not apply, but these rows are too few to be a scenario of their own."
    require_filled(table, column, blank & (2 * blanks * levels < filled)[group], why)
    names = factor.categories.astype(object)
    known = factor.rename_categories(names).set_categories(names.union([NOT_APPLICABLE], sort=False))
    return known.fillna(NOT_APPLICABLE)


def _natural_order(label: str) -> list[Any]:
    parts = re.split(r"(\d+(?:\.\d+)?)", label.casefold())
    return [[float(part) if place % 2 else part for place, part in enumerate(parts)], label]
