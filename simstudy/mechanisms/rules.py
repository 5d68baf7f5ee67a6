"""Quadrature rules for the latents: a tensor rule where few directions matter, and Sobol points elsewhere."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from simstudy.mechanisms.covariates import Discrete, Normal, normal_cdf
from simstudy.mechanisms.joint import Effects, Joint

_SOBOL_POINTS = 2**16
_WIDENING = 1.5  # of the directions of the effects, whose tails hold the events
_gauss_legendre = lru_cache(leggauss)


class Rule(NamedTuple):
    points: np.ndarray
    weights: np.ndarray


class Space:
    """Independent standard normal axes from which the latents follow, as `points @ loadings.T`.

    Normal covariates with linear effects matter only through a few combinations. They share that many axes,
    and the rest of their variance is `spread`. Any other latent has an axis of its own, on which it is the
    first to load; `owners` names it, or holds None for a shared axis.
    """

    def __init__(
        self, joint: Joint, effects: Effects, latents: set[int], within: Any, subgroup_first: bool
    ) -> None:
        self.joint, self.effects, self.within = joint, effects, within
        bounded = joint.latents(column for column, _, _ in within)
        latents = latents | bounded | joint.latents(effects.columns())
        self.discrete = {latent for latent in latents if isinstance(joint.entries[latent], Discrete)}
        self.cuts = {latent: self._cuts(latent) for latent in latents}
        bent = joint.latents(effects.curved_columns()) | bounded
        sds = {i: e.sd for i, e in enumerate(joint.entries) if i in latents - bent and isinstance(e, Normal)}
        # Discrete latents come last in a tensor rule, where their nodes can be merged.
        order = sorted(latents, key=lambda i: (i not in sds, i in self.discrete, i))
        if subgroup_first:
            order = sorted(latents, key=lambda i: (i not in bounded, i in sds, i))
        root = np.zeros((len(joint.entries), len(order)))
        root[order] = np.linalg.cholesky(joint.correlation[np.ix_(order, order)])
        shared = np.array([latent in sds for latent in order], bool)
        slopes = np.zeros((len(joint.latent_of), len(joint.entries)))
        for latent, sd in sds.items():
            slopes[joint.places[latent], latent] = sd
        own = [latent for latent in order if latent not in sds]
        felt = np.vstack([effects.linear.T @ slopes @ root[:, shared], 0.1 * root[own][:, shared]])
        _, strength, directions = np.linalg.svd(felt)
        rank = np.count_nonzero(strength > 1e-12)
        turned = root[:, shared] @ directions.T
        self.spread = (slopes @ turned[:, rank:]) @ (slopes @ turned[:, rank:]).T
        blocks = [turned[:, :rank], root[:, ~shared]]
        self.loadings = np.hstack(blocks[::-1] if subgroup_first else blocks)
        self.owners: list[Any] = own + [None] * rank if subgroup_first else [None] * rank + own
        self.bounded = bounded
        self.few = len(latents) <= 3

    @property
    def suits_tensor(self) -> bool:
        """Panels cannot follow a kink that runs across several covariates."""
        spans = [
            self.joint.latents(k.columns) for term, _ in self.effects.curved.values() for k in term.kinks
        ]
        return all(len(span) == 1 or span <= self.discrete for span in spans)

    def matrix(self, points: np.ndarray) -> np.ndarray:
        return self.joint.matrix(points @ self.loadings.T)

    def along(self, latent: int, z: np.ndarray) -> np.ndarray:
        """The columns as one latent varies."""
        return self.joint.matrix(z[:, None] * (np.arange(len(self.joint.entries)) == latent))

    def pilot(self, count: int) -> np.ndarray:
        return np.random.default_rng(0).standard_normal((count, len(self.owners)))

    def _cuts(self, latent: int) -> np.ndarray:
        """The values of a latent at which the integrand is not smooth."""
        entry = self.joint.entries[latent]
        if isinstance(entry, Discrete):
            return entry.cuts()
        kinks = [kink for term, _ in self.effects.curved.values() for kink in term.kinks]
        signs = [kink.evaluate for kink in kinks if self.joint.latents(kink.columns) == {latent}]
        for column, *limits in self.within:
            if self.joint.latent_of[column] == latent:
                signs += [partial(lambda X, j, limit: X[:, j] - limit, j=column, limit=x) for x in limits]
        roots = [root for sign in signs for root in _roots(sign, partial(self.along, latent))]
        return np.unique(np.round(roots, 12))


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


def tensor_steps(space: Space) -> tuple[np.ndarray, float]:
    """The spacing on each axis and the radius that should give errors near 1e-9.

    The trapezoid rule's error is exp(-pi^2 / (slope step)) for a survival curve whose predictor has that
    slope, and exp(-2 (pi sd / step)^2) for a normal density.
    """
    points = 1.3 * space.pilot(128).clip(-3.5, 3.5)
    base = space.effects(space.matrix(points))
    digits = np.maximum(19 - (points**2).sum(axis=1) / 2, 1)
    steps, steepest = [], 0.0
    for axis, nudge in enumerate(1e-7 * np.eye(len(space.owners))):
        slopes = np.abs(space.effects(space.matrix(points + nudge)) - base).max(axis=1) / 1e-7
        steepest = max(steepest, float(np.median(slopes)))
        sharpness = sum(
            (space.loadings[latent, axis] / space.loadings[latent, later]) ** 2
            for later, latent in enumerate(space.owners)
            if later > axis and latent is not None and len(space.cuts[latent])
        )
        by_slope = (slopes * digits).max() / np.pi**2
        steps.append(1 / np.hypot(np.sqrt(1 + sharpness) / 0.88, by_slope))
    return np.array(steps), 6.6 + min(steepest, 2) / 2


def tensor_rule(space: Space, steps: np.ndarray, radius: float) -> Rule | None:
    """A product of rules, each given the axes before it, kept within a ball. None if it is too large."""
    most_built, most_kept = (4_000_000, 400_000) if space.few else (600_000, 60_000)
    points, weights, cell = np.zeros((1, 0)), np.ones(1), np.zeros(1, int)
    for axis, (latent, step) in enumerate(zip(space.owners, steps, strict=True)):
        if latent is None or not (len(space.cuts[latent]) or latent in space.discrete):
            line = np.arange(0.5, radius / step + 0.5) * step
            nodes = np.concatenate([-line[::-1], line])[None]
            masses, pieces = step * np.exp(-(nodes**2) / 2) / np.sqrt(2 * np.pi), np.arange(nodes.size)
        else:
            # A discrete latent on which no later one loads needs only a node for each value.
            lone = latent in space.discrete and np.count_nonzero(np.abs(space.loadings[:, axis]) > 1e-14) == 1
            if len(points) * (len(space.cuts[latent]) + 1) * (1 if lone else 8) > most_built:
                return None
            loadings = space.loadings[latent, : axis + 1]
            shift = points @ loadings[:-1] if loadings[:-1].any() else np.zeros(1)
            cuts = (space.cuts[latent] - shift[:, None]) / loadings[-1]
            nodes, masses, pieces = _panels(cuts, radius, None if lone else step)
        if len(points) * nodes.shape[1] > most_built:
            return None
        joined = weights[:, None] * masses
        row, column = np.nonzero(joined > np.exp(-(radius**2) / 2) * np.prod(steps[: axis + 1] / 2.5))
        points = np.column_stack([points[row], np.broadcast_to(nodes, joined.shape)[row, column]])
        weights = joined[row, column]
        label = pieces[column] if latent in space.discrete else column
        _, first, cell = np.unique(cell[row] * nodes.shape[1] + label, return_index=True, return_inverse=True)
        if len(first) > most_kept:
            return None
    return Rule(points[np.unique(cell, return_index=True)[1]], np.bincount(cell, weights))


def _panels(cuts: np.ndarray, radius: float, step: float | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes and masses between each row's cuts, and the piece of each column; without a step, one a piece."""
    edges = np.pad(cuts.clip(-radius, radius), ((0, 0), (1, 1)), constant_values=(-radius, radius))
    chances = np.diff(normal_cdf(cuts), prepend=0, append=1)
    middles, halves = (edges[:, 1:] + edges[:, :-1]) / 2, np.diff(edges) / 2
    chances[halves == 0] = 0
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


