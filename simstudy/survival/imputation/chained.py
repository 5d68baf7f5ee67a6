"""Imputation by chained equations: of a sample with its outcomes, and of new subjects without theirs."""

import numpy as np

from simstudy.survival.imputation.filling import Filling, Layout, Part
from simstudy.survival.imputation.regressions import regression_of
from simstudy.survival.outcome import Outcome


def outcome_predictors(outcome: Outcome) -> np.ndarray:
    """For each cause, a row of its indicator and one of its Nelson-Aalen hazard (White and Royston 2009)."""
    sets, rows = outcome.sets, [np.empty((0, len(outcome)))]
    for cause in sets.causes:
        hazard = sets.unsorted((sets.count(cause) / sets.at_risk).cumsum()[sets.slot])
        rows += [outcome.event == cause, (hazard - hazard.mean()) / (hazard.std() if np.ptp(hazard) else 1.0)]
    return np.vstack(rows)


class Chained:
    """Each imputation starts afresh, from observed values."""

    def __init__(self, X: np.ndarray, outcome: Outcome, layout: Layout, cycles: int, pmm: bool) -> None:
        self._filling = filling = Filling(X, layout, outcome_predictors(outcome))
        self._cycles, everyone = _needed(cycles, filling), np.arange(len(X))
        self._steps = [
            (variable, Part(filling, rows), regression_of(variable, filling, np.delete(everyone, rows), pmm))
            for variable, rows in filling.missing
        ]

    def imputation(self, rng: np.random.Generator) -> np.ndarray:
        self._filling.at_random(rng)
        for _ in range(self._cycles):
            for variable, lacking, regression in self._steps:
                self._filling.put(variable, lacking.rows, regression.drawn(rng).draw(lacking.current(), rng))
        return self._filling.X.copy()


def for_new_subjects(
    X: np.ndarray, completed: np.ndarray, layout: Layout, cycles: int, pmm: bool, rng: np.random.Generator
) -> np.ndarray:
    """X, filled in from its own covariates alone, by models of a sample that is `completed`.

    A prediction must not know the outcome by which it is judged.
    """
    filling, known, everyone = Filling(X, layout), Filling(completed, layout), np.arange(len(completed))
    steps = [
        (variable, Part(filling, rows), regression_of(variable, known, everyone, pmm).drawn(rng))
        for variable, rows in filling.missing
    ]
    filling.at_random(rng)
    for _ in range(_needed(cycles, filling)):
        for variable, lacking, conditional in steps:
            filling.put(variable, lacking.rows, conditional.draw(lacking.current(), rng))
    return filling.X


def _needed(cycles: int, filling: Filling) -> int:
    """With one incomplete covariate, no cycle depends on the one before."""
    return cycles if len(filling.missing) > 1 else 1
