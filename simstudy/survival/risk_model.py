"""The one interface of a fitted model, whoever's it is."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from simstudy.survival.sample import Sample

Needs = Literal["ranking", "risk", "curves"]


@dataclass(frozen=True)
class Capabilities:
    """What a model can do. A `RiskModel`, or an estimator of your own, states it as `capabilities`.

    Parameters
    ----------
    risks
        It has `predict_risk`. If not, it only ranks subjects, by `predict_ranking`.
    horizon
        The one time at which its risks hold; None if it gives whole curves.
    net
        It takes competing events as censorings, so its risks are net risks; None if that is not known.
    hazards
        It has `hazard_by`, as its hazards are proportional.
    takes_missing
        It deals with NaN itself.
    cause
        The event code that it models, where it knows that.
    """

    risks: bool = True
    horizon: float | None = None
    net: bool | None = None
    hazards: bool = False
    takes_missing: bool = False
    cause: int | None = None

    def gives(self, needs: Needs) -> bool:
        """Whether its predictions serve a metric with these needs."""
        if needs == "ranking":
            return True
        return self.risks and (needs == "risk" or self.horizon is None)

    def holds_at(self, time: float) -> bool:
        """Whether it can be asked about this time."""
        return self.horizon is None or self.horizon == time


class RiskModel:
    """A fitted model of one cause. A subclass states its `capabilities`, and defines what they promise."""

    @property
    def capabilities(self) -> Capabilities:
        """By default, risks at any time."""
        return Capabilities()

    def predict_risk(self, X: Any, times: ArrayLike) -> np.ndarray:
        """The risk of the cause by each time: shape (rows, times)."""
        raise NotImplementedError

    def predict_ranking(self, X: Any) -> np.ndarray:
        """A score for each row, higher for higher risk."""
        raise NotImplementedError

    def hazard_by(self, X: Any, own_times: np.ndarray) -> np.ndarray:
        """Each row's cumulative hazard by a time of its own."""
        raise NotImplementedError


@dataclass(frozen=True)
class Predictor:
    """A method's answer to a prediction: a fitted model, with the way to show it new subjects.

    Parameters
    ----------
    model
        A `RiskModel`.
    inputs
        Builds the model's X from a `Sample`; by default it is the sample's `X`.
    required
        The columns of a sample's `X` without which a subject is left out.
    """

    model: RiskModel
    inputs: Callable[[Sample], Any] = attrgetter("X")
    required: tuple[int, ...] = ()

    def can_score(self, subjects: Sample) -> np.ndarray:
        """Whether each subject has the required columns."""
        return ~np.isnan(subjects.X[:, list(self.required)]).any(axis=1)
