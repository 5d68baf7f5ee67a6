"""The matrix of a method's model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from simstudy.survival.questions import ModelTerms
from simstudy.survival.sample import Sample


@dataclass(frozen=True, slots=True)
class DesignMatrix:
    """A model's design matrix `X`, with the `names` of its columns, for the subjects of `sample`.

    `encode` gives those columns for rows laid out as `Sample.X`. Calling the object does so for new subjects,
    which makes it the `inputs` of a `Predictor`. `positions` gives the columns that involve a covariate.
    A formula's columns have `forms`, by which a term is found however it is spelled.
    """

    sample: Sample
    X: np.ndarray
    names: tuple[str, ...]
    encode: Callable[[np.ndarray], np.ndarray]
    positions: Callable[[str], list[int]]
    completed: bool  # a complete-case model is shown new subjects as they were before values went missing
    forms: tuple[Any, ...] = ()

    def position(self, term: str) -> int:
        if not self.forms and term in self.names:
            return self.names.index(term)
        from simstudy.survival.terms.compiling import parse_term

        columns = self.sample.columns
        forms = self.forms or [parse_term(name, columns).form for name in self.names]
        return forms.index(parse_term(term, columns).form)

    def covariates_of(self, columns: list[int]) -> list[str]:
        """Those that these columns involve; without a formula, by the columns' own names."""
        if not self.forms:
            return [self.names[j] for j in columns]
        return [name for name in self.sample.columns.covariates if set(self.positions(name)) & set(columns)]

    def only(self, kept: list[int]) -> Self:
        """With these columns alone."""

        def encode(X: np.ndarray) -> np.ndarray:
            return self.encode(X).take(kept, axis=1)

        def positions(covariate: str) -> list[int]:
            return [kept.index(j) for j in self.positions(covariate) if j in kept]

        names, forms = (tuple(each[j] for j in kept) if each else () for each in (self.names, self.forms))
        return replace(
            self, X=self.X.take(kept, axis=1), names=names, encode=encode, positions=positions, forms=forms
        )

    def __call__(self, subjects: Sample) -> np.ndarray:
        return self.encode(self.shown(subjects))

    def shown(self, subjects: Sample) -> np.ndarray:
        """The covariates of new subjects, as the model may see them."""
        return subjects.complete_X if self.completed and subjects.complete_X is not None else subjects.X


def design_of(sample: Sample, terms: ModelTerms, completed: bool = False) -> DesignMatrix:
    columns = sample.columns
    if terms.formula is not None:
        return _of_formula(sample, terms.formula, completed)
    whole = DesignMatrix(sample, sample.X, columns.names, np.asarray, columns.positions, completed)
    variables = terms.variables(columns)
    return whole if variables == columns.covariates else whole.only(columns.positions(*variables))


def _of_formula(sample: Sample, formula: str, completed: bool) -> DesignMatrix:
    from simstudy.survival.terms.matrix import ModelMatrix, fixed_matrix

    def build() -> tuple[ModelMatrix, np.ndarray]:
        source = sample if sample.knots_from is None else sample.knots_from
        model = fixed_matrix(formula, sample.columns) or source.shared(
            ("knots", formula), lambda: ModelMatrix(formula, source.columns, source.X)
        )
        return model, model(sample.X)

    model, X = sample.shared(("formula", formula), build)
    return DesignMatrix(sample, X, model.names, model, model.involving, completed, model.forms)
