"""A matrix of covariates whose missing values are being filled in."""

from typing import NamedTuple

import numpy as np

from simstudy.core.errors import NotEstimable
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
        self.centre, self.scale = np.zeros(X.shape[1]), np.ones(X.shape[1])
        self.observed, start = X, 0
        for name in columns.covariates:
            own = slice(start, start := start + len(columns.of(name)))
            if own.start == own.stop:
                continue
            seen = X[:, own][~np.isnan(X[:, own.start])]
            if not len(seen):
                raise NotEstimable(f"every value of {name} is missing, so none can be imputed")
            self.centre[own], outcomes = seen.mean(axis=0), None
            if name in columns.levels:
                outcomes = np.eye(seen.shape[1] + 1)[:, 1:]
                outcomes = outcomes[np.append(not seen.any(axis=1).all(), seen.any(axis=0))]
            elif len(values := np.unique(seen)) <= (_MOST_VALUES if name in columns.values else 2):
                outcomes, self.scale[own] = values[:, None], np.ptp(values) or 1.0
            else:
                self.scale[own] = seen.std()
            self.variables.append(Variable(name, own, outcomes))


class Filling:
    """`X`, with each missing value first drawn from the observed ones.

    `Z` has the same columns as scaled rows, then any `extra` predictors, and ones. `missing` holds each
    incomplete variable with its rows.
    """

    def __init__(
        self, X: np.ndarray, layout: Layout, rng: np.random.Generator, extra: np.ndarray | None = None
    ) -> None:
        self.layout, self.X = layout, X.copy()
        below = np.ones((1, len(X))) if extra is None else np.vstack([extra, np.ones(len(X))])
        self.Z = np.empty((X.shape[1] + len(below), len(X)))
        self.Z[: X.shape[1]], self.Z[X.shape[1] :] = ((X - layout.centre) / layout.scale).T, below
        absent = (
            (variable, np.isnan(self.Z[variable.columns.start]).nonzero()[0]) for variable in layout.variables
        )
        self.missing = [(variable, rows) for variable, rows in absent if len(rows)]
        for variable, rows in self.missing:
            known = layout.observed[:, variable.columns]
            donors = (~np.isnan(known[:, 0])).nonzero()[0]
            self.put(variable, rows, known[donors[rng.integers(len(donors), size=len(rows))]])

    def put(self, variable: Variable, rows: np.ndarray, values: np.ndarray) -> None:
        """`values` has the shape (rows, its columns)."""
        own = variable.columns
        self.X[rows, own] = values
        self.Z[own, rows] = ((values - self.layout.centre[own]) / self.layout.scale[own]).T
