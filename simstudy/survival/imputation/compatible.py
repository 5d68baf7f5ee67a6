"""Imputation that is compatible with the model of the outcome (Bartlett and Taylor 2016).

A missing value is drawn from its regression on the other covariates, times the subject's likelihood under
Cox models of the causes. For Fine-Gray those are one Cox model, once each competing event has been given a
censoring time (Bonneville and others 2025).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival.cox import CoxFit
from simstudy.survival.imputation.conditionals import Linear, Multinomial, Regression
from simstudy.survival.imputation.filling import Filling, Layout, Variable
from simstudy.survival.outcome import Outcome

_MOST_PROPOSALS = 1_000_000  # for one value
_MOST_AT_ONCE = 200_000
_RAREST_GUESS = 1e-4  # of a chance of acceptance


@dataclass(frozen=True)
class OutcomeModel:
    """`encode` gives its columns, which are not finite for impossible values. Fine-Gray has a `cause`."""

    outcome: Outcome
    encode: Callable[[np.ndarray], np.ndarray]
    names: Sequence[str]
    cause: int | None = None


def compatible(
    layout: Layout, model: OutcomeModel, start: np.ndarray, cycles: int, rng: np.random.Generator
) -> np.ndarray:
    """The next completed matrix after `start`. Raises `NotConverged` if some value accepts no proposal."""
    filling, outcome = Filling(layout.observed, layout, rng), model.outcome
    for variable, rows in filling.missing:
        filling.put(variable, rows, start[rows, variable.columns])
    if model.cause is not None:
        outcome = outcome.censoring_complete(model.cause, _censoring_times(outcome, rng))
    regressions = [Regression(variable, None, len(filling.Z)) for variable, _ in filling.missing]
    causes = outcome.sets.causes
    for _ in range(cycles):
        likelihood = _Likelihood(outcome, causes, model, filling.X, rng)
        for (variable, rows), regression in zip(filling.missing, regressions, strict=True):
            prior, Z = regression.drawn(filling, rng), filling.Z.take(rows, axis=1)
            if isinstance(prior, Multinomial):
                logs = np.array([likelihood.log(rows, variable, values) for values in prior.outcomes])
                values = prior.draw(Z, rng, logs)
            else:
                assert isinstance(prior, Linear)
                values = _by_rejection(likelihood, variable, rows, prior.coefficients @ Z, prior.sd, rng)
            filling.put(variable, rows, values)
    return filling.X


class _Likelihood:
    """Subjects' likelihoods, under coefficients that are drawn and the baselines that go with them."""

    def __init__(
        self,
        outcome: Outcome,
        causes: list[int],
        model: OutcomeModel,
        X: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.X, self._encode, design = X, model.encode, model.encode(X)
        # A row for each cause. The offsets are the log baseline hazards by each subject's own time.
        self._slopes = np.empty((len(causes), design.shape[1]))
        self._offsets = np.empty((len(causes), len(X)))
        self._has = outcome.event == np.array(causes)[:, None]
        for k, cause in enumerate(causes):
            try:
                fit = CoxFit(outcome, design, cause, "breslow", model.names)
            except (NotEstimable, NotConverged) as error:
                raise type(error)(f"in the imputation's model of cause {cause}: {error}") from None
            self._slopes[k], baseline = fit.drawn(rng)
            with np.errstate(divide="ignore"):
                self._offsets[k] = np.log(baseline) - fit.centre @ self._slopes[k]

    def log(self, rows: np.ndarray, variable: Variable, values: np.ndarray) -> np.ndarray:
        """Were the variable to have these values. It is at most 0, as H exp(1 - H) is at most 1."""
        X = self.X.take(rows, axis=0)
        X[:, variable.columns] = values
        with np.errstate(all="ignore"):
            design = self._encode(X)
            logs = self._slopes @ design.T + self._offsets.take(rows, axis=1)
            found = (np.where(self._has.take(rows, axis=1), 1 + logs, 0) - np.exp(logs)).sum(axis=0)
            return np.where(np.isfinite(found + design.sum(axis=1)), found, -np.inf)


def _by_rejection(
    likelihood: _Likelihood,
    variable: Variable,
    rows: np.ndarray,
    means: np.ndarray,
    sd: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each round gives those who are still waiting a batch of proposals, which grows as they fail."""
    values, waiting, tried = np.empty(len(rows)), np.arange(len(rows)), np.zeros(len(rows), np.int64)
    guess = np.exp(likelihood.log(rows, variable, means[:, None]))
    batch = np.ceil(1.5 / np.maximum(guess, _RAREST_GUESS)).astype(np.int64)
    while len(waiting):
        now = waiting[: max(batch[waiting].cumsum().searchsorted(_MOST_AT_ONCE), 1)]
        if tried[now].max() >= _MOST_PROPOSALS:
            raise NotConverged(
                f"the compatible sampler accepted none of {_MOST_PROPOSALS:,} proposals "
                f"for a value of {variable.name}"
            )
        owner = now.repeat(batch[now])
        proposed = means[owner] + sd * rng.standard_normal(len(owner))
        accepted = -rng.standard_exponential(len(owner)) < likelihood.log(
            rows[owner], variable, proposed[:, None]
        )
        # Accepted proposals are exchangeable, so the last of a subject's is as good as the first.
        values[owner[accepted]] = proposed[accepted]
        tried[now] += batch[now]
        batch[now] = np.minimum(4 * batch[now], _MOST_AT_ONCE)
        batch[owner[accepted]] = 0
        waiting = waiting[batch[waiting] > 0]
    return values[:, None]


def _censoring_times(outcome: Outcome, rng: np.random.Generator) -> np.ndarray:
    """For each subject, one from its own time on, by the Kaplan-Meier curve of censoring."""
    curve = outcome.without("strata").sets.censoring
    left = curve.before(outcome.time) * rng.random(len(outcome))
    return np.append(curve.times, np.inf)[(-curve.values[1:]).searchsorted(-left)]
