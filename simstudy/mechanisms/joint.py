"""The joint distribution of the covariates, and the linear predictors that they give."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.mechanisms.causes import Hazard
from simstudy.mechanisms.covariates import Covariate, Noise, Normal, Repeatable, Uniform, normal_cdf
from simstudy.survival.sample import Columns
from simstudy.survival.terms.arithmetic import Term
from simstudy.survival.terms.compiling import parse_term


def columns_of(entries: Mapping[str, Covariate]) -> Columns:
    names = tuple(name for key, entry in entries.items() for name in entry.names(key))
    levels = {name: found for key, entry in entries.items() for name, found in entry.categories(key).items()}
    values = {name: found for key, entry in entries.items() for name, found in entry.few_values(key).items()}
    return Columns(names, levels, values)


def copula_names(entries: Mapping[str, Covariate]) -> list[str]:
    """The covariates that `correlation` applies to, with each block's one by one."""
    return [name for key, entry in entries.items() if entry.correlated for name in entry.names(key)]


def copula_matrix(entries: Mapping[str, Covariate], correlation: Any) -> np.ndarray:
    """For `copula_names`. A block's own correlation holds within it."""
    names = copula_names(entries)
    matrix = (
        np.where(np.eye(len(names)), 1.0, correlation) if np.ndim(correlation) == 0 else np.array(correlation)
    )
    for key, entry in entries.items():
        if isinstance(entry, Repeatable) and entry.structure:
            start = names.index(entry.names(key)[0])
            block = slice(start, start + len(entry.names(key)))
            matrix[block, block] = entry.structure.matrix(len(entry.names(key)))
    return matrix


class Joint:
    """A Gaussian copula with a latent for each entry, or member of a block.

    Noise is left out, and costs nothing.
    """

    def __init__(self, covariates: Mapping[str, Covariate], correlation: Any) -> None:
        kept = {key: entry for key, entry in covariates.items() if not isinstance(entry, Noise)}
        self.columns = columns_of(kept)
        self.entries: list[Covariate] = []
        self.places: list[list[int]] = []
        for key, entry in kept.items():
            names = entry.names(key)
            for together in zip(names) if isinstance(entry, Repeatable) else [names]:
                self.entries.append(entry)
                self.places.append(self.columns.positions(*together))
        self.latent_of = [latent for latent, place in enumerate(self.places) for _ in place]
        linked = [latent for latent, entry in enumerate(self.entries) if entry.correlated]
        self.correlation = np.eye(len(self.entries))
        if linked:
            self.correlation[np.ix_(linked, linked)] = copula_matrix(kept, correlation)
        np.fill_diagonal(self.correlation, 1)
        is_linked = np.count_nonzero(self.correlation) > len(self.entries)
        self._root = np.linalg.cholesky(self.correlation).T.copy() if is_linked else None
        self._standard = all(isinstance(e, Normal) and (e.mean, e.sd) == (0, 1) for e in self.entries)
        self._uniform = [latent for latent, entry in enumerate(self.entries) if isinstance(entry, Uniform)]

    def matrix(self, z: np.ndarray, sample: bool = False) -> np.ndarray:
        """The columns at the latents `z`, which are quadrature nodes or one `sample`."""
        if self._standard:
            return z
        X = np.empty((len(z), len(self.latent_of)))
        chances = iter(normal_cdf(z.T[self._uniform]) if self._uniform else ())  # one call serves them all
        for entry, place, latent in zip(self.entries, self.places, z.T, strict=True):
            if isinstance(entry, Uniform):
                values = entry.quantile(next(chances))
            else:
                values = entry.draw(latent) if sample else entry.transform(latent)
            X[:, place[0] : place[-1] + 1] = values
        return X

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        z = rng.standard_normal((n, len(self.entries)))
        return self.matrix(z if self._root is None else z @ self._root, sample=True)

    def positions(self, covariates: Iterable[str]) -> list[int]:
        """The columns of those that are not noise."""
        known = {*self.columns.covariates, *self.columns.names}
        return self.columns.positions(*(name for name in covariates if name in known))

    def latents(self, columns: Iterable[int]) -> set[int]:
        return {self.latent_of[column] for column in columns}


def connected(links: np.ndarray, start: Iterable[int]) -> set[int]:
    """The vertices that can be reached from `start` in the graph with this adjacency matrix."""
    reached = set(start)
    while more := set(np.flatnonzero(links[sorted(reached)].any(axis=0)).tolist()) - reached:
        reached |= more
    return reached


class Effects:
    """One linear predictor for each period of each hazard: those of the causes, then that of censoring."""

    def __init__(self, hazards: Sequence[Hazard], columns: Columns) -> None:
        names = columns.names
        periods = [(k, start, effects) for k, h in enumerate(hazards) for start, effects in h.periods()]
        self.hazard_of = np.array([k for k, _, _ in periods])  # by predictor
        self.start = np.array([start for _, start, _ in periods])
        self.linear = np.zeros((len(names), len(periods)))
        self.constant = np.zeros(len(periods))
        self.curved: dict[str, tuple[Term, np.ndarray]] = {}  # by text, with a coefficient for each predictor
        for predictor, (k, _, effects) in enumerate(periods):
            for text, coefficient in effects.items():
                if coefficient == 0 or hazards[k].stated_rate.value == 0:
                    continue
                term = parse_term(text, columns)
                if term.is_linear:
                    values = _values(text, term, np.eye(len(names) + 1, len(names)))  # the last row is 0
                    self.linear[:, predictor] += coefficient * (values[:-1] - values[-1])
                    self.constant[predictor] += coefficient * values[-1]
                else:
                    self.curved.setdefault(text, (term, np.zeros(len(periods))))[1][predictor] = coefficient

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


def _values(text: str, term: Term, X: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        values = term.evaluate(X)
    if not np.isfinite(values).all():
        raise InputError(
            f"the term {text!r} is not finite for some values of its covariates. "
            "A normal covariate can be negative; a lognormal one cannot."
        )
    return values
