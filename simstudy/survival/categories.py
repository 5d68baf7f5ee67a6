"""Columns of a table as numbers or categories, coded for new rows as they were at the fit."""

from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.errors import InputError, unknown
from simstudy.core.precision import as_typed

Levels = dict[Any, list[Any]]


def levels_of(table: pd.DataFrame) -> Levels:
    """The levels that occur in each text or categorical column: in a categorical's own order, else sorted."""
    if not table.columns.is_unique:
        raise InputError(f"more than one column is named {table.columns[table.columns.duplicated()][0]!r}")
    levels = {}
    for name, dtype in zip(table.columns.tolist(), table.dtypes.tolist(), strict=True):
        if dtype.kind in "biuf":
            continue
        column = _not_dates(table[name])
        found = pd.Categorical(column).remove_unused_categories().categories.tolist()
        texts = [isinstance(level, str) for level in found]
        if isinstance(column.dtype, pd.CategoricalDtype) or all(texts):
            levels[name] = found
        elif any(texts):
            raise InputError(f"column {name!r} mixes numbers with text, such as {found[texts.index(True)]!r}")
    return levels


def as_categories(column: pd.Series, levels: list[Any] | None) -> Any:
    """A Categorical with these levels, or floats if there are none. Missing values stay missing."""
    if levels is None:
        _not_dates(column)
        try:
            precision = np.float32 if column.dtype == np.float32 else np.float64
            return as_typed(column.to_numpy(precision, na_value=np.nan))
        except (TypeError, ValueError) as error:
            raise InputError(f"column {column.name!r} must hold numbers: {error}") from None
    values = column.to_numpy(object)
    codes = pd.Index(levels, dtype=object).get_indexer(values)
    new = (codes < 0) & ~pd.isna(values)
    if new.any():
        raise InputError(f"column {column.name!r}: {unknown('level', values[new.argmax()], levels)}")
    return pd.Categorical.from_codes(codes, levels)


def select(table: pd.DataFrame, columns: list[Any]) -> pd.DataFrame:
    """These columns in this order."""
    found = table.columns.tolist()
    if absent := sorted(set(columns).difference(found), key=str):
        raise InputError(f"the model needs a column that X lacks: {unknown('column', absent[0], found)}")
    return table if found == columns else table[columns]


def require_present(column: pd.Series) -> None:
    missing = column.isna().to_numpy()
    if missing.any():
        raise InputError(
            f"column {column.name!r} is missing in {missing.sum()} of {len(missing)} rows, the first at "
            f"position {missing.argmax()}; impute it or drop those rows"
        )


def indicator_names(columns: Any, levels: Levels) -> tuple[str, ...]:
    """The names of the columns of `indicators`."""
    return tuple(
        label
        for name in columns
        for label in ([f"{name}[{level}]" for level in levels[name][1:]] if name in levels else [str(name)])
    )


def indicators(table: pd.DataFrame, levels: Levels) -> np.ndarray:
    """Numbers as they are, and 0/1 for each level of a category but its first. Missing values are NaN."""
    if not levels and all(
        isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype != np.float32
        for dtype in table.dtypes.tolist()
    ):
        return table.to_numpy(np.float64)
    blocks = [np.empty((len(table), 0))]
    for name, column in table.items():
        values = as_categories(column, levels.get(name))
        if name in levels:
            codes = values.codes[:, None]
            values = np.where(codes < 0, np.nan, codes == np.arange(1, len(levels[name])))
        blocks.append(values)
    return np.column_stack(blocks)


def _not_dates(column: pd.Series) -> pd.Series:
    """They would pass for numbers, in nanoseconds."""
    if column.dtype.kind in "mMc":
        raise InputError(f"column {column.name!r} holds {column.dtype}; convert it to numbers")
    return column
