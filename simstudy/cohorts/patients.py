"""Patients as arrays, and predictions for them judged in either view."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from simstudy.core.external import External
from simstudy.metrics.catalog import METRICS
from simstudy.metrics.formulas import curve_times
from simstudy.metrics.observed import Competing, Observed
from simstudy.metrics.scores import Scores

View = Literal["real", "net"]  # competing events as they happen, or censored
COMPETING: dict[str, Competing] = {"real": "account", "net": "censor"}

Prediction = dict[str, np.ndarray]
"""By patient: a `ranking`, or the `risk` by the horizon with any of its `curves` and `expected` events."""


@dataclass(eq=False)
class Patients:
    """`X` is the formula's matrix, and `names` label its columns."""

    time: np.ndarray
    event: np.ndarray
    X: np.ndarray
    names: tuple[str, ...]
    cause: int
    horizon: float
    _observed: dict[str, Observed] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.time)

    def observed(self, view: str = "real") -> Observed:
        if view not in self._observed:
            self._observed[view] = Observed.of(
                self.time, self.event, self.horizon, self.cause, COMPETING[view]
            )
        return self._observed[view]

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, time=self.time[rows], event=self.event[rows], X=self.X.take(rows, axis=0))

    @cached_property
    def order(self) -> np.ndarray:
        """The rows in an order that the file's does not change. Random draws go through it."""
        return np.lexsort((*self.X.T, self.event, self.time))

    def scores(self, prediction: Prediction, view: str, threshold: float) -> Scores:
        expected = prediction.get("expected") if view == "net" else None
        curves, times = prediction.get("curves"), curve_times(self.horizon)
        return Scores(self.observed(view), score_of(prediction), curves, times, threshold, expected=expected)

    def values(
        self, prediction: Prediction, view: str, threshold: float, metrics: Sequence[str]
    ) -> np.ndarray:
        """NaN for a metric that is not estimable, or needs more than this prediction holds."""
        scores = self.scores(prediction, view, threshold)
        return np.array(
            [scores.attempt(name).value if suits(prediction, name) else np.nan for name in metrics]
        )


def score_of(prediction: Prediction) -> np.ndarray:
    return prediction["risk" if "risk" in prediction else "ranking"]


def suits(prediction: Prediction, metric: str) -> bool:
    return METRICS[metric].needs in ("ranking", *prediction)


def take(prediction: Prediction, rows: np.ndarray) -> Prediction:
    return {name: values.take(rows, axis=0) for name, values in prediction.items()}


class HeldArrays(External):
    """Patients' numbers that travel to the workers. Cache keys hold their hash, and seeds only the `name`."""

    def __init__(self, name: str, **contents: Any) -> None:
        self.name, self.contents = name, contents

    @classmethod
    def of(cls, name: str, patients: Patients) -> Self:
        fields = ("time", "event", "X", "names", "cause", "horizon")
        return cls(name, **{field: getattr(patients, field) for field in fields})

    def stated(self) -> str:
        return self.name

    def fingerprint(self) -> dict[str, str]:
        digest = hashlib.sha256()
        for name, value in self.contents.items():
            values = np.asarray(value)
            digest.update(repr((name, values.shape, values.dtype.str)).encode() + values.tobytes())
        return {f"the data of {self.name}": digest.hexdigest()[:32]}
