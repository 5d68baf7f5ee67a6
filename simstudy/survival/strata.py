"""The strata of a fitted model, and how new subjects are placed in them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simstudy.core.errors import InputError, NotEstimable, unknown
from simstudy.survival.outcome import Outcome, as_labels
from simstudy.survival.risk_model import Capabilities, RiskModel


class UnknownStratum(InputError, NotEstimable):
    """A mistake where a user gives it, and a failed fit where a resample lacks it."""


@dataclass(frozen=True)
class Strata:
    """A stratum's code is its position in `labels`. A model without them has the one stratum 0."""

    labels: tuple[Any, ...] = ()

    @staticmethod
    def of(outcome: Outcome) -> "Strata":
        return ONE_STRATUM if outcome.strata is None else Strata(tuple(outcome.coded_strata.labels.tolist()))

    def __len__(self) -> int:
        return len(self.labels) or 1

    def code(self, label: Any) -> int:
        if (label is None) == bool(self.labels):
            raise InputError(
                "this model has a baseline for each stratum, so say the subjects' strata"
                if self.labels
                else "this model was fitted without strata"
            )
        if label is not None and label not in self.labels:
            raise UnknownStratum(f"the model was fitted without it: {unknown('stratum', label, self.labels)}")
        return 0 if label is None else self.labels.index(label)

    def each(
        self, strata: Any, rows: int, compute: Callable[[int, np.ndarray | slice], np.ndarray]
    ) -> np.ndarray:
        """What `compute` gives for each code and its rows, in order. `strata` is one label, or theirs."""
        if strata is None or not np.ndim(strata):
            return compute(self.code(strata), slice(None))
        labels, codes = np.unique(as_labels(strata, "strata", rows), return_inverse=True)
        order, parts = codes.argsort(kind="stable"), []
        for label, members in zip(
            labels.tolist(), np.split(order, np.bincount(codes).cumsum()), strict=False
        ):
            code = self.code(label)
            try:
                parts.append(compute(code, members))
            except NotEstimable as error:
                raise NotEstimable(f"in the stratum {label!r}, {error}") from None
        return np.concatenate(parts)[order.argsort()]


ONE_STRATUM = Strata()


class InStrata(NamedTuple):
    X: np.ndarray
    strata: np.ndarray | None


@dataclass(frozen=True)
class StratifiedModel(RiskModel):
    """A stratified `fit` behind the one interface. Its subjects come as `InStrata`."""

    fit: Any

    @property
    def capabilities(self) -> Capabilities:
        return self.fit.capabilities

    def predict_risk(self, X: InStrata, times: ArrayLike) -> np.ndarray:
        return self.fit.predict_risk(X.X, times, strata=X.strata)

    def hazard_by(self, X: InStrata, own_times: np.ndarray) -> np.ndarray:
        return self.fit.hazard_by(X.X, own_times, X.strata)
