"""One model's predictions for some subjects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from simstudy.core.errors import InputError
from simstudy.metrics.formulas import check_predictions, curve_times
from simstudy.metrics.observed import Observed
from simstudy.metrics.scores import Scores, Smoother
from simstudy.survival.risk_model import Needs, RiskModel


@dataclass(frozen=True)
class Predictions:
    """By subject: the `risk` by the horizon, or if it `only_ranks`, any score in its place.

    `curves` are the risks at `curve_times`. `expected` is the cumulative hazard over the subject's own
    follow-up, which selects the Poisson calibration of net risks.
    """

    risk: np.ndarray
    only_ranks: bool = False
    curves: np.ndarray | None = None
    expected: np.ndarray | None = None

    @classmethod
    def of(cls, model: RiskModel, X: Any, rows: int, horizon: float, curves: bool = False) -> Self:
        """For an X with that many `rows`. It has curves if they are asked for and the model gives them."""
        if not model.capabilities.risks:
            ranking = check_predictions(model.predict_ranking(X), ranking=True)
            return cls(_shaped(ranking, rows, 1)[:, 0], only_ranks=True)
        curves = curves and model.capabilities.gives("curves")
        times = curve_times(horizon) if curves else np.array([horizon])
        risks = _shaped(check_predictions(model.predict_risk(X, times)), rows, len(times))
        return cls(np.ascontiguousarray(risks[:, -1]), curves=risks if curves else None)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        only_ranks = "ranking" in arrays
        risk = arrays["ranking" if only_ranks else "risk"]
        return cls(risk, only_ranks, arrays.get("curves"), arrays.get("expected"))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One after another, with what all of them hold."""
        arrays = [part.arrays() for part in parts]
        shared = [name for name in arrays[0] if all(name in found for found in arrays)]
        return cls.from_arrays({name: np.concatenate([found[name] for found in arrays]) for name in shared})

    def arrays(self) -> dict[str, np.ndarray]:
        """What it holds, by name, as a record of the engine can store it."""
        held = {
            "ranking" if self.only_ranks else "risk": self.risk,
            "curves": self.curves,
            "expected": self.expected,
        }
        return {name: values for name, values in held.items() if values is not None}

    def take(self, rows: np.ndarray) -> Self:
        curves = None if self.curves is None else self.curves.take(rows, axis=0)
        expected = None if self.expected is None else self.expected[rows]
        return type(self)(self.risk[rows], self.only_ranks, curves, expected)

    def gives(self, needs: Needs) -> bool:
        """Whether it serves a metric with these needs."""
        return self.curves is not None if needs == "curves" else needs == "ranking" or not self.only_ranks

    def against(
        self, observed: Observed, threshold: float | None, smoother: Smoother, net: bool = False
    ) -> Scores:
        """Its metrics. `net` says that `observed` has the competing events censored."""
        times = None if self.curves is None else curve_times(observed.horizon)
        return Scores(
            observed, self.risk, self.curves, times, threshold, smoother, self.expected if net else None
        )


def _shaped(values: np.ndarray, rows: int, columns: int) -> np.ndarray:
    if values.size != rows * columns or columns > 1 and values.shape != (rows, columns):
        raise InputError(
            f"predictions must have the shape {(rows, columns)}, a row a subject and a column a time; "
            f"found {values.shape}"
        )
    return values.reshape(rows, columns)
