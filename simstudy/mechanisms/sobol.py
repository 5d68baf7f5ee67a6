"""Scrambled Sobol points, for covariates too many or too tangled for a product rule."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from simstudy.mechanisms.covariates import Covariate, Discrete, LogNormal, Normal
from simstudy.mechanisms.gaussian import normal_cdf
from simstudy.mechanisms.space import Rule, Space, inside

_POINTS = 2**18
_HERMITE_TERMS = 200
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
        if strength[axis] > 0.3 and space.latent_of_axis[axis] not in space.discrete | space.bounded:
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


def controls(space: Space, X: np.ndarray) -> np.ndarray:
    """Functions of the nodes whose true means are 0: the centred columns, and their predictors' products.

    They use the covariates that are independent of the subgroup and have no long tail. Covariances come from
    Mehler's series: the sum over k of correlation ** k times the products of the Hermite coefficients.
    """
    joint, columns, series = space.joint, [], []
    for latent in sorted(space.latents):
        entry = joint.entries[latent]
        long_tailed = isinstance(entry, LogNormal) and entry.sdlog > 0.75
        if not long_tailed and not joint.correlation[latent, list(space.bounded)].any():
            columns += joint.places[latent]
            series += list(_hermite_coefficients(entry))
    if not columns:
        return np.empty((len(X), 0))
    means, coefficients = np.hsplit(np.array(series), [1])
    centred, latents = X[:, columns] - means.T, [joint.latent_of[column] for column in columns]
    correlation = joint.correlation[np.ix_(latents, latents)]
    not_normal = [not isinstance(joint.entries[latent], Normal) for latent in latents]
    same = np.equal.outer(latents, latents)
    if np.abs(correlation[~same]).max(initial=0) > 0.95:  # the series would be cut short
        return centred[:, not_normal]
    powers = correlation[..., None] ** np.arange(1, _HERMITE_TERMS + 1)
    covariance = np.einsum("ijk,ik,jk->ij", powers, coefficients, coefficients)
    # Within one discrete latent the series converges too slowly, and a plain sum serves.
    for latent in space.discrete.intersection(latents):
        own, source = np.equal(latents, latent), cast(Discrete, joint.entries[latent])
        deviations = source.outcomes() - means[own].T
        covariance[np.ix_(own, own)] = (deviations.T * _chances(source)) @ deviations
    covariance -= space.spread[np.ix_(columns, columns)]
    slopes = space.effects.linear[columns]
    slopes = slopes[:, slopes.any(axis=0)]
    predictors, (a, b) = centred @ slopes, np.triu_indices(slopes.shape[1])
    products = predictors[:, a] * predictors[:, b]
    # The square of a centred fair coin is constant, and as a control would be 0 or rounding error.
    varies = np.ptp(products, axis=0) > 1e-9 * np.abs(products).max(axis=0)
    products -= (slopes.T @ covariance @ slopes)[a, b]
    return np.hstack([centred[:, not_normal], products[:, varies]])


def _chances(entry: Discrete) -> np.ndarray:
    return np.diff(normal_cdf(entry.cuts()), prepend=0, append=1)


def _hermite_coefficients(entry: Covariate) -> np.ndarray:
    """A row for each column, in the orthonormal polynomials of the latent."""
    if not isinstance(entry, Discrete):
        z, step = np.linspace(-12, 12, 481, retstep=True)
        return step * entry.transform(z).T @ np.array([*_hermite(z, _HERMITE_TERMS + 1)]).T
    jumps = np.diff(entry.outcomes(), axis=0)
    later = [row @ jumps / np.sqrt(k) for k, row in enumerate(_hermite(entry.cuts(), _HERMITE_TERMS), 1)]
    return np.array([_chances(entry) @ entry.outcomes(), *later]).T


def _hermite(z: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """The first orthonormal polynomials, each times the normal density."""
    before, current = np.zeros(len(z)), np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    for k in range(1, count + 1):
        yield current
        before, current = current, (z * current - np.sqrt(k - 1) * before) / np.sqrt(k)


def calibrated(weights: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """The nearest weights that give the controls mean 0, which removes much of the error from cuts."""
    columns = np.column_stack([np.ones(len(weights)), controls])
    columns /= np.sqrt(weights @ columns**2)
    tilt = np.linalg.lstsq((columns.T * weights) @ columns, np.eye(columns.shape[1])[0], rcond=1e-10)[0]
    adjusted = weights * np.maximum(columns @ tilt, 0)
    return adjusted / adjusted.sum()
