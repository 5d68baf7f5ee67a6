"""Imputation that is compatible with the model of the outcome (Bartlett and Taylor 2016).

A missing value is drawn from its regression on the other covariates, times the subject's likelihood under
Cox models of the causes. For Fine-Gray those are one Cox model, once each competing event has been given a
censoring time (Bonneville and others 2025).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.survival.imputation.conditionals import Linear, Multinomial
from simstudy.survival.imputation.filling import Filling, Layout, Part
from simstudy.survival.imputation.likelihood import Likelihood
from simstudy.survival.imputation.regressions import regression_of
from simstudy.survival.imputation.rejection import by_rejection, under_tangent
from simstudy.survival.outcome import Outcome


@dataclass(frozen=True)
class OutcomeModel:
    """`encode` gives its columns, which are not finite for impossible values. Fine-Gray has a `cause`."""

    outcome: Outcome
    encode: Callable[[np.ndarray], np.ndarray]
    names: Sequence[str]
    cause: int | None = None


class Compatible:
    """One chain, from the completed matrix `start`. Each imputation is its state after some more cycles.

    With much missing, chains that each began at random values would still be biased towards no effect.
    """

    def __init__(
        self, X: np.ndarray, start: np.ndarray, layout: Layout, model: OutcomeModel, cycles: int
    ) -> None:
        self._filling = filling = Filling(X, layout)
        self._model, self._cycles = model, cycles
        for variable, rows in filling.missing:
            filling.put(variable, rows, np.ascontiguousarray(start[rows, variable.columns]))
        self._steps = [
            (variable, Part(filling, rows), regression_of(variable, filling, np.arange(len(X))))
            for variable, rows in filling.missing
        ]
        self._linear = {
            variable.name
            for variable, _ in filling.missing
            if variable.outcomes is None and _is_linear(model, start, variable.columns.start)
        }

    def imputation(self, rng: np.random.Generator) -> np.ndarray:
        """Raises `NotConverged` if some value accepts no proposal."""
        filling, outcome = self._filling, self._model.outcome
        if self._model.cause is not None:
            outcome = outcome.censoring_complete(self._model.cause, _censoring_times(outcome, rng))
        likelihood = Likelihood(outcome, self._model.encode, self._model.names, filling.X)
        for _ in range(self._cycles):
            likelihood.draw_parameters(rng)
            for variable, lacking, regression in self._steps:
                prior, rows, Z = regression.drawn(rng), lacking.rows, lacking.current()
                if isinstance(prior, Multinomial):
                    logs = np.array([likelihood.log(rows, variable, values) for values in prior.outcomes])
                    values = prior.draw(Z, rng, logs)
                else:
                    assert isinstance(prior, Linear)
                    draw = under_tangent if variable.name in self._linear else by_rejection
                    values = draw(likelihood, variable, rows, prior.coefficients @ Z, prior.sd, rng)
                filling.put(variable, rows, values)
        return filling.X.copy()


def _is_linear(model: OutcomeModel, X: np.ndarray, column: int) -> bool:
    """Whether each subject's terms lie on the line between those at the column's least and greatest value."""
    values, ends = X[:, column], [X.copy(), X.copy()]
    ends[0][:, column], ends[1][:, column] = values.min(), values.max()
    low, high = map(model.encode, ends)
    line = low + (high - low) * ((values - values.min()) / np.ptp(values))[:, None]
    return bool((np.abs(model.encode(X) - line) <= 1e-9 * np.ptp(line, axis=0)).all())


def _censoring_times(outcome: Outcome, rng: np.random.Generator) -> np.ndarray:
    """For each subject, one from its own time on, by the Kaplan-Meier curve of censoring."""
    curve = outcome.without("strata").sets.censoring
    left = curve.before(outcome.time) * rng.random(len(outcome))
    return np.append(curve.times, np.inf)[(-curve.values[1:]).searchsorted(-left)]
