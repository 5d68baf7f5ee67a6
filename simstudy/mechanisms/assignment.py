"""Covariates that are logistic in earlier ones, as a treatment is that was not randomised."""

from dataclasses import replace
from typing import cast

import numpy as np

from simstudy.core.spec import mistakes_at
from simstudy.mechanisms.covariates import Bernoulli
from simstudy.mechanisms.gaussian import normal_cdf
from simstudy.mechanisms.joint import Joint
from simstudy.mechanisms.logistic import intercept_for
from simstudy.mechanisms.nodes import Nodes, make_nodes
from simstudy.mechanisms.predictors import Predictors
from simstudy.survival.links import expit


class Assignment:
    """Their `intercepts`, in the order of `joint.logistic`, and the `shares` that have the value 1.

    Quadrature nodes take them as independent, with the share `p`. Their weights are then `tilted` by the
    ratio of the true chance of each node's values to that.
    """

    def __init__(self, joint: Joint) -> None:
        self._joint = joint
        self._entries = [cast(Bernoulli, joint.entries[latent]) for latent in joint.logistic]
        self.columns = [joint.places[latent][0] for latent in joint.logistic]
        self.intercepts: list[float] = []
        self.shares: list[float] = []
        if self.columns:
            self._solve(make_nodes(joint, joint.log_odds, ()))

    def draw(self, z: np.ndarray, X: np.ndarray) -> None:
        """Replaces their columns of X, each by whether its latent's quantile lies within its chance."""
        for k, latent in enumerate(self._joint.logistic):
            X[:, self.columns[k]] = normal_cdf(-z[:, latent]) < expit(self._log_odds(X)[:, k])

    def tilted(self, nodes: Nodes) -> Nodes:
        if not self.columns:
            return nodes
        weights = nodes.weights * self._ratios(nodes.X).prod(axis=1)
        return replace(nodes, weights=weights / weights.sum(), checks=[*map(self.tilted, nodes.checks)])

    def assigned(self, nodes: Nodes, effects: Predictors, column: int, value: float) -> Nodes:
        """The same subjects, had they all been given this value. Covariates that depend on it respond."""
        X, weights = nodes.X.copy(), nodes.weights
        X[:, column] = value
        if later := [k for k in range(len(self.columns)) if column in self._joint.log_odds.columns([k])]:
            weights = weights * (self._ratios(X) / self._ratios(nodes.X))[:, later].prod(axis=1)
        checks = [self.assigned(check, effects, column, value) for check in nodes.checks]
        return replace(nodes, X=X, predictors=effects(X), weights=weights / weights.sum(), checks=checks)

    def in_both_arms(self, nodes: Nodes, effects: Predictors, column: int) -> Nodes:
        """Each subject twice, once in each arm."""

        def joined(one: Nodes, other: Nodes) -> Nodes:
            X, weights = np.vstack([one.X, other.X]), np.append(one.weights, other.weights) / 2
            checks = [*map(joined, one.checks, other.checks, strict=True)]
            return replace(one, X=X, predictors=effects(X), weights=weights, checks=checks)

        return joined(*(self.assigned(nodes, effects, column, arm) for arm in (0, 1)))

    def _log_odds(self, X: np.ndarray) -> np.ndarray:
        return self._joint.log_odds(X)[:, : len(self.intercepts)] + self.intercepts

    def _ratios(self, X: np.ndarray) -> np.ndarray:
        """For those that are solved so far."""
        solved = len(self.intercepts)
        values, p = X[:, self.columns[:solved]], np.array([entry.p for entry in self._entries[:solved]])
        return expit((2 * values - 1) * self._log_odds(X)) / np.where(values, p, 1 - p)

    def _solve(self, nodes: Nodes) -> None:
        for k, entry in enumerate(self._entries):
            weights, slopes = nodes.weights * self._ratios(nodes.X).prod(axis=1), nodes.predictors[:, k]
            weights /= weights.sum()
            with mistakes_at(f"covariates.{self._joint.columns.names[self.columns[k]]}"):
                intercept = (
                    intercept_for(entry.p, slopes, weights) if entry.intercept is None else entry.intercept
                )
            self.intercepts.append(intercept)
            self.shares.append(float(weights @ expit(intercept + slopes)))
