"""The cumulative incidence from a Cox model for each cause."""

from typing import Any

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.survival.cox import CoxFit, Ties
from simstudy.survival.jit import kernel
from simstudy.survival.outcome import check_times
from simstudy.survival.proportional import Names
from simstudy.survival.risk_sets import RiskSets

_BLOCK = 256  # subjects whose state stays in cache while the times go by


class CauseSpecificFit:
    """`fits` holds a `CoxFit` for each cause that occurs. Arguments and failures are as for `CoxFit`."""

    def __init__(
        self, sets: RiskSets, X: Any, cause: int = 1, ties: Ties = "breslow", names: Names = None
    ) -> None:
        self.cause, self.follow_up = cause, sets.follow_up()
        self.fits = {cause: CoxFit(sets, X, cause, ties, names)}
        for other in sets.causes:
            try:
                self.fits[other] = self.fits.get(other) or CoxFit(sets, X, other, ties, names)
            except (NotEstimable, NotConverged) as error:
                raise type(error)(f"in the model of competing cause {other}: {error}") from None
        self.times = sets.times[sets.events > 0]
        self._jumps = np.array([
            np.bincount(self.times.searchsorted(fit.case_times), fit.solution.jumps, len(self.times))
            for fit in self.fits.values()
        ])  # fmt: skip

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        """The product-limit incidence, shape (rows, times)."""
        times = check_times(times)
        self.follow_up.require(times.max(initial=0))
        relative = np.array([fit.relative_hazard(X) for fit in self.fits.values()])
        ends, columns = np.unique(self.times.searchsorted(times, "right"), return_inverse=True)
        return _product_limit(relative, self._jumps, ends)[:, columns]

    def risk_at(self, x: Any, time: float, level: float = 0.95) -> Estimate:
        return Estimate(float(self.predict_risk([x], time)[0, 0]))


@kernel
def _product_limit(relative: np.ndarray, jumps: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The first cause's incidence after `ends` of the times. Jumps that sum above 1 are scaled down."""
    result = np.empty((relative.shape[1], len(ends)))
    for start in range(0, len(result), _BLOCK):
        size = min(_BLOCK, len(result) - start)
        alive, risk, hazard, done = np.ones(size), np.zeros(size), np.empty(size), 0
        own = relative[0][start:]
        for column, end in enumerate(ends):
            for u in range(done, end):
                hazard[:] = 0.0
                for cause in range(len(jumps)):
                    jump, factor = jumps[cause, u], relative[cause][start:]
                    for i in range(size):
                        hazard[i] += jump * factor[i]
                jump = jumps[0, u]
                for i in range(size):
                    risk[i] += alive[i] * jump * own[i] / max(hazard[i], 1.0)
                    alive[i] *= max(1 - hazard[i], 0.0)
            done = end
            for i in range(size):
                result[start + i, column] = min(risk[i], 1.0)
    return result
