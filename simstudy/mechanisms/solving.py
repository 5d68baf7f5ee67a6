"""Finds, jointly, the scales that give the stated rates."""

from collections.abc import Mapping, Sequence

import numpy as np

from simstudy.core.errors import InputError
from simstudy.mechanisms.marginals import grid_for, shares
from simstudy.mechanisms.nodes import Nodes
from simstudy.mechanisms.predictors import Effects
from simstudy.mechanisms.process import make_process
from simstudy.mechanisms.stated import StatedMechanism
from simstudy.mechanisms.timegrid import TimeGrid

LogScales = list[float | None]
"""For each cause, then censoring; None if it is off. Logs, as uncentred covariates make huge scales."""


def log_factors_of(mechanism: StatedMechanism, log_scales: LogScales) -> np.ndarray:
    """The log of the factor by which each scale multiplies its baseline."""
    pairs = zip(mechanism.hazards, log_scales, strict=True)
    return np.array([-np.inf if value is None else -hazard.power * value for hazard, value in pairs])


def solve(
    mechanism: StatedMechanism,
    effects: Effects,
    among: Sequence[Nodes],
    known: Mapping[int, float | None],
    multiplied: frozenset[int],
) -> LogScales:
    """`known` holds log scales, by position, that take the place of what the mechanism states.

    Each hazard's rate holds `among` its own nodes. The multipliers of the hazards at the positions
    `multiplied` apply before the rates are met.
    """
    hazards = mechanism.hazards
    fixed = {k: None for k, hazard in enumerate(hazards) if hazard.stated_rate.value == 0} | dict(known)
    for k, hazard in enumerate(hazards):
        if hazard.scale is not None:
            origin = mechanism.loss.origin if hazard is hazards[-1] else 0
            fixed.setdefault(k, float(np.log(hazard.scale - origin)))
        elif hazard.rate:
            fixed.setdefault(k, float(-np.log(hazard.rate) / hazard.power))
    log_scales = [fixed.get(k) for k in range(len(hazards))]
    if free := [k for k in range(len(hazards)) if k not in fixed]:
        log_factors = _Equations(
            mechanism, effects, log_factors_of(mechanism, log_scales), free, multiplied
        ).solve([among[k] for k in free])
        for k, log_factor in zip(free, log_factors, strict=True):
            log_scales[k] = float(-log_factor / hazards[k].power)
    return log_scales


class _Equations:
    def __init__(
        self,
        mechanism: StatedMechanism,
        effects: Effects,
        log_factors: np.ndarray,
        free: list[int],
        multiplied: frozenset[int],
    ) -> None:
        self.multiplied = multiplied
        self.mechanism, self.effects, self.log_factors, self.free = mechanism, effects, log_factors, free
        self.stated = [mechanism.hazards[k].stated_rate for k in free]
        self.targets = np.array([value for _, value in self.stated])
        self.jacobian: np.ndarray | None = None

    def solve(self, nodes: list[Nodes]) -> np.ndarray:
        """With nodes for each rate."""
        # A few nodes get close, and their Jacobian then serves for all.
        thinned = {rule: rule.thinned(500) for rule in set(nodes)}
        few = [thinned[rule] for rule in nodes]
        rough, _ = self._newton(few, self._guess(few))
        found, achieved = self._newton(nodes, rough)
        if not np.all(np.abs(achieved / self.targets - 1) < max(rule.tolerance for rule in nodes)):
            names = [cause.name for cause in self.mechanism.causes] + ["censoring"]
            wanted = ", ".join(
                f"{key} = {value:g} for {names[k]} (the search ended at {got:.3g})"
                for k, (key, value), got in zip(self.free, self.stated, achieved, strict=True)
            )
            advice = ", or change p of the fine_gray cause, which holds where all covariates are 0"
            raise InputError(
                f"no scales give these rates together: {wanted}. "
                f"Lower one of them{advice * self.mechanism.is_mixture}."
            )
        return found

    def _link(self, rates: np.ndarray) -> np.ndarray:
        """The scale on which a rate is nearly linear in its own log factor."""
        rates = np.clip(rates, 1e-300, 1 - 1e-15)
        uniform = [self.mechanism.hazards[k].kind == "uniform" for k in self.free]
        return np.log(np.where(uniform, rates, -np.log1p(-rates)))

    def _guess(self, among: list[Nodes]) -> np.ndarray:
        guess, horizon = self._link(self.targets), self.mechanism.horizon
        for place, (k, nodes) in enumerate(zip(self.free, among, strict=True)):
            periods = np.flatnonzero((self.effects.hazard_of == k) & (self.effects.start < horizon))
            totals = self.mechanism.hazards[k].cumulative(np.append(self.effects.start[periods], horizon))
            parts = nodes.predictors[:, periods] + np.log(np.maximum(np.diff(totals), 1e-300))
            guess[place] -= nodes.weights @ np.logaddexp.reduce(parts, axis=1)
        return guess

    def _achieved(
        self, nodes: list[Nodes], values: np.ndarray, grids: dict[Nodes, TimeGrid] | None = None
    ) -> tuple[np.ndarray, dict[Nodes, TimeGrid]]:
        """The rates, and the grids that gave them. Most rates hold among the same nodes."""
        log_factors, horizon = self.log_factors.copy(), self.mechanism.horizon
        log_factors[self.free] = values
        process = make_process(self.mechanism, self.effects, log_factors, self.multiplied)
        grids = grids or {rule: grid_for(process, rule, horizon, censored=True) for rule in set(nodes)}
        found = {rule: shares(process, rule, grid, horizon) for rule, grid in grids.items()}
        rates = [getattr(found[rule], key) for rule, (key, _) in zip(nodes, self.stated, strict=True)]
        return np.array(
            [rate[k] if np.ndim(rate) else rate for k, rate in zip(self.free, rates, strict=True)]
        ), grids

    def _newton(self, nodes: list[Nodes], log_factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Damped steps, keeping a Jacobian while it works. Gives the best log factors and their rates."""
        wanted = self._link(self.targets)
        achieved, grid = self._achieved(nodes, log_factors)
        for _ in range(60):
            gap = self._link(achieved) - wanted
            if np.abs(gap).max() < max(rule.tolerance for rule in nodes) / 1000:
                break
            fresh = self.jacobian is None
            if self.jacobian is None:
                nudged = [
                    self._achieved(nodes, log_factors + h, grid)[0] for h in 1e-5 * np.eye(len(log_factors))
                ]
                self.jacobian = (self._link(np.array(nudged)) - self._link(achieved)).T / 1e-5
            step = -np.linalg.lstsq(self.jacobian, gap)[0]
            step *= 3 / max(np.abs(step).max(), 3)
            for _ in range(12 if fresh else 1):
                stepped, stepped_grid = self._achieved(nodes, log_factors + step)
                shrinkage = np.linalg.norm(self._link(stepped) - wanted) / np.linalg.norm(gap)
                if shrinkage < 1:
                    # Broyden's update, which spares a third of the passes over many nodes.
                    surprise = self._link(stepped) - self._link(achieved) - self.jacobian @ step
                    self.jacobian += np.outer(surprise, step) / (step @ step)
                    log_factors, achieved, grid = log_factors + step, stepped, stepped_grid
                    break
                step /= 2
            if fresh and not shrinkage < 1 - 1e-6:
                break
            if not shrinkage < 0.3:
                self.jacobian = None
        return log_factors, achieved
