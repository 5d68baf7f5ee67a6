"""A formula's matrix for the rows of a DataFrame."""

from typing import Any

import numpy as np
import pandas as pd

from simstudy.survival.categories import indicators, levels_of, require_present, select
from simstudy.survival.sample import Columns
from simstudy.survival.terms.matrix import ModelMatrix, variables_of
from simstudy.survival.withheld import HoldsPatients, Withheld


class Design(HoldsPatients):
    """The right-hand side of a formula, with the levels, knots and centres that it learnt from `table`.

    `matrix` is that table's own; `design(other)` encodes new rows alike. There is no intercept, and each
    category's first level is the reference. No row is ever dropped: a missing value, a new level or a
    transform that is not finite raises `InputError` naming the column.

    `names` label the matrix's columns (`stage[II]`, `age:sex[M]`), `variables` are the table's columns that
    the formula reads, `terms` maps each term to its columns in the matrix, and `reads` to its variables.
    """

    matrix: Any = Withheld()

    def __init__(self, formula: str, table: pd.DataFrame) -> None:
        self.formula = formula
        self.variables = variables_of(formula, Columns(tuple(map(str, table.columns))))
        self.levels = levels_of(table[list(self.variables)])
        labels = {name: tuple(map(str, levels)) for name, levels in self.levels.items()}
        X = self._coded(table)
        self._model = ModelMatrix(formula, Columns(self.variables, labels), X)
        self.names, self.terms, self.matrix = self._model.names, self._model.terms, self._model(X)
        involving = {name: set(self._model.involving(name)) for name in self.variables}
        self.reads = {
            term: tuple(name for name in self.variables if not involving[name].isdisjoint(positions))
            for term, positions in self.terms.items()
        }

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        return self._model(self._coded(table))

    @property
    def model(self) -> ModelMatrix:
        """It takes rows as `with_gaps` lays them out, once they are complete."""
        return self._model

    def with_gaps(self, table: pd.DataFrame) -> np.ndarray:
        """The variables, with indicators for categories, and NaN for missing values."""
        return indicators(select(table, list(self.variables)), self.levels)

    def _coded(self, table: pd.DataFrame) -> np.ndarray:
        table = select(table, list(self.variables))
        for name in self.variables:
            require_present(table[name])
        return indicators(table, self.levels)
