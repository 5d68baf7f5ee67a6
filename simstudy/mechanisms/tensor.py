"""A product rule over the axes: trapezoids on smooth ones, Gauss-Legendre panels between cuts."""

from functools import lru_cache

import numpy as np
from numpy.polynomial.legendre import leggauss

from simstudy.mechanisms.gaussian import normal_cdf
from simstudy.mechanisms.space import Rule, Space

_gauss_legendre = lru_cache(leggauss)


def suits_tensor(space: Space) -> bool:
    """Panels cannot follow a kink that runs across several covariates."""
    spans = [space.joint.latents(kink.columns) for kink in space.kinks]
    return all(len(span) <= 1 or span <= space.discrete for span in spans)


def tensor_steps(space: Space) -> tuple[np.ndarray, float]:
    """The spacing on each axis and the radius that should give errors near 1e-9.

    The trapezoid rule's error is exp(-pi^2 / (slope step)) for a survival curve whose predictor has that
    slope, and exp(-2 (pi sd / step)^2) for a normal density.
    """
    points = 1.3 * space.pilot(128).clip(-3.5, 3.5)
    base = space.effects(space.matrix(points))
    digits = np.maximum(19 - (points**2).sum(axis=1) / 2, 1)
    steps, steepest = [], 0.0
    for axis, nudge in enumerate(1e-9 * np.eye(len(space.latent_of_axis))):
        slopes = np.abs(space.effects(space.matrix(points + nudge)) - base).max(axis=1) / 1e-9
        steepest = max(steepest, float(np.median(slopes)))
        sharpness = sum(
            (space.loadings[latent, axis] / space.loadings[latent, later]) ** 2
            for later, latent in enumerate(space.latent_of_axis)
            if later > axis and latent is not None and len(space.cuts[latent])
        )
        steps.append(1 / np.hypot(np.sqrt(1 + sharpness) / 0.88, (slopes * digits).max() / np.pi**2))
    return np.array(steps), 6.6 + min(steepest, 2) / 2


def tensor_rule(space: Space, steps: np.ndarray, radius: float) -> Rule | None:
    """Each axis's rule is given the axes before it, and nodes of tiny weight go. None if it is too large."""
    most_built, most_kept = (4_000_000, 400_000) if len(space.latents) <= 3 else (1_000_000, 150_000)
    points, weights = np.zeros((1, 0)), np.ones(1)
    cell = first = np.zeros(1, int)  # nodes of one cell have the same covariates
    least = np.exp(-(radius**2) / 2)
    for axis, (latent, step) in enumerate(zip(space.latent_of_axis, steps, strict=True)):
        # A discrete latent on which no later one loads needs only a node for each value.
        only_discrete = (
            latent in space.discrete and np.count_nonzero(np.abs(space.loadings[:, axis]) > 1e-14) == 1
        )
        width = 0 if latent is None else len(space.cuts[latent]) + 1
        if len(points) * (width if only_discrete else max(5 * width, 2 * radius / step)) > most_built:
            return None
        if latent is None or width == 1:
            line = np.arange(0.5, radius / step + 0.5) * step
            nodes = np.concatenate([-line[::-1], line])[None]
            masses, pieces = step * np.exp(-(nodes**2) / 2) / np.sqrt(2 * np.pi), np.zeros(nodes.size, int)
        else:
            loadings = space.loadings[latent, : axis + 1]
            shifts, which = np.unique(points @ loadings[:-1], return_inverse=True)
            cuts = (space.cuts[latent] - shifts[:, None]) / loadings[-1]
            nodes, masses, pieces = _panels(cuts, radius, None if only_discrete else step)
            nodes, masses = nodes[which], masses[which]
        joined = weights[:, None] * masses
        least *= 1 / width if only_discrete else step / 2.5
        row, column = np.nonzero(joined > least)
        points = np.column_stack([points[row], np.broadcast_to(nodes, joined.shape)[row, column]])
        weights = joined[row, column]
        label = pieces[column] if latent in space.discrete or axis in space.factors else column
        _, first, cell = np.unique(cell[row] * nodes.shape[1] + label, return_index=True, return_inverse=True)
        if len(first) > most_kept:
            return None
    return Rule(points[first], np.bincount(cell, weights))


def _panels(cuts: np.ndarray, radius: float, step: float | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes and masses between each row's cuts, and each column's piece. Without a step, one node a piece."""
    edges = np.pad(cuts.clip(-radius, radius), ((0, 0), (1, 1)), constant_values=(-radius, radius))
    chances = np.diff(normal_cdf(cuts), prepend=0, append=1)
    middles, halves = (edges[:, 1:] + edges[:, :-1]) / 2, np.diff(edges) / 2
    chances[halves < 1e-12] = 0
    if step is None:
        return middles, chances, np.arange(middles.shape[1])
    nodes, masses = [], []
    for middle, half, chance in zip(middles.T, halves.T, chances.T, strict=True):
        x, w = _gauss_legendre(min(int(2.6 * half.max() / step) + 5, 400))
        nodes.append(middle[:, None] + half[:, None] * x)
        density = w * np.exp(-(nodes[-1] ** 2) / 2)
        masses.append(density * (chance / density.sum(axis=1))[:, None])
    pieces = np.repeat(np.arange(len(nodes)), [piece.shape[1] for piece in nodes])
    return np.hstack(nodes), np.hstack(masses), pieces