def sobol_rule(space: Space, inside: Callable[..., np.ndarray]) -> Rule:
    """Scrambled Sobol points. The subgroup's axes are sampled within it; the rest turn to face the effects."""
    from scipy.special import ndtr, ndtri
    from scipy.stats import qmc

    uniform = qmc.Sobol(len(space.owners), rng=0).random(_SOBOL_POINTS) + 2.0**-31
    fixed = len(space.bounded)
    pilot = space.pilot(4096)
    predictors = space.effects(space.matrix(pilot))
    gradients = np.linalg.lstsq(pilot, predictors - predictors.mean(axis=0))[0][fixed:]
    directions, strength, _ = np.linalg.svd(gradients)
    leading = np.count_nonzero(strength > 0.1)
    free = ndtri(uniform[:, : len(space.owners) - fixed])
    weights = np.prod(_WIDENING * np.exp(-(_WIDENING**2 - 1) * free[:, :leading] ** 2 / 2), axis=1)
    free[:, :leading] *= _WIDENING
    points = np.hstack([np.zeros((_SOBOL_POINTS, fixed)), free @ directions.T])
    for axis, latent in enumerate(space.owners[:fixed]):
        edges = np.concatenate([[-40], space.cuts[latent], [40]])
        own = tuple(bound for bound in space.within if space.joint.latent_of[bound[0]] == latent)
        middles = (
            ((edges[1:] + edges[:-1]) / 2).clip(edges[1] - 0.01, edges[-2] + 0.01)
            if len(edges) > 2
            else np.zeros(1)
        )
        members = np.flatnonzero(inside(space.along(latent, middles), own))
        limits = edges[[members[0], members[-1] + 1]] if len(members) else np.zeros(2)
        shift = points @ space.loadings[latent]
        low, high = ndtr((limits[:, None] - shift) / space.loadings[latent, axis])
        points[:, axis] = ndtri(low + uniform[:, -1 - axis] * (high - low)).clip(-9, 9)
        weights *= high - low
    return Rule(points, weights / _SOBOL_POINTS)
