"""Weighted values of the covariates that stand for their distribution in every truth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.mechanisms.gaussian import normal_cdf
from simstudy.mechanisms.joint import Joint
from simstudy.mechanisms.predictors import Effects, Predictors
from simstudy.mechanisms.sobol import calibrated, controls, sobol_rule
from simstudy.mechanisms.space import Bounds, Rule, Shaped, Space, inside
from simstudy.mechanisms.tensor import suits_tensor, tensor_rule, tensor_steps
from simstudy.mechanisms.timegrid import TOLERANCE

_SOBOL_PARTS = 8


@dataclass(eq=False)
class Nodes:
    """The covariates are `X` plus an independent normal part, of covariance `spread`, that has no effect."""

    X: np.ndarray
    predictors: np.ndarray
    weights: np.ndarray
    spread: np.ndarray
    tolerance: float = TOLERANCE  # of a time grid that is as accurate as they are
    checks: Sequence["Nodes"] = ()  # one coarser rule, or the parts of a Sobol rule

    def integrate(self, compute: Callable[["Nodes"], Any]) -> tuple[Any, Any]:
        """What `compute` gives on these nodes, and an estimate from above of its error."""
        others = [compute(check) for check in self.checks]  # first, as they give a search a cheap start
        value = compute(self)
        if len(others) < 2:
            return value, np.abs((others or [value])[0] - value)
        return value, 3 * np.std(others, axis=0, ddof=1) / np.sqrt(len(others))

    def thinned(self, count: int) -> "Nodes":
        """At most `count` of them, reaching far into the tails of the predictors."""
        if len(self.weights) <= count:
            return self
        scores = np.linspace(-5.6, 5.6, count)
        reach = np.cumsum(self.weights[self._order])
        picked = self._order[np.searchsorted(reach, normal_cdf(scores))]
        weights = np.exp(-(scores**2) / 2)
        X, predictors = self.X[picked], self.predictors[picked]
        return Nodes(X, predictors, weights / weights.sum(), self.spread, self.tolerance)

    @cached_property
    def pilot(self) -> "Nodes":
        """Enough of them to choose a time grid by."""
        return self.thinned(96)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort((self.predictors - self.weights @ self.predictors).max(axis=1), kind="stable")


def single_node(effects: Effects, row: np.ndarray) -> Nodes:
    return Nodes(row[None], effects(row[None]), np.ones(1), np.zeros((len(row), len(row))))


def make_nodes(
    joint: Joint,
    effects: Predictors,
    latents: Iterable[int],
    within: Bounds = (),
    shaped: Shaped | None = None,
) -> Nodes:
    """Nodes for the covariates of these latents and all that have an effect, in the subgroup `within`.

    They also resolve the log odds of any logistic covariates, which are yet to be tilted by them.
    """
    resolved = effects
    if joint.logistic and effects is not joint.log_odds:
        resolved = Predictors([*effects.tables, *joint.log_odds.tables], joint.columns)
    space = partial(Space, joint, resolved, {*latents, *joint.logistic}, within, shaped or Shaped())
    nodes = _by_tensor(space(subgroup_first=False)) or _by_sobol(space(subgroup_first=True))
    for rule in (nodes, *nodes.checks):
        rule.predictors = rule.predictors[:, : len(effects.tables)]
    return nodes


def _nodes(space: Space, rule: Rule) -> Nodes:
    X, weights = space.matrix(rule.points), rule.weights
    if space.within:
        keep = inside(X, space.within)
        X, weights = X[keep], weights[keep]
    if weights.sum() < 1e-4:
        raise InputError("the subgroup is empty, or holds under 1 in 10,000 of the population")
    return Nodes(X, space.effects(X), weights / weights.sum(), space.spread)


def _by_tensor(space: Space) -> Nodes | None:
    """Refines until a coarser rule agrees."""
    if not suits_tensor(space):
        return None
    steps, radius = tensor_steps(space)
    if 1 < len(steps) <= 4:  # those steps err on the safe side, which steep effects make costly
        steps = steps * np.clip((np.prod(10 / steps) / 5000) ** (1 / len(steps)), 1, 5)
    best, error, coarse = None, np.inf, tensor_rule(space, steps * 1.2, radius - 0.5)
    for _ in range(12):
        if error < 2e-7 or coarse is None or (fine := tensor_rule(space, steps, radius)) is None:
            break
        best = replace(_nodes(space, fine), checks=[_nodes(space, coarse)])
        error, coarse, steps, radius = _probe_error(best), fine, steps / 1.2, radius + 0.1
    return best if error < 1e-5 else None


def _by_sobol(space: Space) -> Nodes:
    whole = _nodes(space, sobol_rule(space))

    def part(X: np.ndarray, predictors: np.ndarray, weights: np.ndarray, known: np.ndarray) -> Nodes:
        return Nodes(X, predictors, calibrated(weights / weights.sum(), known), space.spread, 1e-4)

    arrays = (whole.X, whole.predictors, whole.weights, controls(space, whole.X))
    parts = map(part, *(np.array_split(array, _SOBOL_PARTS) for array in arrays), strict=True)
    return replace(part(*arrays), checks=list(parts))


def _probe_error(nodes: Nodes) -> float:
    """The rule's error for survival curves at low to high risks, and for the covariates' means."""
    centre, mean = nodes.weights @ nodes.predictors, nodes.weights @ nodes.X
    sd = np.sqrt(nodes.weights @ (nodes.X - mean) ** 2) + 1e-6 * (1 + np.abs(mean))

    def probe(rule: Nodes) -> np.ndarray:
        rates = np.exp(np.minimum(rule.predictors - centre, 50))
        curves = [rule.weights @ np.exp(-level * rates) for level in (0.01, 0.1, 0.5, 2)]
        return np.concatenate([*curves, 0.1 * rule.weights @ (rule.X - mean) / sd])

    return float(nodes.integrate(probe)[1].max())
