"""A fitted model as prediction estimands use it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from simstudy.survival.sample import Sample


class RiskModel(Protocol):
    """A fitted model of one cause.

    One that holds for a single time says so in an attribute `horizon`. One that only ranks subjects has
    `predict_ranking(X)`, higher for higher risk, in place of `predict_risk`.
    """

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        """Shape (rows, times)."""
        ...


@dataclass(frozen=True)
class Predictor:
    """A `RiskModel` with the way to build its inputs from subjects who have the `required` columns."""

    model: Any
    inputs: Callable[[Sample], Any]
    required: tuple[int, ...] = ()

    def can_score(self, subjects: Sample) -> np.ndarray:
        return ~np.isnan(subjects.X[:, list(self.required)]).any(axis=1)

    @property
    def gives_risks(self) -> bool:
        return hasattr(self.model, "predict_risk")

    @property
    def gives_curves(self) -> bool:
        return self.gives_risks and getattr(self.model, "horizon", None) is None

    def risk(self, subjects: Sample, times: np.ndarray) -> np.ndarray:
        risk = np.asarray(self.model.predict_risk(self.inputs(subjects), times), np.float64)
        return risk.reshape(len(subjects), len(times))

    def ranking(self, subjects: Sample) -> np.ndarray:
        return np.asarray(self.model.predict_ranking(self.inputs(subjects)), np.float64)
