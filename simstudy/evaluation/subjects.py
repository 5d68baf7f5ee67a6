"""The subjects on whom models are judged."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from simstudy.core.errors import InputError, NotEstimable
from simstudy.evaluation.predictions import Predictions
from simstudy.metrics.catalog import Metric
from simstudy.metrics.hazards import expected_events
from simstudy.metrics.observed import Observed
from simstudy.metrics.scores import Scores, Smoother
from simstudy.survival.entry_dependence import entry_groups
from simstudy.survival.risk_model import Predictor
from simstudy.survival.sample import Sample


@dataclass(eq=False)
class Subjects:
    """A sample, with what is asked of predictions for it. All models share the work on its outcomes.

    Predictions are judged against the real-world risk, or with `net`, with the competing events censored.
    `censoring_groups` names a covariate within whose values the metrics estimate censoring, and
    `entry_groups` holds codes that serve likewise.
    """

    sample: Sample
    cause: int
    horizon: float
    threshold: float | None = None
    smoother: Smoother = "spline"
    censoring_groups: str | None = None
    entry_groups: np.ndarray | None = None
    _observed: dict[bool, Observed] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.sample)

    def take(self, rows: np.ndarray) -> Self:
        groups = None if self.entry_groups is None else self.entry_groups[rows]
        return replace(self, sample=self.sample.take(rows), entry_groups=groups)

    def allowing_for_entry(self) -> Self:
        """With groups that are alike in delayed entry, if that depends on the covariates."""
        outcome = self.sample.outcome.without("strata")
        return replace(self, entry_groups=entry_groups(outcome, self.sample.X, self.horizon))

    def at(self, horizon: float) -> Self:
        return replace(self, sample=replace(self.sample, horizon=horizon), horizon=horizon)

    @property
    def complete_X(self) -> np.ndarray:
        """The covariates before any went missing, where that is known."""
        return self.sample.X if self.sample.complete_X is None else self.sample.complete_X

    def observed(self, net: bool = False) -> Observed:
        if net not in self._observed:
            # The strata are the model's.
            outcome, cause = self.sample.outcome.without("strata").of_cause(self.cause)
            outcome = outcome.censoring_others(cause) if net else outcome
            self._observed[net] = Observed(outcome, float(self.horizon), cause, self._groups())
        return self._observed[net]

    def predictions(self, predictor: Predictor, curves: bool = False, poisson: bool = False) -> Predictions:
        """A model's, with `curves` if it gives them, and expected events for the `poisson` calibration."""
        X = predictor.inputs(self.sample)
        found = Predictions.of(predictor.model, X, len(self), self.horizon, curves)
        return replace(found, expected=self._expected_events(predictor)) if poisson else found

    def suit_poisson(self, predictor: Predictor) -> bool:
        """Whether a model claims net risks that come from proportional hazards.

        Its predictions for these subjects decide, so that it gets the same metrics however it is wrapped.
        """
        capabilities = predictor.model.capabilities
        if not (capabilities.net and capabilities.gives("curves")):
            return False
        try:
            self._expected_events(predictor)
        except InputError, NotEstimable:
            return False
        return True

    def scores(self, predictions: Predictions, net: bool = False) -> Scores:
        return predictions.against(self.observed(net), self.threshold, self.smoother, net)

    def values(self, predictions: Predictions, metrics: Iterable[Metric], net: bool = False) -> np.ndarray:
        """NaN for a metric that is not estimable, or needs more than these predictions hold."""
        scores = self.scores(predictions, net)
        return np.array(
            [
                scores.attempt(metric).value if predictions.gives(metric.needs) else np.nan
                for metric in metrics
            ]
        )

    def _expected_events(self, predictor: Predictor) -> np.ndarray:
        model, X, outcome = predictor.model, predictor.inputs(self.sample), self.sample.outcome
        if not model.capabilities.hazards:
            return expected_events(model, X, outcome.without("strata").to_array(), self.horizon)
        before = 0.0 if outcome.entry is None else model.hazard_by(X, np.minimum(outcome.entry, self.horizon))
        return model.hazard_by(X, np.minimum(outcome.time, self.horizon)) - before

    def _groups(self) -> np.ndarray | None:
        if self.censoring_groups is None:
            return self.entry_groups
        columns = self.complete_X[:, self.sample.columns.positions(self.censoring_groups)]
        return np.unique(np.nan_to_num(columns, nan=np.inf), axis=0, return_inverse=True)[1].ravel()
