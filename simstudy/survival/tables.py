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
    levels, columns = categories.levels_of(table), dict(table.items())
    copies = [columns.copy() for _ in matrices]
    for name, column in columns.items():
        own = sample.columns.positions(str(name))
        absent = column.isna().to_numpy() if name in levels else np.isnan(sample.X[:, own[0]])
        for copy, X in zip(copies, matrices, strict=True) if absent.any() else ():
            if name in levels:
                codes = (X[absent][:, own] @ np.arange(1, len(own) + 1)).astype(np.int64)
                copy[name] = column.copy()
                copy[name][absent] = np.array(levels[name], object)[codes]
            else:
                copy[name] = X[:, own[0]]
    return [pd.DataFrame(copy, table.index) for copy in copies]
