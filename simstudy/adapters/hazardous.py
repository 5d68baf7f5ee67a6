"""hazardous' models with our `y` and our predictions. They model every cause."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from simstudy.adapters.base import Adapter
from simstudy.survival.checks import check_times
from simstudy.survival.outcome import Outcome
from simstudy.survival.risk_model import Capabilities


class Hazardous(Adapter):
    """Its risks are as the model gives them, so they may fall with time."""

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(net=False, takes_missing=True, cause=self.cause)

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        check_is_fitted(self)
        times = check_times(times)
        self.follow_up_.require(times.max(initial=0))
        states = self.model_.predict_cumulative_incidence(np.asarray(X, np.float64), times)
        return states[:, self.model_.event_ids_.tolist().index(self.cause)]

    def _fit(self, X: Any, outcome: Outcome) -> None:
        self._cases(outcome)
        y = {"event": outcome.event, "duration": outcome.time}
        self.model_.set_params(show_progressbar=False).fit(X, y, **(self.fit_params or {}))
