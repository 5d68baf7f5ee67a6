"""Imputation by chained equations: of a sample with its outcomes, and of new subjects without theirs."""

import numpy as np

from simstudy.survival.imputation.conditionals import Regression
from simstudy.survival.imputation.filling import Filling, Layout
from simstudy.survival.outcome import Outcome


def outcome_predictors(outcome: Outcome) -> np.ndarray:
    """For each cause, a row of its indicator and one of its Nelson-Aalen hazard (White and Royston 2009)."""
    sets, rows = outcome.sets, [np.empty((0, len(outcome)))]
    for cause in sets.causes:
        hazard = sets.unsorted((sets.count(cause) / sets.at_risk).cumsum()[sets.slot])
        rows += [outcome.event == cause, (hazard - hazard.mean()) / (hazard.std() if np.ptp(hazard) else 1.0)]
    return np.vstack(rows)


def chained(
    layout: Layout, of_outcome: np.ndarray, cycles: int, pmm: bool, rng: np.random.Generator
) -> np.ndarray:
    """One completed matrix. `of_outcome` is from `outcome_predictors`."""
    filling = Filling(layout.observed, layout, rng, of_outcome)
    everyone, width = np.arange(len(filling.X)), len(filling.Z)
    models = [
        Regression(variable, np.delete(everyone, rows), width, pmm) for variable, rows in filling.missing
    ]
    for _ in range(_needed(cycles, filling)):
        for (variable, rows), model in zip(filling.missing, models, strict=True):
            filling.put(variable, rows, model.drawn(filling, rng).draw(filling.Z.take(rows, axis=1), rng))
    return filling.X


def for_new_subjects(
    X: np.ndarray, completed: np.ndarray, layout: Layout, cycles: int, pmm: bool, rng: np.random.Generator
) -> np.ndarray:
    """X, filled in from its own covariates alone, by models of a sample that is `completed`.

    A prediction must not know the outcome by which it is judged.
    """
    filling, known = Filling(X, layout, rng), Filling(completed, layout, rng)
    models = [
        Regression(variable, None, len(known.Z), pmm).drawn(known, rng) for variable, _ in filling.missing
    ]
    for _ in range(_needed(cycles, filling)):
        for (variable, rows), model in zip(filling.missing, models, strict=True):
            filling.put(variable, rows, model.draw(filling.Z.take(rows, axis=1), rng))
    return filling.X


def _needed(cycles: int, filling: Filling) -> int:
    """With one incomplete covariate, no cycle depends on the one before."""
    return cycles if len(filling.missing) > 1 else 1
