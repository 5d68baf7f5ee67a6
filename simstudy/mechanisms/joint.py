"""The joint distribution of the covariates."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.mechanisms.covariates import Bernoulli, Covariate, Noise, Normal, Repeatable, Uniform
from simstudy.mechanisms.gaussian import normal_cdf
from simstudy.mechanisms.predictors import Predictors
from simstudy.survival.sample import Columns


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

    Noise is left out, and costs nothing. The `logistic` latents are those of covariates that depend on
    earlier ones, through the predictors `log_odds`. Here they are independent; `Assignment` adds the rest.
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
        models = {
            i: e.effects for i, e in enumerate(self.entries) if isinstance(e, Bernoulli) and e.is_logistic
        }
        self.logistic, self.log_odds = list(models), Predictors(list(models.values()), self.columns)
        self._shared = [latent for latent, entry in enumerate(self.entries) if entry.by_cluster]

    @cached_property
    def ancestry(self) -> np.ndarray:
        """Row i marks the latents of which covariate i is a function."""
        reach = np.eye(len(self.entries), dtype=bool)
        for predictor, latent in enumerate(self.logistic):
            reach[latent] |= reach[sorted(self.latents(self.log_odds.columns([predictor])))].any(axis=0)
        return reach

    @cached_property
    def dependence(self) -> np.ndarray:
        """Whether each pair of covariates is dependent, by their latents."""
        linked = self.correlation != 0
        return self.ancestry @ linked @ self.ancestry.T if self.logistic else linked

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

    def draw(self, rng: np.random.Generator, n: int, cluster_size: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The latents and the columns. Clusters are runs of rows."""
        z, shared = rng.standard_normal((n, len(self.entries))), self._shared
        if not shared:
            z = z if self._root is None else z @ self._root
            return z, self.matrix(z, sample=True)
        cluster = np.arange(n) // cluster_size
        z[:, shared] = z[::cluster_size, shared][cluster]
        # With the shared latents first, they take nothing from the subjects' own.
        order = [*shared, *(latent for latent in range(len(self.entries)) if latent not in shared)]
        z[:, order] = z[:, order] @ np.linalg.cholesky(self.correlation[np.ix_(order, order)]).T
        X = self.matrix(z, sample=True).copy()
        for latent in shared:
            X[:, self.places[latent]] = self.entries[latent].draw(z[::cluster_size, latent])[cluster]
        return z, X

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
