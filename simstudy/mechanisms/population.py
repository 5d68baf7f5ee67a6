"""A mechanism with its scales solved: it draws samples and knows each subject's risk."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from math import isfinite
from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.core.seeds import digest
from simstudy.core.spec import plain
from simstudy.mechanisms.changes import apply_changes
from simstudy.mechanisms.drawing import Drawer
from simstudy.mechanisms.facts import facts
from simstudy.mechanisms.many_subjects import Curves
from simstudy.mechanisms.marginals import grid_for, mean_curves
from simstudy.mechanisms.process import chunks
from simstudy.mechanisms.stated import StatedMechanism
from simstudy.mechanisms.truths import Integrals, Truths
from simstudy.survival.outcome import ANY_CAUSE
from simstudy.survival.sample import Sample


@dataclass(frozen=True)
class _AnySize:
    """A mechanism as a cache key, equal for all sample sizes."""

    identity: str
    mechanism: StatedMechanism = field(compare=False)


def _any_size(mechanism: StatedMechanism) -> _AnySize:
    contents = [external.fingerprint() for external in mechanism.externals()]
    return _AnySize(digest([mechanism.stated() | {"n": 0}, contents]), mechanism)


@lru_cache(maxsize=4)
def _integrals(key: _AnySize) -> Integrals:
    return Integrals(key.mechanism)


@lru_cache(maxsize=4)
def _truths(key: _AnySize, log_scales: tuple[float | None, ...]) -> Truths:
    return Truths(_integrals(key), list(log_scales)).with_entry()


@lru_cache(maxsize=4096)
def _solution(
    key: _AnySize, known: tuple[tuple[int, float | None], ...], multiplied: frozenset[int]
) -> tuple[float | None, ...]:
    return tuple(_integrals(key).solve(dict(known), multiplied))


def solved_log_scales(
    mechanism: StatedMechanism, known: Mapping[int, float | None], multiplied: frozenset[int] = frozenset()
) -> list[float | None]:
    return list(_solution(_any_size(mechanism), tuple(known.items()), multiplied))


class Population:
    def __init__(self, mechanism: StatedMechanism, log_scales: list[float | None]) -> None:
        self.mechanism, self.columns = mechanism, mechanism.columns
        self.truths = _truths(_any_size(mechanism), tuple(log_scales))
        self._effects, self._process = self.truths.effects, self.truths.process
        self._acting, self._drawer = self.truths.integrals.not_noise, Drawer(mechanism, self.truths)
        self._changed: dict[str, Population] = {}
        self._risk_rule = lru_cache(maxsize=256)(self._make_risk_rule)

    @property
    def last_time(self) -> float:
        """How far its curves are drawn."""
        end = self.mechanism.end
        return end if isfinite(end) else 2 * self.mechanism.horizon

    def facts(self) -> dict[str, float]:
        return facts(self.truths, self.mechanism.n) | self._drawer.missingness.facts()

    def draw(self, rng: np.random.Generator, n: int | None = None) -> Sample:
        return self._drawer.draw(rng, self.mechanism.n if n is None else n)

    def true_risk(self, X: np.ndarray, cause: int, times: Any, net: bool = False) -> np.ndarray:
        """Shape (rows, times), to within 1e-6. `cause` is an event code; a frailty is averaged over."""
        X, times, process = np.asarray(X, float), _checked_times(times), self._process
        if X.ndim != 2 or X.shape[1] != len(self.columns.names) or not np.isfinite(X).all():
            raise InputError(f"true risks need complete values of the columns {list(self.columns.names)}")
        if cause == ANY_CAUSE:
            return np.minimum(sum(self.true_risk(X, k + 1, times) for k in process.live), 1)
        if not 1 <= cause <= len(process.causes):
            raise InputError(f"found the cause {cause}; allowed: event codes 1 to {len(process.causes)}")
        rates = process.rates(self._effects(X[:, self._acting] if len(self._acting) < X.shape[1] else X))
        if net:
            self.mechanism.check_net_risk()
            return process.net_risk(rates, cause - 1, times)
        risk = np.zeros((len(X), len(times)))
        if times.any() and len(X):
            ceilings = np.ceil(np.log([column.max() + 1e-300 for column in rates.T]))
            baselines, weights = self._risk_rule(tuple(times), tuple(ceilings))
            for rows in chunks(len(X), len(weights)):
                risk[rows] = process.risks(rates[rows], baselines, cause - 1, weights)
        return np.clip(risk, 0, 1, out=risk)

    def _make_risk_rule(
        self, times: tuple[float, ...], ceilings: tuple[float, ...]
    ) -> tuple[Any, np.ndarray]:
        """A time grid for all subjects whose log rates are under `ceilings`."""
        highest = np.exp(ceilings)
        directions = np.vstack([highest, np.diag(highest)[:-1]])
        depth = np.clip(
            max(ceilings) + np.log(self._process.baselines(np.array([max(times)]))[0].max() + 1e-300), 0, 60
        )
        rates = np.vstack([directions * np.exp(-fall) for fall in np.arange(depth + 6)])
        grid = self._process.grid(rates, None, max(times), censored=False)
        return self._process.baselines(grid.times), grid.until(np.array(times))

    def incidences(self, times: Any) -> np.ndarray:
        """Shape (causes, times)."""
        times, process, nodes = _checked_times(times), self._process, self.truths.integrals.nodes()
        grid = grid_for(process, nodes, times.max() or 1.0, censored=False)
        return (mean_curves(process, nodes, grid.times)[1:] @ grid.until(times)).clip(0, 1)

    def curves(self, times: Any) -> dict[str, Curves]:
        """By the name of the cause. The hazard is that among the event-free; at time 0 it is NaN."""
        times, process, nodes = _checked_times(times), self._process, self.truths.integrals.nodes()
        incidence = self.incidences(times)
        survival, *densities = mean_curves(process, nodes, np.where(times > 0, times, np.nan))
        rates = process.rates(nodes.predictors)
        parts = list(chunks(len(rates), len(times)))
        return {
            cause.name: Curves(
                densities[k] / np.where(survival > 0, survival, np.nan),
                incidence[k],
                np.sum(
                    [nodes.weights[rows] @ process.net_risk(rates[rows], k, times) for rows in parts], axis=0
                ),
            )
            for k, cause in enumerate(process.causes)
        }

    def changed(self, changes: Mapping[str, Any]) -> "Population":
        """Another population with these scales. Only a rate that `changes` states is solved for."""
        key = digest(plain(changes))
        if key not in self._changed:
            mechanism, inherited, multiplied = apply_changes(self.mechanism, changes)
            known = {k: self.truths.log_scales[k] for k in inherited}
            self._changed[key] = Population(mechanism, solved_log_scales(mechanism, known, multiplied))
        return self._changed[key]


def _checked_times(times: Any) -> np.ndarray:
    times = np.atleast_1d(np.asarray(times, float))
    if times.ndim != 1 or not len(times) or not np.all((times >= 0) & (times < np.inf)):
        raise InputError(f"found the times {times}; allowed: one or more finite numbers, none negative")
    return times
