"""What the models that wrap a classifier or regressor at one time share."""

from typing import Any

import numpy as np

from simstudy.models.base import SurvivalModel
from simstudy.models.nested import has_pipeline
from simstudy.survival.horizon import only_at


class HorizonModel(SurvivalModel):
    """A learner with a Pipeline in it gets a DataFrame as it is. Any other gets the coded matrix."""

    horizon: float
    horizon_: float  # as it was at the fit
    _takes_missing = True  # that is for the learner to say

    def predict_risk(self, X: Any, times: Any = None) -> np.ndarray:
        """Shape (rows, times). Every time must be the horizon, which is the default."""
        self._require_fit("horizon_")
        times = only_at(self.horizon_, self.horizon_ if times is None else times)
        if self._as_table and hasattr(X, "iloc"):
            from simstudy.survival.categories import select

            X = select(X, self._columns or [])
        else:
            X = self._inputs(X)
        return np.repeat(np.asarray(self._risk(X), np.float64)[:, None], len(times), axis=1)

    def _learner_inputs(self, learner: Any, X: Any, matrix: np.ndarray) -> Any:
        self._as_table = self._columns is not None and has_pipeline(learner)
        return X if self._as_table else matrix

    def _risk(self, X: Any) -> np.ndarray:
        raise NotImplementedError
