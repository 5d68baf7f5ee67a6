"""A matrix of covariates whose missing values are being filled in."""

from typing import Any, NamedTuple

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.survival.jit import kernel
from simstudy.survival.sample import Columns

_MOST_VALUES = 10  # of a numeric covariate that is imputed as categories


class Variable(NamedTuple):
    """A covariate and its `columns`. If it is discrete, `outcomes` has their values for each of its own."""

    name: str
    columns: slice
    outcomes: np.ndarray | None

    def codes(self, X: np.ndarray) -> np.ndarray:
        """Of a discrete one, the position of each row's value among the `outcomes`."""
        assert self.outcomes is not None
        numbering = np.arange(1.0, self.outcomes.shape[1] + 1)
        return (self.outcomes @ numbering).searchsorted(X[:, self.columns] @ numbering)


class Layout:
    """What is learnt once from a sample's observed values: its `variables`, and a scale for each column."""

    def __init__(self, X: np.ndarray, columns: Columns) -> None:
        self.variables: list[Variable] = []
        self.donors: dict[str, np.ndarray] = {}  # each variable's observed values, a row for each
        self.centre, self.scale = np.zeros(X.shape[1]), np.ones(X.shape[1])
        by_column, start = np.ascontiguousarray(X.T), 0
        for name in columns.covariates:
            own = slice(start, start := start + len(columns.of(name)))
            if own.start == own.stop:
                continue
            seen = by_column[own].compress(~np.isnan(by_column[own.start]), axis=1)
            if not seen.size:
                raise NotEstimable(f"every value of {name} is missing, so none can be imputed")
            self.centre[own], self.donors[name] = seen.mean(axis=1), np.ascontiguousarray(seen.T)
            if name in columns.levels:
                outcomes = np.eye(len(seen) + 1)[:, 1:]
                outcomes = outcomes[np.append(not seen.any(axis=0).all(), seen.any(axis=1))]
            else:
                outcomes = _few_values(seen[0], _MOST_VALUES if name in columns.values else 2)
                self.scale[own] = seen.std() if outcomes is None else np.ptp(outcomes) or 1.0
            self.variables.append(Variable(name, own, outcomes))


def _few_values(values: np.ndarray, most: int) -> Any:
    """As a column, or None if there are more."""
    if len(set(values[: 4 * most].tolist())) > most or len(distinct := np.unique(values)) > most:
        return None
    return distinct[:, None]


class Filling:
    """`X`, whose gaps are filled again and again. `missing` holds each incomplete variable with its rows.

    `Z` has the same columns as scaled rows, then any `extra` predictors, and ones. Its rows that have gaps
    are `changing`.
    """

    def __init__(self, X: np.ndarray, layout: Layout, extra: np.ndarray | None = None) -> None:
        self.layout, self.X, width = layout, X.copy(), X.shape[1]
        self.Z = np.ones((width + 1 + (0 if extra is None else len(extra)), len(X)))
        self.Z[:width], self.Z[width:-1] = X.T, 1.0 if extra is None else extra
        self.Z[:width] -= layout.centre[:, None]
        self.Z[:width] /= layout.scale[:, None]
        absent = np.isnan(self.Z)
        self.changing = np.flatnonzero(absent.any(axis=1))
        self.missing = [
            (variable, absent[variable.columns.start].nonzero()[0])
            for variable in layout.variables
            if variable.columns.start in self.changing
        ]

    def at_random(self, rng: np.random.Generator) -> None:
        """Fills each gap with an observed value."""
        for variable, rows in self.missing:
            donors = self.layout.donors[variable.name]
            self.put(variable, rows, donors.take(rng.integers(len(donors), size=len(rows)), axis=0))

    def put(self, variable: Variable, rows: np.ndarray, values: np.ndarray) -> None:
        """`values` has the shape (rows, its columns)."""
        _put(self.X, self.Z, variable.columns.start, rows, values, self.layout.centre, self.layout.scale)


class Part:
    """Some subjects' columns of a filling's Z, kept side by side so that sums over them are fast."""

    def __init__(self, filling: Filling, rows: np.ndarray) -> None:
        self.rows, self._filling, self._Z = rows, filling, filling.Z.take(rows, axis=1)

    def current(self) -> np.ndarray:
        _copy_rows(self._filling.Z, self._filling.changing, self.rows, self._Z)
        return self._Z


@kernel
def _put(
    X: np.ndarray,
    Z: np.ndarray,
    start: int,
    rows: np.ndarray,
    values: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
) -> None:
    for j in range(start, start + values.shape[1]):
        for k in range(len(rows)):
            X[rows[k], j] = value = values[k, j - start]
            Z[j, rows[k]] = (value - centre[j]) / scale[j]


@kernel
def _copy_rows(Z: np.ndarray, changing: np.ndarray, subjects: np.ndarray, part: np.ndarray) -> None:
    for j in changing:
        source, target = Z[j], part[j]
        for k in range(len(subjects)):
            target[k] = source[np.uint64(subjects[k])]
