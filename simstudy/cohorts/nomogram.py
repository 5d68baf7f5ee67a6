"""A proportional hazards model as points to add up, and the risk of each total."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import ceil, floor, prod
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohorts.cohort import is_coded
from simstudy.cohorts.description import few_levels
from simstudy.core.errors import NotEstimable
from simstudy.core.prose import level_text
from simstudy.core.round_numbers import round_step
from simstudy.survival.cox import CoxFit
from simstudy.survival.formula import Design

_MOST_AXES = 40


@dataclass
class Axis:
    """The points of the `values` of one variable, `given` the values of those that it interacts with."""

    variable: str
    given: dict[str, Any]
    values: list[Any]
    points: np.ndarray
    continuous: bool

    @property
    def condition(self) -> str:
        return ", ".join(f"{name} = {level_text(value)}" for name, value in self.given.items())


class Nomogram:
    """A fitted model as points. Each covariate, or set that interacts, scores from 0; the widest spans 100.

    `points_table()` lists the points, `total(patients)` adds them up, and `risk(total)` gives the risk.

    Parameters
    ----------
    fit
        A Cox or Fine-Gray fit.
    design
        The formula that it was fitted to.
    covariates
        The cohort's, whose ranges set the scales.
    horizon
        The time of the risks.
    """

    def __init__(self, fit: CoxFit, design: Design, covariates: pd.DataFrame, horizon: float) -> None:
        self._fit, self._design, self._covariates, self.horizon = fit, design, covariates, horizon
        sets = [(list(self._axes(variables, columns)), columns) for variables, columns in _joined(design)]
        self.axes = [axis for axes, _ in sets for axis in axes]
        lows, spans = [], []
        for axes, columns in sets:
            seen = np.concatenate([design.matrix[:, columns] @ fit.coef[columns], *(a.points for a in axes)])
            lows.append(seen.min())
            spans.append(np.ptp(seen))
        if not max(spans) > 0:
            raise NotEstimable("every coefficient is 0")
        self._unit = max(spans) / 100  # of the linear predictor, for one point
        self._zero = sum(lows) - fit.centre @ fit.coef
        self.most = sum(spans) / self._unit
        for (axes, _), low in zip(sets, lows, strict=True):
            for axis in axes:
                axis.points = (axis.points - low) / self._unit

    def total(self, covariates: pd.DataFrame) -> np.ndarray:
        """Each patient's total points."""
        return self.total_of(self._design(covariates))

    def total_of(self, X: np.ndarray) -> np.ndarray:
        """The same, from rows of the formula's matrix."""
        return (self._fit.linear_predictor(X) - self._zero) / self._unit

    def risk(self, total: Any, time: float | None = None) -> np.ndarray:
        """The model's risk by a time, by default the horizon."""
        relative = np.exp(self._zero + self._unit * np.asarray(total, np.float64))
        return -np.expm1(-self._hazard(time or self.horizon) * relative)

    def total_for(self, risk: Any) -> np.ndarray:
        """The total points that give a risk by the horizon."""
        return (np.log(-np.log1p(-np.asarray(risk)) / self._hazard(self.horizon)) - self._zero) / self._unit

    def _hazard(self, time: float) -> float:
        return self._fit.cumulative_hazard([self._fit.centre], time)[0, 0]

    def points_table(self) -> pd.DataFrame:
        """The points of each value of each covariate."""
        rows = [
            (axis.variable, axis.condition, level_text(value), points)
            for axis in self.axes
            for value, points in zip(axis.values, axis.points, strict=True)
        ]
        return pd.DataFrame(rows, columns=["variable", "given", "value", "points"])

    def risk_table(self) -> pd.DataFrame:
        """The risk of each whole total."""
        totals = np.arange(ceil(self.most) + 1)
        return pd.DataFrame({"total_points": totals, "risk": self.risk(totals)})

    def _axes(self, variables: list[str], columns: list[int]) -> Iterator[Axis]:
        """The variable with the most values runs along the axes, one for each combination of the others."""
        grids = {name: self._grid(name, 20) for name in variables}
        main = max(variables, key=lambda name: (grids[name][1], len(grids[name][0])))
        others = {name: self._grid(name, 4)[0] for name in variables if name != main}
        if (count := prod(map(len, others.values()))) > _MOST_AXES:
            raise NotEstimable(f"the interaction of {', '.join(variables)} would need {count:,} axes")
        values, continuous = grids[main]
        for combination in product(*others.values()):
            given = dict(zip(others, combination, strict=True))
            rows = self._covariates.iloc[[0] * len(values)].assign(**{main: values}, **given)
            yield Axis(
                main, given, values, self._design(rows)[:, columns] @ self._fit.coef[columns], continuous
            )

    def _grid(self, name: str, most: int) -> tuple[list[Any], bool]:
        """Its levels, or else its two ends with round values between; and whether it is continuous."""
        values = self._covariates[name]
        if (levels := few_levels(values)) is not None:
            return levels, False
        if is_coded(name, self._design.formula):
            return np.unique(values).tolist(), False
        low, high = float(values.min()), float(values.max())
        grid = _round_values(low, high, most)
        # A skewed variable needs finer steps where most patients are.
        bulk = float(values.quantile(0.9))
        if most > 10 and 0 < bulk - low < (high - low) / 3:
            grid = sorted({*grid, *_round_values(low, bulk, most // 2)[:-1]})
        return grid, True


def _round_values(low: float, high: float, most: int) -> list[float]:
    step = round_step(high - low, most)
    inner = (float(f"{k * step:.12g}") for k in range(ceil(low / step), floor(high / step) + 1))
    return [low, *(value for value in inner if low + step / 100 < value < high - step / 100), high]


def _joined(design: Design) -> list[tuple[list[str], list[int]]]:
    """The sets of variables that share a term, each with its columns of the matrix."""
    sets: list[set[str]] = []
    for read in map(set, design.reads.values()):
        sets = [other for other in sets if not other & read] + [read.union(*(o for o in sets if o & read))]
    found = [
        (
            [name for name in design.variables if name in names],
            [j for term, read in design.reads.items() if names & set(read) for j in design.terms[term]],
        )
        for names in sets
    ]
    return sorted(found, key=lambda pair: pair[1])
