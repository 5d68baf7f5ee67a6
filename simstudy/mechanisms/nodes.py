"""Weighted values of the covariates that stand for their distribution in every truth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.mechanisms.joint import Effects, Joint
from simstudy.mechanisms.rules import Rule, Space, sobol_rule, tensor_rule, tensor_steps

Bounds = tuple[tuple[int, float, float], ...]  # (column, low, high)

_SOBOL_PARTS = 8


@dataclass
class Nodes:
    """The covariates are `X` plus an independent normal part, of covariance `spread`, that has no effect."""

    X: np.ndarray
    predictors: np.ndarray
    weights: np.ndarray
    spread: np.ndarray
    checks: Sequence["Nodes"] = field(default=())  # one coarser rule, or the parts of a Sobol rule

    def integrate(self, compute: Callable[["Nodes"], Any]) -> tuple[Any, Any]:
        """What `compute` gives on these nodes, and a bound on its error."""
        value = compute(self)
        others = np.array([compute(check) for check in self.checks] or [value])
        if len(others) == 1:
            return value, np.abs(others[0] - value)
        return value, 3 * others.std(axis=0, ddof=1) / np.sqrt(len(others))

    def thinned(self, count: int) -> "Nodes":
        """About `count` of them, reaching well into the tails of the predictors."""
        if len(self.weights) <= count:
            return self
        order = self._order
        reach = np.cumsum(np.sqrt(self.weights[order]))
        picked = order[np.searchsorted(reach, (np.arange(count) + 0.5) / count * reach[-1])]
        weights = np.sqrt(self.weights[picked])
        return Nodes(self.X[picked], self.predictors[picked], weights / weights.sum(), self.spread)

    @cached_property
    def pilot(self) -> "Nodes":
        """Enough of them to choose a time grid by."""
        return self.thinned(64)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort((self.predictors - self.weights @ self.predictors).max(axis=1), kind="stable")


def single_node(effects: Effects, row: np.ndarray) -> Nodes:
    return Nodes(row[None], effects(row[None]), np.ones(1), np.zeros((len(row), len(row))))


def make_nodes(joint: Joint, effects: Effects, latents: Iterable[int], within: Bounds = ()) -> Nodes:
    """Nodes for the covariates of these latents and all that have an effect, in the subgroup `within`."""

    def inside(X: np.ndarray, bounds: Bounds = within) -> np.ndarray:
        member = np.ones(len(X), bool)
        for column, low, high in bounds:
            member &= (X[:, column] >= low) & (X[:, column] <= high)
        return member

    def nodes(space: Space, rule: Rule) -> Nodes:
        X = space.matrix(rule.points)
        keep = inside(X) & (rule.weights > 0)
        X, weights = X[keep], rule.weights[keep]
        if weights.sum() < 1e-5:
            raise InputError("the subgroup is empty, or holds under 1 in 100,000 of the population")
        return Nodes(X, effects(X), weights / weights.sum(), space.spread)

    space = Space(joint, effects, set(latents), within, subgroup_first=False)
    if space.suits_tensor:
        steps, radius = tensor_steps(space)
        best, coarse = None, tensor_rule(space, steps * 1.2, radius - 0.5)
        for _ in range(6):
            if coarse is None or (fine := tensor_rule(space, steps, radius)) is None:
                break
            best = replace(nodes(space, fine), checks=[nodes(space, coarse)])
            if _probe_error(best) < 2e-7:
                return best
            steps, coarse = steps / 1.3, fine
        if best is not None and _probe_error(best) < 1e-5:
            return best
    space = Space(joint, effects, set(latents), within, subgroup_first=True)
    rule = sobol_rule(space, inside)
    parts = map(
        Rule, np.split(rule.points, _SOBOL_PARTS), np.split(rule.weights * _SOBOL_PARTS, _SOBOL_PARTS)
    )
    return replace(nodes(space, rule), checks=[nodes(space, part) for part in parts])


def _probe_error(nodes: Nodes) -> float:
    """The rule's error for survival curves at low to high risks, and for the covariates' means."""
    centre, mean = nodes.weights @ nodes.predictors, nodes.weights @ nodes.X
    sd = np.sqrt(nodes.weights @ (nodes.X - mean) ** 2) + 1e-6 * (1 + np.abs(mean))

    def probe(rule: Nodes) -> np.ndarray:
        rates = np.exp(np.minimum(rule.predictors - centre, 50))
        curves = [rule.weights @ np.exp(-level * rates) for level in (0.01, 0.1, 0.5, 2)]
        return np.concatenate([*curves, 0.1 * rule.weights @ (rule.X - mean) / sd])

    return float(nodes.integrate(probe)[1].max())
