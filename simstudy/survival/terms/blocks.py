"""Terms that come several at a time, as a category's indicators and a spline's basis do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from simstudy.core.errors import InputError, unknown
from simstudy.survival.terms.arithmetic import Form, Term, form_of


@dataclass(frozen=True)
class ColumnBlock:
    """`evaluate` gives the shape (rows, names). The other fields are as in `Term`."""

    names: tuple[str, ...]
    forms: tuple[Form, ...]
    evaluate: Callable[[np.ndarray], np.ndarray]
    columns: frozenset[int]
    kinks: tuple[Term, ...] = ()
    is_linear: bool = False

    @classmethod
    def of(cls, terms: Mapping[str, Term]) -> "ColumnBlock":
        """From terms by their names."""
        found = list(terms.values())

        def evaluate(X: np.ndarray) -> np.ndarray:
            values = np.empty((len(X), len(found)))
            for j, term in enumerate(found):
                values[:, j] = term.evaluate(X)
            return values

        return cls(
            tuple(terms),
            tuple(term.form for term in found),
            evaluate,
            frozenset().union(*(term.columns for term in found)),
            tuple(kink for term in found for kink in term.kinks),
            all(term.is_linear for term in found),
        )

    def term(self, name: str) -> Term:
        if name not in self.names:
            raise InputError(unknown("column", name, self.names))
        j = self.names.index(name)
        return Term(lambda X: self.evaluate(X)[:, j], self.forms[j], self.columns, self.kinks, self.is_linear)

    def times(self, other: "ColumnBlock") -> "ColumnBlock":
        """Each of these columns times each of the other's. These vary fastest, as in R."""

        def evaluate(X: np.ndarray) -> np.ndarray:
            return (other.evaluate(X)[:, :, None] * self.evaluate(X)[:, None, :]).reshape(len(X), -1)

        return ColumnBlock(
            tuple(f"{ours}:{theirs}" for theirs, ours in product(other.names, self.names)),
            tuple(form_of(np.multiply, [*pair]) for pair in product(other.forms, self.forms)),
            evaluate,
            self.columns | other.columns,
            self.kinks + other.kinks,
        )
