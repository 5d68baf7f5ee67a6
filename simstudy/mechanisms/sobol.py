"""Scrambled Sobol points, for covariates too many or too tangled for a product rule."""

import numpy as np

from simstudy.mechanisms.covariates import Discrete
from simstudy.mechanisms.space import Rule, Space, inside

_POINTS = 2**18
_WIDENING = 1.5  # of the axes with the strongest effects, whose tails hold the events


def sobol_rule(space: Space) -> Rule:
    """The axes of the subgroup, which must come first, are sampled within it."""
    from scipy.special import ndtr, ndtri
    from scipy.stats import qmc

    pilot = space.pilot(4096)
    predictors = space.effects(space.matrix(pilot))
    strength = np.abs(np.linalg.lstsq(pilot, predictors - predictors.mean(axis=0))[0]).max(axis=1)
    # The first dimensions of the sequence are the most even.
    ranked = np.argsort(-strength, kind="stable")
    uniform = qmc.Sobol(len(ranked), rng=0).random(_POINTS)[:, np.argsort(ranked)] + 2.0**-31
    points, weights = ndtri(uniform), np.ones(_POINTS)
    for axis in ranked[:2]:
        if strength[axis] > 0.3 and space.owners[axis] not in space.discrete | space.bounded:
            weights *= _WIDENING * np.exp(-(_WIDENING**2 - 1) * points[:, axis] ** 2 / 2)
            points[:, axis] = (points[:, axis] * _WIDENING).clip(-7, 7)
    for axis, latent in enumerate(sorted(space.bounded)):
        loadings = space.loadings[latent, : axis + 1]
        low, high = ndtr((_limits(space, latent)[:, None] - points[:, :axis] @ loadings[:-1]) / loadings[-1])
        points[:, axis] = ndtri(low + uniform[:, axis] * (high - low)).clip(-9, 9)
        weights *= high - low
    return Rule(points, weights / _POINTS)


def _limits(space: Space, latent: int) -> np.ndarray:
    """The least interval of a latent that holds the subgroup."""
    edges = np.concatenate([[-8], space.cuts[latent], [8]])
    bounds = tuple(bound for bound in space.within if space.joint.latent_of[bound[0]] == latent)
    members = np.flatnonzero(inside(space.along(latent, (edges[1:] + edges[:-1]) / 2), bounds))
    return edges[[members[0], members[-1] + 1]] if len(members) else np.zeros(2)


def known_means(space: Space) -> dict[int, float]:
    """By column, those of discrete covariates that are independent of the subgroup."""
    from scipy.special import ndtr

    means: dict[int, float] = {}
    for latent in sorted(space.latents):
        entry = space.joint.entries[latent]
        if isinstance(entry, Discrete) and not space.joint.correlation[latent, list(space.bounded)].any():
            chances = np.diff(ndtr(entry.cuts()), prepend=0, append=1)
            means.update(zip(space.joint.places[latent], chances @ entry.outcomes(), strict=True))
    return means


def calibrated(weights: np.ndarray, X: np.ndarray, means: dict[int, float]) -> np.ndarray:
    """The nearest weights that give the known means, which takes out most of the error from the cuts."""
    columns = np.column_stack([np.ones(len(X)), X[:, list(means)] - list(means.values())])
    columns /= np.sqrt(weights @ columns**2)
    tilt = np.linalg.lstsq((columns.T * weights) @ columns, np.eye(columns.shape[1])[0])[0]
    adjusted = weights * np.maximum(columns @ tilt, 0)
    return adjusted / adjusted.sum()
