"""The fewest independent normal variables from which the covariates that matter follow."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from simstudy.mechanisms.covariates import Discrete, Normal
from simstudy.mechanisms.joint import Joint
from simstudy.mechanisms.predictors import Predictors
from simstudy.survival.terms.arithmetic import Term

Bounds = tuple[tuple[int, float, float], ...]  # (column, low, high)


class Shaped(NamedTuple):
    """Columns that enter something other than linearly, and where that is not smooth."""

    columns: frozenset[int] = frozenset()
    kinks: tuple[Term, ...] = ()


class Rule(NamedTuple):
    points: np.ndarray
    weights: np.ndarray


def inside(X: np.ndarray, bounds: Bounds) -> np.ndarray:
    member = np.ones(len(X), bool)
    for column, low, high in bounds:
        member &= (X[:, column] >= low) & (X[:, column] <= high)
    return member


class Space:
    """Standard normal axes, from which the latents are `points @ loadings.T`.

    Normal covariates with linear effects matter only through a few combinations. They share that many axes,
    and the rest of their variance is `spread`. Any other latent owns an axis and loads on no later one.
    `latent_of_axis` holds None for a shared axis, and for one of the `factors`, which carry what
    discrete latents have in common.

    `shaped` are transforms of covariates that are to be integrated too, as a model's terms are.

    Discrete latents come last, where a tensor rule can merge their nodes. With `subgroup_first` the axes
    start with those of the subgroup instead, so that they can be sampled within it.
    """

    def __init__(
        self,
        joint: Joint,
        effects: Predictors,
        latents: set[int],
        within: Bounds,
        shaped: Shaped,
        subgroup_first: bool,
    ) -> None:
        self.joint, self.effects, self.within = joint, effects, within
        self.bounded = joint.latents(column for column, _, _ in within)
        self.latents = latents | self.bounded | joint.latents(effects.columns())
        self.discrete = {latent for latent in self.latents if isinstance(joint.entries[latent], Discrete)}
        self.kinks = [kink for term, _ in effects.curved.values() for kink in term.kinks] + list(shaped.kinks)
        self.cuts = {latent: self._cuts(latent) for latent in self.latents}

        straight = self.latents - self.bounded - joint.latents(effects.curved_columns() | shaped.columns)
        sds = {i: e.sd for i, e in enumerate(joint.entries) if i in straight and isinstance(e, Normal)}
        first = sorted(self.bounded) if subgroup_first else []
        discrete = sorted(self.discrete - set(first))
        own = first + sorted(self.latents - {*first, *discrete, *sds})
        order = [*own, *discrete, *sds] if subgroup_first else [*sds, *own, *discrete]
        root = np.zeros((len(joint.entries),) * 2)  # a column for the axis of each latent
        root[np.ix_(order, order)] = np.linalg.cholesky(joint.correlation[np.ix_(order, order)])

        shared = self._reduce(root[:, list(sds)], sds, own + discrete)
        factored = _factored(root[:, discrete], discrete)
        count = factored.shape[1] - len(discrete)
        before = 0 if subgroup_first else shared.shape[1]
        self.loadings = np.hstack([shared[:, :before], root[:, own], factored, shared[:, before:]])
        self.latent_of_axis: list[int | None] = [*[None] * before, *own, *[None] * count, *discrete]
        self.latent_of_axis += [None] * (shared.shape[1] - before)
        self.factors = range(before + len(own), before + len(own) + count)

    def _reduce(self, axes: np.ndarray, sds: dict[int, float], others: list[int]) -> np.ndarray:
        """The combinations of these axes on which a predictor or another latent depends."""
        slopes = np.zeros((len(self.joint.latent_of), len(self.joint.entries)))
        for latent, sd in sds.items():
            slopes[self.joint.places[latent], latent] = sd
        _, strength, directions = np.linalg.svd(
            np.vstack([self.effects.linear.T @ slopes @ axes, 0.1 * axes[others]])
        )
        felt, idle = np.hsplit(axes @ directions.T, [np.count_nonzero(strength > 1e-12)])
        self.spread = (slopes @ idle) @ (slopes @ idle).T
        return felt

    def matrix(self, points: np.ndarray) -> np.ndarray:
        return self.joint.matrix(points @ self.loadings.T)

    def along(self, latent: int, z: np.ndarray) -> np.ndarray:
        """The columns as one latent varies."""
        return self.joint.matrix(z[:, None] * (np.arange(len(self.joint.entries)) == latent))

    def pilot(self, count: int) -> np.ndarray:
        return np.random.default_rng(0).standard_normal((count, len(self.latent_of_axis)))

    def _cuts(self, latent: int) -> np.ndarray:
        """The values of a latent at which the integrand is not smooth."""
        entry = self.joint.entries[latent]
        if isinstance(entry, Discrete):
            return entry.cuts()
        signs = [kink.evaluate for kink in self.kinks if self.joint.latents(kink.columns) == {latent}]
        for column, *limits in self.within:
            if self.joint.latent_of[column] == latent:
                signs += [partial(lambda X, j, limit: X[:, j] - limit, j=column, limit=x) for x in limits]
        roots = [root for sign in signs for root in _roots(sign, partial(self.along, latent))]
        return np.unique(np.round(roots, 12))


def _factored(axes: np.ndarray, latents: list[int]) -> np.ndarray:
    """The same covariance from up to two common factors and an axis for each latent alone, if it allows.

    Given the factors the latents are independent, so their cuts lie along the axes. One factor serves for
    any number of equal correlations.
    """
    root = axes[latents]
    covariance = root @ root.T
    linked = np.count_nonzero(np.abs(covariance) > 1e-14, axis=1) > 1
    if not linked.any():
        return axes
    values, vectors = np.linalg.eigh(covariance[np.ix_(linked, linked)])
    common = values > values[0] + 1e-12
    if common.sum() > 2:
        return axes
    factors = np.zeros((len(latents), common.sum()))
    factors[linked] = vectors[:, common] * np.sqrt(values[common] - values[0])
    wanted = np.hstack([factors, np.diag(np.sqrt(np.where(linked, values[0], np.diag(covariance))))])
    loadings = axes @ np.linalg.solve(root, wanted)
    loadings[latents] = wanted
    return loadings


def _roots(
    function: Callable[[np.ndarray], np.ndarray], columns: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    z = np.linspace(-7, 7, 2801)
    with np.errstate(all="ignore"):
        positive = function(columns(z)) > 0
        crossing = np.flatnonzero(positive[:-1] != positive[1:])
        low, high = z[crossing], z[crossing + 1]
        for _ in range(40):
            middle = (low + high) / 2
            before = (function(columns(middle)) > 0) == positive[crossing]
            low, high = np.where(before, middle, low), np.where(before, high, middle)
    return low
