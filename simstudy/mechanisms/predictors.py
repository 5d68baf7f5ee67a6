"""The linear predictors that the covariates give."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.mechanisms.causes import Hazard
from simstudy.survival.sample import Columns
from simstudy.survival.terms.arithmetic import Term
from simstudy.survival.terms.compiling import parse_term


class Predictors:
    """Linear predictors, each from a table of coefficients by term."""

    def __init__(self, tables: Sequence[Mapping[str, float]], columns: Columns) -> None:
        names, self.tables = columns.names, list(tables)
        self.linear = np.zeros((len(names), len(tables)))
        self.constant = np.zeros(len(tables))
        self.curved: dict[str, tuple[Term, np.ndarray]] = {}  # by text, with a coefficient for each predictor
        for predictor, effects in enumerate(tables):
            for text, coefficient in effects.items():
                if coefficient == 0:
                    continue
                term = parse_term(text, columns)
                if term.is_linear:
                    values = _values(text, term, np.eye(len(names) + 1, len(names)))  # the last row is 0
                    self.linear[:, predictor] += coefficient * (values[:-1] - values[-1])
                    self.constant[predictor] += coefficient * values[-1]
                else:
                    self.curved.setdefault(text, (term, np.zeros(len(tables))))[1][predictor] = coefficient

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Shape (rows, predictors)."""
        predictors = self.linear.T @ X.T  # long rows, which numpy adds to fastest
        predictors += self.constant[:, None]
        for text, (term, coefficients) in self.curved.items():
            predictors += coefficients[:, None] * _values(text, term, X)
        return predictors.T

    def curved_columns(self, predictors: Any = slice(None)) -> set[int]:
        """The columns that enter these predictors through a transform or an interaction."""
        return {c for term, values in self.curved.values() if values[predictors].any() for c in term.columns}

    def columns(self, predictors: Any = slice(None)) -> set[int]:
        """All the columns that these predictors depend on."""
        linear = np.flatnonzero(self.linear[:, predictors].any(axis=1))
        return set(linear.tolist()) | self.curved_columns(predictors)


class Effects(Predictors):
    """One for each period of each hazard: those of the causes, then that of censoring."""

    def __init__(self, hazards: Sequence[Hazard], columns: Columns) -> None:
        periods = [(k, start, effects) for k, h in enumerate(hazards) for start, effects in h.periods()]
        self.hazard_of = np.array([k for k, _, _ in periods])  # by predictor
        self.start = np.array([start for _, start, _ in periods])
        super().__init__(
            [effects if hazards[k].stated_rate.value else {} for k, _, effects in periods], columns
        )


def _values(text: str, term: Term, X: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        values = term.evaluate(X)
    if not np.isfinite(values).all():
        raise InputError(
            f"the term {text!r} is not finite for some values of its covariates. "
            "A normal covariate can be negative; a lognormal one cannot."
        )
    return values
