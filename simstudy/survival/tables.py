"""From the user's table of covariates to a `Sample`, and back."""

from typing import Any

import numpy as np
import pandas as pd

from simstudy.survival import categories
from simstudy.survival.checks import as_matrix, default_names, is_pandas
from simstudy.survival.outcome import Outcome
from simstudy.survival.sample import Columns, Sample


def sample_of(X: Any, outcome: Outcome, horizon: float) -> Sample:
    """Of a DataFrame, or of an array, whose columns are named x0, x1, ... Missing values are NaN."""
    if is_pandas(X) and X.ndim == 2:
        levels = categories.levels_of(X)
        labels = {str(name): tuple(map(str, found)) for name, found in levels.items()}
        columns, X = Columns(tuple(map(str, X.columns)), labels), categories.indicators(X, levels)
    else:
        columns = Columns(default_names(as_matrix(X).shape[1]))
    return Sample(outcome, np.ascontiguousarray(as_matrix(X, rows=len(outcome))), columns, horizon)


def filled(table: pd.DataFrame, sample: Sample, matrices: list[np.ndarray]) -> list[pd.DataFrame]:
    """Copies of the table behind `sample`, with its gaps filled from each completed matrix."""
    levels, copies = categories.levels_of(table), [dict[Any, Any]() for _ in matrices]
    for name, column in table.items():
        own = sample.columns.positions(str(name))
        absent = column.isna().to_numpy() if name in levels else np.isnan(sample.X[:, own[0]])
        for copy, X in zip(copies, matrices, strict=True):
            copy[name] = X[:, own[0]].copy() if name not in levels and absent.any() else column.array.copy()
            if name in levels and absent.any():
                codes = (X[absent][:, own] @ np.arange(1, len(own) + 1)).astype(np.int64)
                copy[name][absent] = np.array(levels[name], object)[codes]
    return [pd.DataFrame(copy, table.index, copy=False) for copy in copies]
